// Conversions between element types.
#pragma once

#include "ascendc/vector/operands.h"

namespace AscendC {

// These have the values of emu::Rounding.
// clang-format off
enum class RoundMode : uint8_t {
  CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD
};
// clang-format on

// Sets the factor of a Cast from int32_t to half.
inline void SetDeqScale(half scale) {
  emu::VectorRegisters& registers = emu::CoreRegisters().vector;
  registers.has_deq_scale = true;
  registers.deq_scale = scale.bits;
}

}  // namespace AscendC

namespace emu {

// A bit for each RoundMode in which Cast converts U to T, or 0 if it doesn't convert them.
template <class T, class U>
constexpr uint32_t CastModes() {
  using AscendC::int4b_t;
  constexpr uint32_t kNone = 0b1, kNamed = 0b111110, kOdd = 0b1000000;
  if constexpr (std::is_same_v<U, float>) {
    if (std::is_same_v<T, half>) return kNone | kNamed | kOdd;
    return kIsOneOf<T, bfloat16_t, float, int16_t, int32_t, int64_t> ? kNamed : 0;
  } else if constexpr (std::is_same_v<U, half>) {
    if (kIsOneOf<T, int4b_t, int8_t, uint8_t>) return kNone | kNamed;
    return kIsOneOf<T, int16_t, int32_t> ? kNamed : std::is_same_v<T, float> ? kNone : 0;
  } else if constexpr (std::is_same_v<U, bfloat16_t>) {
    return std::is_same_v<T, int32_t> ? kNamed : std::is_same_v<T, float> ? kNone : 0;
  } else if constexpr (std::is_same_v<U, int16_t>) {
    return std::is_same_v<T, half> ? kNone | kNamed : std::is_same_v<T, float> ? kNone : 0;
  } else if constexpr (std::is_same_v<U, int32_t>) {
    if (std::is_same_v<T, half>) return kNone | kNamed | kOdd;  // It ignores the mode.
    return std::is_same_v<T, float> ? kNone | kNamed : kIsOneOf<T, int16_t, int64_t> ? kNone : 0;
  } else if constexpr (std::is_same_v<U, int64_t>) {
    return std::is_same_v<T, float> ? kNamed : std::is_same_v<T, int32_t> ? kNone : 0;
  } else {
    return kIsOneOf<U, int4b_t, int8_t, uint8_t> && std::is_same_v<T, half> ? kNone : 0;
  }
}

template <class T, class U>
void IssueCast(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src,
               AscendC::RoundMode mode, Repeats repeats, const AscendC::UnaryRepeatParams& params,
               Site site) {
  constexpr uint32_t kModes = CastModes<T, U>();
  static_assert(kModes, "Cast doesn't convert between these types");
  if (!(kModes >> static_cast<int>(mode) & 1)) {
    return Misuse("Cast doesn't have this rounding mode for these types", site);
  }
  uint32_t scale = 0;
  if constexpr (std::is_same_v<T, half> && std::is_same_v<U, int32_t>) {
    const VectorRegisters& registers = CoreRegisters().vector;
    if (!registers.has_deq_scale) Misuse("a Cast from int32_t to half needs SetDeqScale", site);
    scale = registers.deq_scale;
    mode = AscendC::RoundMode::CAST_RINT;
  }
  IssueUnary(Elementwise::Kind::kCast, dst, src, scale, repeats, params, site,
             static_cast<Rounding>(mode));
}

}  // namespace emu

namespace AscendC {

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
          emu::Site site = emu::Site::Here()) {
  constexpr uint32_t kLanes = emu::kLanesOf<T, U>, kBlockBits = 8 * emu::kBlockBytes;
  constexpr UnaryRepeatParams kDense(1, 1, kLanes * emu::BitsOf<T>() / kBlockBits,
                                     kLanes * emu::BitsOf<U>() / kBlockBits);
  emu::IssueCast(dst, src, mode, emu::CountedRepeats(count, kLanes), kDense, site);
}

template <class T, class U, bool kSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode,
          emu::MaskArgument mask, uint8_t repeats, const UnaryRepeatParams& params,
          emu::Site site = emu::Site::Here()) {
  emu::IssueCast(dst, src, mode, mask.Cover(kSetMask, repeats, emu::kLanesOf<T, U>, site), params,
                 site);
}

}  // namespace AscendC
