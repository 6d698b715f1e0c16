// The number types that the NPU compiler adds to C++. Host code may include this header alone.
#pragma once

#include <cstdint>
#include <type_traits>

#include "emulator/elements.h"
#include "emulator/float16.h"

using half = emu::Float16<emu::HalfFormat>;
using bfloat16_t = emu::Float16<emu::Bfloat16Format>;

namespace AscendC {

// In a tensor, two of these share a byte, and the first is its low half.
struct int4b_t {
  uint8_t storage;

  int4b_t() = default;
  constexpr int4b_t(int32_t value) : storage(value & 15) {}
  constexpr operator int8_t() const { return (storage & 7) - (storage & 8); }
};

template <class T>
constexpr emu::Element ElementOf() {
  using emu::Element;
  if constexpr (std::is_same_v<T, half>) {
    return Element::kHalf;
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return Element::kBfloat16;
  } else if constexpr (std::is_same_v<T, int4b_t>) {
    return Element::kInt4;
  } else if constexpr (std::is_integral_v<T>) {
    const Element narrowest = std::is_signed_v<T> ? Element::kInt8 : Element::kUint8;
    return static_cast<Element>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  } else {
    static_assert(std::is_same_v<T, float>, "The emulator doesn't compute with this type");
    return Element::kFloat;
  }
}

}  // namespace AscendC

namespace emu {

// The bits that an element of any type takes up in a tensor.
template <class T>
constexpr uint64_t BitsOf() {
  return std::is_same_v<std::remove_cv_t<T>, AscendC::int4b_t> ? 4 : 8 * sizeof(T);
}

}  // namespace emu
