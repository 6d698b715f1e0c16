// The 16-bit floats, for compilers that have no such types. Rounding is to the nearest.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace standin {

struct half {
  half(float value) {
    int exponent;
    std::frexp(value, &exponent);
    exponent = value == 0 || exponent < -13 ? -13 : exponent;
    const int steps = std::lrint(std::ldexp(std::fabs(value), 11 - exponent));
    bits = (value < 0 ? 0x8000 : 0) | (((exponent + 13) << 10) + steps);
  }
  operator float() const {
    const uint32_t wide = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
    float value;
    std::memcpy(&value, &wide, sizeof(value));
    return value * 0x1p112f;
  }
  uint16_t bits;
};

struct bfloat16_t {
  bfloat16_t(float value) {
    uint32_t wide;
    std::memcpy(&wide, &value, sizeof(wide));
    bits = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  operator float() const {
    const uint32_t wide = uint32_t{bits} << 16;
    float value;
    std::memcpy(&value, &wide, sizeof(value));
    return value;
  }
  uint16_t bits;
};

}  // namespace standin
