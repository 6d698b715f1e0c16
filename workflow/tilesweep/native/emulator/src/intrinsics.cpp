// The kernel's side of the runtime: each intrinsic goes to its pipe on the core that is running.
#include <cstdio>
#include <cstdlib>

#include "core.h"
#include "emulator/runtime.h"

namespace emu {
namespace {

// As in AscendC, a core passes over the flags and barriers of pipes that only the other kind has.
bool Applies(Flag flag, Site site) {
  const bool valid = flag.id >= 0 && flag.id < kFlagIds;
  if (!valid) Misuse("event ids run from 0 to 7", site);
  return valid && Core::Current().Has(flag.from) && Core::Current().Has(flag.to);
}

bool CheckRows(uint64_t rows, uint64_t row_bytes, Site site) {
  if (rows > 4095 || row_bytes > 2097151) {
    Misuse("a copy takes blockCount up to 4095, and under 2 MiB in each", site);
  }
  return rows && row_bytes;
}

void CheckUnitFlag(uint8_t unit_flag, Site site) {
  if (unit_flag == 1 || unit_flag > 3) Misuse("unitFlag must be 0, 2 or 3", site);
}

// Also as in AscendC, each core of a mixed kernel passes over the other kind's data instructions.
template <class Data>
void IssueFor(bool cube_core, Pipe pipe, const Data& operation, Site site) {
  const Core& core = Core::Current();
  const bool passes_over =
      cube_core != (core.id.lane == 0) && core.grid.cube_cores && core.grid.vector_cores;
  if (!passes_over) IssueOn(pipe, operation, site);
}

// A vector core's copy to or from L1 is not passed over: AscendC would send it to the cube core.
template <class Copy>
void IssueCopy(const Local& place, Pipe pipe, const Copy& copy, Site site) {
  place.buffer == Buffer::kUb ? IssueFor(false, pipe, copy, site) : IssueOn(pipe, copy, site);
}

Atomic AtomicFor(Element stored, Site site) {
  const auto& atomic = CoreRegisters().atomic;
  if (atomic.kind != Atomic::kNone && atomic.type != stored) {
    Unsupported("an atomic store of another type than the output's", site);
  }
  return atomic.kind;
}

}  // namespace

void Issue(const SetFlag& set, Site site) {
  if (Applies(set.flag, site)) Core::Current().Issue(set.flag.from, set, site);
}

void Issue(const WaitFlag& wait, Site site) {
  if (Applies(wait.flag, site)) Core::Current().Issue(wait.flag.to, wait, site);
}

void Issue(const Barrier& barrier, Site site) {
  if (Core::Current().Has(barrier.pipe)) Core::Current().Issue(barrier.pipe, barrier, site);
}

void Issue(const LockMutex& lock, Site site) {
  Core& core = Core::Current();
  if (!core.Has(lock.pipe)) return;
  LockMutex numbered = lock;
  core.Attempt([&] { numbered.turn = core.mutex_pairing.Lock(lock, site); });
  core.Issue(lock.pipe, numbered, site);
}

void Issue(const UnlockMutex& unlock, Site site) {
  Core& core = Core::Current();
  if (!core.Has(unlock.pipe)) return;
  core.Attempt([&] { core.mutex_pairing.Unlock(unlock, site); });
  core.Issue(unlock.pipe, unlock, site);
}

void Issue(const SetCrossCoreFlag& set, Site site) { IssueOn(set.pipe, set, site); }

void Issue(const WaitCrossCoreFlag& wait, Site site) { IssueOn(wait.pipe, wait, site); }

// A data instruction with a size of zero does nothing.

void Issue(const CopyNd2Nz& copy, Site site) {
  if (copy.matrices && copy.rows && copy.row_bytes) IssueCopy(copy.dst, Pipe::kMte2, copy, site);
}

void Issue(const CopyIn& copy, Site site) {
  if (CheckRows(copy.rows, copy.row_bytes, site)) IssueCopy(copy.dst, Pipe::kMte2, copy, site);
}

void Issue(const CopyOut& copy, Site site) {
  CopyOut store = copy;
  store.atomic = AtomicFor(copy.type, site);
  if (CheckRows(copy.rows, copy.row_bytes, site)) IssueCopy(copy.src, Pipe::kMte3, store, site);
}

void Issue(const CopyLocal& copy, Site site) {
  const Pipe pipe = copy.dst.buffer == Buffer::kUb   ? Pipe::kV
                    : copy.dst.buffer == Buffer::kL1 ? Pipe::kMte3
                    : HoldsMxScales(copy.dst.buffer) ? Pipe::kMte1
                                                     : Pipe::kFix;
  const bool on_cube_core = pipe == Pipe::kFix || pipe == Pipe::kMte1;
  if (CheckRows(copy.rows, copy.row_bytes, site)) IssueFor(on_cube_core, pipe, copy, site);
}

void Issue(const FillLocal& fill, Site site) {
  const Pipe pipe = fill.dst.buffer == Buffer::kL1 ? Pipe::kMte2 : Pipe::kMte1;
  if (fill.rows && fill.row_bytes) IssueFor(true, pipe, fill, site);
}

void Issue(const LoadFractals& load, Site site) {
  if (load.outer && load.inner) IssueFor(true, Pipe::kMte1, load, site);
}

void Issue(const LoadWindows& load, Site site) {
  if (load.grid.outer && load.grid.inner) IssueFor(true, Pipe::kMte1, load, site);
}

void Issue(const LoadBias& load, Site site) {
  if (load.count) IssueFor(true, Pipe::kMte1, load, site);
}

void Issue(const Mmad& mmad, Site site) {
  CheckUnitFlag(mmad.unit_flag, site);
  if (!mmad.m || !mmad.n || !mmad.k) return;
  if (mmad.scaled && mmad.k % kMxFractalDepth)
    Misuse("with scales, Mmad takes a k that is a multiple of 64", site);
  if (mmad.scaled && mmad.a_order == Mmad::Order::kVector) {
    Unsupported("an Mmad with scales and one row, without disableGemv", site);
  }
  IssueFor(true, Pipe::kM, mmad, site);
}

void Issue(const Fixpipe& fixpipe, Site site) {
  CheckUnitFlag(fixpipe.unit_flag, site);
  Fixpipe store = fixpipe;
  if (!StaysOnChip(store)) store.atomic = AtomicFor(fixpipe.output, site);
  const uint32_t needed = store.share == Fixpipe::Share::kFirst ? 1 : 2;
  if (store.local_dst.buffer == Buffer::kUb && CurrentGrid().vector_cores < needed) {
    Misuse("Fixpipe writes to the UB of a vector core that the launch doesn't have", site);
  }
  if (store.rows && store.columns) IssueFor(true, Pipe::kFix, store, site);
}

void DrainPipes() { Core::Current().Drain(); }

void WaitForPipe(Pipe pipe, Site) { Core::Current().WaitFor(pipe); }

void Misuse(const char* what, Site site) {
  Core::Current().Fail(Hazard("misuse at ", site, ": ", what));
}

void Unsupported(const char* what, Site site) {
  Core::Current().Fail(
      MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", site, ": ", what));
}

void Abort(const char* what, Site site) {
  const Fault fault = Hazard("kernel stopped at ", site, ": ", what);
  if (Core::AnyRunning()) return Core::Current().Fail(fault);
  std::fprintf(stderr, "%s:%d: %s\n", site.file, site.line, what);
  std::abort();
}

CoreId CurrentCore() { return Core::Current().id; }
Grid CurrentGrid() { return Core::Current().grid; }
Registers& CoreRegisters() { return Core::Current().registers; }
BufferQueues& CoreQueues() { return Core::Current().queues; }
void FailLaunch(Fault fault) { Core::Current().Fail(std::move(fault)); }

}  // namespace emu
