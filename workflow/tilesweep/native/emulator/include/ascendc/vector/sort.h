// Sorting by score, highest first. An entry has 8 bytes: a score in the first four, then an index.
#pragma once

#include "ascendc/vector/operands.h"

namespace AscendC {

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
            const LocalTensor<uint32_t>& indices, int32_t repeats,
            emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsHalfOrFloat<T>, "Sort32 doesn't take this type");
  if (uint32_t(repeats) > 255) return emu::Misuse("Sort32 takes up to 255 repeats", site);
  emu::Issue(emu::SortRuns{dst.Place(), scores.Place(), indices.Place(), ElementOf<T>(),
                           uint32_t(repeats)},
             site);
}

template <class T>
struct MrgSortSrcList {
  LocalTensor<T> src1, src2, src3, src4;

  MrgSortSrcList() {}
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
};

struct MrgSort4Info {
  MrgSort4Info() {}
  MrgSort4Info(const uint16_t* lengths, bool stop_at_empty_list, uint16_t lists, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stop_at_empty_list),
        validBit(lists),
        repeatTimes(repeats) {}

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;  // A bit for each list.
  uint8_t repeatTimes = 1;
};

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params,
             emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsHalfOrFloat<T>, "MrgSort doesn't take this type");
  if (params.ifExhaustedSuspension) return emu::Unsupported("ifExhaustedSuspension", site);
  if (params.validBit != 3 && params.validBit != 7 && params.validBit != 15) {
    return emu::Misuse("MrgSort's validBit is 3, 7 or 15", site);
  }
  emu::MergeRuns merge{dst.Place(),
                       {src.src1.Place(), src.src2.Place(), src.src3.Place(), src.src4.Place()},
                       {},
                       ElementOf<T>(),
                       params.repeatTimes};
  for (int list = 0; list < 4; ++list) {
    const uint16_t length = params.validBit >> list & 1 ? params.elementLengths[list] : 0;
    if (length > 4095) return emu::Misuse("MrgSort takes lists of up to 4095 entries", site);
    const bool follows = length == params.elementLengths[0] &&
                         merge.lists[list].offset == merge.lists[0].offset + 8 * list * length;
    if (params.repeatTimes > 1 && !follows) {
      return emu::Misuse("MrgSort repeats only over four adjacent lists of one length", site);
    }
    merge.lengths[list] = length;
  }
  emu::Issue(merge, site);
}

}  // namespace AscendC
