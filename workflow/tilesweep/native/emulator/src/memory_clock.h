// How long transfers take through a core's port, and through the L2 cache and HBM, which all cores
// share.
//
// L2 and HBM each serve transfers in the order in which they start. L2 is cold at a launch.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "chip.h"
#include "global_memory.h"

namespace emu {

struct Timing {
  double pipe_free;  // When the pipe can start its next instruction.
  double done;       // When the result is in place.
};

class MemoryClock {
 public:
  explicit MemoryClock(const Chip& chip) : chip_(chip) {}

  Timing Read(const Extent& extent, double start);
  // `source_cycles` is how long the data takes to leave its buffer.
  Timing Write(const Extent& extent, double start, double source_cycles, bool add = false);

 private:
  struct Sector {
    uint64_t evicted_at = 0;  // It stays in L2 until this many bytes have been filled.
    uint64_t fetch = 0;       // The transfer that brought it in, as an index of `fetch_ends_`.
  };

  struct Traffic {
    uint64_t bytes = 0, requests = 0, straddles = 0;
    uint64_t missed_bytes = 0, missed_requests = 0;
    double last_fetch = 0;  // When earlier transfers had read the last of its bytes from HBM.
  };

  // The caller then sets `fetch_ends_.back()`, if any bytes were missed.
  Traffic Touch(const Extent& extent);

  const Chip& chip_;
  std::map<const void*, std::vector<Sector>> sectors_;
  std::vector<double> fetch_ends_;
  uint64_t filled_bytes_ = 0;
  double l2_read_free_ = 0, l2_write_free_ = 0, hbm_free_ = 0;
};

}  // namespace emu
