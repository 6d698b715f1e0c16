// The device's global memory: allocations, their bounds, and races between the cores that use it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "order.h"

namespace emu {

// Equally spaced rows of bytes.
struct Rows {
  const void* first;
  uint64_t count, bytes, stride;
};

// Where some rows lie, in terms that don't depend on the host's addresses.
struct Extent {
  const void* region;
  uint64_t region_bytes;
  uint64_t offset;
  Rows rows;
};

// NaN or huge in every floating-point type. tilesweep/measure/sample.py knows it too.
constexpr uint8_t kNotComputed = 0xFE;

// Host addresses that a launch has used.
struct Touched {
  uintptr_t begin, end;
  bool written;
};

constexpr uintptr_t kCacheLineBytes = 64;

class GlobalMemory {
 public:
  explicit GlobalMemory(uint64_t capacity) : capacity_(capacity) {}

  // These throw a Fault on a bad request.
  void* Allocate(uint64_t bytes);
  void Free(void* address);
  void Confine(void* address, uint64_t bytes, bool writable);
  void CheckHostAccess(const void* address, uint64_t bytes);

  // Checks a kernel's access for range and permission.
  Extent Locate(Site site, Mode mode, const Rows& rows);
  // Checks it for races too.
  void Access(const Actor& actor, Mode mode, const Rows& rows);
  // Remembers the type that a kernel has stored in this allocation.
  void NoteStored(const void* address, Element type) { Find(address)->stored = type; }
  // How many of these elements are NaN, in the type that kernels last stored there.
  uint64_t CountNans(const void* address, uint64_t bytes);
  // Of writable memory, in no order, and possibly overlapping.
  std::vector<Touched> TouchedByLaunch() const;

  // For the scalar unit, which goes through its core's data cache. `rows` is one located row.

  bool IsWritable(const void* address) { return Find(address)->writable; }
  // The part of the address's cache line that kernels may use.
  Rows LineAt(const void* address);
  // The pipes of the actor's core with which such an access would race.
  PipeSet RacingPipes(const Actor& actor, Mode mode, const Rows& rows);
  // Checks that nothing has written there since `fetch` brought the line into the cache.
  void CheckFresh(const Actor& fetch, Site use, const Rows& rows);
  // Until its write-back, nothing else may read those bytes or write to their line.
  void MarkDirty(const Actor& actor, const Rows& rows);
  void WriteBack(Actor actor, const void* line);

  // For a launch that computes only a sample. A read near such a store counts as one of it.
  void LeaveNotComputed(Site site, const Rows& rows);
  bool IsComputed(Site site, const Rows& rows);
  // A launch is ordered after everything before it.
  void ForgetAccesses();
  // Not for each launch, since one call may make several that build on each other.
  void ForgetNotComputed();

 private:
  struct Visit {
    uint64_t end;
    Mode mode;
    CoreId core;
    Pipe pipe;
    uint32_t tick;
    Site site;
  };

  struct DirtyLine {
    CoreId core;
    Site site;
    uint64_t bytes;  // A bit for each that the scalar unit has written.
  };

  struct Allocation {
    std::unique_ptr<void, decltype(&std::free)> storage{nullptr, &std::free};
    uint64_t bytes = 0;
    // The part that kernels may use.
    uintptr_t region = 0;
    uint64_t region_bytes = 0;
    bool writable = true;
    // This launch's accesses by their first byte. Not kept for read-only memory.
    std::multimap<uint64_t, Visit> visits;
    uint64_t longest_visit = 0;
    std::map<uintptr_t, DirtyLine> dirty_lines;
    Element stored = Element::kUint8;
    // By block of the region. Empty until a store is left out.
    std::vector<bool> not_computed;
  };

  Allocation* Find(const void* address);
  // Calls `use` with each visit that overlaps the row.
  template <class Use>
  void ForEachVisit(const Rows& rows, Use use);
  static void CheckClean(const Allocation& allocation, const Actor& actor, Mode mode,
                         uint64_t begin, uint64_t end);
  static void CheckAndRecord(Allocation& allocation, const Actor& actor, Mode mode, uint64_t begin,
                             uint64_t end);

  uint64_t capacity_;
  uint64_t used_ = 0;
  std::map<uintptr_t, Allocation> allocations_;
};

}  // namespace emu
