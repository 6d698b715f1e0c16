// The vector unit's registers.
#pragma once

#include <cstdint>

namespace emu {

// Which elements an instruction works on.
struct Mask {
  // A bit for each lane of a repeat. When it counts, `low` is the number of elements in all.
  uint64_t low = ~uint64_t{0}, high = ~uint64_t{0};
  bool counts = false;
};

// A value that an instruction leaves for the kernel. A core that only keeps the clock has none.
struct VectorResult {
  bool computed = false;
  uint64_t bits = 0;
};

struct VectorRegisters {
  // The kernel sets these, and an instruction takes them along when it is issued.
  Mask mask;
  bool has_deq_scale = false;
  uint16_t deq_scale = 0;  // A half.

  // Instructions set these as they run, in the V pipe's order.
  uint64_t compare_mask[2] = {~uint64_t{0}, ~uint64_t{0}};
  VectorResult sum, gathered_count;
};

}  // namespace emu
