// What each data instruction does to memory, and how long it takes.
#pragma once

#include "chip.h"
#include "cross_core.h"
#include "fault.h"
#include "global_memory.h"
#include "local_buffer.h"
#include "memory_clock.h"

namespace emu {

// What all cores of a launch share.
struct Uncore {
  const Chip& chip;
  GlobalMemory& memory;
  MemoryClock clock;
  CrossCoreFlags flags;
};

struct Timing {
  double pipe_free;  // When the pipe can start its next instruction.
  double done;       // When the result is in place.
};

constexpr uint64_t kAccumulatorFractalBytes = 1024;

inline void CheckAligned(const Actor& actor, const Local& place, uint64_t alignment) {
  if (place.offset % alignment == 0) return;
  throw Hazard("misuse at ", actor.site, ": ", place.buffer, " address ", place.offset,
               " is not a multiple of ", alignment);
}

class DataPath {
 public:
  explicit DataPath(Uncore& uncore)
      : uncore_(uncore),
        l1_(Buffer::kL1, uncore.chip.l1_bytes, kBlockBytes),
        l0a_(Buffer::kL0A, uncore.chip.l0a_bytes, kFractalBytes),
        l0b_(Buffer::kL0B, uncore.chip.l0b_bytes, kFractalBytes),
        l0c_(Buffer::kL0C, uncore.chip.l0c_bytes, kAccumulatorFractalBytes),
        ub_(Buffer::kUb, uncore.chip.ub_bytes, kBlockBytes) {}

  // In transfers.cpp.
  Timing Run(const CopyNd2Nz& copy, const Actor& actor, double start);
  Timing Run(const CopyIn& copy, const Actor& actor, double start);
  Timing Run(const CopyOut& copy, const Actor& actor, double start);
  Timing Run(const Fixpipe& fixpipe, const Actor& actor, double start);

  // In cube_unit.cpp.
  Timing Run(const LoadFractals& load, const Actor& actor, double start);
  Timing Run(const Mmad& mmad, const Actor& actor, double start);

  // In vector_unit.cpp.
  Timing Run(const Elementwise& operation, const Actor& actor, double start);
  Timing Run(const Broadcast& broadcast, const Actor& actor, double start);
  Timing Run(const TransposeBlocks& transpose, const Actor& actor, double start);

 private:
  Uncore& uncore_;
  LocalBuffer l1_, l0a_, l0b_, l0c_, ub_;
};

}  // namespace emu
