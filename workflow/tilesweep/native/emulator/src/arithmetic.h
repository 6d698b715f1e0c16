// The cube unit's product.
#pragma once

#include <cstdint>

#include "emulator/runtime.h"
#include "number_formats.h"

namespace emu {

constexpr uint64_t Fractals(uint64_t elements) { return (elements + kSide - 1) / kSide; }

// Where Mmad finds A's elements in L0A.
struct LayoutOfA {
  explicit LayoutOfA(const Mmad& mmad);

  uint64_t row_fractal_stride, k_fractal_stride, bytes;
};

constexpr uint64_t KFractals(const Mmad& mmad) {
  return (mmad.k * BitsOf(mmad.input) + 8 * kBlockBytes - 1) / (8 * kBlockBytes);
}

// c += a x b, or c = a x b, with b in the nZ layout and c in zN.
void Multiply(const Mmad& mmad, uint8_t* c, const uint8_t* a, const uint8_t* b);

// A matrix in L0A or L0B, and its MX scales, which may be null.
struct Minifloats {
  const uint8_t *elements, *scales;
};

// The same for fp8 and fp4.
void MultiplyMinifloats(const Mmad& mmad, uint8_t* c, Minifloats a, Minifloats b);

}  // namespace emu
