// Loads from L1 into L0A and L0B.
#pragma once

#include <initializer_list>

#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

// `first` and the strides count fractals.
inline void IssueLoad(emu::LoadFractals load, uint64_t first, emu::Site site) {
  load.src.offset += first * emu::kFractalBytes;
  for (emu::LoadFractals::Strides* strides : {&load.dst_strides, &load.src_strides}) {
    strides->outer *= emu::kFractalBytes;
    strides->inner *= emu::kFractalBytes;
    strides->second_fractal *= emu::kFractalBytes;
  }
  emu::Issue(load, site);
}

#if __NPU_ARCH__ == 2201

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
  IssueLoad({dst.Place(),
             src.Place(),
             1,
             params.repeatTimes,
             {0, params.dstGap + 1u, 0},
             {0, params.srcStride, 0},
             uint8_t(params.ifTranspose ? 2 : 0)},
            params.startIndex, site);
}

// The source is counted in squares, and the destination in fractals.
struct LoadData2dTransposeParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint16_t dstGap = 0;
  uint16_t dstFracGap = 0;
};

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params,
                           emu::Site site = emu::Site::Here()) {
  constexpr uint64_t kSquare = sizeof(T) == 2 ? 1 : 2;
  IssueLoad({dst.Place(),
             src.Place(),
             1,
             params.repeatTimes,
             {0, params.dstGap + 1u, params.dstFracGap + 1u},
             {0, params.srcStride * kSquare, 1},
             sizeof(T)},
            params.startIndex * kSquare, site);
}

// The load for convolutions. The emulator has it only as CATLASS uses it for float: with no padding
// and a filter of 1 x 1, which makes the feature map a matrix.

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t padding[4], FmatrixMode side,
                       emu::Site site = emu::Site::Here()) {
  if (padding[0] || padding[1] || padding[2] || padding[3]) {
    emu::Unsupported("a padded feature map", site);
  }
  emu::CoreRegisters().feature_map_rows[static_cast<int>(side)] = uint32_t{height} * width;
}

struct IsResetLoad3dConfig {
  bool isSetFMatrix = true;
  bool isSetPadding = true;
};

template <class T>
struct LoadData3DParamsV2 {
  uint16_t channelSize = 0;
  uint16_t kExtension = 0;
  uint16_t mExtension = 0;
  bool enTranspose = false;
  bool fMatrixCtrl = false;
};

template <class T, const IsResetLoad3dConfig& kConfig>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<T>& params, emu::Site site = emu::Site::Here()) {
  static_assert(sizeof(T) == 4 && !kConfig.isSetFMatrix,
                "The emulator has this load for 32-bit elements, after SetFmatrix");
  const uint64_t map_rows = emu::CoreRegisters().feature_map_rows[params.fMatrixCtrl];
  const uint64_t rows = (params.mExtension + 15) / 16, columns = (params.kExtension + 7) / 8;
  if (map_rows % 16) emu::Unsupported("a feature map that is not whole fractals", site);
  if (rows * 16 > map_rows || params.kExtension > params.channelSize) {
    emu::Misuse("LoadData reaches past the feature map", site);
  }
  const uint64_t stride = map_rows / 16, squares = (columns + 1) / 2;
  emu::LoadFractals load{dst.Place(), src.Place(), rows, squares, {}, {1, 2 * stride, stride}, 4};
  if (dst.Place().buffer == emu::Buffer::kL0B) {
    load.dst_strides = {2 * squares, 1, squares};
  } else if (params.enTranspose) {
    load.dst_strides = {2, 2 * rows, 1};
  } else {
    load = {dst.Place(), src.Place(), rows, columns, {columns, 1, 0}, {1, stride, 0}, 0};
  }
  IssueLoad(load, 0, site);
}

#else

// Both sides are columns of fractals. `m` runs down the source's columns, and `k` across them.
struct LoadData2DParamsV2 {
  uint32_t mStartPosition = 0;
  uint32_t kStartPosition = 0;
  uint16_t mStep = 0;
  uint16_t kStep = 0;
  int32_t srcStride = 0;
  uint16_t dstStride = 0;
  bool ifTranspose = false;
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
    constexpr uint64_t kHigh = sizeof(T) == 1 ? 2 : 1, kWide = sizeof(T) == 4 ? 2 : 1;
    if (params.mStep % kHigh || params.kStep % kWide) {
      emu::Misuse("LoadData transposes whole squares: mStep or kStep must be even", site);
    }
    load.outer /= kHigh;
    load.inner /= kWide;
    load.src_strides = {kHigh, kWide * from, kWide == 2 ? from : 1};
    load.dst_strides = {kWide * to, kHigh, kWide == 2 ? to : 1};
    load.transposed_bytes = sizeof(T);
  }
  IssueLoad(load, params.kStartPosition * from + params.mStartPosition, site);
}

#endif

}  // namespace AscendC
