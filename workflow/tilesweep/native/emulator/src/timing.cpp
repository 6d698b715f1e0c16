#include "timing.h"

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "sizes.h"

namespace emu {

Timing InstructionClock::Time(const CopyNd2Nz& copy, Site site, double start) {
  Timing all{start, start};
  for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix) {
    const Extent extent = memory_.Locate(site, Mode::kRead, GlobalRows(copy, matrix));
    const Timing one = memory_clock_.Read(extent, all.pipe_free);
    all = {one.pipe_free, std::max(all.done, one.done)};
  }
  return all;
}

Timing InstructionClock::Time(const CopyIn& copy, Site site, double start) {
  return memory_clock_.Read(memory_.Locate(site, Mode::kRead, GlobalRows(copy)), start);
}

Timing InstructionClock::Time(const CopyOut& copy, Site site, double start) {
  const Extent extent = memory_.Locate(site, Mode::kWrite, GlobalRows(copy));
  return memory_clock_.Write(extent, start, copy.rows * copy.row_bytes / chip_.port_bytes_per_cycle,
                             copy.atomic != Atomic::kNone);
}

Timing InstructionClock::Time(const Fixpipe& fixpipe, Site site, double start) {
  const double cycles =
      fixpipe.rows * Fractals(fixpipe.columns) * kSide / chip_.fixpipe_elements_per_cycle;
  if (StaysOnChip(fixpipe)) {
    const double end = start + chip_.instruction_cycles + cycles;
    return {end, end};
  }
  const Extent extent = memory_.Locate(site, Mode::kWrite, GlobalRows(fixpipe));
  return memory_clock_.Write(extent, start, cycles, fixpipe.atomic != Atomic::kNone);
}

// Within UB it is a vector instruction. But for MX's scales, other rates are not published, and are
// taken to be that into L0B.
Timing InstructionClock::Time(const CopyLocal& copy, Site, double start) const {
  const bool in_ub = copy.dst.buffer == Buffer::kUb;
  const double rate = in_ub                            ? chip_.vector_bytes_per_cycle
                      : HoldsMxScales(copy.dst.buffer) ? Chip::kMxScaleBytesPerCycle
                                                       : chip_.l0b_bytes_per_cycle;
  const double end =
      start + chip_.instruction_cycles + copy.rows * std::ceil(copy.row_bytes / rate);
  return {end, end};
}

Timing InstructionClock::Time(const FillLocal& fill, Site, double start) const {
  const bool to_a = fill.dst.buffer == Buffer::kL0A;
  const double rate = to_a ? chip_.l0a_bytes_per_cycle : chip_.l0b_bytes_per_cycle;
  const double end = start + chip_.instruction_cycles + fill.rows * fill.row_bytes / rate;
  return {end, end};
}

Timing InstructionClock::Time(const LoadFractals& load, Site, double start) const {
  const bool to_a = load.dst.buffer == Buffer::kL0A;
  const double rate = to_a ? chip_.l0a_bytes_per_cycle : chip_.l0b_bytes_per_cycle;
  const double end = start + chip_.instruction_cycles + BytesOf(load) / rate;
  return {end, end};
}

// The rate is not published, so it is taken to be that into L0B.
Timing InstructionClock::Time(const LoadBias& load, Site, double start) const {
  const double end = start + chip_.instruction_cycles + BytesOf(load) / chip_.l0b_bytes_per_cycle;
  return {end, end};
}

Timing InstructionClock::Time(const Mmad& mmad, Site, double start) const {
  // A fractal of int4, fp4 or fp8 takes as long as one of int8.
  const uint64_t bytes = std::max<uint64_t>(BytesOf(mmad.input), 1);
  const double rate = bytes == 1   ? chip_.int8_macs_per_cycle
                      : bytes == 2 ? chip_.fp16_macs_per_cycle
                                   : chip_.fp32_macs_per_cycle;
  const uint64_t fractals = Fractals(mmad.m) * Fractals(mmad.n) * KFractals(mmad);
  const double macs = fractals * kSide * kSide * (kBlockBytes / bytes);
  const double end = start + chip_.instruction_cycles + macs / rate;
  return {end, end + chip_.cube_latency_cycles};
}

Timing InstructionClock::Time(const VectorInstruction& instruction, Site, double start) const {
  const double end = start + chip_.instruction_cycles + VectorCycles(instruction, chip_);
  return {end, end};
}

}  // namespace emu
