// One cube or vector core. The kernel's C++ is its scalar unit, which queues instructions for
// pipes; each pipe has its own clock and runs its queue as the flags allow.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <variant>

#include "buffer_queues.h"
#include "coroutine.h"
#include "cross_core.h"
#include "data_cache.h"
#include "data_path.h"
#include "flag_pairing.h"
#include "launch.h"
#include "mutex_pairing.h"
#include "queue.h"
#include "sampler.h"
#include "timing.h"
#include "unit_flags.h"

namespace emu {

using Operation =
    std::variant<SetFlag, WaitFlag, Barrier, LockMutex, UnlockMutex, SetCrossCoreFlag,
                 WaitCrossCoreFlag, CopyNd2Nz, CopyIn, CopyOut, CopyLocal, FillLocal, LoadFractals,
                 LoadWindows, LoadBias, Mmad, Fixpipe, VectorInstruction>;

template <class Kind, class... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<Kind, Kinds> || ...);

template <class Kind>
constexpr bool kMovesData = !kIsOneOf<Kind, SetFlag, WaitFlag, Barrier, LockMutex, UnlockMutex,
                                      SetCrossCoreFlag, WaitCrossCoreFlag>;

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
  Core(Uncore& uncore, DataPath& data_path, CoreId id, Grid grid, double start_cycle,
       std::function<void()> kernel);

  // For the launch. These throw a Fault when they find one.

  // Runs all that needs no global memory. Returns the cycle at which this core's next transfer
  // can start, or nothing if the core has finished or waits for others.
  std::optional<double> Advance();
  void RunNextTransfer();
  bool Finished() const { return kernel_.Done() && queued_ == 0; }
  double FinishCycle() const;
  // Once no core can go on.
  void CheckFinished() const;

  // For the kernel. These never throw, since kernels call intrinsics from destructors.

  static bool AnyRunning() { return current_; }
  static Core& Current() { return *current_; }
  template <class Kind>
  void Issue(Pipe pipe, const Kind& operation, Site site);
  void Drain();
  void WaitFor(Pipe pipe);
  // Ends the launch. The kernel never runs again.
  void Fail(Fault fault);
  // Fails with the Fault that `step` throws, if it does.
  template <class Step>
  void Attempt(Step step);

  // The kernel's own accesses to memory, in scalar_unit.cpp.
  void* Reach(const Local& place, uint64_t bytes, Mode mode, Site site);
  void Reach(const GlobalElement& element, Site site);
  void CleanDataCache(const void* address, Site site);

  double Microseconds() { return Scalar().free / uncore_.chip.clock_mhz; }
  bool Has(Pipe pipe) const { return own_pipe_set_ & Only(pipe); }

  const CoreId id;
  const Grid grid;
  Registers registers;
  BufferQueues queues;
  MutexPairing mutex_pairing;

 private:
  struct Instruction {
    double issued;
    // What the scalar unit knew then.
    VectorClock known;
    SharedClock remote;
    Site site;
    Operation operation;
  };

  struct PipeState {
    Queue<Instruction> queue;
    uint32_t ticks = 0;
    VectorClock known{};
    SharedClock remote;
    double free = 0, done = 0;
    // The data instructions in the queue, and the span of global memory that their copies touch.
    uint32_t queued_data = 0;
    uintptr_t lowest = 0, highest = 0;
  };

  // What a SetFlag tells the pipe that waits for it.
  struct Signal {
    VectorClock known;
    SharedClock remote;
    double cycle;
  };

  struct Mutex {
    uint32_t unlocks = 0;
    std::optional<Pipe> holder;  // The last.
    Signal last{};
  };

  // What operator() has handed to the kernel, which may have written to it since.
  struct Reference {
    GlobalElement element;
    Site site;
    uint64_t bits;
  };

  // The kernel runs at least this far ahead of its pipes, and at most twice as far. Real queues are
  // shallower, so pipes that are all blocked with this much waiting would be blocked on a card too.
  static constexpr size_t kLookahead = 2048;

  PipeState& Scalar() { return pipes_[Index(Pipe::kS)]; }
  // Returns the queue's new last instruction, whose operation the caller sets.
  Instruction& Append(Pipe pipe, Site site);
  void NoteCopy(Pipe pipe, const Rows& rows);
  bool KernelIsHeld();
  void RunKernel();
  bool RunLocalInstructions();
  void JoinPipes();
  // When the pipe's next instruction can start, or nothing if it is blocked or there is none.
  std::optional<double> StartOfNext(Pipe pipe);
  template <class Kind>
  std::optional<double> StartOf(const Kind& operation, Pipe pipe);
  // Returns false if the pipe is blocked, or if its next instruction is a transfer that isn't due.
  bool RunNext(Pipe pipe, bool transfer_due);
  // What a flag that this pipe sets at `start` says, and what waiting for one does.
  Signal SignalFrom(Pipe pipe, double start) const;
  void Receive(const Signal& signal, Pipe pipe, double start);
  void Run(const SetFlag& set, Pipe pipe, Site site, double start);
  void Run(const WaitFlag& wait, Pipe pipe, Site site, double start);
  void Run(const Barrier& barrier, Pipe pipe, Site site, double start);
  void Run(const LockMutex& lock, Pipe pipe, Site site, double start);
  void Run(const UnlockMutex& unlock, Pipe pipe, Site site, double start);
  void Run(const SetCrossCoreFlag& set, Pipe pipe, Site site, double start);
  void Run(const WaitCrossCoreFlag& wait, Pipe pipe, Site site, double start);
  template <class Data>
  void Run(const Data& operation, Pipe pipe, Site site, double start);
  bool WaitsForOthers() const;
  Fault Deadlock() const;

  // In scalar_unit.cpp.
  Actor ScalarActor(Site site);
  // Holds the kernel until these pipes have run their data instructions. It takes no time.
  void Settle(PipeSet pipes);
  // Has the effect of a flag from each of these pipes to the scalar unit.
  void Follow(PipeSet pipes);
  void CountPoll(Site site);
  // Now and then, lets the other cores catch up with a kernel that polls.
  void GiveWay();
  void CheckReferences();
  void WriteBackAtEnd();

  static Core* current_;
  Uncore& uncore_;
  const PipeSet own_pipe_set_;
  std::vector<Pipe> own_pipes_;
  DataPath& data_path_;
  DataCache data_cache_;
  Sampler sampler_;
  UnitFlags unit_flags_;
  FlagPairing pairing_;
  std::array<PipeState, kPipeCount> pipes_;
  std::array<std::vector<Signal>, kFlagCount> signals_;
  std::array<Mutex, kMutexes> mutexes_;
  Pipe next_transfer_ = Pipe::kMte2;
  Site last_unit_flip_{};
  size_t queued_ = 0;
  // Why the kernel is held, besides an instruction in the scalar unit's own queue.
  bool draining_ = false, giving_way_ = false;
  PipeSet settling_ = 0;
  uint64_t polls_ = 0;  // Looks at global memory since the kernel last did anything new.
  std::vector<Reference> references_;
  std::optional<Fault> fault_;
  Coroutine kernel_;
};

