// The base tiles of a core's part, and the order in which Iterate visits them.
#pragma once

#include <cstdint>

namespace AscendC::MatmulParts {

constexpr int64_t kSide = 16;

constexpr int64_t CeilDiv(int64_t size, int64_t part) { return (size + part - 1) / part; }
constexpr int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

// M, N or K of the single-core shape, in base tiles that go `step` to a group.
struct Axis {
  int64_t size = 0, base = 0, step = 0;

  int64_t Tiles() const { return CeilDiv(size, base); }
  // The elements in so many tiles. The last tile has the remainder.
  int64_t Length(int64_t first, int64_t tiles = 1) const {
    return Least(size - first * base, tiles * base);
  }
};

// From the outside in: the groups of one axis, all tiles of the other, the tiles of the group.
struct Walk {
  enum Move { kInGroup, kAlongSweep, kToNextGroup, kPastEnd };

  int64_t grouped = 0, swept = 0;

  Move Next(const Axis& grouped_axis, const Axis& swept_axis) {
    const int64_t first = grouped - grouped % grouped_axis.step;
    const int64_t end = Least(first + grouped_axis.step, grouped_axis.Tiles());
    if (++grouped < end) return kInGroup;
    if (++swept < swept_axis.Tiles()) {
      grouped = first;
      return kAlongSweep;
    }
    swept = 0;
    return grouped < grouped_axis.Tiles() ? kToNextGroup : kPastEnd;
  }
};

}  // namespace AscendC::MatmulParts
