// What each data instruction does to memory, and how long it takes.
#pragma once

#include "chip.h"
#include "global_memory.h"
#include "local_buffer.h"
#include "memory_clock.h"

namespace emu {

// What all cores of a launch share.
struct Uncore {
  const Chip& chip;
  GlobalMemory& memory;
  MemoryClock clock;
};

struct Timing {
  double pipe_free;  // When the pipe can start its next instruction.
  double done;       // When the result is in place.
};

constexpr uint64_t kFractalBytes = 512;
constexpr uint64_t kAccumulatorFractalBytes = 1024;

class DataPath {
 public:
  explicit DataPath(Uncore& uncore);

  Timing Run(const CopyNd2Nz& copy, const Actor& actor, double start);
  Timing Run(const LoadFractals& load, const Actor& actor, double start);
  Timing Run(const Mmad& mmad, const Actor& actor, double start);
  Timing Run(const Fixpipe& fixpipe, const Actor& actor, double start);

 private:
  Uncore& uncore_;
  LocalBuffer l1_, l0a_, l0b_, l0c_;
};

}  // namespace emu
