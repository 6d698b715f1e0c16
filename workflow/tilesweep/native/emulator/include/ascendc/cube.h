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
using Accumulator = std::conditional_t<emu::BitsOf<T>() <= 8, int32_t, float>;

template <class T>
emu::Mmad DescribeMmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a,
                       const LocalTensor<T>& b, const MmadParams& params, emu::Site site) {
  constexpr emu::Element kInput = ElementOf<T>();
  static_assert(emu::IsFloating(kInput) || kInput == emu::Element::kInt8 ||
                    (kInput == emu::Element::kInt4 && __NPU_ARCH__ == 2201),
                "Mmad multiplies half, bfloat16_t, float, int8_t, and on A2 and A3 int4b_t");
  if (params.m > 4095 || params.n > 4095 || params.k > 4095) {
    emu::Misuse("Mmad takes m, n and k up to 4095", site);
  }
  using Order = emu::Mmad::Order;
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  const Order order = params.m == 1 && !(k950 && params.disableGemv) ? Order::kVector
                      : k950                                         ? Order::kAlongM
                      : params.kDirectionAlign                       ? Order::kAlongPaddedK
                                                                     : Order::kAlongK;
  return {c.Place(),      a.Place(), b.Place(),
          kInput,         params.m,  params.n,
          params.k,       order,     !params.cmatrixInitVal,
          params.unitFlag};
}

// With cmatrixSource, the bias is at the start of the bias table.
template <class T>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const MmadParams& params, emu::Site site = emu::Site::Here()) {
  emu::Mmad mmad = DescribeMmad(c, a, b, params, site);
  mmad.accumulate |= params.isBias;
  mmad.biased = mmad.accumulate && params.cmatrixSource;
  mmad.bias = {emu::Buffer::kBiasTable, 0, UINT32_MAX};
  emu::Issue(mmad, site);
}

// As in AscendC, cmatrixSource is ignored, and cmatrixInitVal starts C at zero even with a bias.
template <class T>
void Mmad(const LocalTensor<Accumulator<T>>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const LocalTensor<Accumulator<T>>& bias, const MmadParams& params,
          emu::Site site = emu::Site::Here()) {
  if (bias.Place().buffer == emu::Buffer::kL0C) emu::Unsupported("Mmad with a bias in L0C", site);
  emu::Mmad mmad = DescribeMmad(c, a, b, params, site);
  mmad.biased = !params.cmatrixInitVal;
  mmad.bias = bias.Place();
  emu::Issue(mmad, site);
}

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
