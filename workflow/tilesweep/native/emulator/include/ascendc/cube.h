// The cube unit.
#pragma once

#include "ascendc/fixpipe.h"
#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

struct MmadParams {
  MmadParams() {}
  MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unit_flag, bool from_bias, bool from_zero)
      : m(m),
        n(n),
        k(k),
        unitFlag(unit_flag),
        cmatrixSource(from_bias),
        cmatrixInitVal(from_zero) {}
  // The last four are for older chips.
  MmadParams(uint16_t m, uint16_t n, uint16_t k, bool accumulate, int32_t, bool, bool, bool)
      : m(m), n(n), k(k), isBias(accumulate) {}

  uint16_t m = 0;
  uint16_t n = 0;
  uint16_t k = 0;
  uint8_t unitFlag = 0;
  bool isBias = false;  // An older way to say that cmatrixInitVal is false.
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;  // Matters for float inputs only.
  bool disableGemv = false;      // Matters on the 950 only.
};

template <class T>
using Accumulator =
    std::conditional_t<emu::BitsOf<T>() <= 8 && !emu::IsMinifloat(ElementOf<T>()), int32_t, float>;

// Whether a plain Mmad applies scales to this type. fp4 can't do without them.
template <class T>
constexpr bool kHasScales = std::is_same_v<T, mx_fp8_e4m3_t> || std::is_same_v<T, mx_fp8_e5m2_t> ||
                            (emu::BitsOf<T>() == 4 && emu::IsMinifloat(ElementOf<T>()));

template <class T, class U>
emu::Mmad DescribeMmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a,
                       const LocalTensor<U>& b, const MmadParams& params, emu::Site site) {
  constexpr emu::Element kInput = ElementOf<T>();
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  static_assert(emu::IsFloating(kInput) || kInput == emu::Element::kInt8 ||
                    (k950 ? emu::IsMinifloat(kInput) : kInput == emu::Element::kInt4),
                "Mmad multiplies half, bfloat16_t, float, int8_t, on A2 and A3 int4b_t, and on the "
                "950 fp8 and fp4");
  static_assert(std::is_same_v<T, U> ||
                    (emu::IsMinifloat(kInput) && emu::IsMinifloat(ElementOf<U>()) &&
                     emu::BitsOf<T>() == emu::BitsOf<U>() && kHasScales<T> == kHasScales<U>),
                "Mmad takes A and B of one type, or of two kinds of fp8 or of fp4");
  if (params.m > 4095 || params.n > 4095 || params.k > 4095) {
    emu::Misuse("Mmad takes m, n and k up to 4095", site);
  }
  using Order = emu::Mmad::Order;
  const Order order = params.m == 1 && !(k950 && params.disableGemv) ? Order::kVector
                      : k950                                         ? Order::kAlongM
                      : params.kDirectionAlign                       ? Order::kAlongPaddedK
                                                                     : Order::kAlongK;
  emu::Mmad mmad{c.Place(),      a.Place(), b.Place(),
                 kInput,         params.m,  params.n,
                 params.k,       order,     !params.cmatrixInitVal,
                 params.unitFlag};
  mmad.b_input = ElementOf<U>();
  mmad.scaled = kHasScales<T>;
  return mmad;
}

// With cmatrixSource, the bias is at the start of the bias table.
template <class T, class U>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<U>& b,
          const MmadParams& params, emu::Site site = emu::Site::Here()) {
  emu::Mmad mmad = DescribeMmad(c, a, b, params, site);
  mmad.accumulate |= params.isBias;
  mmad.biased = mmad.accumulate && params.cmatrixSource;
  mmad.bias = {emu::Buffer::kBiasTable, 0, UINT32_MAX};
  emu::Issue(mmad, site);
}

// As in AscendC, cmatrixSource is ignored, and cmatrixInitVal starts C at zero even with a bias.
template <class T, class U>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<U>& b,
          const LocalTensor<Accumulator<T>>& bias, const MmadParams& params,
          emu::Site site = emu::Site::Here()) {
  if (bias.Place().buffer == emu::Buffer::kL0C) emu::Unsupported("Mmad with a bias in L0C", site);
  emu::Mmad mmad = DescribeMmad(c, a, b, params, site);
  mmad.biased = !params.cmatrixInitVal;
  mmad.bias = bias.Place();
  emu::Issue(mmad, site);
}

#if __NPU_ARCH__ == 3510

// Returns a tensor of fp8 or fp4 in the type to which Mmad applies scales.
template <class T>
auto WithScales(const LocalTensor<T>& matrix) {
  static_assert(emu::IsMinifloat(ElementOf<T>()), "MmadMx multiplies fp8 and fp4");
  using Fp8 =
      std::conditional_t<ElementOf<T>() == emu::Element::kE4m3, mx_fp8_e4m3_t, mx_fp8_e5m2_t>;
  return matrix.template ReinterpretCast<std::conditional_t<kHasScales<T>, T, Fp8>>();
}

template <class T, class U>
void MmadMx(const LocalTensor<float>& c, const LocalTensor<T>& a, const LocalTensor<U>& b,
            const MmadParams& params, emu::Site site = emu::Site::Here()) {
  Mmad(c, WithScales(a), WithScales(b), params, site);
}

template <class T, class U>
void MmadMx(const LocalTensor<float>& c, const LocalTensor<T>& a, const LocalTensor<U>& b,
            const LocalTensor<float>& bias, const MmadParams& params,
            emu::Site site = emu::Site::Here()) {
  Mmad(c, WithScales(a), WithScales(b), bias, params, site);
}

#endif

inline void SetHF32Mode(bool on, emu::Site site = emu::Site::Here()) {
  if (on) emu::Unsupported("HF32", site);
}

enum class HF32Mode { ENABLE, DISABLE };

inline void SetHF32Mode(HF32Mode mode, emu::Site site = emu::Site::Here()) {
  SetHF32Mode(mode == HF32Mode::ENABLE, site);
}

// These set the order in which Mmad produces its fractals, which changes no result.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace AscendC
