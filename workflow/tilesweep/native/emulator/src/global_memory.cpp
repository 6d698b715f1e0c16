#include "global_memory.h"

#include <algorithm>
#include <cstring>

#include "fault.h"

namespace emu {

void* GlobalMemory::Allocate(uint64_t bytes) {
  if (bytes == 0) throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "can't allocate 0 bytes");
  void* address = nullptr;
  if (bytes > capacity_ - used_ || posix_memalign(&address, 512, bytes) != 0) {
    throw MakeFault(ACL_ERROR_RT_MEMORY_ALLOCATION, "no room for ", bytes, " bytes");
  }
  Allocation& allocation = allocations_[reinterpret_cast<uintptr_t>(address)];
  allocation.storage.reset(address);
  allocation.bytes = allocation.region_bytes = bytes;
  allocation.region = reinterpret_cast<uintptr_t>(address);
  used_ += bytes;
  return address;
}

void GlobalMemory::Free(void* address) {
  const auto found = allocations_.find(reinterpret_cast<uintptr_t>(address));
  if (found == allocations_.end()) {
    throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "freed an address that was not allocated");
  }
  used_ -= found->second.bytes;
  allocations_.erase(found);
}

void GlobalMemory::Confine(void* address, uint64_t bytes, bool writable) {
  CheckHostAccess(address, bytes);
  Allocation& allocation = *Find(address);
  allocation.region = reinterpret_cast<uintptr_t>(address);
  allocation.region_bytes = bytes;
  allocation.writable = writable;
}

void GlobalMemory::CheckHostAccess(const void* address, uint64_t bytes) {
  const Allocation* allocation = Find(address);
  if (!allocation ||
      bytes > allocation->bytes - (static_cast<const char*>(address) -
                                   static_cast<const char*>(allocation->storage.get()))) {
    throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, bytes, " bytes don't lie in one allocation");
  }
}

Extent GlobalMemory::Locate(Site site, Mode mode, const Rows& rows) {
  Allocation* allocation = Find(rows.first);
  if (!allocation) {
    throw Hazard("out of range at ", site, ": ", mode, " outside every global buffer");
  }
  const int64_t begin = reinterpret_cast<uintptr_t>(rows.first) - allocation->region;
  const int64_t end = begin + (rows.count - 1) * rows.stride + rows.bytes;
  if (begin < 0 || end > static_cast<int64_t>(allocation->region_bytes)) {
    throw Hazard("out of range at ", site, ": ", mode, " of bytes ", begin, " to ", end,
                 " of a global buffer that has ", allocation->region_bytes);
  }
  if (mode != Mode::kRead && !allocation->writable) {
    throw Hazard("out of range at ", site, ": write to an input");
  }
  return {allocation->storage.get(), allocation->region_bytes, static_cast<uint64_t>(begin), rows};
}

void GlobalMemory::Access(const Actor& actor, Mode mode, const Rows& rows) {
  const Extent extent = Locate(actor.site, mode, rows);
  Allocation& allocation = *Find(rows.first);
  if (!allocation.writable) return;
  for (uint64_t row = 0; row < rows.count; ++row) {
    const uint64_t begin = extent.offset + row * rows.stride;
    CheckAndRecord(allocation, actor, mode, begin, begin + rows.bytes);
  }
}

void GlobalMemory::CheckInput(Site site, const void* address, uint64_t bytes) {
  const Allocation* allocation = Find(address);
  if (allocation && allocation->writable) {
    throw MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", site,
                    ": GetValue of memory that kernels can write");
  }
  Locate(site, Mode::kRead, {address, 1, bytes, bytes});
}

void GlobalMemory::LeaveNotComputed(Site site, const Rows& rows) {
  const Extent extent = Locate(site, Mode::kWrite, rows);
  Allocation& allocation = *Find(rows.first);
  std::vector<bool>& blocks = allocation.not_computed;
  blocks.resize(extent.region_bytes / kBlockBytes + 1);
  for (uint64_t row = 0; row < rows.count; ++row) {
    const uint64_t begin = extent.offset + row * rows.stride, end = begin + rows.bytes;
    std::memset(reinterpret_cast<void*>(allocation.region + begin), kNotComputed, rows.bytes);
    std::fill(blocks.begin() + begin / kBlockBytes,
              blocks.begin() + (end + kBlockBytes - 1) / kBlockBytes, true);
  }
}

bool GlobalMemory::IsComputed(Site site, const Rows& rows) {
  const Extent extent = Locate(site, Mode::kRead, rows);
  const std::vector<bool>& blocks = Find(rows.first)->not_computed;
  for (uint64_t row = 0; row < rows.count && !blocks.empty(); ++row) {
    const uint64_t begin = extent.offset + row * rows.stride, end = begin + rows.bytes;
    const auto last = blocks.begin() + (end + kBlockBytes - 1) / kBlockBytes;
    if (std::find(blocks.begin() + begin / kBlockBytes, last, true) != last) return false;
  }
  return true;
}

void GlobalMemory::ForgetNotComputed() {
  for (auto& [address, allocation] : allocations_) allocation.not_computed.clear();
}

void GlobalMemory::ForgetAccesses() {
  for (auto& [address, allocation] : allocations_) {
    allocation.visits.clear();
    allocation.longest_visit = 0;
  }
}

GlobalMemory::Allocation* GlobalMemory::Find(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  auto after = allocations_.upper_bound(wanted);
  if (after == allocations_.begin()) return nullptr;
  auto& [start, allocation] = *--after;
  return wanted - start < allocation.bytes ? &allocation : nullptr;
}

void GlobalMemory::CheckAndRecord(Allocation& allocation, const Actor& actor, Mode mode,
                                  uint64_t begin, uint64_t end) {
  auto& visits = allocation.visits;
  auto at = visits.lower_bound(begin - std::min(begin, allocation.longest_visit));
  while (at != visits.end() && at->first < end) {
    const Visit& visit = at->second;
    // Copies on MTE3 may overtake each other.
    const bool in_line = Index(visit.core) == Index(actor.core) && visit.pipe == actor.pipe &&
                         actor.pipe != Pipe::kMte3;
    const bool ordered = in_line || actor.Follows(visit.core, visit.pipe, visit.tick);
    // Reads may come in any order, and so may atomic adds.
    const bool conflict = visit.end > begin && (mode == Mode::kWrite || visit.mode != mode);
    if (conflict && !ordered) {
      throw Hazard("missing synchronisation at ", actor.site, ": ", actor.core, "'s ", mode,
                   " of global byte ", std::max(begin, at->first), " can overlap ", visit.core,
                   "'s ", visit.mode, " at ", visit.site);
    }
    // Whatever would race with a visit that this one covers and follows, races with this one too.
    const bool superseded = ordered && at->first >= begin && visit.end <= end &&
                            (mode == Mode::kWrite || visit.mode == mode);
    at = superseded ? visits.erase(at) : std::next(at);
  }
  visits.emplace(begin, Visit{end, mode, actor.core, actor.pipe, actor.tick, actor.site});
  allocation.longest_visit = std::max(allocation.longest_visit, end - begin);
}

}  // namespace emu
