#include "cross_core.h"

#include <algorithm>

#include "fault.h"

namespace emu {
namespace {

constexpr size_t kMaxCount = 15;

}  // namespace

void CrossCoreFlags::Set(CoreId core, uint8_t mode, uint8_t flag, Signal signal) {
  if (!grid_.vector_cores) {
    throw Hazard("misuse at ", signal.site, ": cross-core flags need a mixed launch");
  }
  if (mode == 1 && core.lane == 0) {
    throw Hazard("misuse at ", signal.site, ": cross-core mode 1 is for vector cores");
  }
  Signal joined{{}, 0, signal.site};
  pending_[{Index(core), mode, flag}].push_back(std::move(signal));
  const Group group = GroupOf(core, mode);
  for (const CoreId sender : group.senders) {
    if (pending_[{Index(sender), mode, flag}].empty()) return;
  }

  for (const CoreId sender : group.senders) {
    std::deque<Signal>& sets = pending_[{Index(sender), mode, flag}];
    Learn(joined.known, sets.front().known);
    joined.cycle = std::max(joined.cycle, sets.front().cycle);
    sets.pop_front();
  }
  for (const CoreId receiver : group.receivers) {
    std::deque<Signal>& counter = raised_[{Index(receiver), flag}];
    if (counter.size() == kMaxCount) {
      throw Hazard("missing synchronisation at ", joined.site, ": cross-core flag ", int{flag},
                   " of ", receiver, " would count past ", kMaxCount);
    }
    counter.push_back(joined);
    woken_.push_back(receiver);
  }
}

std::optional<CrossCoreFlags::Signal> CrossCoreFlags::Take(CoreId core, uint8_t flag) {
  std::deque<Signal>& counter = raised_[{Index(core), flag}];
  if (counter.empty()) return std::nullopt;
  Signal signal = std::move(counter.front());
  counter.pop_front();
  return signal;
}

std::optional<CoreId> CrossCoreFlags::NextWoken() {
  if (woken_.empty()) return std::nullopt;
  const CoreId core = woken_.front();
  woken_.pop_front();
  return core;
}

void CrossCoreFlags::CheckAllTaken() const {
  const auto check = [](const std::deque<Signal>& signals, int flag) {
    if (signals.empty()) return;
    throw Hazard("missing synchronisation at ", signals.front().site, ": cross-core flag ", flag,
                 " has no CrossCoreWaitFlag, so it would still be set for the next kernel");
  };
  for (const auto& [key, signals] : raised_) check(signals, key.second);
  for (const auto& [key, signals] : pending_) check(signals, std::get<2>(key));
}

CrossCoreFlags::Group CrossCoreFlags::GroupOf(CoreId core, uint8_t mode) const {
  const auto cores = [&](bool cube, uint32_t first_block, uint32_t blocks) {
    std::vector<CoreId> found;
    for (const CoreId each : CoresOf(grid_)) {
      if ((each.lane == 0) == cube && each.block - first_block < blocks) found.push_back(each);
    }
    return found;
  };
  const bool cube = core.lane == 0;
  const auto senders = mode == 0 ? cores(cube, 0, grid_.blocks) : cores(cube, core.block, 1);
  return {senders, mode == 2 ? cores(!cube, core.block, 1) : senders};
}

}  // namespace emu
