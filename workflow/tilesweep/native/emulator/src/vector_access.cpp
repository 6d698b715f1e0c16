#include "vector_access.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "local_buffer.h"

namespace emu {
namespace {

struct UbRange {
  uint64_t begin, end;
};

// Of the instruction that is running. It is shared so that its memory is kept.
std::vector<UbRange> written_ranges;

int LowestLane(LaneSet lanes) {
  if (uint64_t(lanes)) return __builtin_ctzll(lanes);
  return lanes ? 64 + __builtin_ctzll(lanes >> 64) : kMostLanes;
}

// Calls `use` for each run of active lanes that is contiguous in UB, with its offset in the tensor,
// its offset in the repeat and its size, all in bytes.
template <class Use>
void ForEachRun(const Strided& operand, uint64_t bits, uint64_t repeat, LaneSet lanes, Use use) {
  while (lanes) {
    const int first = LowestLane(lanes), last = LowestLane(~(lanes | FirstLanes(first)));
    lanes &= ~FirstLanes(last);
    const uint64_t end = last * bits / 8;
    for (uint64_t at = first * bits / 8, next; at < end; at = next) {
      const uint64_t block = at / kBlockBytes;
      next = operand.block_stride == kBlockBytes ? end : std::min(end, (block + 1) * kBlockBytes);
      use(repeat * operand.repeat_stride + block * operand.block_stride + at % kBlockBytes, at,
          next - at);
    }
  }
}

// No byte of a repeat lies outside this range of UB.
UbRange Reach(const Strided& operand, uint64_t repeat) {
  const uint64_t begin = operand.place.offset + repeat * operand.repeat_stride;
  return {begin, begin + 7 * uint64_t{operand.block_stride} + kBlockBytes};
}

bool Overlap(UbRange a, UbRange b) { return a.begin < b.end && b.begin < a.end; }

}  // namespace

VectorAccess::VectorAccess(const Actor& actor, LocalBuffer& ub) : actor_(actor), ub_(ub) {
  written_ranges.clear();
}

void VectorAccess::Read(const Strided& operand, uint64_t bits, uint64_t repeat, LaneSet lanes,
                        RepeatData& data, bool may_be_written) {
  ForEachRun(operand, bits, repeat, lanes, [&](uint64_t offset, uint64_t at, uint64_t bytes) {
    std::memcpy(data.bytes + at, Read(operand.place, offset, bytes, may_be_written), bytes);
  });
}

void VectorAccess::Write(const Strided& operand, uint64_t bits, uint64_t repeat, LaneSet lanes,
                         const RepeatData& data) {
  if (operand.block_stride == 0 && lanes >> (8 * kBlockBytes / bits)) {
    Misuse("the destination's block stride must not be 0");
  }
  ForEachRun(operand, bits, repeat, lanes, [&](uint64_t offset, uint64_t at, uint64_t bytes) {
    std::memcpy(Write(operand.place, offset, bytes), data.bytes + at, bytes);
  });
}

const uint8_t* VectorAccess::Read(const Local& place, uint64_t offset, uint64_t bytes,
                                  bool may_be_written) {
  const UbRange range{place.offset + offset, place.offset + offset + bytes};
  if (!may_be_written && Overlap(range, {lowest_written_, highest_written_})) {
    for (const UbRange& earlier : written_ranges) {
      if (!Overlap(range, earlier)) continue;
      throw Hazard("misuse at ", actor_.site, ": the operands overlap, so that UB byte ",
                   std::max(range.begin, earlier.begin),
                   " is read after this instruction wrote it");
    }
  }
  return ub_.Access(actor_, Mode::kRead, place, offset, bytes);
}

uint8_t* VectorAccess::Write(const Local& place, uint64_t offset, uint64_t bytes) {
  const UbRange range{place.offset + offset, place.offset + offset + bytes};
  if (!written_ranges.empty() && written_ranges.back().end == range.begin) {
    written_ranges.back().end = range.end;
  } else {
    written_ranges.push_back(range);
  }
  lowest_written_ = std::min(lowest_written_, range.begin);
  highest_written_ = std::max(highest_written_, range.end);
  return ub_.Access(actor_, Mode::kWrite, place, offset, bytes);
}

void VectorAccess::Spoil(const Local& place, uint64_t bytes) {
  std::memset(Write(place, 0, bytes), ub_.Fill(), bytes);
}

void VectorAccess::CheckWholeOverlap(const Strided& dst, const Strided& src, uint64_t bits,
                                     uint64_t repeat, LaneSet lanes) const {
  const UbRange to = Reach(dst, repeat), from = Reach(src, repeat);
  if (!Overlap(to, from) || (to.begin == from.begin && to.end == from.end)) return;
  const uint64_t block_lanes = 8 * kBlockBytes / bits;
  const auto active = [&](uint64_t block) {
    return lanes >> block * block_lanes & FirstLanes(block_lanes);
  };
  for (uint64_t stored = 0; stored < 8; ++stored) {
    for (uint64_t loaded = 0; loaded < 8; ++loaded) {
      if (stored != loaded && active(stored) & active(loaded) &&
          to.begin + stored * dst.block_stride == from.begin + loaded * src.block_stride) {
        Misuse("a source overlaps the destination in part, within one repeat");
      }
    }
  }
}

void VectorAccess::CheckAligned(const Local& place, uint64_t alignment) const {
  emu::CheckAligned(actor_, place, alignment);
}

void VectorAccess::Misuse(const char* what) const {
  throw Hazard("misuse at ", actor_.site, ": ", what);
}

Local VectorAccess::From(uint64_t address) const { return {Buffer::kUb, address, ub_.Capacity()}; }

}  // namespace emu
