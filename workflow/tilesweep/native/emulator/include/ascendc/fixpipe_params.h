// The parameters of Fixpipe, and of DataCopy from L0C.
#pragma once

#include <cstdint>
#include <type_traits>

// Each mode that scales is followed by its twin, which has a scale for each column.
// clang-format off
enum QuantMode_t {
  NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8,
  QF322F16_PRE, VQF322F16_PRE, QF322BF16_PRE, VQF322BF16_PRE, QS322BF16_PRE, VQS322BF16_PRE,
  QF322F32_PRE, VQF322F32_PRE
};
// clang-format on

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};

inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

// What all three structs have. dstStride counts elements, except that for NZ it counts blocks in
// all but FixpipeParamsArch3510.
struct FixpipeFields {
  uint16_t nSize = 0;
  uint16_t mSize = 0;
  uint16_t srcStride = 0;
  uint32_t dstStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint8_t unitFlag = 0;
};

struct FixpipeParamsV220 : FixpipeFields {
  FixpipeParamsV220() {}
  FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src_stride, uint32_t dst_stride, bool relu,
                    QuantMode_t mode = NoQuant, int64_t scale = 0, uint16_t matrices = 1,
                    uint16_t src_matrix_stride = 0, uint16_t dst_matrix_stride = 0,
                    uint8_t unit_flag = 0, bool split = false)
      : FixpipeFields{n, m, src_stride, dst_stride, mode, unit_flag},
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(src_matrix_stride),
        dstNdStride(dst_matrix_stride),
        reluEn(relu),
        isChannelSplit(split) {}

  uint64_t deqScalar = 0;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
  bool reluEn = false, isChannelSplit = false;
};

struct DataCopyCO12DstParams : FixpipeFields {
  DataCopyCO12DstParams() {}
  DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dst_stride, uint16_t src_stride,
                        QuantMode_t mode, uint8_t relu, bool split, bool row_major)
      : FixpipeFields{n, m, src_stride, dst_stride, mode},
        reluPre(relu),
        channelSplit(split),
        nz2ndEn(row_major) {}

  uint8_t sid = 0, reluPre = 0;
  bool channelSplit = false, nz2ndEn = false;
};

#if __NPU_ARCH__ == 3510

struct Nz2NdParams {
  Nz2NdParams() {}
  Nz2NdParams(uint16_t matrices, uint16_t src_stride, uint32_t dst_stride)
      : ndNum(matrices), srcNdStride(src_stride), dstNdStride(dst_stride) {}

  uint16_t ndNum = 1, srcNdStride = 0;
  uint32_t dstNdStride = 0;
};

struct Nz2DnParams {
  Nz2DnParams() {}
  Nz2DnParams(uint16_t matrices, uint16_t src_stride, uint32_t dst_stride, uint16_t src_row_stride)
      : dnNum(matrices),
        srcNzMatrixStride(src_stride),
        dstDnMatrixStride(dst_stride),
        srcNzC0Stride(src_row_stride) {}

  uint16_t dnNum = 1, srcNzMatrixStride = 0;
  uint32_t dstDnMatrixStride = 0;
  uint16_t srcNzC0Stride = 0;
};

template <CO2Layout kFormat = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : FixpipeFields {
  FixpipeParamsArch3510() {}
  FixpipeParamsArch3510(uint16_t n, uint16_t m, uint16_t src_stride, uint32_t dst_stride)
      : FixpipeFields{n, m, src_stride, dst_stride} {}

  uint64_t deqScalar = 0;
  bool reluEn = false, subBlockId = false, isChannelSplit = false;
  uint8_t dualDstCtl = 0;
  std::conditional_t<kFormat == CO2Layout::NZ, uint8_t,
                     std::conditional_t<kFormat == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>>
      params{};
};

template <CO2Layout kFormat = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<kFormat> {
  using FixpipeParamsArch3510<kFormat>::FixpipeParamsArch3510;
};

#endif

}  // namespace AscendC
