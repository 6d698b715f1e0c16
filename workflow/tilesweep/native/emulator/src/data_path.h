// What each data instruction does to memory, and the buffers of a block's cores.
#pragma once

#include "chip.h"
#include "fault.h"
#include "global_memory.h"
#include "local_buffer.h"
#include "sizes.h"
#include "vector_unit.h"

namespace emu {

// Stores elements in global memory. With `keep_marks`, what another core of a sampled launch left
// out stays marked, since its share of an atomic result is missing.
void StoreElements(Atomic atomic, Element type, const uint8_t* src, uint64_t bytes, uint8_t* dst,
                   bool keep_marks);

class DataPath {
 public:
  DataPath(const Chip& chip, GlobalMemory& memory, uint8_t fill)
      : memory_(memory),
        shifts_sums_(chip.core_version != 3510),
        l1_(Buffer::kL1, chip.l1_bytes, kBlockBytes, fill),
        l0a_(Buffer::kL0A, chip.l0a_bytes, kFractalBytes, fill),
        l0b_(Buffer::kL0B, chip.l0b_bytes, kFractalBytes, fill),
        l0c_(Buffer::kL0C, chip.l0c_bytes, kAccumulatorFractalBytes, fill),
        l0a_scales_(Buffer::kL0AScales, chip.l0a_bytes / kMxBufferRatio, kBlockBytes, fill),
        l0b_scales_(Buffer::kL0BScales, chip.l0b_bytes / kMxBufferRatio, kBlockBytes, fill),
        bias_table_(Buffer::kBiasTable, chip.BiasTableBytes(), kAccumulatorRowBytes, fill),
        scales_(Buffer::kScales, chip.ScalesBytes(), kBlockBytes, fill),
        ubs_{{Buffer::kUb, chip.ub_bytes, kBlockBytes, fill},
             {Buffer::kUb, chip.ub_bytes, kBlockBytes, fill}} {}

  // UB for a vector core, and L1 for the cube core.
  LocalBuffer& MainBuffer(CoreId core) { return core.lane == 0 ? l1_ : ubs_[core.lane - 1]; }

  // In transfers.cpp.
  void Run(const CopyNd2Nz& copy, const Actor& actor);
  void Run(const CopyIn& copy, const Actor& actor);
  void Run(const CopyOut& copy, const Actor& actor);
  void Run(const CopyLocal& copy, const Actor& actor);
  void Run(const FillLocal& fill, const Actor& actor);

  // In fixpipe.cpp.
  void Run(const Fixpipe& fixpipe, const Actor& actor);

  // In cube_unit.cpp.
  void Run(const LoadFractals& load, const Actor& actor);
  void Run(const LoadWindows& load, const Actor& actor);
  void Run(const LoadBias& load, const Actor& actor);
  void Run(const Mmad& mmad, const Actor& actor);

  void Run(const VectorInstruction& instruction, const Actor& actor) {
    RunOnVectorUnit(instruction, actor, MainBuffer(actor.core));
  }

 private:
  void CopyTransposed(const CopyNd2Nz& copy, const Actor& actor);
  // Fills a grid in L0A or L0B. `source` returns a fractal, from its square and its place in that.
  template <class Source>
  void LoadGrid(const LoadFractals& load, const Actor& actor, Source source);
  // Returns where `count` elements of a row go, which are adjacent there.
  uint8_t* Target(const Fixpipe& fixpipe, const Actor& actor, uint64_t row, uint64_t column,
                  uint64_t count);

  // L0A, L0B or their scales if `dst` is there, and else the core's main buffer.
  LocalBuffer& Destination(const Local& dst, CoreId core) {
    if (core.lane == 0 && dst.buffer == Buffer::kL0A) return l0a_;
    if (core.lane == 0 && dst.buffer == Buffer::kL0B) return l0b_;
    if (dst.buffer == Buffer::kL0AScales) return l0a_scales_;
    if (dst.buffer == Buffer::kL0BScales) return l0b_scales_;
    return MainBuffer(core);
  }

  GlobalMemory& memory_;
  bool shifts_sums_;  // Whether a scale of Fixpipe's can ask for that.
  LocalBuffer l1_, l0a_, l0b_, l0c_, l0a_scales_, l0b_scales_, bias_table_, scales_, ubs_[2];
};

}  // namespace emu
