// The scalar unit's conversions and bit counts.
#pragma once

#include "ascendc/vector/cast.h"

namespace AscendC {

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <class T, std::enable_if_t<emu::kIsOneOf<T, float, bfloat16_t>, int> = 0>
std::conditional_t<std::is_same_v<T, float>, bfloat16_t, float> Cast(T value) {
  return value;
}

template <class T, class U, RoundMode kMode>
U Cast(T value) {
  constexpr bool kToInteger = kMode >= RoundMode::CAST_RINT && kMode <= RoundMode::CAST_ROUND;
  static_assert(std::is_same_v<T, float> &&
                    (kToInteger ? std::is_same_v<U, int32_t>
                                : std::is_same_v<U, half> && kMode == RoundMode::CAST_ODD),
                "The scalar unit doesn't have this cast");
  using Bits = std::conditional_t<kToInteger, uint32_t, uint16_t>;
  return emu::BitCast<U, Bits>(
      emu::ConvertScalar(value, ElementOf<U>(), static_cast<emu::Rounding>(kMode)));
}

// Counts the bits that equal kBit.
template <int kBit>
int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(kBit ? value : ~value);
}

// Returns the place of the lowest bit that equals kBit, or -1.
template <int kBit>
int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(kBit ? value : ~value) - 1;
}

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }

// Their older names.

template <class T, class U, RoundMode kMode>
U ScalarCast(T value) {
  return Cast<T, U, kMode>(value);
}

template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<kBit>(value);
}

template <int kBit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<kBit>(value);
}

inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

}  // namespace AscendC
