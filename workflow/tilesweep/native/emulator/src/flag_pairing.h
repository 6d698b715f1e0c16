// AscendC's rule that, in program order, each SetFlag has its own WaitFlag before the next.
#pragma once

#include <array>
#include <optional>

#include "fault.h"
#include "order.h"

namespace emu {

constexpr int kFlagIds = 8;
constexpr int kFlagCount = kPipeCount * kPipeCount * kFlagIds;

constexpr int Index(Flag flag) {
  return (Index(flag.from) * kPipeCount + Index(flag.to)) * kFlagIds + flag.id;
}

class FlagPairing {
 public:
  void Set(Flag flag, Site site) {
    State& state = states_[Index(flag)];
    if (++state.unmatched > 1 && !doubled_) {
      doubled_ = Hazard("missing synchronisation at ", site, ": ", flag,
                        " is set again with no WaitFlag since ", state.site);
    }
    state.flag = flag;
    state.site = site;
  }

  void Wait(Flag flag) { --states_[Index(flag)].unmatched; }

  // Called at the kernel's end, because the race that a lost WaitFlag causes says more.
  void Check() const {
    if (doubled_) throw *doubled_;
    for (const State& state : states_) {
      if (state.unmatched <= 0) continue;
      throw Hazard("missing synchronisation at ", state.site, ": ", state.flag,
                   " has no WaitFlag, so it would still be set for the next kernel");
    }
  }

 private:
  struct State {
    int unmatched;
    Flag flag;
    Site site;
  };

  std::array<State, kFlagCount> states_{};
  std::optional<Fault> doubled_;
};

}  // namespace emu
