// The cross-core flags: per core, 16 counters that rise once every core of a group has set them.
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

  explicit CrossCoreFlags(Grid grid) : grid_(grid) {}

  void Set(CoreId core, uint8_t mode, uint8_t flag, Signal signal);
  // Lowers a core's counter, unless it is 0.
  std::optional<Signal> Take(CoreId core, uint8_t flag);
  // A core whose counter has risen since it was last returned.
  std::optional<CoreId> NextWoken();
  void CheckAllTaken() const;

 private:
  struct Group {
    std::vector<CoreId> senders, receivers;
  };

  Group GroupOf(CoreId core, uint8_t mode) const;

  Grid grid_;
  // By core, mode and flag: sets that wait for the rest of their group.
  std::map<std::tuple<uint32_t, uint8_t, uint8_t>, std::deque<Signal>> pending_;
  // By core and flag: the counter.
  std::map<std::pair<uint32_t, uint8_t>, std::deque<Signal>> raised_;
  std::deque<CoreId> woken_;
};

}  // namespace emu
