// One cube or vector core. The kernel's C++ is its scalar unit, which queues instructions for
// pipes; each pipe has its own clock and runs its queue as the flags allow.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <unordered_set>
#include <variant>

#include "coroutine.h"
#include "cross_core.h"
#include "data_path.h"
#include "flag_pairing.h"
#include "launch.h"
#include "queue.h"
#include "sampler.h"
#include "timing.h"
#include "unit_flags.h"

namespace emu {

using Operation = std::variant<SetFlag, WaitFlag, Barrier, SetCrossCoreFlag, CopyNd2Nz, CopyIn,
                               CopyOut, LoadFractals, LoadBias, Mmad, Fixpipe, VectorInstruction>;

// What all cores of a launch share.
struct Uncore {
  const Chip& chip;
  GlobalMemory& memory;
  LaunchOptions& options;
  InstructionClock clock;
  CrossCoreFlags flags;
};

class Core {
 public:
  Core(Uncore& uncore, CoreId id, Grid grid, std::function<void()> kernel);
  ~Core();

  // For the launch. These throw a Fault when they find one.

  // Runs all that needs no global memory. Returns the cycle at which this core's next transfer
  // can start, or nothing if the core has finished or waits for others.
  std::optional<double> Advance();
  void RunNextTransfer();
  double FinishCycle() const;
  // Once no core can go on.
  void CheckFinished() const;

  // For the kernel. These never throw, since kernels call intrinsics from destructors.

  static Core& Current() { return *current_; }
  template <class Kind>
  void Issue(Pipe pipe, const Kind& operation, Site site);
  void Drain();
  void WaitForOthers(uint8_t flag, Site site);
  void ReadInput(void* value, const void* address, uint64_t bytes, Site site);
  void Fail(Fault fault);

  bool Has(Pipe pipe) const {
    return pipe == Pipe::kMte2 || (id.lane != 0) == (pipe == Pipe::kV || pipe == Pipe::kMte3);
  }

  const CoreId id;
  const Grid grid;
  Registers registers;

 private:
  struct Instruction {
    double issued;
    std::shared_ptr<const ChipClock> remote;  // What the scalar unit knew then.
    Site site;
    Operation operation;
  };

  struct PipeState {
    Queue<Instruction> queue;
    uint32_t ticks = 0;
    VectorClock known{};
    double free = 0, done = 0;
  };

  // What a SetFlag tells the pipe that waits for it.
  struct Signal {
    VectorClock known;
    double cycle;
  };

  struct Awaited {
    uint8_t flag;
    Site site;
  };

  // The kernel runs at least this far ahead of its pipes, and at most twice as far. Real queues are
  // shallower, so pipes that are all blocked with this much waiting would be blocked on a card too.
  static constexpr size_t kLookahead = 2048;

  void RunKernel();
  void TakeAwaitedFlag();
  bool RunLocalInstructions();
  void JoinPipes();
  // When the pipe's next instruction can start, or nothing if it is blocked or there is none.
  std::optional<double> StartOfNext(Pipe pipe);
  template <class Kind>
  std::optional<double> StartOf(const Kind& operation, Pipe pipe);
  // Returns false if the pipe is blocked, or if its next instruction is a transfer that isn't due.
  bool RunNext(Pipe pipe, bool transfer_due);
  void Run(const SetFlag& set, Pipe pipe, Site site, double start);
  void Run(const WaitFlag& wait, Pipe pipe, Site site, double start);
  void Run(const Barrier& barrier, Pipe pipe, Site site, double start);
  void Run(const SetCrossCoreFlag& set, Pipe pipe, Site site, double start);
  template <class Data>
  void Run(const Data& operation, Pipe pipe, Site site, double start);
  Fault Deadlock() const;

  static Core* current_;
  Uncore& uncore_;
  std::vector<Pipe> own_pipes_;
  DataPath data_path_;
  Sampler sampler_;
  UnitFlags unit_flags_;
  FlagPairing pairing_;
  std::array<PipeState, kPipeCount> pipes_;
  std::array<std::vector<Signal>, kFlagCount> signals_;
  Pipe next_transfer_ = Pipe::kMte2;
  Site last_unit_flip_{};
  double scalar_cycle_ = 0;
  std::unordered_set<uintptr_t> scalar_lines_;  // Of global memory, that the kernel has read.
  size_t queued_ = 0;
  bool draining_ = false, abandoned_ = false;
  std::optional<Awaited> awaited_;
  std::shared_ptr<const ChipClock> remote_;
  std::optional<Fault> fault_;
  Coroutine kernel_;
};

template <class Kind>
void Core::Issue(Pipe pipe, const Kind& operation, Site site) {
  if (abandoned_) return;
  if constexpr (std::is_same_v<Kind, SetFlag>) pairing_.Set(operation.flag, site);
  if constexpr (std::is_same_v<Kind, WaitFlag>) pairing_.Wait(operation.flag);
  scalar_cycle_ += uncore_.chip.issue_cycles;
  Instruction& instruction = pipes_[Index(pipe)].queue.Append();
  instruction.issued = scalar_cycle_;
  instruction.remote = remote_;
  instruction.site = site;
  instruction.operation = operation;
  if (++queued_ >= 2 * kLookahead) kernel_.Yield();
}

// Issues an instruction on the core that is running, which must have that pipe.
template <class Kind>
void IssueOn(Pipe pipe, const Kind& operation, Site site) {
  Core& core = Core::Current();
  if (core.Has(pipe)) return core.Issue(pipe, operation, site);
  core.Fail(Hazard("misuse at ", site, ": ", core.id, " has no ", pipe, " pipe"));
}

}  // namespace emu
