#include "cross_core.h"

#include <algorithm>

#include "fault.h"

namespace emu {
namespace {

constexpr size_t kMaxCount = 15;
// In kPairMode the cube core has this many flags for each of its vector cores.
constexpr uint8_t kFlagsPerCore = 16;

bool Covers(const ChipClock& known, const ChipClock& news) {
  if (known.size() < news.size()) return false;
  for (size_t core = 0; core < news.size(); ++core) {
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      if (known[core][pipe] < news[core][pipe]) return false;
    }
  }
  return true;
}

}  // namespace

void LearnOther(SharedClock& known, const SharedClock& news) {
  if (!known || Covers(*news, *known)) {
    known = news;
  } else if (!Covers(*known, *news)) {
    ChipClock both = *known;
    Learn(both, *news);
    known = std::make_shared<const ChipClock>(std::move(both));
  }
}

void CrossCoreFlags::Set(CoreId core, const SetCrossCoreFlag& set, Signal signal) {
  CheckMode(core, set, signal.site);
  const uint8_t mode = set.mode, flag = set.id;
  Signal joined{{}, 0, signal.site};
  pending_[{Index(core), mode, flag}].push_back(std::move(signal));
  const Group group = GroupOf(core, set);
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
    std::deque<Signal>& counter = Counter(receiver, mode, group.id);
    if (counter.size() == kMaxCount) {
      throw Hazard("missing synchronisation at ", joined.site, ": cross-core flag ", int{flag},
                   " of ", receiver, " would count past ", kMaxCount);
    }
    counter.push_back(joined);
    woken_.push_back(receiver);
  }
}

const CrossCoreFlags::Signal* CrossCoreFlags::Raised(CoreId core, const WaitCrossCoreFlag& wait) {
  const std::deque<Signal>& counter = Counter(core, wait.mode, wait.id);
  return counter.empty() ? nullptr : &counter.front();
}

CrossCoreFlags::Signal CrossCoreFlags::Take(CoreId core, const WaitCrossCoreFlag& wait) {
  std::deque<Signal>& counter = Counter(core, wait.mode, wait.id);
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
  for (const auto& [key, signals] : raised_) check(signals, std::get<2>(key));
  for (const auto& [key, signals] : pending_) check(signals, std::get<2>(key));
}

void CrossCoreFlags::CheckMode(CoreId core, const SetCrossCoreFlag& set, Site site) const {
  const auto require = [&](bool holds, const char* otherwise) {
    if (!holds) throw Hazard("misuse at ", site, ": ", otherwise);
  };
  require(grid_.vector_cores || grid_.declared_mixed, "cross-core flags need a mixed launch");
  require(set.mode != 1 || core.lane != 0, "cross-core mode 1 is for vector cores");
  require(set.mode != 2 || (grid_.cube_cores && grid_.vector_cores),
          "cross-core mode 2 needs a launch with both cube and vector cores");
  require(set.mode != kPairMode || (grid_.cube_cores && grid_.vector_cores == 2),
          "cross-core mode 4 needs a launch with two vector cores for each cube core");
  require(set.mode != kPairMode || set.id < kFlagsPerCore * (core.lane == 0 ? 2 : 1),
          "cross-core mode 4 has flags 0 to 31 on a cube core, and 0 to 15 on a vector core");
  require(!in_waves_ || (set.mode != 0 && set.mode != kSoftwareBarrier),
          "a barrier over all blocks would hang, since the launch has more blocks than the chip "
          "has cores");
}

CrossCoreFlags::Group CrossCoreFlags::GroupOf(CoreId core, const SetCrossCoreFlag& set) const {
  const auto cores = [&](bool cube, uint32_t first_block, uint32_t blocks) {
    std::vector<CoreId> found;
    for (uint32_t block = first_block; block < first_block + blocks; ++block) {
      for (const CoreId each : CoresOf(grid_, block)) {
        if ((each.lane == 0) == cube) found.push_back(each);
      }
    }
    return found;
  };
  const bool cube = core.lane == 0;
  if (set.mode == kPairMode) {
    const std::vector<CoreId> others = cores(!cube, core.block, 1);
    if (cube) return {{core}, {others[set.id / kFlagsPerCore]}, uint8_t(set.id % kFlagsPerCore)};
    return {{core}, others, uint8_t(set.id + (core.lane - 1) * kFlagsPerCore)};
  }
  const bool all = set.mode == 0 || set.mode == kSoftwareBarrier;
  auto senders = all ? cores(cube, 0, grid_.blocks) : cores(cube, core.block, 1);
  if (set.mode == kSoftwareBarrier) senders.resize(set.cores);
  return {senders, set.mode == 2 ? cores(!cube, core.block, 1) : senders, set.id};
}

std::deque<CrossCoreFlags::Signal>& CrossCoreFlags::Counter(CoreId core, uint8_t mode, uint8_t id) {
  return raised_[{Index(core), mode < kPairMode ? 0 : mode, id}];
}

}  // namespace emu
