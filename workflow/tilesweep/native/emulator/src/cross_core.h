// The cross-core flags: per core, counters that rise once every core of a group has set them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "order.h"

namespace emu {

class CrossCoreFlags {
 public:
  struct Signal {
    ChipClock known;
    double cycle;
    Site site;
  };

  // `in_waves` if the launch has more blocks than the chip runs at once.
  CrossCoreFlags(Grid grid, bool in_waves) : grid_(grid), in_waves_(in_waves) {}

  void Set(CoreId core, const SetCrossCoreFlag& set, Signal signal);
  // The oldest rise of a core's counter, or null if that is 0.
  const Signal* Raised(CoreId core, const WaitCrossCoreFlag& wait);
  // Lowers a counter that is above 0.
  Signal Take(CoreId core, const WaitCrossCoreFlag& wait);
  // A core whose counter has risen since it was last returned.
  std::optional<CoreId> NextWoken();
  void CheckAllTaken() const;

 private:
  struct Group {
    std::vector<CoreId> senders, receivers;
    uint8_t id;  // The flag's number at the receivers.
  };

  void CheckMode(CoreId core, const SetCrossCoreFlag& set, Site site) const;
  Group GroupOf(CoreId core, const SetCrossCoreFlag& set) const;
  std::deque<Signal>& Counter(CoreId core, uint8_t mode, uint8_t id);

  Grid grid_;
  bool in_waves_;
  // By core, mode and flag: sets that wait for the rest of their group.
  std::map<std::tuple<uint32_t, uint8_t, uint8_t>, std::deque<Signal>> pending_;
  // By core, mode and flag: the counter. Modes 0 to 2 share theirs.
  std::map<std::tuple<uint32_t, uint8_t, uint8_t>, std::deque<Signal>> raised_;
  std::deque<CoreId> woken_;
};

}  // namespace emu
