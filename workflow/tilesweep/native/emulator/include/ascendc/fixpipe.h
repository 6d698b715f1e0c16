// The way from L0C to global memory, to L1, and on the 950 to UB.
#pragma once

#include "ascendc/fixpipe_params.h"
#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

// The source stride counts bytes, and the other elements.
struct MatrixSeries {
  uint32_t count = 1, src_stride = 0, dst_stride = 0;
};

constexpr bool Converts(QuantMode_t mode, emu::Element from, emu::Element to) {
  using emu::Element;
  const bool from_float = from == Element::kFloat;
  if (mode == NoQuant) return from == to;
  if (mode > VREQ8 && __NPU_ARCH__ != 3510) return false;
  switch (mode > F322BF16 ? mode - (mode - DEQF16) % 2 : mode) {
    case F322F16:
    case QF322F16_PRE:
      return from_float && to == Element::kHalf;
    case F322BF16:
    case QF322BF16_PRE:
      return from_float && to == Element::kBfloat16;
    case QF322F32_PRE:
      return from_float && to == Element::kFloat;
    case QF322B8_PRE:
      return from_float && emu::BitsOf(to) == 8;
    case DEQF16:
      return !from_float && to == Element::kHalf;
    case QS322BF16_PRE:
      return !from_float && to == Element::kBfloat16;
    default:
      return !from_float && emu::BitsOf(to) == 8;
  }
}

inline void CheckFixpipe(const emu::Fixpipe& fixpipe, bool split, emu::Site site) {
  using Layout = emu::Fixpipe::Layout;
  const auto require = [&](bool holds, const char* otherwise) {
    if (!holds) emu::Misuse(otherwise, site);
  };
  const bool nz = fixpipe.layout == Layout::kStrips;
  const emu::Buffer target = fixpipe.local_dst.buffer;
  require(fixpipe.columns <= 4095 && (nz || fixpipe.rows <= 8192),
          "Fixpipe takes nSize up to 4095 and mSize up to 8192");
  require(!nz || fixpipe.columns % (split ? 8 : 16) == 0,
          "for NZ, Fixpipe's nSize must be a multiple of 16, or of 8 with a channel split");
  require(!split || (nz && fixpipe.output == emu::Element::kFloat && !fixpipe.unit_flag &&
                     target == emu::Buffer::kOther),
          "a channel split is for float in NZ, to global memory, with no unit flag");
  require(fixpipe.scaling != emu::Fixpipe::Scaling::kByColumn ||
              fixpipe.scales.buffer != emu::Buffer::kOther,
          "this quantPre needs a tensor of scales, as an argument or from SetFixPipeConfig");
  if (__NPU_ARCH__ != 3510) {
    require(fixpipe.layout != Layout::kColumnMajor && target != emu::Buffer::kUb,
            "only the 950's Fixpipe writes columns, or to UB");
    require(target == emu::Buffer::kOther || (nz && emu::BitsOf(fixpipe.output) < 32),
            "Fixpipe writes to L1 only in NZ, with 8 or 16 bits");
  }
  if (fixpipe.share < emu::Fixpipe::Share::kByRows) return;
  require(target == emu::Buffer::kUb && fixpipe.input == fixpipe.output && !fixpipe.relu &&
              fixpipe.scaling == emu::Fixpipe::Scaling::kNone &&
              fixpipe.layout != Layout::kColumnMajor,
          "dualDstCtl is for a copy to UB with no conversion, ReLU or COLUMN_MAJOR");
  require(fixpipe.share == emu::Fixpipe::Share::kByRows ? fixpipe.rows % 2 == 0
                                                        : fixpipe.columns % 32 == 0,
          "dualDstCtl halves an even mSize, or an nSize that is a multiple of 32");
}

// Moves a store on by some bytes of its source and of its destination.
inline void Skip(emu::Fixpipe& fixpipe, uint64_t src_bytes, uint64_t dst_bytes) {
  fixpipe.src.offset += src_bytes;
  fixpipe.local_dst.offset += dst_bytes;
  if (fixpipe.dst) fixpipe.dst = static_cast<uint8_t*>(fixpipe.dst) + dst_bytes;
}

