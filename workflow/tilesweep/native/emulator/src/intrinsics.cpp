// The kernel's side of the runtime: each intrinsic goes to its pipe on the core that is running.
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

void Issue(const SetCrossCoreFlag& set, Site site) { IssueOn(set.pipe, set, site); }

// A data instruction with a size of zero does nothing.

void Issue(const CopyNd2Nz& copy, Site site) {
  if (copy.matrices && copy.rows && copy.row_bytes) IssueOn(Pipe::kMte2, copy, site);
}

void Issue(const CopyIn& copy, Site site) {
  if (CheckRows(copy.rows, copy.row_bytes, site)) IssueOn(Pipe::kMte2, copy, site);
}

void Issue(const CopyOut& copy, Site site) {
  if (CoreRegisters().atomic_add.on) Unsupported("atomic add from UB", site);
  if (CheckRows(copy.rows, copy.row_bytes, site)) IssueOn(Pipe::kMte3, copy, site);
}

void Issue(const LoadFractals& load, Site site) {
  if (load.outer && load.inner) IssueOn(Pipe::kMte1, load, site);
}

void Issue(const LoadBias& load, Site site) {
  if (load.count) IssueOn(Pipe::kMte1, load, site);
}

void Issue(const Mmad& mmad, Site site) {
  CheckUnitFlag(mmad.unit_flag, site);
  if (mmad.m && mmad.n && mmad.k) IssueOn(Pipe::kM, mmad, site);
}

void Issue(const Fixpipe& fixpipe, Site site) {
  CheckUnitFlag(fixpipe.unit_flag, site);
  const auto& atomic_add = CoreRegisters().atomic_add;
  if (atomic_add.on && atomic_add.type != fixpipe.output) {
    Unsupported("atomic add of another type than the output's", site);
  }
  Fixpipe store = fixpipe;
  store.add = atomic_add.on;
  if (store.rows && store.columns) IssueOn(Pipe::kFix, store, site);
}

void DrainPipes() { Core::Current().Drain(); }

void WaitCrossCoreFlag(uint8_t id, Site site) { Core::Current().WaitForOthers(id, site); }

void ReadInput(void* value, const void* address, uint64_t bytes, Site site) {
  Core::Current().ReadInput(value, address, bytes, site);
}

void Misuse(const char* what, Site site) {
  Core::Current().Fail(Hazard("misuse at ", site, ": ", what));
}

void Unsupported(const char* what, Site site) {
  Core::Current().Fail(
      MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", site, ": ", what));
}

CoreId CurrentCore() { return Core::Current().id; }
Grid CurrentGrid() { return Core::Current().grid; }
Registers& CoreRegisters() { return Core::Current().registers; }

}  // namespace emu
