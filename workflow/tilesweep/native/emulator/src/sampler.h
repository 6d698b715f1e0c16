// Decides which instructions of a core compute, in a launch that computes only a sample.
//
// The first cube core and all vector cores start out computing. A core that doesn't compute fills
// what it would have stored with kNotComputed, and a core that reads such bytes stops computing. So
// each byte of the output is exactly what a full launch gives, or else kNotComputed.
#pragma once

#include "global_memory.h"
#include "sizes.h"

namespace emu {

class Sampler {
 public:
  Sampler(GlobalMemory& memory, CoreId core, bool sampled)
      : memory_(memory), computing_(!sampled || core.lane != 0 || core.block == 0) {}

  bool Computing() const { return computing_; }

  bool Computes(const CopyNd2Nz& copy, Site site) {
    for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix)
      Load(GlobalRows(copy, matrix), site);
    return computing_;
  }
  bool Computes(const CopyIn& copy, Site site) { return Load(GlobalRows(copy), site); }
  bool Computes(const CopyOut& copy, Site site) { return Store(GlobalRows(copy), site); }
  bool Computes(const Fixpipe& fixpipe, Site site) {
    if (!StaysOnChip(fixpipe)) return Store(GlobalRows(fixpipe), site);
    return fixpipe.local_dst.buffer == Buffer::kUb ? HandOver(site) : computing_;
  }
  bool Computes(const CopyLocal& copy, Site site) {
    return copy.dst.buffer == Buffer::kL1 ? HandOver(site) : computing_;
  }
  template <class Local>
  bool Computes(const Local&, Site) {
    return computing_;
  }

 private:
  bool Load(const Rows& rows, Site site) {
    return computing_ = computing_ && memory_.IsComputed(site, rows);
  }
  bool Store(const Rows& rows, Site site) {
    if (!computing_) memory_.LeaveNotComputed(site, rows);
    return computing_;
  }
  // Another core's buffer has no marks.
  bool HandOver(Site site) const {
    if (computing_) return true;
    throw MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", site,
                    ": a copy into another core's buffer, in a launch that computes only a sample");
  }

  GlobalMemory& memory_;
  bool computing_;
};

}  // namespace emu
