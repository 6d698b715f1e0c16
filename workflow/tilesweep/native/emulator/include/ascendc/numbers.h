// The number types that the NPU compiler adds to C++. Host code may include this header alone.
#pragma once

#include <cstdint>
#include <type_traits>

#include "emulator/elements.h"
#include "emulator/float16.h"

using half = emu::Float16<emu::HalfFormat>;
using bfloat16_t = emu::Float16<emu::Bfloat16Format>;

// Kernels only move these, and multiply them on the 950. Two fp4 share a byte, as two int4b_t do.
enum class float8_e4m3_t : uint8_t {};
enum class float8_e5m2_t : uint8_t {};
enum class float8_e8m0_t : uint8_t {};
enum class float4_e2m1x2_t : uint8_t {};
enum class float4_e1m2x2_t : uint8_t {};
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;
using fp8_e8m0_t = float8_e8m0_t;
using fp4x2_e2m1_t = float4_e2m1x2_t;
using fp4x2_e1m2_t = float4_e1m2x2_t;

namespace AscendC {

using ::fp8_e8m0_t;

// fp8 in L0A or L0B that has scales, which Mmad then applies.
enum class mx_fp8_e4m3_t : uint8_t {};
enum class mx_fp8_e5m2_t : uint8_t {};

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
  } else if constexpr (std::is_same_v<T, fp8_e4m3fn_t> || std::is_same_v<T, mx_fp8_e4m3_t>) {
    return Element::kE4m3;
  } else if constexpr (std::is_same_v<T, fp8_e5m2_t> || std::is_same_v<T, mx_fp8_e5m2_t>) {
    return Element::kE5m2;
  } else if constexpr (std::is_same_v<T, fp4x2_e2m1_t>) {
    return Element::kE2m1;
  } else if constexpr (std::is_same_v<T, fp4x2_e1m2_t>) {
    return Element::kE1m2;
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
  using Plain = std::remove_cv_t<T>;
  constexpr bool kInPairs = std::is_same_v<Plain, AscendC::int4b_t> ||
                            std::is_same_v<Plain, fp4x2_e2m1_t> ||
                            std::is_same_v<Plain, fp4x2_e1m2_t>;
  return kInPairs ? 4 : 8 * sizeof(T);
}

}  // namespace emu
