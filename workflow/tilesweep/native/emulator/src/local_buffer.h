// One of a core's buffers, such as L1 or UB, with a record of who last touched each part.
#pragma once

#include <cstdint>
#include <vector>

#include "order.h"

namespace emu {

inline void CheckAligned(const Actor& actor, const Local& place, uint64_t alignment) {
  if (place.offset % alignment == 0) return;
  throw Hazard("misuse at ", actor.site, ": ", place.buffer, " address ", place.offset,
               " is not a multiple of ", alignment);
}

class LocalBuffer {
 public:
  // Races are tracked per granule, the least that an intrinsic moves in this buffer.
  LocalBuffer(Buffer name, uint64_t capacity, uint64_t granule_bytes, uint8_t fill);

  // Checks an access to `bytes` at `place.offset + offset` for range and races, and returns them.
  uint8_t* Access(const Actor& actor, Mode mode, const Local& place, uint64_t offset,
                  uint64_t bytes);
  // The pipes of the actor's core with which such an access would race.
  PipeSet RacingPipes(const Actor& actor, Mode mode, const Local& place, uint64_t bytes) const;
  uint64_t Capacity() const { return capacity_; }
  // What a byte holds until it is written, so that using one spoils the result.
  uint8_t Fill() const { return fill_; }

 private:
  // The last read, or write, of each granule by one pipe of one of the block's cores.
  struct History {
    CoreId core;
    Pipe pipe;
    Mode mode;
    // By granule. Each of `site_numbers` is an index of `sites`.
    std::vector<uint32_t> ticks, site_numbers;
    std::vector<Site> sites;
  };

  // Returns the first granule from `first` that races with the actor, or `last`.
  uint64_t FirstRace(const History& history, const Actor& actor, uint64_t first,
                     uint64_t last) const;
  void CheckFinished(const Actor& actor, Mode mode, const Local& place, Mode earlier,
                     uint64_t first, uint64_t last) const;
  void Record(const Actor& actor, Mode mode, uint64_t first, uint64_t last);
  History& HistoryOf(const Actor& actor, Mode mode);

  Buffer name_;
  uint64_t capacity_;
  int granule_shift_;
  uint8_t fill_;
  std::vector<uint8_t> bytes_;
  std::vector<History> histories_;
};

}  // namespace emu
