// The types that instructions compute with.
#pragma once

#include <cstdint>

namespace emu {

enum class Element : uint8_t { kHalf, kBfloat16, kFloat, kInt8, kInt32 };

constexpr uint64_t BytesOf(Element type) {
  return type == Element::kInt8 ? 1 : type == Element::kHalf || type == Element::kBfloat16 ? 2 : 4;
}

}  // namespace emu
