// The values that elementwise instructions compute.
#pragma once

#include <cstdint>

#include "emulator/vector_instructions.h"

namespace emu {

// These two give NaN if either value is NaN, as the NPU does.
inline float Larger(float x, float y) { return x > y || x != x ? x : y; }
inline float Smaller(float x, float y) { return x < y || x != x ? x : y; }

// Computes up to one repeat's `count` elements, which start at element `first` of the instruction.
// `dst` may be the same elements as `a` or `b`.
void Compute(const Elementwise& operation, uint64_t first, uint64_t count, uint8_t* dst,
             const uint8_t* a, const uint8_t* b);

}  // namespace emu
