// How long each data instruction takes.
#pragma once

#include "chip.h"
#include "emulator/runtime.h"
#include "global_memory.h"
#include "memory_clock.h"
#include "vector_unit.h"

namespace emu {

// One for all cores of a launch, which must bring their transfers in the order of their starts.
class InstructionClock {
 public:
  InstructionClock(const Chip& chip, GlobalMemory& memory)
      : chip_(chip), memory_(memory), memory_clock_(chip) {}

  // These throw a Fault if the transfer leaves its buffer.
  Timing Time(const CopyNd2Nz& copy, Site site, double start);
  Timing Time(const CopyIn& copy, Site site, double start);
  Timing Time(const CopyOut& copy, Site site, double start);
  Timing Time(const Fixpipe& fixpipe, Site site, double start);

  Timing Time(const CopyLocal& copy, Site, double start) const;
  Timing Time(const FillLocal& fill, Site, double start) const;
  Timing Time(const LoadFractals& load, Site, double start) const;
  Timing Time(const LoadWindows& load, Site site, double start) const {
    return Time(load.grid, site, start);
  }
  Timing Time(const LoadBias& load, Site, double start) const;
  Timing Time(const Mmad& mmad, Site, double start) const;
  Timing Time(const VectorInstruction& instruction, Site, double start) const;

 private:
  const Chip& chip_;
  GlobalMemory& memory_;
  MemoryClock memory_clock_;
};

}  // namespace emu
