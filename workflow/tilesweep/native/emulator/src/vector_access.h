// How a vector instruction reads and writes UB: lane by lane, with every access checked.
#pragma once

#include <cstdint>

#include "emulator/vector_instructions.h"

namespace emu {

struct Actor;
class LocalBuffer;

// A bit for each lane of a repeat.
using LaneSet = unsigned __int128;

constexpr LaneSet FirstLanes(uint64_t count) {
  return count >= kMostLanes ? ~LaneSet{0} : (LaneSet{1} << count) - 1;
}

constexpr LaneSet ActiveLanes(const Repeats& repeats, uint64_t repeat) {
  const uint64_t lanes = repeat + 1 == repeats.count ? repeats.last_lanes : repeats.lanes;
  return (LaneSet{repeats.high} << 64 | repeats.low) & FirstLanes(lanes);
}

// The elements up to the end of the last repeat, whether active or not.
constexpr uint64_t SpanOf(const Repeats& repeats) {
  return (repeats.count - uint64_t{1}) * repeats.lanes + repeats.last_lanes;
}

// One operand's elements in one repeat, side by side.
struct RepeatData {
  alignas(8) uint8_t bytes[8 * kBlockBytes] = {};
};

// One instruction's accesses. Besides what LocalBuffer checks, an instruction must not read what it
// has written: the NPU overlaps its repeats, so the read could get either value.
// `may_be_written` is for the operands that the reference exempts.
class VectorAccess {
 public:
  VectorAccess(const Actor& actor, LocalBuffer& ub);

  // These move the given lanes of one repeat, of elements with `bits` each.
  void Read(const Strided& operand, uint64_t bits, uint64_t repeat, LaneSet lanes, RepeatData& data,
            bool may_be_written = false);
  void Write(const Strided& operand, uint64_t bits, uint64_t repeat, LaneSet lanes,
             const RepeatData& data);

  // These return the `bytes` at `offset` in a tensor.
  const uint8_t* Read(const Local& place, uint64_t offset, uint64_t bytes,
                      bool may_be_written = false);
  uint8_t* Write(const Local& place, uint64_t offset, uint64_t bytes);
  // Makes the first `bytes` of a tensor as if they had never been written.
  void Spoil(const Local& place, uint64_t bytes);

  // Within a repeat, operands of one width must be the same bytes, or share none.
  void CheckWholeOverlap(const Strided& dst, const Strided& src, uint64_t bits, uint64_t repeat,
                         LaneSet lanes) const;
  void CheckAligned(const Local& place, uint64_t alignment = kBlockBytes) const;
  [[noreturn]] void Misuse(const char* what) const;

  // All of UB from `address` on, for operands that are not tensors.
  Local From(uint64_t address) const;

 private:
  const Actor& actor_;
  LocalBuffer& ub_;
  uint64_t lowest_written_ = UINT64_MAX, highest_written_ = 0;
};

}  // namespace emu
