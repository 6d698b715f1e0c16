// The load from L1 that unfolds a feature map. With a filter of 1 x 1 and no padding, the feature
// map is a matrix.
#pragma once

#include "ascendc/load.h"

namespace AscendC {

constexpr int32_t PAD_SIZE = 4;

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t padding[PAD_SIZE],
                       FmatrixMode side) {
  emu::CoreRegisters().feature_maps[static_cast<int>(side)] = {
      height, width, {padding[0], padding[1], padding[2], padding[3]}};
}

template <class T>
void SetLoadDataPaddingValue(T value) {
  constexpr uint32_t kRepeat = sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
  emu::CoreRegisters().feature_map_pad = PatternOf(value) * kRepeat;
}

struct LoadDataRepeatParam {
  LoadDataRepeatParam() {}
  LoadDataRepeatParam(uint16_t stride, uint8_t repeats, uint8_t mode)
      : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}

  uint16_t repeatStride = 0;
  uint8_t repeatTime = 1, repeatMode = 0;
};

inline void SetLoadDataRepeat(const LoadDataRepeatParam& params,
                              emu::Site site = emu::Site::Here()) {
  if (params.repeatTime != 1)
    emu::Unsupported("SetLoadDataRepeat with a repeatTime other than 1", site);
}

#if __NPU_ARCH__ == 3510

struct LoadDataRepeatParamWithStride : LoadDataRepeatParam {
  LoadDataRepeatParamWithStride() {}
  LoadDataRepeatParamWithStride(uint16_t stride, uint8_t repeats, uint8_t mode, uint16_t dst_stride)
      : LoadDataRepeatParam(stride, repeats, mode), dstStride(dst_stride) {}

  uint16_t dstStride = 0;
};

inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params,
                                        emu::Site site = emu::Site::Here()) {
  SetLoadDataRepeat(params, site);
  emu::CoreRegisters().unfolded_stride = params.dstStride;
}

#endif

inline void SetLoadDataBoundary(uint32_t bytes, emu::Site site = emu::Site::Here()) {
  if (bytes) emu::Unsupported("SetLoadDataBoundary other than 0", site);
}

struct IsResetLoad3dConfig {
  bool isSetFMatrix = true;
  bool isSetPadding = true;
};

inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

template <class T>
struct LoadData3DParamsV2 {
  LoadData3DParamsV2() {}
  LoadData3DParamsV2(const uint8_t padding[PAD_SIZE], uint16_t height, uint16_t width,
                     uint16_t channels, uint16_t k, uint16_t m, uint16_t first_k, uint16_t first_m,
                     uint8_t stride_w, uint8_t stride_h, uint8_t filter_w, uint8_t filter_h,
                     uint8_t dilation_w, uint8_t dilation_h, bool transpose, bool small_k, T pad,
                     bool wide = false, bool high = false, bool right = false)
      : padList{padding[0], padding[1], padding[2], padding[3]},
        l1H(height),
        l1W(width),
        channelSize(channels),
        kExtension(k),
        mExtension(m),
        kStartPt(first_k),
        mStartPt(first_m),
        strideW(stride_w),
        strideH(stride_h),
        filterW(filter_w),
        filterH(filter_h),
        dilationFilterW(dilation_w),
        dilationFilterH(dilation_h),
        enTranspose(transpose),
        enSmallK(small_k),
        padValue(pad),
        filterSizeW(wide),
        filterSizeH(high),
        fMatrixCtrl(right) {}

