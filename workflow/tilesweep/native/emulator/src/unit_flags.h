// The unit flag: a full-or-empty bit per fractal of L0C, through which Mmad and Fixpipe take turns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "arithmetic.h"
#include "data_path.h"
#include "order.h"

namespace emu {

class UnitFlags {
 public:
  // The instruction that last flipped a bit.
  struct Handover {
    VectorClock known{};
    double start = 0, done = 0;
  };

  explicit UnitFlags(uint64_t l0c_bytes) : units_(l0c_bytes / kAccumulatorFractalBytes) {}

  // Mmad needs its fractals empty, and Fixpipe needs them full. If they are, adds what the
  // instruction has to follow to `after` and returns true.
  template <class Operation>
  bool Ready(const Operation& operation, Handover& after) {
    bool ready = true;
    ForEachUnit(operation, [&](const Unit& unit) {
      ready = ready && unit.full == std::is_same_v<Operation, Fixpipe>;
      Learn(after.known, unit.handover.known);
      after.start = std::max(after.start, unit.handover.start);
      after.done = std::max(after.done, unit.handover.done);
    });
    return ready;
  }

  template <class Operation>
  void Flip(const Operation& operation, const Handover& handover) {
    ForEachUnit(operation, [&](Unit& unit) { unit = {!unit.full, handover}; });
  }

  bool AnyFull() const {
    return std::any_of(units_.begin(), units_.end(), [](const Unit& unit) { return unit.full; });
  }

 private:
  struct Unit {
    bool full = false;
    Handover handover;
  };

  template <class Visit>
  void ForEachUnit(const Mmad& mmad, Visit visit) {
    VisitRun(mmad.c.offset, Fractals(mmad.m) * Fractals(mmad.n), visit);
  }

  template <class Visit>
  void ForEachUnit(const Fixpipe& fixpipe, Visit visit) {
    for (uint64_t column = 0; column < Fractals(fixpipe.columns); ++column) {
      VisitRun(fixpipe.src.offset + column * fixpipe.src_column_stride, Fractals(fixpipe.rows),
               visit);
    }
  }

  // Leaves out fractals past the end of L0C, which the access itself reports.
  template <class Visit>
  void VisitRun(uint64_t offset, uint64_t count, Visit visit) {
    const uint64_t first = offset / kAccumulatorFractalBytes;
    for (uint64_t i = first; i < std::min<uint64_t>(first + count, units_.size()); ++i) {
      visit(units_[i]);
    }
  }

  std::vector<Unit> units_;
};

}  // namespace emu
