// The kernel's side of the runtime: each intrinsic goes to its pipe on the core that is running.
#include "core.h"
#include "emulator/runtime.h"

namespace emu {
namespace {

bool CheckFlag(Flag flag, Site site) {
  const bool valid = flag.id >= 0 && flag.id < kFlagIds;
  if (!valid) Misuse("event ids run from 0 to 7", site);
  return valid;
}

void CheckUnitFlag(uint8_t unit_flag, Site site) {
  if (unit_flag == 1 || unit_flag > 3) Misuse("unitFlag must be 0, 2 or 3", site);
}

}  // namespace

void Issue(const SetFlag& set, Site site) {
  if (CheckFlag(set.flag, site)) Core::Current().Issue(set.flag.from, set, site);
}

void Issue(const WaitFlag& wait, Site site) {
  if (CheckFlag(wait.flag, site)) Core::Current().Issue(wait.flag.to, wait, site);
}

void Issue(const Barrier& barrier, Site site) {
  Core::Current().Issue(barrier.pipe, barrier, site);
}

// A data instruction with a size of zero does nothing.

void Issue(const CopyNd2Nz& copy, Site site) {
  if (copy.matrices && copy.rows && copy.row_bytes) Core::Current().Issue(Pipe::kMte2, copy, site);
}

void Issue(const LoadFractals& load, Site site) {
  if (load.count) Core::Current().Issue(Pipe::kMte1, load, site);
}

void Issue(const Mmad& mmad, Site site) {
  CheckUnitFlag(mmad.unit_flag, site);
  if (mmad.m && mmad.n && mmad.k) Core::Current().Issue(Pipe::kM, mmad, site);
}

void Issue(const Fixpipe& fixpipe, Site site) {
  CheckUnitFlag(fixpipe.unit_flag, site);
  if (fixpipe.rows && fixpipe.columns) Core::Current().Issue(Pipe::kFix, fixpipe, site);
}

void DrainPipes() { Core::Current().Drain(); }

void Misuse(const char* what, Site site) {
  Core::Current().Fail(Hazard("misuse at ", site, ": ", what));
}

void Unsupported(const char* what, Site site) {
  Core::Current().Fail(
      MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", site, ": ", what));
}

uint32_t BlockIndex() { return Core::Current().index; }
uint32_t BlockCount() { return Core::Current().count; }
void*& CurrentPipeSlot() { return Core::Current().tpipe; }

}  // namespace emu
