// How long transfers take through the L2 cache and HBM, which all cores share.
//
// L2 and HBM each serve transfers in the order in which they start. L2 is cold at a launch.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "chip.h"
#include "global_memory.h"

namespace emu {

class MemoryClock {
 public:
  explicit MemoryClock(const Chip& chip) : chip_(chip) {}

  // Each returns the cycle at which a transfer that starts at `start` has moved its last byte.
  double Read(const Extent& extent, double start);
  double Write(const Extent& extent, double start);

 private:
  struct Line {
    uint64_t evicted_at = 0;  // It stays in L2 until this many bytes have been filled.
    double arrival = 0;
  };

  struct Traffic {
    uint64_t bus_bytes = 0;  // Rows, widened to whole bursts.
    uint64_t missed_bytes = 0;
    double last_arrival = 0;
  };

  Traffic Touch(const Extent& extent, double miss_start, double cycles_per_missed_byte);

  const Chip& chip_;
  std::map<const void*, std::vector<Line>> lines_;
  uint64_t filled_bytes_ = 0;
  double l2_read_free_ = 0, l2_write_free_ = 0, hbm_free_ = 0;
};

}  // namespace emu
