// Number formats and the cube unit's product.
#pragma once

#include <cstdint>

#include "emulator/runtime.h"

namespace emu {

// A fractal of 16-bit elements is a square of this side.
constexpr uint64_t kSide = 16;

constexpr uint64_t Fractals(uint64_t elements) { return (elements + kSide - 1) / kSide; }

// Rounds `count` floats to nearest, ties to even, and stores them at `dst`, aligned or not.
void StoreAs(Element type, const float* values, uint64_t count, uint8_t* dst);

// c += a x b, or c = a x b, with a in the zZ layout, b in nZ and c in zN.
void Multiply(const Mmad& mmad, float* c, const uint16_t* a, const uint16_t* b);

}  // namespace emu
