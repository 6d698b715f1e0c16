// The 950's loads of MX matrices, with their scales, from L1 into L0A and L0B.
#pragma once

#include "ascendc/load.h"

#if __NPU_ARCH__ == 3510

namespace AscendC {

// All count fractals of 16 x 2 scales. `x` runs along M or N, and `y` along K, where they adjoin.
struct LoadData2DMxParams {
  LoadData2DMxParams() {}
  LoadData2DMxParams(uint16_t x_start, uint16_t y_start, uint8_t x_step, uint8_t y_step,
                     uint16_t src_stride, uint16_t dst_stride)
      : xStartPosition(x_start),
        yStartPosition(y_start),
        xStep(x_step),
        yStep(y_step),
        srcStride(src_stride),
        dstStride(dst_stride) {}

  uint16_t xStartPosition = 0, yStartPosition = 0;
  uint8_t xStep = 0, yStep = 0;
  uint16_t srcStride = 0, dstStride = 0;
};

inline void LoadScales(const emu::Local& dst, emu::Local src, const LoadData2DMxParams& params,
                       emu::Site site) {
  constexpr uint64_t kUnit = emu::kBlockBytes;
  src.offset +=
      (uint64_t{params.xStartPosition} * params.srcStride + params.yStartPosition) * kUnit;
  emu::Issue(emu::CopyLocal{dst, src, params.xStep, params.yStep * kUnit, params.dstStride * kUnit,
                            params.srcStride * kUnit},
             site);
}

template <class T, class U = T>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src,
              const LocalTensor<fp8_e8m0_t>& scales, const LoadData2DParamsV2& params,
              const LoadData2DMxParams& scale_params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::IsMinifloat(ElementOf<T>()) && ElementOf<T>() == ElementOf<U>(),
                "LoadData takes scales with fp8 and fp4 only, and changes no type");
  LoadData(dst.template ReinterpretCast<T>(), src, params, site);
  LoadScales(emu::ScalesOf(dst.Place()), scales.Place(), scale_params, site);
}

}  // namespace AscendC

// The compiler's own, which CATLASS calls. They take addresses in a core's buffers as pointers.

namespace emu {

inline Local At(Buffer buffer, const void* address) {
  return {buffer, reinterpret_cast<uintptr_t>(address), UINT32_MAX};
}

template <Buffer kTo>
struct LoadOfFp4 {
  template <class T>
  void operator()(T* dst, T* src, uint32_t m_start, uint32_t k_start, uint16_t m_step,
                  uint16_t k_step, int32_t src_stride, uint16_t dst_stride, bool transpose,
                  Site site = Site::Here()) const {
    static_assert(BitsOf<T>() == 4, "This load takes 4-bit elements");
    AscendC::LoadData(AscendC::LocalTensor<T>(At(kTo, dst)),
                      AscendC::LocalTensor<T>(At(Buffer::kL1, src)),
                      {m_start, k_start, m_step, k_step, src_stride, dst_stride, transpose}, site);
  }
};

template <Buffer kTo>
struct LoadOfScales {
  void operator()(uint64_t dst, const void* src, uint16_t x_start, uint16_t y_start, uint8_t x_step,
                  uint8_t y_step, uint16_t src_stride, uint16_t dst_stride,
                  Site site = Site::Here()) const {
    AscendC::LoadScales({kTo, dst, UINT32_MAX}, At(Buffer::kL1, src),
                        {x_start, y_start, x_step, y_step, src_stride, dst_stride}, site);
  }
};

}  // namespace emu

constexpr emu::LoadOfFp4<emu::Buffer::kL0A> load_cbuf_to_ca_s4{};
constexpr emu::LoadOfFp4<emu::Buffer::kL0B> load_cbuf_to_cb_s4{};
constexpr emu::LoadOfScales<emu::Buffer::kL0AScales> load_cbuf_to_ca_mx{};
constexpr emu::LoadOfScales<emu::Buffer::kL0BScales> load_cbuf_to_cb_mx{};

#endif
