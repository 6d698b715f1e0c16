// Loads of fractals, mostly from L1 into L0A and L0B.
#pragma once

#include <initializer_list>

#include "ascendc/copy_pad.h"
#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

// Returns the load with its strides in bytes. They, and `first`, count fractals.
inline emu::LoadFractals InBytes(emu::LoadFractals load, uint64_t first) {
  load.src.offset += first * emu::kFractalBytes;
  for (emu::LoadFractals::Strides* strides : {&load.dst_strides, &load.src_strides}) {
    strides->outer *= emu::kFractalBytes;
    strides->inner *= emu::kFractalBytes;
    strides->second_fractal *= emu::kFractalBytes;
  }
  return load;
}

inline void IssueLoad(const emu::LoadFractals& load, uint64_t first, emu::Site site) {
  emu::Issue(InBytes(load, first), site);
}

// Lengths and gaps count blocks in L1, and fractals in L0A and L0B.
template <class T>
struct InitConstValueParams {
  InitConstValueParams() {}
  InitConstValueParams(uint16_t repeats, uint16_t length, uint16_t gap, T value)
      : repeatTimes(repeats), blockNum(length), dstGap(gap), initValue(value) {}

  uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
  T initValue{};
};

template <class T, class U = T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& params,
          emu::Site site = emu::Site::Here()) {
  static_assert(std::is_same_v<T, U> && (sizeof(T) == 2 || sizeof(T) == 4),
                "Fill takes a value of the tensor's type, of 16 or 32 bits");
  const bool in_l1 = dst.Place().buffer == emu::Buffer::kL1;
  if (!in_l1 && __NPU_ARCH__ == 3510) emu::Misuse("on the 950, Fill writes only to L1", site);
  if (params.repeatTimes > 32767 || params.blockNum > 32767 || params.dstGap > 32767) {
    emu::Misuse("Fill takes repeatTimes, blockNum and dstGap up to 32767", site);
  }
  const uint64_t unit = in_l1 ? emu::kBlockBytes : emu::kFractalBytes;
  emu::Issue(emu::FillLocal{dst.Place(), params.repeatTimes, params.blockNum * unit,
                            (params.blockNum + params.dstGap) * unit, PatternOf(params.initValue),
                            sizeof(T)},
             site);
}

template <class T, class U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& params,
                    emu::Site site = emu::Site::Here()) {
  Fill(dst, params, site);
}

#if __NPU_ARCH__ == 2201

struct LoadData2DParams {
  LoadData2DParams() {}
  LoadData2DParams(uint16_t first, uint8_t repeats, uint16_t src_stride, uint8_t sid,
                   uint16_t dst_gap, bool transpose, uint8_t descending)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(src_stride),
        sid(sid),
        dstGap(dst_gap),
        ifTranspose(transpose),
        addrMode(descending) {}

  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;
};

using LoadData2dParams = LoadData2DParams;

template <class T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params,
              emu::Site site = emu::Site::Here()) {
  if (params.ifTranspose) emu::Misuse("LoadData from global memory doesn't transpose", site);
  if (params.addrMode) emu::Unsupported("LoadData with addrMode 1", site);
  constexpr uint64_t kFractal = emu::kFractalBytes;
  emu::Issue(emu::CopyIn{dst.Place(), src.GetPhyAddr() + params.startIndex * kFractal / sizeof(T),
                         params.repeatTimes, kFractal, (params.dstGap + 1) * kFractal,
                         params.srcStride * kFractal},
             site);
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
              emu::Site site = emu::Site::Here()) {
  if (params.ifTranspose && sizeof(T) != 2) {
    emu::Misuse("LoadData transposes 16-bit elements only", site);
  }
  if (params.addrMode != 0) emu::Misuse("LoadData from L1 takes addrMode 0 only", site);
  IssueLoad({dst.Place(),
             src.Place(),
             1,
             params.repeatTimes,
             {0, params.dstGap + 1u, 0},
             {0, params.srcStride, 0},
             uint8_t(params.ifTranspose ? 16 : 0)},
            params.startIndex, site);
}

