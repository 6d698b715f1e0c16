#include "global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "fault.h"
#include "number_formats.h"

namespace emu {
namespace {

// Reads may come in any order, and so may atomic stores of one kind. A write-back changes only what
// a write has changed already, unless another write comes between.
bool Conflict(Mode a, Mode b) {
  if (a == b) return a == Mode::kWrite || a == Mode::kWriteBack;
  return std::min(a, b) != Mode::kRead || std::max(a, b) != Mode::kWriteBack;
}

// A bit for each byte of a cache line that lies between two addresses.
uint64_t BytesInLine(uintptr_t line, uintptr_t begin, uintptr_t end) {
  const uintptr_t first = std::max(begin, line), last = std::min(end, line + kCacheLineBytes);
  return ~uint64_t{0} >> (kCacheLineBytes - (last - first)) << (first - line);
}

constexpr char kHowScalarsWrite[] =
    "; a scalar write reaches global memory with its whole 64-byte line, at "
    "DataCacheCleanAndInvalid or the kernel's end";

// What a report says about the scalar unit's part in a race.
const char* ScalarHint(Pipe pipe, Mode mode) {
  if (pipe != Pipe::kS) return nullptr;
  return mode == Mode::kRead ? "; the emulator takes no order from polling global memory"
                             : kHowScalarsWrite;
}

// Each row of a large matrix lies in another of the host's usual pages, and each costs a fault.
void AskForHugePages([[maybe_unused]] void* address, [[maybe_unused]] uint64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugeBytes = 2 << 20;
  const uintptr_t before = -reinterpret_cast<uintptr_t>(address) % kHugeBytes;
  if (bytes < before + kHugeBytes) return;
  madvise(static_cast<char*>(address) + before, bytes - before, MADV_HUGEPAGE);
#endif
}

}  // namespace

void* GlobalMemory::Allocate(uint64_t bytes) {
  if (bytes == 0) throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "can't allocate 0 bytes");
  void* address = nullptr;
  if (bytes > capacity_ - used_ || posix_memalign(&address, 512, bytes) != 0) {
    throw MakeFault(ACL_ERROR_RT_MEMORY_ALLOCATION, "no room for ", bytes, " bytes");
  }
  AskForHugePages(address, bytes);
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
    if (!allocation.dirty_lines.empty())
      CheckClean(allocation, actor, mode, begin, begin + rows.bytes);
    CheckAndRecord(allocation, actor, mode, begin, begin + rows.bytes);
  }
}

uint64_t GlobalMemory::CountNans(const void* address, uint64_t bytes) {
  const Allocation* allocation = Find(address);
  if (!allocation || !IsFloating(allocation->stored)) return 0;
  const uint64_t width = BytesOf(allocation->stored);
  uint64_t nans = 0;
  float values[256];
  for (uint64_t at = 0; at + width <= bytes; at += std::size(values) * width) {
    const uint64_t count = std::min<uint64_t>(std::size(values), (bytes - at) / width);
    LoadAs(allocation->stored, static_cast<const uint8_t*>(address) + at, count, values);
    nans += std::count_if(values, values + count, [](float value) { return value != value; });
  }
  return nans;
}

std::vector<Touched> GlobalMemory::TouchedByLaunch() const {
  std::vector<Touched> touched;
  for (const auto& [address, allocation] : allocations_) {
    for (const auto& [begin, visit] : allocation.visits) {
      touched.push_back(
          {allocation.region + begin, allocation.region + visit.end, visit.mode != Mode::kRead});
    }
  }
  return touched;
}

Rows GlobalMemory::LineAt(const void* address) {
  const Allocation& allocation = *Find(address);
  const uintptr_t line = reinterpret_cast<uintptr_t>(address) / kCacheLineBytes * kCacheLineBytes;
  const uintptr_t begin = std::max(line, allocation.region);
  const uintptr_t end =
      std::min<uintptr_t>(line + kCacheLineBytes, allocation.region + allocation.region_bytes);
  return {reinterpret_cast<const void*>(begin), 1, end - begin, 0};
}

