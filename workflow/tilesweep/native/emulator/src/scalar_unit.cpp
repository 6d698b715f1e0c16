// The scalar unit's own loads and stores.
//
// On a vector core the NPU compiler puts a flag before one that depends on another pipe, so the
// kernel waits there. On a cube core it adds none, and the same dependence is a race.
#include "emulator/scalar_unit.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core.h"

namespace emu {
namespace {

// A kernel that only looks at global memory lets other cores run this often, and then gives up.
constexpr uint64_t kPollsPerTurn = 256, kMostPolls = 1 << 20;

uint64_t BitsAt(const GlobalElement& element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element.address, std::min<size_t>(element.bytes, sizeof bits));
  return bits;
}

}  // namespace

void* Core::Reach(const Local& place, uint64_t bytes, Mode mode, Site site) {
  if (id.lane == 0)
    Misuse("the scalar unit reads and writes no buffer but a vector core's UB", site);
  CheckReferences();
  Settle(own_pipe_set_);
  if (uncore_.options.clock_only || !sampler_.Computing()) {
    Unsupported("scalar access to UB in a launch that leaves out the arithmetic", site);
  }
  LocalBuffer& ub = data_path_.MainBuffer(id);
  Follow(ub.RacingPipes(ScalarActor(site), mode, place, bytes));
  Scalar().free += uncore_.chip.issue_cycles;
  polls_ = 0;
  void* host = nullptr;
  Attempt([&] { host = ub.Access(ScalarActor(site), mode, place, 0, bytes); });
  return host;
}

void Core::Reach(const GlobalElement& element, Site site) {
  GlobalMemory& memory = uncore_.memory;
  const Mode mode = element.use == GlobalElement::Use::kWrite ? Mode::kWrite : Mode::kRead;
  const Rows rows{element.address, 1, element.bytes, 0};
  const auto first = reinterpret_cast<uintptr_t>(element.address);
  CheckReferences();
  Attempt([&] { memory.Locate(site, mode, rows); });
  if (first % kCacheLineBytes + element.bytes > kCacheLineBytes) {
    Misuse("a scalar access to global memory is misaligned, and spans two cache lines", site);
  }
  if (mode == Mode::kWrite || (element.cached && !data_cache_.HasEverHeld(element.address)))
    polls_ = 0;
  CountPoll(site);
  if (memory.IsWritable(element.address)) {
    GiveWay();
    if (id.lane != 0) {
      PipeSet near = 0;
      for (const Pipe pipe : {Pipe::kMte2, Pipe::kMte3}) {
        const PipeState& state = pipes_[Index(pipe)];
        const bool conflicts = mode == Mode::kWrite || pipe == Pipe::kMte3;
        if (conflicts && state.lowest < first + kCacheLineBytes &&
            first < state.highest + kCacheLineBytes) {
          near |= Only(pipe);
        }
      }
      Settle(near);
      Follow(memory.RacingPipes(ScalarActor(site), mode, rows));
    }
    if (uncore_.options.clock_only || !memory.IsComputed(site, rows)) {
      Unsupported("scalar access to results in a launch that leaves out the arithmetic", site);
    }
  }
  bool missed = true;
  Attempt([&] {
    if (element.cached) {
      missed = data_cache_.Access(ScalarActor(site), Scalar().remote, mode, rows);
    } else {
      memory.Access(ScalarActor(site), mode, rows);
    }
  });
  if (mode == Mode::kWrite) memory.NoteStored(element.address, element.type);
  if (element.use == GlobalElement::Use::kReference)
    references_.push_back({element, site, BitsAt(element)});
  Scalar().free += uncore_.chip.issue_cycles + missed * uncore_.chip.scalar_miss_cycles;
}

// A line's way back is taken to be as long as a miss.
void Core::CleanDataCache(const void* address, Site site) {
  CheckReferences();
  CountPoll(site);
  GiveWay();
  uint64_t written = 0;
  Attempt([&] { written = data_cache_.Clean(ScalarActor(site), address); });
  Scalar().free += uncore_.chip.issue_cycles + written * uncore_.chip.scalar_miss_cycles;
}

Actor Core::ScalarActor(Site site) {
  PipeState& scalar = Scalar();
  scalar.known[Index(Pipe::kS)] = ++scalar.ticks;
  return {id, Pipe::kS, scalar.ticks, site, scalar.known, scalar.remote.get()};
}

void Core::Settle(PipeSet pipes) {
  settling_ = pipes;
  if (pipes && KernelIsHeld()) kernel_.Yield();
  settling_ = 0;
}

void Core::Follow(PipeSet pipes) {
  PipeState& scalar = Scalar();
  for (const Pipe pipe : own_pipes_) {
    if (!(pipes & Only(pipe))) continue;
    const PipeState& state = pipes_[Index(pipe)];
    Learn(scalar.known, state.known);
    Learn(scalar.remote, state.remote);
    scalar.known[Index(pipe)] = state.ticks;
    scalar.free = std::max({scalar.free, state.free, state.done});
  }
}

void Core::CountPoll(Site site) {
  if (++polls_ == kMostPolls) {
    Fail(Hazard("deadlock on ", id, ": the kernel keeps polling global memory at ", site,
                ", which no core writes"));
  }
}

void Core::GiveWay() {
  if (polls_ % kPollsPerTurn) return;
  giving_way_ = true;
  kernel_.Yield();
}

void Core::CheckReferences() {
  for (Reference& reference : std::exchange(references_, {})) {
    if (BitsAt(reference.element) == reference.bits) continue;
    reference.element.use = GlobalElement::Use::kWrite;
    Reach(reference.element, reference.site);
  }
}

// The NPU compiler ends a kernel with a clean of the whole cache.
void Core::WriteBackAtEnd() {
  Follow(own_pipe_set_);
  data_cache_.Clean(ScalarActor({}), nullptr);
}

void* ReachLocal(const Local& place, uint64_t bytes, bool write, Site site) {
  return Core::Current().Reach(place, bytes, write ? Mode::kWrite : Mode::kRead, site);
}

void ReachGlobal(const GlobalElement& element, Site site) { Core::Current().Reach(element, site); }

double ElapsedMicroseconds() { return Core::Current().Microseconds(); }

void CleanDataCache(const void* address, Site site) {
  Core::Current().CleanDataCache(address, site);
}

}  // namespace emu
