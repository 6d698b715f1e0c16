// A core's data cache, through which its scalar unit reaches global memory.
//
// Nothing keeps it coherent. It is taken at its worst: a line stays until the kernel drops it, and
// a dirty one may be written back at any time before that. The values are in global memory all
// along, and an access that the cache could change is reported.
#pragma once

#include <cstdint>
#include <map>

#include "emulator/scalar_unit.h"
#include "global_memory.h"

namespace emu {

class DataCache {
 public:
  explicit DataCache(GlobalMemory& memory) : memory_(memory) {}

  bool HasEverHeld(const void* address) const { return lines_.count(LineOf(address)); }

  // Checks an access within one line. Returns true if that has to be fetched.
  bool Access(const Actor& actor, const SharedClock& remote, Mode mode, const Rows& bytes) {
    Line& line = lines_[LineOf(bytes.first)];
    const bool missed = !line.held;
    if (missed) line = {true, false, actor, remote};
    if (!memory_.IsWritable(bytes.first)) return missed;
    memory_.Access(actor, mode, bytes);
    const Rows used = mode == Mode::kRead ? bytes : memory_.LineAt(bytes.first);
    if (mode == Mode::kWrite) {
      memory_.Access(actor, Mode::kWriteBack, used);
      memory_.MarkDirty(actor, bytes);
      line.dirty = true;
    }
    if (!missed) memory_.CheckFresh(line.fetch, actor.site, used);
    return missed;
  }

  // Drops the address's line, or with null every line. Returns how many were written back.
  uint64_t Clean(const Actor& actor, const void* address) {
    auto [at, end] =
        address ? lines_.equal_range(LineOf(address)) : std::pair(lines_.begin(), lines_.end());
    uint64_t written = 0;
    for (; at != end; ++at) {
      if (at->second.dirty) {
        memory_.WriteBack(actor, reinterpret_cast<const void*>(at->first));
        ++written;
      }
      at->second = {};
    }
    return written;
  }

 private:
  struct Line {
    bool held = false, dirty = false;
    Actor fetch{};
    SharedClock remote;  // Keeps that of `fetch` alive.
  };

  static uintptr_t LineOf(const void* address) {
    return reinterpret_cast<uintptr_t>(address) / kCacheLineBytes * kCacheLineBytes;
  }

  GlobalMemory& memory_;
  std::map<uintptr_t, Line> lines_;
};

}  // namespace emu