template <class Use>
void GlobalMemory::ForEachVisit(const Rows& rows, Use use) {
  const Allocation& allocation = *Find(rows.first);
  const uint64_t begin = reinterpret_cast<uintptr_t>(rows.first) - allocation.region;
  auto at = allocation.visits.lower_bound(begin - std::min(begin, allocation.longest_visit));
  for (; at != allocation.visits.end() && at->first < begin + rows.bytes; ++at) {
    if (at->second.end > begin) use(at->second);
  }
}

PipeSet GlobalMemory::RacingPipes(const Actor& actor, Mode mode, const Rows& rows) {
  PipeSet pipes = 0;
  ForEachVisit(rows, [&](const Visit& visit) {
    if (Index(visit.core) == Index(actor.core) && Conflict(mode, visit.mode) &&
        !actor.Follows(visit.core, visit.pipe, visit.tick)) {
      pipes |= Only(visit.pipe);
    }
  });
  return pipes;
}

void GlobalMemory::CheckFresh(const Actor& fetch, Site use, const Rows& rows) {
  ForEachVisit(rows, [&](const Visit& visit) {
    const bool own = Index(visit.core) == Index(fetch.core) && visit.pipe == Pipe::kS;
    if (own || visit.mode == Mode::kRead || visit.mode == Mode::kWriteBack) return;
    if (fetch.Follows(visit.core, visit.pipe, visit.tick)) return;
    throw Hazard("missing synchronisation at ", use, ": ", fetch.core,
                 "'s data cache has held this line since ", fetch.site, ", so it can miss ",
                 visit.core, "'s ", visit.mode, " at ", visit.site,
                 "; call DataCacheCleanAndInvalid first");
  });
}

void GlobalMemory::MarkDirty(const Actor& actor, const Rows& rows) {
  const auto begin = reinterpret_cast<uintptr_t>(rows.first);
  const uintptr_t line = begin / kCacheLineBytes * kCacheLineBytes;
  DirtyLine& dirty = Find(rows.first)->dirty_lines[line];
  dirty = {actor.core, actor.site, dirty.bytes | BytesInLine(line, begin, begin + rows.bytes)};
}

void GlobalMemory::WriteBack(Actor actor, const void* line) {
  const auto entry = Find(line)->dirty_lines.extract(reinterpret_cast<uintptr_t>(line));
  actor.site = entry.mapped().site;
  const void* written = nullptr;
  for (uint64_t bytes = entry.mapped().bytes; bytes;) {
    const uint64_t rest = bytes & (bytes + (bytes & -bytes));
    written = static_cast<const uint8_t*>(line) + __builtin_ctzll(bytes);
    Access(actor, Mode::kWrite, {written, 1, uint64_t(__builtin_popcountll(bytes ^ rest)), 0});
    bytes = rest;
  }
  Access(actor, Mode::kWriteBack, LineAt(written));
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
    allocation.dirty_lines.clear();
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

void GlobalMemory::CheckClean(const Allocation& allocation, const Actor& actor, Mode mode,
                              uint64_t begin, uint64_t end) {
  const uintptr_t first = allocation.region + begin, last = allocation.region + end;
  auto at = allocation.dirty_lines.lower_bound(first / kCacheLineBytes * kCacheLineBytes);
  for (; at != allocation.dirty_lines.end() && at->first < last; ++at) {
    const DirtyLine& dirty = at->second;
    if (actor.pipe == Pipe::kS && Index(actor.core) == Index(dirty.core)) continue;
    if (mode == Mode::kRead && !(dirty.bytes & BytesInLine(at->first, first, last))) continue;
    throw Hazard("missing synchronisation at ", actor.site, ": ", actor.core, "'s ", mode,
                 " of global byte ", std::max(first, at->first) - allocation.region, " meets ",
                 dirty.core, "'s write at ", dirty.site, ", which is still in its data cache",
                 kHowScalarsWrite);
  }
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
    if (visit.end > begin && Conflict(mode, visit.mode) && !ordered) {
      const char* hint = ScalarHint(actor.pipe, mode);
      if (!hint) hint = ScalarHint(visit.pipe, visit.mode);
      throw Hazard("missing synchronisation at ", actor.site, ": ", actor.core, "'s ", mode,
                   " of global byte ", std::max(begin, at->first), " can overlap ", visit.core,
                   "'s ", visit.mode, " at ", visit.site, hint ? hint : "");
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
