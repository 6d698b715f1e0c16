// Gathering elements by their offsets, or by a bit for each.
#pragma once

#include "ascendc/vector/operands.h"

namespace emu {

template <class T>
void IssueGather(Strided dst, const AscendC::LocalTensor<T>& src, Local offsets, uint32_t base,
                 Repeats repeats, Site site) {
  static_assert(kHas16Or32Bits<T>, "Gather doesn't take this type");
  Local first = src.Place();
  if (first.offset % kBlockBytes) Misuse("Gather's source must start at a block", site);
  first.offset += base;
  Issue(GatherByOffsets{dst, first, offsets, sizeof(T), repeats}, site);
}

}  // namespace emu

namespace AscendC {

// The offsets and `base` count bytes.
template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count,
            emu::Site site = emu::Site::Here()) {
  emu::IssueGather(emu::Dense(dst), src, offsets.Place(), base,
                   emu::CountedRepeats(count, emu::kLanesOf<T>), site);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, emu::MaskArgument mask,
            uint8_t repeats, uint16_t dst_stride, emu::Site site = emu::Site::Here()) {
  emu::IssueGather(emu::InBlocks(dst.Place(), 1, dst_stride), src, offsets.Place(), base,
                   mask.Cover(true, repeats, emu::kLanesOf<T>, site), site);
}

struct GatherRepeatParams {
  constexpr GatherRepeatParams() {}
  constexpr GatherRepeatParams(uint8_t dst_block, uint8_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint8_t dstBlkStride = 1;
  uint16_t dstRepStride = 8;
};

// Gathers whole blocks, eight to a repeat.
template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint8_t repeats,
             const GatherRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsOneOf<T, uint16_t, uint32_t>, "Gatherb doesn't take this type");
  ResetMask();
  const uint32_t block_stride = params.dstBlkStride ? params.dstBlkStride : 1;
  emu::Issue(emu::GatherByOffsets{emu::InBlocks(dst.Place(), block_stride, params.dstRepStride),
                                  src.Place(),
                                  offsets.Place(),
                                  emu::kBlockBytes,
                                  {FULL_MASK, FULL_MASK, repeats, 8, 8}},
             site);
}

struct GatherMaskParams {
  constexpr GatherMaskParams() {}
  constexpr GatherMaskParams(uint8_t src_block, uint16_t repeats, uint16_t src_repeat,
                             uint8_t bits_repeat)
      : src0BlockStride(src_block),
        repeatTimes(repeats),
        src0RepeatStride(src_repeat),
        src1RepeatStride(bits_repeat) {}

  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

}  // namespace AscendC

namespace emu {

// Returns how many elements each repeat has.
template <class T>
uint32_t IssueGatherMask(const AscendC::LocalTensor<T>& dst, Local src, Local bits,
                         uint8_t fixed_bits, bool counts, uint32_t count,
                         const AscendC::GatherMaskParams& params, Site site) {
  static_assert(kHas16Or32Bits<T>, "GatherMask doesn't take this type");
  if (counts && count == 0) Misuse("GatherMask's count must not be 0", site);
  VectorRegisters& registers = CoreRegisters().vector;
  registers.mask = {count, 0, false};  // As AscendC leaves it.
  const uint32_t elements = counts ? count : kLanesOf<T>;
  Issue(GatherByBits{dst.Place(), InBlocks(src, params.src0BlockStride, params.src0RepeatStride),
                     InBlocks(bits, 1, params.src1RepeatStride), fixed_bits, sizeof(T), elements,
                     params.repeatTimes, &registers},
        site);
  return elements;
}

}  // namespace emu

namespace AscendC {

// Patterns 1 and 2 keep every second element, 3 to 6 every fourth, and 7 all.
template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept,
                emu::Site site = emu::Site::Here()) {
  kept = 0;
  if (pattern < 1 || pattern > 7) return emu::Misuse("GatherMask's patterns are 1 to 7", site);
  constexpr uint8_t kPatterns[] = {0b0101, 0b1010, 0b0001, 0b0010, 0b0100, 0b1000, 0b1111};
  const uint8_t bits = kPatterns[pattern - 1];
  const uint64_t elements =
      emu::IssueGatherMask(dst, src.Place(), {}, bits, counts, count, params, site);
  kept = params.repeatTimes * (elements / 4 * __builtin_popcount(bits) +
                               __builtin_popcount(bits & ((1 << elements % 4) - 1)));
}

template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits,
                bool counts, uint32_t count, const GatherMaskParams& params, uint64_t& kept,
                emu::Site site = emu::Site::Here()) {
  static_assert(std::is_unsigned_v<U> && sizeof(U) == sizeof(T),
                "GatherMask's bits are unsigned, and as wide as its elements");
  emu::IssueGatherMask(dst, src.Place(), bits.Place(), 0, counts, count, params, site);
  kept =
      params.repeatTimes ? emu::AwaitResult(emu::CoreRegisters().vector.gathered_count, site) : 0;
}

}  // namespace AscendC
