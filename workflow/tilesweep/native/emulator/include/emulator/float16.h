// The two floating-point types of 16 bits, for kernels and host code alike.
#pragma once

#include <cstdint>
#include <type_traits>

namespace emu {

template <class To, class From>
constexpr To BitCast(From from) {
#if __has_builtin(__builtin_bit_cast)
  return __builtin_bit_cast(To, from);
#else
  To to{};
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
#endif
}

// Drops the low `dropped` bits, rounding to nearest with ties to even.
constexpr uint32_t RoundOff(uint32_t bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// Rounds so that an inexact result is odd. Rounding that again, to fewer bits, gives what rounding
// `value` once would.
constexpr float ToOddFloat(double value) {
  const float nearest = static_cast<float>(value);
  const uint32_t bits = BitCast<uint32_t>(nearest);
  if (nearest == value || value != value || bits & 1) return nearest;
  return BitCast<float>((nearest > value) == (value > 0) ? bits - 1 : bits + 1);
}

struct HalfFormat {
  static constexpr float Decode(uint32_t bits) {
    const uint32_t sign = bits >> 15 << 31, magnitude = bits & 0x7FFF;
    if (magnitude > 0x7C00) return BitCast<float>(sign | 0x7FC00000);
    if (magnitude == 0x7C00) return BitCast<float>(sign | 0x7F800000);
    if (magnitude < 0x400) return BitCast<float>(sign | BitCast<uint32_t>(magnitude * 0x1p-24f));
    return BitCast<float>(sign | ((magnitude << 13) + ((127 - 15) << 23)));
  }

  static constexpr uint16_t Encode(float value) {
    const uint32_t sign = BitCast<uint32_t>(value) >> 31 << 15;
    const uint32_t bits = BitCast<uint32_t>(value) & 0x7FFFFFFF;
    const float magnitude = BitCast<float>(bits);
    if (bits > 0x7F800000) return 0x7FFF;
    if (magnitude >= 65520.0f) return sign | 0x7C00;
    // The last bit of 0.5f is worth what that of a subnormal half is, so the sum does the rounding.
    if (magnitude < 0x1p-14f) return sign | (BitCast<uint32_t>(magnitude + 0.5f) & 0x7FF);
    return sign | RoundOff(bits - ((127 - 15) << 23), 13);
  }
};

struct Bfloat16Format {
  static constexpr float Decode(uint32_t bits) { return BitCast<float>(bits << 16); }

  static constexpr uint16_t Encode(float value) {
    return value != value ? 0x7FFF : RoundOff(BitCast<uint32_t>(value), 16);
  }
};

// Converts to and from other numbers as a built-in type does, rounding to nearest with ties to
// even. Comparisons, and arithmetic with a float or a double, go through the conversion to float.
template <class Format>
struct Float16 {
  uint16_t bits;

  Float16() = default;
  constexpr Float16(float value) : bits(Format::Encode(value)) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
  constexpr Float16(T value) : Float16(ToOddFloat(static_cast<double>(value))) {}
  template <class Other>
  explicit constexpr Float16(Float16<Other> value) : Float16(float(value)) {}

  constexpr operator float() const { return Format::Decode(bits); }
  constexpr Float16 operator-() const { return -float(*this); }
};

// The type of arithmetic on two of a kind, or on one and an integer.
template <class Left, class Right, class = void>
struct Float16Result {};
template <class Format>
struct Float16Result<Float16<Format>, Float16<Format>> {
  using Type = Float16<Format>;
};
template <class Format, class Integer>
struct Float16Result<Float16<Format>, Integer, std::enable_if_t<std::is_integral_v<Integer>>> {
  using Type = Float16<Format>;
};
template <class Format, class Integer>
struct Float16Result<Integer, Float16<Format>, std::enable_if_t<std::is_integral_v<Integer>>> {
  using Type = Float16<Format>;
};

#define EMU_FLOAT16_OPERATOR(op)                                                               \
  template <class Left, class Right, class Result = typename Float16Result<Left, Right>::Type> \
  constexpr Result operator op(Left a, Right b) {                                              \
    return float(Result(a)) op float(Result(b));                                               \
  }                                                                                            \
  template <class Format, class Right>                                                         \
  constexpr Float16<Format>& operator op## = (Float16<Format> & a, Right b) {                  \
    return a = a op b;                                                                         \
  }
EMU_FLOAT16_OPERATOR(+)
EMU_FLOAT16_OPERATOR(-)
EMU_FLOAT16_OPERATOR(*)
EMU_FLOAT16_OPERATOR(/)
#undef EMU_FLOAT16_OPERATOR

}  // namespace emu
