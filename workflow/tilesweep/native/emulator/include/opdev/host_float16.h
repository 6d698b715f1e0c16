// What the host's types of 16 bits share. CANN has no such header.
#pragma once

// Programs rely on CANN's headers for these.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "emulator/float16.h"

namespace emu {

template <class T>
using IfNumber = std::enable_if_t<std::is_convertible_v<T, float>, int>;

// On the host, CANN converts what is too large for fp16, and NaN, to the largest value.
struct HostHalfFormat : HalfFormat {
  static constexpr uint16_t Encode(float value) {
    if (value > -65504.0f && value < 65504.0f) return HalfFormat::Encode(value);
    return BitCast<uint32_t>(value) >> 31 << 15 | 0x7BFF;
  }
};

}  // namespace emu

// Arithmetic on two of a kind rounds to that kind. Any other goes through the conversion to float.
#define EMU_HOST_FLOAT16_OPERATOR(Type, op)                              \
  template <class T, std::enable_if_t<std::is_same_v<T, Type>, int> = 0> \
  constexpr Type operator op(T a, T b) {                                 \
    return float(a) op float(b);                                         \
  }                                                                      \
  constexpr Type& operator op## = (Type & a, Type b) { return a = a op b; }

#define EMU_HOST_FLOAT16_OPERATORS(Type) \
  EMU_HOST_FLOAT16_OPERATOR(Type, +)     \
  EMU_HOST_FLOAT16_OPERATOR(Type, -)     \
  EMU_HOST_FLOAT16_OPERATOR(Type, *)     \
  EMU_HOST_FLOAT16_OPERATOR(Type, /)
