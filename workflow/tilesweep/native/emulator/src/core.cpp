#include "core.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

namespace emu {
namespace {

// Mmads over fewer output fractals than this need a PipeBarrier between them.
constexpr uint32_t kSelfOrderingMmadFractals = 10;

constexpr uintptr_t kScalarLineBytes = 64;

constexpr uint8_t kUnitFlagOn = 2, kUnitFlagFlip = 3;

template <class Data>
constexpr bool kHasUnitFlag = std::is_same_v<Data, Mmad> || std::is_same_v<Data, Fixpipe>;

template <class Data>
constexpr bool kIsTransfer = std::is_same_v<Data, CopyNd2Nz> || std::is_same_v<Data, CopyIn> ||
                             std::is_same_v<Data, CopyOut> || std::is_same_v<Data, Fixpipe>;

}  // namespace

Core* Core::current_ = nullptr;

Core::Core(Uncore& uncore, CoreId id, Grid grid, std::function<void()> kernel)
    : id(id),
      grid(grid),
      uncore_(uncore),
      data_path_(uncore.chip, uncore.memory),
      sampler_(uncore.memory, id, uncore.options.sampled),
      unit_flags_(id.lane == 0 ? uncore.chip.l0c_bytes : 0),
      kernel_(std::move(kernel)) {
  for (int index = 0; index < kPipeCount; ++index) {
    if (Has(static_cast<Pipe>(index))) own_pipes_.push_back(static_cast<Pipe>(index));
  }
}

// A paused kernel can't be unwound, so after a fault it runs to its end with no effect.
Core::~Core() {
  abandoned_ = true;
  current_ = this;
  if (kernel_.Started() && !kernel_.Done()) kernel_.Resume();
}

void Core::Drain() {
  if (abandoned_) return;
  draining_ = true;
  kernel_.Yield();
}

void Core::WaitForOthers(uint8_t flag, Site site) {
  if (abandoned_) return;
  awaited_ = {flag, site};
  kernel_.Yield();
}

void Core::ReadInput(void* value, const void* address, uint64_t bytes, Site site) {
  if (abandoned_) return;
  std::optional<Fault> fault;
  try {
    uncore_.memory.CheckInput(site, address, bytes);
  } catch (const Fault& found) {
    fault = found;
  }
  if (fault) return Fail(*fault);
  std::memcpy(value, address, bytes);
  const bool missed =
      scalar_lines_.insert(reinterpret_cast<uintptr_t>(address) / kScalarLineBytes).second;
  scalar_cycle_ += uncore_.chip.issue_cycles + missed * uncore_.chip.scalar_miss_cycles;
}

void Core::Fail(Fault fault) {
  if (abandoned_) return;
  fault_ = std::move(fault);
  kernel_.Yield();
}

std::optional<double> Core::Advance() {
  for (;;) {
    if (RunLocalInstructions()) continue;
    if (draining_ && queued_ == 0) JoinPipes();
    if (awaited_) TakeAwaitedFlag();
    if (kernel_.Done() || draining_ || awaited_ || queued_ >= kLookahead) break;
    RunKernel();
  }
  if (queued_ == 0) return std::nullopt;
  std::optional<double> earliest;
  for (const Pipe pipe : own_pipes_) {
    const std::optional<double> start = StartOfNext(pipe);
    if (start && (!earliest || *start < *earliest)) {
      earliest = start;
      next_transfer_ = pipe;
    }
  }
  if (!earliest && !awaited_) throw Deadlock();
  return earliest;
}

void Core::RunNextTransfer() { RunNext(next_transfer_, true); }

double Core::FinishCycle() const {
  double cycle = scalar_cycle_;
  for (const PipeState& state : pipes_) cycle = std::max({cycle, state.free, state.done});
  return cycle;
}

void Core::CheckFinished() const {
  if (!kernel_.Done()) throw Deadlock();
  pairing_.Check();
  if (registers.atomic_add.on) {
    throw Hazard("misuse at ", registers.atomic_add.site,
                 ": the kernel ends with atomic add on, which would reach the next kernel");
  }
  if (unit_flags_.AnyFull()) {
    throw Hazard("missing synchronisation at ", last_unit_flip_,
                 ": the kernel ends with unit flags set, which would block the next kernel");
  }
}

void Core::TakeAwaitedFlag() {
  std::optional<CrossCoreFlags::Signal> signal = uncore_.flags.Take(id, awaited_->flag);
  if (!signal) return;
  if (remote_) Learn(signal->known, *remote_);
  signal->known.resize(grid.blocks * kLanes);
  remote_ = std::make_shared<const ChipClock>(std::move(signal->known));
  scalar_cycle_ = std::max(scalar_cycle_, signal->cycle);
  awaited_.reset();
}

void Core::RunKernel() {
  current_ = this;
  kernel_.Resume();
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
  scalar_cycle_ = FinishCycle();
  for (PipeState& state : pipes_) {
    for (int other = 0; other < kPipeCount; ++other) state.known[other] = pipes_[other].ticks;
  }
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
    // What went to another core and came back tells a pipe about its own core too.
    if (next.remote) Learn(state.known, (*next.remote)[Index(id)]);
    Run(operation, pipe, next.site, *start);
    return true;
  };
  if (!std::visit(run, next.operation)) return false;
  state.queue.Pop();
  --queued_;
  return true;
}