// In NZ, a strip of 8-bit elements has 32 columns, and a last one may have 16.
inline void IssueStrips(emu::Fixpipe fixpipe, bool split, emu::Site site) {
  const uint32_t columns = fixpipe.columns;
  fixpipe.strip_columns = split ? 8 : emu::BitsOf(fixpipe.output) == 8 ? 32 : 16;
  const uint32_t strips = columns / fixpipe.strip_columns;
  fixpipe.columns = strips * fixpipe.strip_columns;
  emu::Issue(fixpipe, site);
  if (fixpipe.columns == columns) return;
  Skip(fixpipe, 2 * strips * fixpipe.src_column_stride, strips * fixpipe.dst_stride);
  fixpipe.scales.offset += fixpipe.columns * sizeof(uint64_t);
  fixpipe.columns = fixpipe.strip_columns = 16;
  emu::Issue(fixpipe, site);
}

// `fixpipe` comes with its operands, its scales and its ReLU.
inline void IssueFixpipe(emu::Fixpipe fixpipe, const FixpipeFields& params, CO2Layout format,
                         uint64_t nz_stride_bytes, bool split, MatrixSeries series,
                         emu::Site site) {
  using Layout = emu::Fixpipe::Layout;
  using Scaling = emu::Fixpipe::Scaling;
  if (!Converts(params.quantPre, fixpipe.input, fixpipe.output)) {
    emu::Misuse("Fixpipe's quantPre must fit the output type", site);
  }
  const uint64_t width = emu::BytesOf(fixpipe.output);
  const bool nz = format == CO2Layout::NZ;
  fixpipe.layout = nz                               ? Layout::kStrips
                   : format == CO2Layout::ROW_MAJOR ? Layout::kRowMajor
                                                    : Layout::kColumnMajor;
  fixpipe.scaling = params.quantPre < DEQF16         ? Scaling::kNone
                    : (params.quantPre - DEQF16) % 2 ? Scaling::kByColumn
                                                     : Scaling::kByScalar;
  fixpipe.rows = params.mSize;
  fixpipe.columns = params.nSize;
  fixpipe.src_column_stride = params.srcStride * emu::kSide * sizeof(float);
  fixpipe.dst_stride = params.dstStride * (nz ? nz_stride_bytes : width);
  fixpipe.unit_flag = params.unitFlag;
  CheckFixpipe(fixpipe, split, site);
  if (nz) return IssueStrips(fixpipe, split, site);
  for (uint32_t matrix = 0; matrix < series.count; ++matrix) {
    emu::Issue(fixpipe, site);
    Skip(fixpipe, series.src_stride, series.dst_stride * width);
  }
}

inline void IssueFixpipe(emu::Fixpipe fixpipe, const FixpipeParamsV220& params, CO2Layout format,
                         emu::Site site) {
  fixpipe.relu = params.reluEn;
  fixpipe.scale = params.deqScalar;
  IssueFixpipe(fixpipe, params, format, emu::kBlockBytes, params.isChannelSplit,
               {params.ndNum, params.srcNdStride * 1024u, params.dstNdStride}, site);
}

#if __NPU_ARCH__ == 3510

template <CO2Layout kFormat>
void IssueFixpipe(emu::Fixpipe fixpipe, const FixpipeParamsArch3510<kFormat>& params,
                  CO2Layout format, emu::Site site) {
  if (format != kFormat)
    emu::Misuse("Fixpipe's config and its parameters name different layouts", site);
  if (params.dualDstCtl > 2) emu::Misuse("dualDstCtl must be 0, 1 or 2", site);
  fixpipe.relu = params.reluEn;
  fixpipe.scale = params.deqScalar;
  if (fixpipe.local_dst.buffer == emu::Buffer::kUb) {
    fixpipe.share = static_cast<emu::Fixpipe::Share>(params.dualDstCtl ? params.dualDstCtl + 1
                                                                       : params.subBlockId);
  }
  MatrixSeries series;
  const auto& more = params.params;
  if constexpr (kFormat == CO2Layout::ROW_MAJOR) {
    series = {more.ndNum, more.srcNdStride * 64u, more.dstNdStride};
  } else if constexpr (kFormat == CO2Layout::COLUMN_MAJOR) {
    if (more.srcNzC0Stride != 1) emu::Unsupported("Fixpipe with srcNzC0Stride other than 1", site);
    series = {more.dnNum, more.srcNzMatrixStride * 64u, more.dstDnMatrixStride};
  }
  IssueFixpipe(fixpipe, params, format, emu::BytesOf(fixpipe.output), params.isChannelSplit, series,
               site);
}

