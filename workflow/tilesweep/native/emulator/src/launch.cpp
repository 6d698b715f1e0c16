#include "launch.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "core.h"

namespace emu {
namespace {

constexpr uint32_t kMostBlocks = 65535;

// Runs the blocks of a launch. One that finds no free cores starts when another has finished.
//
// Cores meet only at global memory and at flags, so only transfers have to run in the order of the
// clock. Each core has at most one event: when its next transfer can start.
class Scheduler {
 public:
  Scheduler(Uncore& uncore, Grid grid, const std::function<void()>& kernel)
      : uncore_(uncore), grid_(grid), kernel_(kernel) {}

  // Returns the cycle at which the last core finishes.
  double Run(uint32_t blocks_at_once) {
    while (blocks_.size() < std::min(blocks_at_once, grid_.blocks)) AddBlock(0);
    for (uint32_t block = 0; block < blocks_.size(); ++block) Start(block);
    while (!events_.empty()) {
      const uint32_t index = events_.begin()->second;
      Block& block = *blocks_[index / kLanes];
      if (block.Finished()) {
        Replace(index / kLanes);
      } else {
        block.At(index % kLanes).RunNextTransfer();
        Advance(index);
      }
    }
    for (const auto& block : blocks_) {
      if (block) Retire(*block);
    }
    return last_cycle_;
  }

 private:
  struct Block {
    explicit Block(const Uncore& uncore)
        : data_path(uncore.chip, uncore.memory, uncore.options.fill) {}

    Core& At(uint32_t lane) { return cores[lane - cores.front().id.lane]; }

    bool Finished() const {
      return std::all_of(cores.begin(), cores.end(),
                         [](const Core& core) { return core.Finished(); });
    }

    double FinishCycle() const {
      double cycle = 0;
      for (const Core& core : cores) cycle = std::max(cycle, core.FinishCycle());
      return cycle;
    }

    DataPath data_path;
    std::deque<Core> cores;
    std::optional<double> events[kLanes];
  };

  void AddBlock(double start_cycle) {
    Block& block = *blocks_.emplace_back(std::make_unique<Block>(uncore_));
    for (const CoreId id : CoresOf(grid_, blocks_.size() - 1)) {
      block.cores.emplace_back(uncore_, block.data_path, id, grid_, start_cycle, kernel_);
    }
  }

  void Start(uint32_t block) {
    for (const Core& core : blocks_[block]->cores) Advance(Index(core.id));
  }

  void Advance(uint32_t index) {
    AdvanceAlone(index);
    while (const auto woken = uncore_.flags.NextWoken()) AdvanceAlone(Index(*woken));
  }

  // A block that has finished gets an event too, for the next block to start at.
  void AdvanceAlone(uint32_t index) {
    Block& block = *blocks_[index / kLanes];
    if (block.Finished()) return;
    std::optional<double>& event = block.events[index % kLanes];
    if (event) events_.erase({*event, index});
    event = block.At(index % kLanes).Advance();
    if (blocks_.size() < grid_.blocks && block.Finished()) event = block.FinishCycle();
    if (event) events_.emplace(*event, index);
  }

  // The scheduler's delay is not published, and is taken to be the latency of a copy.
  void Replace(uint32_t finished) {
    const double cycle = events_.begin()->first;
    events_.erase(events_.begin());
    Retire(*std::exchange(blocks_[finished], nullptr));
    if (blocks_.size() == grid_.blocks) return;
    AddBlock(cycle + uncore_.chip.transfer_latency_cycles);
    Start(blocks_.size() - 1);
  }

  void Retire(const Block& block) {
    for (const Core& core : block.cores) core.CheckFinished();
    last_cycle_ = std::max(last_cycle_, block.FinishCycle());
  }

  Uncore& uncore_;
  const Grid grid_;
  const std::function<void()>& kernel_;
  std::vector<std::unique_ptr<Block>> blocks_;    // Null once retired.
  std::set<std::pair<double, uint32_t>> events_;  // A cycle, and the Index of a core.
  double last_cycle_ = 0;
};

}  // namespace

int64_t RunLaunch(const Chip& chip, GlobalMemory& memory, LaunchOptions& options, Grid grid,
                  const std::function<void()>& kernel) {
  if (grid.blocks == 0 || grid.blocks > kMostBlocks) {
    throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "a launch takes 1 to ", kMostBlocks,
                    " blocks, and this one has ", grid.blocks);
  }
  const uint32_t at_once = chip.cube_cores * (grid.cube_cores ? 1 : 2 / grid.vector_cores);
  memory.ForgetAccesses();
  Uncore uncore{chip, memory, options, InstructionClock(chip, memory),
                CrossCoreFlags(grid, grid.blocks > at_once)};
  const double cycles = Scheduler(uncore, grid, kernel).Run(at_once);
  uncore.flags.CheckAllTaken();
  if (options.trace) options.trace->Flush();

  const bool mixed = grid.cube_cores && grid.vector_cores;
  const double launch_us = chip.launch_us + mixed * chip.mixed_launch_us;
  return std::llround(1000 * (launch_us + cycles / chip.clock_mhz));
}

}  // namespace emu
