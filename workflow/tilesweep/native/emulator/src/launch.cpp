#include "launch.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <utility>

#include "core.h"

namespace emu {

int64_t RunLaunch(const Chip& chip, GlobalMemory& memory, Grid grid,
                  const std::function<void()>& kernel) {
  const uint32_t blocks = grid.blocks;
  if (blocks == 0 || blocks > chip.cube_cores) {
    throw MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated: a launch of ", blocks,
                    " blocks on ", chip.cube_cores, " cores");
  }
  memory.ForgetAccesses();
  Uncore uncore{chip, memory, MemoryClock(chip)};
  std::deque<Core> cores;

  // Cores meet only at global memory, so only transfers have to run in the order of the clock.
  std::set<std::pair<double, uint32_t>> transfers;
  const auto advance = [&](Core& core) {
    if (const auto start = core.Advance()) transfers.emplace(*start, core.index);
  };
  for (uint32_t index = 0; index < blocks; ++index) {
    advance(cores.emplace_back(uncore, index, blocks, kernel));
  }
  while (!transfers.empty()) {
    Core& core = cores[transfers.begin()->second];
    transfers.erase(transfers.begin());
    core.RunNextTransfer();
    advance(core);
  }

  double cycles = 0;
  for (const Core& core : cores) cycles = std::max(cycles, core.FinishCycle());
  return std::llround(1000 * (chip.launch_us + cycles / chip.clock_mhz));
}

}  // namespace emu
