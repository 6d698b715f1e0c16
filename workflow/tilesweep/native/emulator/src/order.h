// Happens-before between the pipes of a core, as vector clocks.
//
// A right result is weak evidence of right synchronisation: the one order that the emulator runs
// can hide a missing flag. So each access is checked against what its pipe is sure has finished.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "emulator/runtime.h"
#include "fault.h"

namespace emu {

constexpr int kPipeCount = 4;

constexpr int Index(Pipe pipe) { return static_cast<int>(pipe); }

// For each pipe, how many of its instructions are known to have finished.
using VectorClock = std::array<uint32_t, kPipeCount>;

inline void Learn(VectorClock& known, const VectorClock& news) {
  for (int pipe = 0; pipe < kPipeCount; ++pipe) known[pipe] = std::max(known[pipe], news[pipe]);
}

enum class Mode { kRead, kWrite };

inline std::ostream& operator<<(std::ostream& out, Mode mode) {
  return out << (mode == Mode::kRead ? "read" : "write");
}

// The instruction that is running.
struct Actor {
  uint32_t core;
  Pipe pipe;
  uint32_t tick;  // Its place in its pipe, from 1.
  Site site;
  VectorClock known;
};

}  // namespace emu