// The source is counted in squares, and the destination in fractals.
struct LoadData2dTransposeParams {
  LoadData2dTransposeParams() {}
  LoadData2dTransposeParams(uint16_t first, uint8_t repeats, uint16_t src_stride, uint16_t dst_gap,
                            uint16_t dst_fractal_gap, uint8_t descending = 0)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(src_stride),
        dstGap(dst_gap),
        dstFracGap(dst_fractal_gap),
        addrMode(descending) {}

  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint16_t dstGap = 0;
  uint16_t dstFracGap = 0;
  uint8_t addrMode = 0;
};

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params,
                           emu::Site site = emu::Site::Here()) {
  constexpr uint64_t kBits = emu::BitsOf<T>(), kSquare = kBits == 16 ? 1 : kBits == 4 ? 4 : 2;
  if (params.addrMode) emu::Unsupported("LoadDataWithTranspose with addrMode 1", site);
  if (kBits == 4 && dst.Place().buffer != emu::Buffer::kL0B) {
    emu::Misuse("LoadDataWithTranspose takes int4b_t into L0B only", site);
  }
  IssueLoad({dst.Place(),
             src.Place(),
             1,
             params.repeatTimes,
             {0, params.dstGap + 1u, params.dstFracGap + 1u},
             {0, params.srcStride * kSquare, 1},
             kBits},
            params.startIndex * kSquare, site);
}

#else

// Both sides are columns of fractals. `m` runs down the source's columns, and `k` across them.
struct LoadData2DParamsV2 {
  LoadData2DParamsV2() {}
  LoadData2DParamsV2(uint32_t m_start, uint32_t k_start, uint16_t m_step, uint16_t k_step,
                     int32_t src_stride, uint16_t dst_stride, bool transpose, uint8_t sid = 0)
      : mStartPosition(m_start),
        kStartPosition(k_start),
        mStep(m_step),
        kStep(k_step),
        srcStride(src_stride),
        dstStride(dst_stride),
        ifTranspose(transpose),
        sid(sid) {}

  uint32_t mStartPosition = 0;
  uint32_t kStartPosition = 0;
  uint16_t mStep = 0;
  uint16_t kStep = 0;
  int32_t srcStride = 0;
  uint16_t dstStride = 0;
  bool ifTranspose = false;
  uint8_t sid = 0;
};

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData2DParamsV2& params, emu::Site site = emu::Site::Here()) {
  if (params.mStep > 255 || params.kStep > 255) {
    emu::Misuse("LoadData takes mStep and kStep up to 255", site);
  }
  if (params.srcStride < 0) emu::Unsupported("LoadData with a negative srcStride", site);
  const uint64_t from = params.srcStride, to = params.dstStride;
  emu::LoadFractals load{
      dst.Place(), src.Place(), params.mStep, params.kStep, {1, to, 0}, {1, from, 0}, 0};
  if (params.ifTranspose) {
    // A square is this many fractals high, and wide.
    constexpr uint64_t kBits = emu::BitsOf<T>();
    constexpr uint64_t kHigh = kBits < 16 ? 16 / kBits : 1, kWide = kBits == 32 ? 2 : 1;
    if (params.mStep % kHigh || params.kStep % kWide) {
      emu::Misuse(
          "LoadData transposes whole squares: mStep or kStep must be even, and for 4-bit elements "
          "mStep a multiple of 4",
          site);
    }
    load.outer /= kHigh;
    load.inner /= kWide;
    load.src_strides = {kHigh, kWide * from, kWide == 2 ? from : 1};
    load.dst_strides = {kWide * to, kHigh, kWide == 2 ? to : 1};
    load.transposed_bits = kBits;
  }
  IssueLoad(load, params.kStartPosition * from + params.mStartPosition, site);
}

#endif

}  // namespace AscendC
