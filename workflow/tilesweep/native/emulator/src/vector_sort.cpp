// The instructions that sort. Among equal scores, the earlier entry stays first.
#include <string.h>

#include "number_formats.h"
#include "vector_run.h"

namespace emu {
namespace {

constexpr uint64_t kEntryBytes = 8, kRunEntries = 32;

}  // namespace

void Run(const SortRuns& sort, VectorAccess& ub) {
  ub.CheckAligned(sort.dst);
  ub.CheckAligned(sort.scores);
  ub.CheckAligned(sort.indices);
  const uint64_t size = BytesOf(sort.type);
  for (uint64_t repeat = 0; repeat < sort.repeats; ++repeat) {
    const uint64_t first = repeat * kRunEntries;
    const uint8_t* scores = ub.Read(sort.scores, first * size, kRunEntries * size);
    const uint8_t* indices = ub.Read(sort.indices, first * 4, kRunEntries * 4);
    float values[kRunEntries];
    LoadAs(sort.type, scores, kRunEntries, values);
    uint64_t order[kRunEntries];
    for (uint64_t next = 0; next < kRunEntries; ++next) {
      uint64_t at = next;
      for (; at > 0 && values[order[at - 1]] < values[next]; --at) order[at] = order[at - 1];
      order[at] = next;
    }
    RepeatData entries;
    for (uint64_t at = 0; at < kRunEntries; ++at) {
      memcpy(entries.bytes + at * kEntryBytes, scores + order[at] * size, size);
      memcpy(entries.bytes + at * kEntryBytes + 4, indices + order[at] * 4, 4);
    }
    memcpy(ub.Write(sort.dst, first * kEntryBytes, sizeof entries), entries.bytes, sizeof entries);
  }
}

void Run(const MergeRuns& merge, VectorAccess& ub) {
  ub.CheckAligned(merge.dst);
  uint64_t repeat_bytes = 0;
  for (const uint64_t length : merge.lengths) repeat_bytes += length * kEntryBytes;
  if (repeat_bytes == 0) return;
  // Written first, so that any overlap with a list is reported.
  uint8_t* dst = ub.Write(merge.dst, 0, merge.repeats * repeat_bytes);
  for (uint64_t repeat = 0; repeat < merge.repeats; ++repeat) {
    const uint8_t *heads[4] = {}, *ends[4] = {};
    for (int list = 0; list < 4; ++list) {
      const uint64_t bytes = merge.lengths[list] * kEntryBytes;
      if (bytes == 0) continue;
      ub.CheckAligned(merge.lists[list], kEntryBytes);
      heads[list] = ub.Read(merge.lists[list], repeat * repeat_bytes, bytes);
      ends[list] = heads[list] + bytes;
    }
    for (const uint8_t* end = dst + repeat_bytes; dst < end; dst += kEntryBytes) {
      int best = -1;
      float highest = 0;
      for (int list = 0; list < 4; ++list) {
        if (heads[list] == ends[list]) continue;
        float score;
        LoadAs(merge.type, heads[list], 1, &score);
        if (best < 0 || score > highest) best = list, highest = score;
      }
      memcpy(dst, heads[best], kEntryBytes);
      heads[best] += kEntryBytes;
    }
  }
}

}  // namespace emu
