// Happens-before between pipes and between cores, as vector clocks.
//
// A right result is weak evidence of right synchronisation: the one order that the emulator runs
// can hide a missing flag. So each access is checked against what its pipe is sure has finished.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "emulator/runtime.h"
#include "fault.h"

namespace emu {

constexpr int kPipeCount = 7;

constexpr int Index(Pipe pipe) { return static_cast<int>(pipe); }

// For each pipe, how many of its instructions are known to have finished.
using VectorClock = std::array<uint32_t, kPipeCount>;

inline void Learn(VectorClock& known, const VectorClock& news) {
  for (int pipe = 0; pipe < kPipeCount; ++pipe) known[pipe] = std::max(known[pipe], news[pipe]);
}

constexpr uint32_t kLanes = 3;

constexpr uint32_t Index(CoreId core) { return core.block * kLanes + core.lane; }

// A block's cores, with the cube core first.
inline std::vector<CoreId> CoresOf(Grid grid, uint32_t block) {
  std::vector<CoreId> cores;
  if (grid.cube_cores) cores.push_back({block, 0, block});
  for (uint32_t vector = 0; vector < grid.vector_cores; ++vector) {
    cores.push_back({block, 1 + vector, block * grid.vector_cores + vector});
  }
  return cores;
}

// What a core has learnt through cross-core flags, about each core of the launch.
using ChipClock = std::vector<VectorClock>;

inline void Learn(ChipClock& known, const ChipClock& news) {
  known.resize(std::max(known.size(), news.size()));
  for (size_t core = 0; core < news.size(); ++core) Learn(known[core], news[core]);
}

// Null for a pipe that has learnt nothing. It seldom changes, so pipes and instructions share it.
using SharedClock = std::shared_ptr<const ChipClock>;

void LearnOther(SharedClock& known, const SharedClock& news);

inline void Learn(SharedClock& known, const SharedClock& news) {
  if (news && news != known) LearnOther(known, news);
}

// Only global memory has the atomic modes, and kWriteBack, with which the scalar unit's data cache
// stores a whole line again.
enum class Mode { kRead, kWrite, kAdd, kMax, kMin, kWriteBack };

constexpr Mode ModeOfStore(Atomic atomic) {
  return static_cast<Mode>(static_cast<int>(Mode::kWrite) + static_cast<int>(atomic));
}

inline std::ostream& operator<<(std::ostream& out, Mode mode) {
  static const char* const kNames[] = {"read",       "write",      "atomic add",
                                       "atomic max", "atomic min", "write-back"};
  return out << kNames[static_cast<int>(mode)];
}

// A bit for each pipe.
using PipeSet = uint32_t;

constexpr PipeSet Only(Pipe pipe) { return 1u << Index(pipe); }

// The instruction that is running.
struct Actor {
  CoreId core;
  Pipe pipe;
  uint32_t tick;  // Its place in its pipe, from 1.
  Site site;
  VectorClock known;
  const ChipClock* remote;  // Null until the core has waited for another.

  // How many instructions of a pipe, of the core with this Index, are sure to have finished.
  uint32_t Finished(uint32_t other, Pipe other_pipe) const {
    if (other == Index(core)) return known[Index(other_pipe)];
    return remote && other < remote->size() ? (*remote)[other][Index(other_pipe)] : 0;
  }

  bool Follows(CoreId other, Pipe other_pipe, uint32_t other_tick) const {
    return other_tick <= Finished(Index(other), other_pipe);
  }
};

}  // namespace emu