template <class Kind>
void Core::Issue(Pipe pipe, const Kind& operation, Site site) {
  if constexpr (std::is_same_v<Kind, SetFlag>) pairing_.Set(operation.flag, site);
  if constexpr (std::is_same_v<Kind, WaitFlag>) pairing_.Wait(operation.flag);
  if (pipe != Pipe::kS || !std::is_same_v<Kind, WaitCrossCoreFlag>) {
    Scalar().free += uncore_.chip.issue_cycles;
  }
  Append(pipe, site).operation = operation;
  if constexpr (kIsOneOf<Kind, CopyIn, CopyOut>) NoteCopy(pipe, GlobalRows(operation));
  if constexpr (std::is_same_v<Kind, CopyNd2Nz>) {
    NoteCopy(pipe, GlobalRows(operation, 0));
    NoteCopy(pipe, GlobalRows(operation, operation.matrices - 1));
  }
  if constexpr (kMovesData<Kind>) ++pipes_[Index(pipe)].queued_data;
  if (pipe == Pipe::kS || queued_ >= 2 * kLookahead) kernel_.Yield();
}

template <class Step>
void Core::Attempt(Step step) {
  try {
    return step();
  } catch (const Fault& fault) {
    fault_ = fault;
  }
  // Outside the handler, since the C++ library doesn't know that the stack changes.
  kernel_.Yield();
}

// Issues an instruction on the core that is running, which must have that pipe.
template <class Kind>
void IssueOn(Pipe pipe, const Kind& operation, Site site) {
  Core& core = Core::Current();
  if (core.Has(pipe)) return core.Issue(pipe, operation, site);
  core.Fail(Hazard("misuse at ", site, ": ", core.id, " has no ", pipe, " pipe"));
}

}  // namespace emu
