#include "core.h"

#include <algorithm>
#include <type_traits>
#include <utility>

namespace emu {
namespace {

// Mmads over fewer output fractals than this need a PipeBarrier between them.
constexpr uint32_t kSelfOrderingMmadFractals = 10;

constexpr uint8_t kUnitFlagOn = 2, kUnitFlagFlip = 3;

template <class Data>
constexpr bool kHasUnitFlag = kIsOneOf<Data, Mmad, Fixpipe>;

template <class Data>
constexpr bool kIsTransfer = kIsOneOf<Data, CopyNd2Nz, CopyIn, CopyOut, Fixpipe>;

// The 950's cube core has no way from L1 to global memory.
PipeSet PipesOf(CoreId core, const Chip& chip) {
  const PipeSet both = Only(Pipe::kS) | Only(Pipe::kMte2);
  if (core.lane != 0) return both | Only(Pipe::kV) | Only(Pipe::kMte3);
  return both | Only(Pipe::kMte1) | Only(Pipe::kM) | Only(Pipe::kFix) |
         (chip.core_version == 3510 ? 0 : Only(Pipe::kMte3));
}

}  // namespace

Core* Core::current_ = nullptr;

Core::Core(Uncore& uncore, DataPath& data_path, CoreId id, Grid grid, double start_cycle,
           std::function<void()> kernel)
    : id(id),
      grid(grid),
      queues(uncore.chip, id),
      uncore_(uncore),
      own_pipe_set_(PipesOf(id, uncore.chip)),
      data_path_(data_path),
      data_cache_(uncore.memory),
      sampler_(uncore.memory, id, uncore.options.sampled),
      unit_flags_(id.lane == 0 ? uncore.chip.l0c_bytes : 0),
      kernel_([this, kernel = std::move(kernel)] {
        kernel();
        CheckReferences();
      }) {
  for (int index = 0; index < kPipeCount; ++index) {
    if (Has(static_cast<Pipe>(index))) own_pipes_.push_back(static_cast<Pipe>(index));
  }
  Scalar().free = start_cycle;
}

Core::Instruction& Core::Append(Pipe pipe, Site site) {
  if (!references_.empty()) CheckReferences();
  Instruction& instruction = pipes_[Index(pipe)].queue.Append();
  instruction.issued = Scalar().free;
  instruction.known = Scalar().known;
  instruction.remote = Scalar().remote;
  instruction.site = site;
  ++queued_;
  polls_ = 0;
  return instruction;
}

void Core::NoteCopy(Pipe pipe, const Rows& rows) {
  PipeState& state = pipes_[Index(pipe)];
  const auto first = reinterpret_cast<uintptr_t>(rows.first);
  state.lowest = state.highest ? std::min(state.lowest, first) : first;
  state.highest =
      std::max<uintptr_t>(state.highest, first + (rows.count - 1) * rows.stride + rows.bytes);
}

void Core::Drain() {
  draining_ = true;
  kernel_.Yield();
}

void Core::WaitFor(Pipe pipe) {
  Settle(Only(pipe));
  Follow(Only(pipe));
}

void Core::Fail(Fault fault) {
  fault_ = std::move(fault);
  kernel_.Yield();
}

std::optional<double> Core::Advance() {
  for (;;) {
    if (RunLocalInstructions()) continue;
    if (draining_ && queued_ == 0) JoinPipes();
    if (kernel_.Done() || KernelIsHeld()) break;
    RunKernel();
  }
  if (Finished()) {
    WriteBackAtEnd();
    return std::nullopt;
  }
  std::optional<double> earliest;
  if (giving_way_) {
    earliest = Scalar().free;
    next_transfer_ = Pipe::kS;
  }
  for (const Pipe pipe : own_pipes_) {
    const std::optional<double> start = StartOfNext(pipe);
    if (start && (!earliest || *start < *earliest)) {
      earliest = start;
      next_transfer_ = pipe;
    }
  }
  if (!earliest && !WaitsForOthers()) throw Deadlock();
  return earliest;
}

void Core::RunNextTransfer() {
  if (next_transfer_ == Pipe::kS) {
    giving_way_ = false;
  } else {
    RunNext(next_transfer_, true);
  }
}

double Core::FinishCycle() const {
  double cycle = 0;
  for (const PipeState& state : pipes_) cycle = std::max({cycle, state.free, state.done});
  return cycle;
}

void Core::CheckFinished() const {
  if (!Finished()) throw Deadlock();
  queues.CheckAllReturned();
  pairing_.Check();
  mutex_pairing.Check();
  if (registers.atomic.kind != Atomic::kNone) {
    throw Hazard("misuse at ", registers.atomic.site, ": the kernel ends with ",
                 ModeOfStore(registers.atomic.kind), " on, which would reach the next kernel");
  }
  if (unit_flags_.AnyFull()) {
    throw Hazard("missing synchronisation at ", last_unit_flip_,
                 ": the kernel ends with unit flags set, which would block the next kernel");
  }
}

bool Core::KernelIsHeld() {
  if (draining_ || giving_way_ || queued_ >= kLookahead || !Scalar().queue.Empty()) return true;
  return settling_ && std::any_of(own_pipes_.begin(), own_pipes_.end(), [&](Pipe pipe) {
           return (settling_ & Only(pipe)) && pipes_[Index(pipe)].queued_data;
         });
}

void Core::RunKernel() {
  current_ = this;
  kernel_.Resume();
  current_ = nullptr;
  if (fault_) throw *fault_;
}

bool Core::RunLocalInstructions() {
  const size_t before = queued_;
  for (const Pipe pipe : own_pipes_) {
    while (RunNext(pipe, false)) continue;
  }
  return queued_ < before;
}

void Core::JoinPipes() {
  Scalar().free = FinishCycle();
  Follow(own_pipe_set_);
  draining_ = false;
}

std::optional<double> Core::StartOfNext(Pipe pipe) {
  const auto& queue = pipes_[Index(pipe)].queue;
  if (queue.Empty()) return std::nullopt;
  return std::visit([&](const auto& operation) { return StartOf(operation, pipe); },
                    queue.Front().operation);
}

template <class Kind>
std::optional<double> Core::StartOf(const Kind& operation, Pipe pipe) {
  const PipeState& state = pipes_[Index(pipe)];
  const double start = std::max(state.free, state.queue.Front().issued);
  if constexpr (std::is_same_v<Kind, WaitFlag>) {
    const std::vector<Signal>& signals = signals_[Index(operation.flag)];
    if (signals.empty()) return std::nullopt;
    return std::max(start, signals.front().cycle);
  } else if constexpr (std::is_same_v<Kind, WaitCrossCoreFlag>) {
    const CrossCoreFlags::Signal* signal = uncore_.flags.Raised(id, operation);
    if (!signal) return std::nullopt;
    return std::max(start, signal->cycle);
  } else if constexpr (std::is_same_v<Kind, LockMutex>) {
    const Mutex& mutex = mutexes_[operation.id];
    if (mutex.unlocks < operation.turn) return std::nullopt;
    return mutex.holder == pipe ? start : std::max(start, mutex.last.cycle);
  } else if constexpr (kHasUnitFlag<Kind>) {
    UnitFlags::Handover after;
    if (operation.unit_flag >= kUnitFlagOn && !unit_flags_.Ready(operation, after)) {
      return std::nullopt;
    }
    return std::max(start, after.start);
  } else {
    return start;
  }
}

bool Core::RunNext(Pipe pipe, bool transfer_due) {
  PipeState& state = pipes_[Index(pipe)];
  if (state.queue.Empty()) return false;
  const Instruction& next = state.queue.Front();
  const auto run = [&](const auto& operation) {
    if (kIsTransfer<std::decay_t<decltype(operation)>> && !transfer_due) return false;
    const std::optional<double> start = StartOf(operation, pipe);
    if (!start) return false;
    Learn(state.known, next.known);
    Learn(state.remote, next.remote);
    Run(operation, pipe, next.site, *start);
    return true;
  };
  if (!std::visit(run, next.operation)) return false;
  state.queue.Pop();
  --queued_;
  return true;
}

// The flag rises once the pipe's earlier work is done, but the pipe itself doesn't wait for that.
Core::Signal Core::SignalFrom(Pipe pipe, double start) const {
  const PipeState& state = pipes_[Index(pipe)];
  Signal signal{state.known, state.remote, std::max(start, state.done)};
  signal.known[Index(pipe)] = state.ticks;
  return signal;
}

void Core::Receive(const Signal& signal, Pipe pipe, double start) {
  PipeState& state = pipes_[Index(pipe)];
  Learn(state.known, signal.known);
  Learn(state.remote, signal.remote);
  state.free = start;
}

void Core::Run(const SetFlag& set, Pipe pipe, Site, double start) {
  signals_[Index(set.flag)].push_back(SignalFrom(pipe, start));
}

void Core::Run(const WaitFlag& wait, Pipe pipe, Site, double start) {
  std::vector<Signal>& signals = signals_[Index(wait.flag)];
  Receive(signals.front(), pipe, start);
  signals.erase(signals.begin());
}

// A pipe that had the mutex last is not held, and learns nothing.
void Core::Run(const LockMutex& lock, Pipe pipe, Site, double start) {
  if (mutexes_[lock.id].holder != pipe) Receive(mutexes_[lock.id].last, pipe, start);
}

void Core::Run(const UnlockMutex& unlock, Pipe pipe, Site, double start) {
  Mutex& mutex = mutexes_[unlock.id];
  mutex = {mutex.unlocks + 1, pipe, SignalFrom(pipe, start)};
}

void Core::Run(const Barrier& barrier, Pipe pipe, Site, double start) {
  if (barrier.clears_unit_flags) unit_flags_.Clear();
  PipeState& state = pipes_[Index(pipe)];
  state.known[Index(pipe)] = state.ticks;
  state.free = std::max(start, state.done);
}

void Core::Run(const SetCrossCoreFlag& set, Pipe pipe, Site site, double start) {
  const PipeState& state = pipes_[Index(pipe)];
  CrossCoreFlags::Signal signal{state.remote ? *state.remote : ChipClock(grid.blocks * kLanes),
                                std::max(start, state.done) + uncore_.chip.transfer_latency_cycles,
                                site};
  signal.known[Index(id)] = state.known;
  signal.known[Index(id)][Index(pipe)] = state.ticks;
  uncore_.flags.Set(id, set, std::move(signal));
}

void Core::Run(const WaitCrossCoreFlag& wait, Pipe pipe, Site, double start) {
  PipeState& state = pipes_[Index(pipe)];
  ChipClock known = uncore_.flags.Take(id, wait).known;
  if (state.remote) Learn(known, *state.remote);
  // What went to another core and came back tells a pipe about its own core too.
  Learn(state.known, known[Index(id)]);
  state.remote = std::make_shared<const ChipClock>(std::move(known));
  state.free = start;
}

template <class Data>
void Core::Run(const Data& operation, Pipe pipe, Site site, double start) {
  PipeState& state = pipes_[Index(pipe)];
  // Under the unit flag an instruction follows its partner fractal by fractal, so the two overlap.
  UnitFlags::Handover after;
  if constexpr (kHasUnitFlag<Data>) {
    if (operation.unit_flag >= kUnitFlagOn) unit_flags_.Ready(operation, after);
  }
  Learn(state.known, after.known);
  Learn(state.remote, after.remote);
  ++state.ticks;
  if (--state.queued_data == 0) state.highest = 0;
  if (!uncore_.options.clock_only && sampler_.Computes(operation, site)) {
    data_path_.Run(operation, {id, pipe, state.ticks, site, state.known, state.remote.get()});
  }
  const Timing timing = uncore_.clock.Time(operation, site, start);
  state.free = std::max(timing.pipe_free, after.done);
  state.done = std::max({state.done, state.free, timing.done});
  if (auto& trace = uncore_.options.trace) trace->Add(operation, id, pipe, site, start, state.free);

  if constexpr (std::is_same_v<Data, Mmad>) {
    if ((operation.m / kSide) * (operation.n / kSide) >= kSelfOrderingMmadFractals) {
      state.known[Index(pipe)] = state.ticks;
    }
  }
  if constexpr (kHasUnitFlag<Data>) {
    if (operation.unit_flag == kUnitFlagFlip) {
      // L0C is free once a Fixpipe has read it, before the data arrives in global memory.
      const double done = std::is_same_v<Data, Fixpipe> ? state.free : state.done;
      UnitFlags::Handover handover{state.known, state.remote, start, done};
      handover.known[Index(pipe)] = state.ticks;
      unit_flags_.Flip(operation, handover);
      last_unit_flip_ = site;
    }
  }
}

bool Core::WaitsForOthers() const {
  return std::any_of(pipes_.begin(), pipes_.end(), [](const PipeState& state) {
    return !state.queue.Empty() &&
           std::holds_alternative<WaitCrossCoreFlag>(state.queue.Front().operation);
  });
}

Fault Core::Deadlock() const {
  std::ostringstream waits;
  const char* separator = "";
  for (const Pipe pipe : own_pipes_) {
    const auto& queue = pipes_[Index(pipe)].queue;
    if (queue.Empty()) continue;
    waits << std::exchange(separator, "; ");
    (pipe == Pipe::kS ? waits << "the kernel" : waits << pipe)
        << " waits at " << queue.Front().site;
    const Operation& operation = queue.Front().operation;
    if (const auto* wait = std::get_if<WaitFlag>(&operation)) {
      waits << " for " << wait->flag;
    } else if (const auto* others = std::get_if<WaitCrossCoreFlag>(&operation)) {
      if (others->mode == kSoftwareBarrier) {
        waits << " for the other cores' SyncAll";
      } else {
        waits << " for cross-core flag " << int{others->id};
      }
    } else if (const auto* lock = std::get_if<LockMutex>(&operation)) {
      waits << " for mutex " << int{lock->id};
    } else {
      waits << " for a unit flag";
    }
  }
  return Hazard("deadlock on ", id, ": ", waits.str());
}

}  // namespace emu
