// What a kernel sets in the vector unit for its later instructions.
#pragma once

#include <cstdint>

namespace emu {

// Which elements an instruction works on.
struct Mask {
  // A bit for each element of a repeat. When it counts, `low` is the number of elements in all.
  uint64_t low = ~uint64_t{0}, high = ~uint64_t{0};
  bool counts = false;
};

struct VectorRegisters {
  Mask mask;
};

}  // namespace emu