  uint8_t padList[PAD_SIZE] = {};
  uint16_t l1H = 0, l1W = 0, channelSize = 0;
  uint16_t kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1,
          dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false;
  T padValue{};
  bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

// Returns where the fractals go. Into L0B the matrix is always transposed.
inline emu::LoadFractals GridOf(const emu::Local& dst, const emu::Local& src, uint64_t rows,
                                uint64_t columns, uint8_t bits, bool transpose, emu::Site site) {
  const bool to_b = dst.buffer == emu::Buffer::kL0B;
  if (__NPU_ARCH__ == 3510) {
    const uint64_t stride = emu::CoreRegisters().unfolded_stride;
    if (to_b || transpose || !stride) {
      emu::Unsupported("this LoadData on the 950, except into L0A as it is, with a dstStride",
                       site);
    }
    return InBytes({dst, src, rows, columns, {1, stride, 0}, {}, 0}, 0);
  }
  if (!to_b && !transpose) return InBytes({dst, src, rows, columns, {columns, 1, 0}, {}, 0}, 0);
  if (bits < 16) emu::Misuse("this LoadData transposes 16-bit and 32-bit elements only", site);
  const uint64_t wide = bits / 16, squares = (columns + wide - 1) / wide;
  emu::LoadFractals grid{dst, src, rows, squares, {wide, wide * rows, 1}, {}, bits};
  if (to_b) grid.dst_strides = {wide * squares, 1, squares};
  return InBytes(grid, 0);
}

template <class T, const IsResetLoad3dConfig& kConfig = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<U>& params, emu::Site site = emu::Site::Here()) {
  constexpr uint32_t kBits = emu::BitsOf<T>(), kPerBlock = 8 * emu::kBlockBytes / kBits;
  if (kConfig.isSetFMatrix)
    SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode::FMATRIX_LEFT);
  if (kConfig.isSetPadding) SetLoadDataPaddingValue(params.padValue);
  if (params.channelSize % kPerBlock || params.enSmallK || !params.strideW || !params.strideH) {
    emu::Unsupported("LoadData with channels that are not whole blocks, enSmallK, or a stride of 0",
                     site);
  }
  if (params.kStartPt % kPerBlock) emu::Misuse("LoadData's kStartPt must be whole blocks", site);
  const emu::Registers& registers = emu::CoreRegisters();
  const uint32_t columns = (params.kExtension + kPerBlock - 1) / kPerBlock;
  const emu::LoadWindows load{
      GridOf(dst.Place(), src.Place(), (params.mExtension + 15) / 16, columns, kBits,
             params.enTranspose, site),
      registers.feature_maps[params.fMatrixCtrl],
      {uint16_t(params.filterH + 256 * params.filterSizeH), params.strideH, params.dilationFilterH},
      {uint16_t(params.filterW + 256 * params.filterSizeW), params.strideW, params.dilationFilterW},
      params.channelSize / kPerBlock,
      params.mStartPt,
      params.mExtension,
      params.kStartPt / kPerBlock,
      columns,
      registers.feature_map_pad};
  if (load.map.height && load.map.width && load.planes && load.down.filter && load.across.filter) {
    emu::Issue(load, site);
  }
}

#if __NPU_ARCH__ == 3510

template <class T, const IsResetLoad3dConfig& kConfig = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                        const LoadData3DParamsV2<U>& params, emu::Site site = emu::Site::Here()) {
  LoadData<T, kConfig>(dst, src, params, site);
}

#endif

// The same load, with its sizes packed in two words and the feature map from SetFmatrix.
struct LoadData3DParamsV2Pro {
  LoadData3DParamsV2Pro() {}
  LoadData3DParamsV2Pro(uint16_t channels, bool transpose, bool small_k, bool wide, bool high,
                        bool right, uint64_t extents, uint64_t filter)
      : channelSize(channels),
        enTranspose(transpose),
        enSmallK(small_k),
        filterSizeW(wide),
        filterSizeH(high),
        fMatrixCtrl(right),
        extConfig(extents),
        filterConfig(filter) {}

  uint16_t channelSize = 0;
  bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false,
       fMatrixCtrl = false;
  uint64_t extConfig = 0, filterConfig = 0x010101010101;
};

inline constexpr IsResetLoad3dConfig kKeepsFeatureMap{false, false};

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2Pro& params, emu::Site site = emu::Site::Here()) {
  const uint8_t unused[PAD_SIZE] = {};
  const uint64_t extents = params.extConfig, filter = params.filterConfig;
  const LoadData3DParamsV2<T> unpacked(unused, 0, 0, params.channelSize, extents, extents >> 16,
                                       extents >> 32, extents >> 48, filter, filter >> 8,
                                       filter >> 16, filter >> 24, filter >> 32, filter >> 40,
                                       params.enTranspose, params.enSmallK, T{}, params.filterSizeW,
                                       params.filterSizeH, params.fMatrixCtrl);
  LoadData<T, kKeepsFeatureMap>(dst, src, unpacked, site);
}

}  // namespace AscendC
