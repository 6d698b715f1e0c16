#include "launch.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "core.h"

namespace emu {

int64_t RunLaunch(const Chip& chip, GlobalMemory& memory, LaunchOptions& options, Grid grid,
                  const std::function<void()>& kernel) {
  const uint64_t most_blocks = grid.cube_cores ? chip.cube_cores : 2 * chip.cube_cores;
  if (grid.blocks == 0 || grid.blocks > most_blocks) {
    throw MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated: a launch of ", grid.blocks,
                    " blocks on ", most_blocks, " cores");
  }
  memory.ForgetAccesses();
  Uncore uncore{chip, memory, options, InstructionClock(chip, memory), CrossCoreFlags(grid)};
  const uint32_t lanes = grid.cube_cores + grid.vector_cores, first_lane = 1 - grid.cube_cores;
  std::deque<Core> cores;
  for (const CoreId id : CoresOf(grid)) cores.emplace_back(uncore, id, grid, kernel);

  // Cores meet only at global memory and at flags, so only transfers have to run in the order of
  // the clock. Each core has at most one entry: when its next transfer can start.
  std::set<std::pair<double, uint32_t>> transfers;
  std::vector<std::optional<double>> entries(cores.size());
  const auto advance_alone = [&](uint32_t index) {
    if (entries[index]) transfers.erase({*entries[index], index});
    if ((entries[index] = cores[index].Advance())) transfers.emplace(*entries[index], index);
  };
  const auto advance = [&](uint32_t index) {
    advance_alone(index);
    while (const auto woken = uncore.flags.NextWoken()) {
      advance_alone(woken->block * lanes + woken->lane - first_lane);
    }
  };
  for (uint32_t index = 0; index < cores.size(); ++index) advance(index);
  while (!transfers.empty()) {
    const uint32_t index = transfers.begin()->second;
    cores[index].RunNextTransfer();
    advance(index);
  }
  for (const Core& core : cores) core.CheckFinished();
  uncore.flags.CheckAllTaken();
  if (options.trace) options.trace->Flush();

  double cycles = 0;
  for (const Core& core : cores) cycles = std::max(cycles, core.FinishCycle());
  const bool mixed = grid.cube_cores && grid.vector_cores;
  const double launch_us = chip.launch_us + mixed * chip.mixed_launch_us;
  return std::llround(1000 * (launch_us + cycles / chip.clock_mhz));
}

}  // namespace emu
