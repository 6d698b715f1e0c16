// Happens-before between pipes and between cores, as vector clocks.
//
// A right result is weak evidence of right synchronisation: the one order that the emulator runs
// can hide a missing flag. So each access is checked against what its pipe is sure has finished.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "emulator/runtime.h"
#include "fault.h"

namespace emu {

constexpr int kPipeCount = 6;

constexpr int Index(Pipe pipe) { return static_cast<int>(pipe); }

// For each pipe, how many of its instructions are known to have finished.
using VectorClock = std::array<uint32_t, kPipeCount>;

inline void Learn(VectorClock& known, const VectorClock& news) {
  for (int pipe = 0; pipe < kPipeCount; ++pipe) known[pipe] = std::max(known[pipe], news[pipe]);
}

constexpr uint32_t kLanes = 3;

constexpr uint32_t Index(CoreId core) { return core.block * kLanes + core.lane; }

// The launch's cores, block by block, each cube core first.
inline std::vector<CoreId> CoresOf(Grid grid) {
  std::vector<CoreId> cores;
  for (uint32_t block = 0; block < grid.blocks; ++block) {
    if (grid.cube_cores) cores.push_back({block, 0, block});
    for (uint32_t vector = 0; vector < grid.vector_cores; ++vector) {
      cores.push_back({block, 1 + vector, block * grid.vector_cores + vector});
    }
  }
  return cores;
}

// What a core has learnt through cross-core flags, about each core of the launch.
using ChipClock = std::vector<VectorClock>;

inline void Learn(ChipClock& known, const ChipClock& news) {
  known.resize(std::max(known.size(), news.size()));
  for (size_t core = 0; core < news.size(); ++core) Learn(known[core], news[core]);
}

// Only global memory has kAdd, an atomic add.
enum class Mode { kRead, kWrite, kAdd };

inline std::ostream& operator<<(std::ostream& out, Mode mode) {
  return out << (mode == Mode::kRead ? "read" : mode == Mode::kWrite ? "write" : "atomic add");
}

// The instruction that is running.
struct Actor {
  CoreId core;
  Pipe pipe;
  uint32_t tick;  // Its place in its pipe, from 1.
  Site site;
  VectorClock known;
  const ChipClock* remote;  // Null until the core has waited for another.

  bool Follows(CoreId other, Pipe other_pipe, uint32_t other_tick) const {
    if (Index(other) == Index(core)) return other_tick <= known[Index(other_pipe)];
    return remote && Index(other) < remote->size() &&
           other_tick <= (*remote)[Index(other)][Index(other_pipe)];
  }
};

}  // namespace emu
