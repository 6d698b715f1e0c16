// One of a core's buffers, such as L1 or UB, with a record of who last touched each part.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "order.h"

namespace emu {

// NaN in every floating-point type, so that using a byte that was never written spoils the result.
constexpr uint8_t kUnwritten = 0xFF;

inline void CheckAligned(const Actor& actor, const Local& place, uint64_t alignment) {
  if (place.offset % alignment == 0) return;
  throw Hazard("misuse at ", actor.site, ": ", place.buffer, " address ", place.offset,
               " is not a multiple of ", alignment);
}

class LocalBuffer {
 public:
  // Races are tracked per granule, the least that an intrinsic moves in this buffer.
  LocalBuffer(Buffer name, uint64_t capacity, uint64_t granule_bytes);

  // Checks an access to `bytes` at `place.offset + offset` for range and races, and returns them.
  uint8_t* Access(const Actor& actor, Mode mode, const Local& place, uint64_t offset,
                  uint64_t bytes);
  uint64_t Capacity() const { return capacity_; }

 private:
  struct Stamp {
    const char* file;
    int line;
    uint32_t tick;
  };
  // Per pipe and granule, the last access. Empty for a pipe that has made none.
  using Stamps = std::array<std::vector<Stamp>, kPipeCount>;

  void CheckFinished(const Actor& actor, Mode mode, Mode earlier, uint64_t first,
                     uint64_t last) const;

  Buffer name_;
  uint64_t capacity_;
  int granule_shift_;
  std::vector<uint8_t> bytes_;
  Stamps reads_, writes_;
};

}  // namespace emu
