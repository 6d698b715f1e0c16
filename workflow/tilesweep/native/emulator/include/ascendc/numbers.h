// The number types that the NPU compiler adds to C++.
#pragma once

#include <cstdint>
#include <type_traits>

#include "emulator/elements.h"

// Storage only: kernels move these values, and the runtime computes with them.
struct half {
  uint16_t bits;
};

struct bfloat16_t {
  uint16_t bits;
};

namespace AscendC {

template <class T>
constexpr emu::Element ElementOf() {
  if constexpr (std::is_same_v<T, half>) {
    return emu::Element::kHalf;
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return emu::Element::kBfloat16;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return emu::Element::kInt8;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return emu::Element::kInt32;
  } else {
    static_assert(std::is_same_v<T, float>, "The emulator doesn't compute with this type");
    return emu::Element::kFloat;
  }
}

}  // namespace AscendC
