// The cube core's data path: global memory to L1, L1 to L0A and L0B, Mmad, L0C to global memory.
//
// Parameter fields have the widths of the real ones, so a value that the NPU would truncate is
// truncated here too.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/runtime.h"

// clang-format off
enum QuantMode_t {
  NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8
};
// clang-format on

namespace AscendC {

template <class T>
constexpr emu::Element ElementOf() {
  if constexpr (std::is_same_v<T, half>) {
    return emu::Element::kHalf;
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return emu::Element::kBfloat16;
  } else {
    static_assert(std::is_same_v<T, float>, "The emulator has half, bfloat16_t and float only");
    return emu::Element::kFloat;
  }
}

struct Nd2NzParams {
  uint16_t ndNum = 0;
  uint16_t nValue = 0;
  uint16_t dValue = 0;
  uint16_t srcNdMatrixStride = 0;
  uint16_t srcDValue = 0;
  uint16_t dstNzC0Stride = 0;
  uint16_t dstNzNStride = 0;
  uint16_t dstNzMatrixStride = 0;
};

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params,
              emu::Site site = emu::Site::Here()) {
  if (params.ndNum > 4095 || params.nValue > 16384 || params.dstNzC0Stride > 16384 ||
      params.dstNzNStride > 16384) {
    emu::Misuse("DataCopy takes ndNum up to 4095, and nValue and dstNz strides up to 16384", site);
  }
  emu::CopyNd2Nz copy{};
  copy.dst = dst.Place();
  copy.src = src.GetPhyAddr();
  copy.matrices = params.ndNum;
  copy.rows = params.nValue;
  copy.row_bytes = params.dValue * sizeof(T);
  copy.src_matrix_stride = params.srcNdMatrixStride * sizeof(T);
  copy.src_row_stride = params.srcDValue * sizeof(T);
  copy.dst_matrix_stride = params.dstNzMatrixStride * sizeof(T);
  copy.dst_row_stride = params.dstNzNStride * uint64_t{32};
  copy.dst_column_stride = params.dstNzC0Stride * uint64_t{32};
  emu::Issue(copy, site);
}

struct LoadData2DParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;
};

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
              emu::Site site = emu::Site::Here()) {
  if (params.ifTranspose && sizeof(T) != 2) {
    emu::Misuse("LoadData transposes 16-bit elements only", site);
  }
  if (params.addrMode != 0) emu::Misuse("LoadData from L1 takes addrMode 0 only", site);
  constexpr uint64_t kFractalBytes = 512;
  emu::LoadFractals load{};
  load.dst = dst.Place();
  load.src = src.Place();
  load.src.offset += params.startIndex * kFractalBytes;
  load.count = params.repeatTimes;
  load.dst_stride = (params.dstGap + 1) * kFractalBytes;
  load.src_stride = params.srcStride * kFractalBytes;
  load.transpose = params.ifTranspose;
  emu::Issue(load, site);
}

struct MmadParams {
  uint16_t m = 0;
  uint16_t n = 0;
  uint16_t k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;  // Matters for float inputs only.
};

template <class T>
void Mmad(const LocalTensor<float>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const MmadParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(sizeof(T) == 2, "The emulator multiplies half and bfloat16_t only");
  if (params.m > 4095 || params.n > 4095 || params.k > 4095) {
    emu::Misuse("Mmad takes m, n and k up to 4095", site);
  }
  if (params.cmatrixSource) emu::Unsupported("Mmad with a bias", site);
  emu::Issue(emu::Mmad{c.Place(), a.Place(), b.Place(), ElementOf<T>(), params.m, params.n,
                       params.k, !params.cmatrixInitVal, params.unitFlag},
             site);
}

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
};

inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
  uint16_t nSize = 0;
  uint16_t mSize = 0;
  uint16_t srcStride = 0;
  uint32_t dstStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint16_t ndNum = 1;
  bool reluEn = false;
  uint8_t unitFlag = 0;
};

template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
             emu::Site site = emu::Site::Here()) {
  static_assert(std::is_same_v<U, float>, "The emulator accumulates in float only");
  static_assert(kConfig.format == CO2Layout::ROW_MAJOR, "The emulator writes row-major only");
  constexpr QuantMode_t kCast = std::is_same_v<T, half>         ? F322F16
                                : std::is_same_v<T, bfloat16_t> ? F322BF16
                                                                : NoQuant;
  if (params.quantPre != kCast) emu::Misuse("Fixpipe's quantPre must fit the output type", site);
  if (params.nSize > 4095 || params.mSize > 8192) {
    emu::Misuse("Fixpipe takes nSize up to 4095 and mSize up to 8192", site);
  }
  if (params.ndNum != 1) emu::Unsupported("Fixpipe with ndNum other than 1", site);
  emu::Issue(emu::Fixpipe{dst.GetPhyAddr(), src.Place(), ElementOf<T>(), params.mSize, params.nSize,
                          params.dstStride * sizeof(T), params.srcStride * 16 * sizeof(U),
                          params.reluEn, params.unitFlag},
             site);
}

}  // namespace AscendC
