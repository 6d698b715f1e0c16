// What each data instruction does to memory.
#pragma once

#include "chip.h"
#include "fault.h"
#include "global_memory.h"
#include "local_buffer.h"
#include "sizes.h"
#include "vector_unit.h"

namespace emu {

class DataPath {
 public:
  DataPath(const Chip& chip, GlobalMemory& memory)
      : memory_(memory),
        l1_(Buffer::kL1, chip.l1_bytes, kBlockBytes),
        l0a_(Buffer::kL0A, chip.l0a_bytes, kFractalBytes),
        l0b_(Buffer::kL0B, chip.l0b_bytes, kFractalBytes),
        l0c_(Buffer::kL0C, chip.l0c_bytes, kAccumulatorFractalBytes),
        ub_(Buffer::kUb, chip.ub_bytes, kBlockBytes),
        bias_table_(Buffer::kBiasTable, chip.BiasTableBytes(), kAccumulatorRowBytes) {}

  // In transfers.cpp.
  void Run(const CopyNd2Nz& copy, const Actor& actor);
  void Run(const CopyIn& copy, const Actor& actor);
  void Run(const CopyOut& copy, const Actor& actor);
  void Run(const Fixpipe& fixpipe, const Actor& actor);

  // In cube_unit.cpp.
  void Run(const LoadFractals& load, const Actor& actor);
  void Run(const LoadBias& load, const Actor& actor);
  void Run(const Mmad& mmad, const Actor& actor);

  void Run(const VectorInstruction& instruction, const Actor& actor) {
    RunOnVectorUnit(instruction, actor, ub_);
  }

 private:
  GlobalMemory& memory_;
  LocalBuffer l1_, l0a_, l0b_, l0c_, ub_, bias_table_;
};

}  // namespace emu