#endif

template <class T, class U, template <class> class Tensor>
emu::Fixpipe FixpipeBetween(const Tensor<T>& dst, const LocalTensor<U>& src, emu::Site site) {
  static_assert(std::is_same_v<U, float> || std::is_same_v<U, int32_t>,
                "L0C holds float or int32_t");
  emu::Fixpipe fixpipe;
  if constexpr (std::is_same_v<Tensor<T>, GlobalTensor<T>>) {
    fixpipe.dst = dst.GetPhyAddr();
  } else {
    fixpipe.local_dst = dst.Place();
    if (fixpipe.local_dst.buffer != emu::Buffer::kL1 &&
        fixpipe.local_dst.buffer != emu::Buffer::kUb) {
      emu::Misuse("Fixpipe writes to global memory, L1 or UB", site);
    }
  }
  fixpipe.src = src.Place();
  fixpipe.scales = emu::CoreRegisters().fixpipe_scales;
  fixpipe.input = ElementOf<U>();
  fixpipe.output = ElementOf<T>();
  return fixpipe;
}

template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR,
          template <class> class Tensor, class Params>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const Params& params,
             emu::Site site = emu::Site::Here()) {
  IssueFixpipe(FixpipeBetween(dst, src, site), params, kConfig.format, site);
}

// With a scale for each column in L1.
template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR,
          template <class> class Tensor, class Params>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,
             const Params& params, emu::Site site = emu::Site::Here()) {
  if (params.quantPre < DEQF16 || (params.quantPre - DEQF16) % 2 == 0) {
    emu::Misuse("Fixpipe with a tensor of scales needs a quantPre that starts with V", site);
  }
  emu::Fixpipe fixpipe = FixpipeBetween(dst, src, site);
  fixpipe.scales = scales.Place();
  IssueFixpipe(fixpipe, params, kConfig.format, site);
}

// DataCopy is the same instruction, with its further parameters in registers.

inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t src_stride, uint32_t dst_stride) {
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  emu::CoreRegisters().fixpipe_matrices = {true, matrices, src_stride * (k950 ? 64u : 1024u),
                                           k950 ? dst_stride : uint16_t(dst_stride)};
}

inline void SetFixpipePreQuantFlag(uint64_t scale) { emu::CoreRegisters().fixpipe_scale = scale; }

template <class T, bool kForRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clear_unit_flags = false,
                      emu::Site site = emu::Site::Here()) {
  if (kForRelu) emu::Unsupported("SetFixPipeConfig for ReLU", site);
  if (clear_unit_flags) emu::Issue(emu::Barrier{emu::Pipe::kFix, true}, site);
  if (clear_unit_flags && scales.Place().buffer == emu::Buffer::kL0C) return;
  if (scales.Place().buffer != emu::Buffer::kScales)
    emu::Misuse("SetFixPipeConfig takes a tensor in C2PIPE2GM", site);
  emu::CoreRegisters().fixpipe_scales = scales.Place();
}

template <class T>
void SetFixPipeConfig(const LocalTensor<T>& /*reserved*/, const LocalTensor<T>& scales,
                      bool clear_unit_flags = false, emu::Site site = emu::Site::Here()) {
  SetFixPipeConfig(scales, clear_unit_flags, site);
}

template <class T, class U, template <class> class Tensor>
void DataCopy(const Tensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params,
              emu::Site site = emu::Site::Here()) {
  const auto& series = emu::CoreRegisters().fixpipe_matrices;
  if (params.nz2ndEn && !series.set) emu::Misuse("nz2ndEn needs SetFixpipeNz2ndFlag first", site);
  if (params.reluPre > 1) emu::Unsupported("DataCopy from L0C with a reluPre above 1", site);
  emu::Fixpipe fixpipe = FixpipeBetween(dst, src, site);
  fixpipe.relu = params.reluPre;
  fixpipe.scale = emu::CoreRegisters().fixpipe_scale;
  if (__NPU_ARCH__ == 3510 && !params.nz2ndEn)
    emu::Unsupported("DataCopy from L0C in NZ on the 950", site);
  IssueFixpipe(fixpipe, params, params.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ,
               emu::kBlockBytes, params.channelSplit,
               {series.count, series.src_stride, series.dst_stride}, site);
}

}  // namespace AscendC
