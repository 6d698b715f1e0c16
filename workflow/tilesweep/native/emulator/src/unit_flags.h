// The unit flag: a full-or-empty bit per fractal of L0C, through which Mmad and Fixpipe take turns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "arithmetic.h"
#include "order.h"
#include "sizes.h"

namespace emu {

class UnitFlags {
 public:
  // The instruction that last flipped a bit.
  struct Handover {
    VectorClock known{};
    SharedClock remote;
    double start = 0, done = 0;
  };

  explicit UnitFlags(uint64_t l0c_bytes) : units_(l0c_bytes / kAccumulatorFractalBytes) {}

  // Mmad needs its fractals empty, and Fixpipe needs them full. If they are, sets `after` to what
  // the instruction has to follow, and returns true.
  template <class Operation>
  bool Ready(const Operation& operation, Handover& after) {
    constexpr bool kNeedsFull = std::is_same_v<Operation, Fixpipe>;
    Answer& answer = answers_[kNeedsFull];
    if (const Area area = AreaOf(operation); answer.area != area) {
      answer = {area, true, {}};
      ForEachUnit(area, [&](const Unit& unit) {
        answer.ready = answer.ready && unit.full == kNeedsFull;
        Learn(answer.after.known, unit.handover.known);
        Learn(answer.after.remote, unit.handover.remote);
        answer.after.start = std::max(answer.after.start, unit.handover.start);
        answer.after.done = std::max(answer.after.done, unit.handover.done);
      });
    }
    after = answer.after;
    return answer.ready;
  }

  template <class Operation>
  void Flip(const Operation& operation, const Handover& handover) {
    ForEachUnit(AreaOf(operation), [&](Unit& unit) { unit = {!unit.full, handover}; });
    for (Answer& answer : answers_) answer.area.reset();
  }

  void Clear() {
    for (Unit& unit : units_) unit.full = false;
    for (Answer& answer : answers_) answer.area.reset();
  }

  bool AnyFull() const {
    return std::any_of(units_.begin(), units_.end(), [](const Unit& unit) { return unit.full; });
  }

 private:
  struct Unit {
    bool full = false;
    Handover handover;
  };

  // Its first byte, its columns, the bytes from one column to the next, and the fractals in each.
  using Area = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;

  // A tile's Mmads all ask the same, so the last answer stands until a bit flips.
  struct Answer {
    std::optional<Area> area;
    bool ready = false;
    Handover after;
  };

  static Area AreaOf(const Mmad& mmad) {
    return {mmad.c.offset, 1, 0, Fractals(mmad.m) * Fractals(mmad.n)};
  }

  static Area AreaOf(const Fixpipe& fixpipe) {
    return {fixpipe.src.offset, Fractals(fixpipe.columns), fixpipe.src_column_stride,
            Fractals(fixpipe.rows)};
  }

  // Leaves out fractals past the end of L0C, which the access itself reports.
  template <class Visit>
  void ForEachUnit(const Area& area, Visit visit) {
    const auto [offset, columns, stride, count] = area;
    for (uint64_t column = 0; column < columns; ++column) {
      const uint64_t first = (offset + column * stride) / kAccumulatorFractalBytes;
      for (uint64_t i = first; i < std::min<uint64_t>(first + count, units_.size()); ++i) {
        visit(units_[i]);
      }
    }
  }

  std::vector<Unit> units_;
  Answer answers_[2];  // For Mmad, then for Fixpipe.
};

}  // namespace emu
