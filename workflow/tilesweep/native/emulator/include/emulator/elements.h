// The types that instructions compute with.
#pragma once

#include <cstdint>

namespace emu {

// clang-format off
enum class Element : uint8_t {
  kHalf, kBfloat16, kFloat,
  kInt4, kInt8, kInt16, kInt32, kInt64,
  kUint8, kUint16, kUint32, kUint64,
  kE4m3, kE5m2, kE2m1, kE1m2
};
// clang-format on

constexpr uint64_t BitsOf(Element type) {
  constexpr uint8_t kBits[] = {16, 16, 32, 4, 8, 16, 32, 64, 8, 16, 32, 64, 8, 8, 4, 4};
  return kBits[static_cast<int>(type)];
}

// 0 for a 4-bit type, so use BitsOf wherever one can occur.
constexpr uint64_t BytesOf(Element type) { return BitsOf(type) / 8; }

constexpr bool IsFloating(Element type) { return type <= Element::kFloat; }
// fp8 and fp4, with which only the cube unit computes.
constexpr bool IsMinifloat(Element type) { return type >= Element::kE4m3; }
constexpr bool IsUnsigned(Element type) { return type >= Element::kUint8 && !IsMinifloat(type); }

}  // namespace emu
