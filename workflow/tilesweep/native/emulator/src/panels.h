// The inner loops of the cube unit's product, in the widest vectors that the host has.
//
// Every width adds an element's products in the order of K, so the results have the same bits. Only
// products of fp32 are inexact, and so depend on whether the host fuses them with their sums.
#pragma once

#include <cstdint>

#include "emulator/elements.h"

namespace emu {

// Panels of 16 columns: c[panels][rows][16] += a[rows][depth] x b[panels][depth][16], over the
// first `k` of `depth`. `rows` is a multiple of 16.
struct Panels {
  float* c;
  const float *a, *b;
  uint64_t panels, rows, k, depth;
};

// AddPanels is fastest with so many.
constexpr uint64_t kPanelsAtOnce = 2;

void AddPanels(const Panels& product);

// These take kHalf or kBfloat16, and read `count` pieces that lie `stride` bytes apart.

// Makes 16 floats of each block.
void DecodeBlocks(Element type, const uint8_t* src, uint64_t stride, uint64_t count, float* dst);
// Makes 16 x 16 floats of each fractal, transposed.
void DecodeTransposed(Element type, const uint8_t* src, uint64_t stride, uint64_t count,
                      float* dst);

}  // namespace emu
