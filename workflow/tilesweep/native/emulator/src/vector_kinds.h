// What each kind of elementwise instruction reads, and how long it takes.
#pragma once

#include "emulator/vector_instructions.h"

namespace emu {

struct KindTraits {
  const char* name;
  uint8_t sources;
  // A fast pass takes a cycle for each repeat, and a slow pass one for every 32 elements.
  uint8_t fast_passes = 1, slow_passes = 0;
  bool reads_dst = false;
};

// The passes are those of the reference's table of theoretical rates on A2. From Sigmoid on, they
// are estimates of the instructions that AscendC issues for float.
// clang-format off
inline constexpr KindTraits kKindTraits[] = {
    {"Add", 2}, {"Sub", 2}, {"Mul", 2}, {"Div", 2, 0, 1}, {"Max", 2}, {"Min", 2}, {"And", 2},
    {"Or", 2}, {"AddRelu", 2}, {"SubRelu", 2},
    {"MulAddDst", 2, 1, 0, true}, {"FusedMulAdd", 2, 1, 0, true}, {"MulAddRelu", 2, 1, 0, true},
    {"AddReluCast", 2}, {"SubReluCast", 2}, {"MulCast", 2},
    {"Adds", 1}, {"Muls", 1}, {"Maxs", 1}, {"Mins", 1}, {"LeakyRelu", 1}, {"Axpy", 1, 1, 0, true},
    {"ShiftLeft", 1}, {"ShiftRight", 1},
    {"Subs", 1}, {"Subs", 1}, {"Divs", 1, 0, 1}, {"Divs", 1, 0, 1},
    {"Relu", 1}, {"Abs", 1}, {"Exp", 1, 0, 1}, {"Ln", 1, 0, 1}, {"Sqrt", 1, 0, 1}, {"Rsqrt", 1},
    {"Reciprocal", 1}, {"Not", 1}, {"Cast", 1}, {"Copy", 1},
    {"Duplicate", 0}, {"CreateVecIndex", 0},
    {"Sigmoid", 1, 3, 2}, {"Silu", 1, 2, 2}, {"Swish", 1, 2, 2}, {"SwiGLU", 2, 3, 2},
    {"Gelu", 1, 10, 3}, {"FasterGelu", 1, 2, 2}, {"GeGLU", 2, 6, 2}, {"Tanh", 1, 5, 2},
    {"Erf", 1, 24, 1}, {"Sin", 1, 30}, {"Cos", 1, 30}, {"Floor", 1}, {"Ceil", 1}, {"Round", 1},
    {"Trunc", 1}, {"Sign", 1, 5}, {"Power", 2, 20, 2}, {"Power", 1, 20, 2},
    {"Power", 1, 20, 2}};
// clang-format on
static_assert(sizeof kKindTraits / sizeof *kKindTraits ==
              int(Elementwise::Kind::kPowerOfScalar) + 1);

constexpr const KindTraits& TraitsOf(Elementwise::Kind kind) {
  return kKindTraits[static_cast<int>(kind)];
}

}  // namespace emu
