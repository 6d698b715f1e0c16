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
  // Checks that the scalar unit, which runs ahead of the pipes, reads what nothing can write.
  void CheckInput(Site site, const void* address, uint64_t bytes);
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
    // By block of the region. Empty until a store is left out.
    std::vector<bool> not_computed;
  };

  Allocation* Find(const void* address);
  static void CheckAndRecord(Allocation& allocation, const Actor& actor, Mode mode, uint64_t begin,
                             uint64_t end);

  uint64_t capacity_;
  uint64_t used_ = 0;
  std::map<uintptr_t, Allocation> allocations_;
};

}  // namespace emu