// The flag rises once the pipe's earlier work is done, but the pipe itself doesn't wait for that.
void Core::Run(const SetFlag& set, Pipe pipe, Site, double start) {
  const PipeState& state = pipes_[Index(pipe)];
  Signal signal{state.known, std::max(start, state.done)};
  signal.known[Index(pipe)] = state.ticks;
  signals_[Index(set.flag)].push_back(signal);
}

void Core::Run(const WaitFlag& wait, Pipe pipe, Site, double start) {
  PipeState& state = pipes_[Index(pipe)];
  std::vector<Signal>& signals = signals_[Index(wait.flag)];
  Learn(state.known, signals.front().known);
  signals.erase(signals.begin());
  state.free = start;
}

void Core::Run(const Barrier&, Pipe pipe, Site, double start) {
  PipeState& state = pipes_[Index(pipe)];
  state.known[Index(pipe)] = state.ticks;
  state.free = std::max(start, state.done);
}

void Core::Run(const SetCrossCoreFlag& set, Pipe pipe, Site site, double start) {
  const PipeState& state = pipes_[Index(pipe)];
  const auto& remote = state.queue.Front().remote;
  CrossCoreFlags::Signal signal{remote ? *remote : ChipClock(grid.blocks * kLanes),
                                std::max(start, state.done) + uncore_.chip.transfer_latency_cycles,
                                site};
  signal.known[Index(id)] = state.known;
  signal.known[Index(id)][Index(pipe)] = state.ticks;
  uncore_.flags.Set(id, set.mode, set.id, std::move(signal));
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
  ++state.ticks;
  if (!uncore_.options.clock_only && sampler_.Computes(operation, site)) {
    const ChipClock* remote = state.queue.Front().remote.get();
    data_path_.Run(operation, {id, pipe, state.ticks, site, state.known, remote});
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
      UnitFlags::Handover handover{state.known, start, done};
      handover.known[Index(pipe)] = state.ticks;
      unit_flags_.Flip(operation, handover);
      last_unit_flip_ = site;
    }
  }
}

Fault Core::Deadlock() const {
  std::ostringstream waits;
  const char* separator = "";
  for (const Pipe pipe : own_pipes_) {
    const auto& queue = pipes_[Index(pipe)].queue;
    if (queue.Empty()) continue;
    waits << std::exchange(separator, "; ") << pipe << " waits at " << queue.Front().site;
    if (const auto* wait = std::get_if<WaitFlag>(&queue.Front().operation)) {
      waits << " for " << wait->flag;
    } else {
      waits << " for a unit flag";
    }
  }
  if (awaited_) {
    waits << separator << "the kernel waits at " << awaited_->site << " for cross-core flag "
          << int{awaited_->flag};
  }
  return Hazard("deadlock on ", id, ": ", waits.str());
}

}  // namespace emu
