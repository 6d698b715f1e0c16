// How a vector intrinsic describes its operands. AscendC's strides count blocks.
#pragma once

#include "ascendc/tensor.h"
#include "ascendc/vector/mask.h"

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, MAX_REPEAT_TIMES = 255;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;

struct UnaryRepeatParams {
  constexpr UnaryRepeatParams() {}
  constexpr UnaryRepeatParams(uint16_t dst_block, uint16_t src_block, uint8_t dst_repeat,
                              uint8_t src_repeat)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}

  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
  uint32_t blockNumber = 8;  // AscendC doesn't read it.
};

struct BinaryRepeatParams {
  constexpr BinaryRepeatParams() {}
  constexpr BinaryRepeatParams(uint8_t dst_block, uint8_t src0_block, uint8_t src1_block,
                               uint8_t dst_repeat, uint8_t src0_repeat, uint8_t src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}

  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
  uint32_t blockNumber = 8;  // AscendC doesn't read it.
};

}  // namespace AscendC

namespace emu {

template <class T, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);
template <class T>
constexpr bool kIsHalfOrFloat = kIsOneOf<T, half, float>;
template <class T>
constexpr bool kHas16Or32Bits = sizeof(T) == 2 || sizeof(T) == 4;

// The type of a scalar operand, which takes no part in deducing T.
template <class T>
using ScalarOf = std::enable_if_t<true, T>;

template <class T, class U = T>
constexpr uint32_t kLanesOf = LanesOf(BitsOf<T>() > BitsOf<U>() ? BitsOf<T>() : BitsOf<U>());

template <class T>
uint32_t BitsOfScalar(T value) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value < sizeof bits ? sizeof value : sizeof bits);
  return bits;
}

inline Strided InBlocks(Local place, uint32_t block_stride, uint32_t repeat_stride) {
  return {place, uint32_t(block_stride * kBlockBytes), uint32_t(repeat_stride * kBlockBytes)};
}

// An operand whose elements follow each other, `lanes` to a repeat.
template <class T>
Strided Dense(const AscendC::LocalTensor<T>& tensor, uint32_t lanes = kLanesOf<T>) {
  return {tensor.Place(), kBlockBytes, uint32_t(lanes * BitsOf<T>() / 8)};
}

// Issues an elementwise instruction on dense operands. One with a single source repeats it as `b`.
template <class T, class U>
void IssueDense(Elementwise::Kind kind, const AscendC::LocalTensor<T>& dst,
                const AscendC::LocalTensor<U>& a, const AscendC::LocalTensor<U>& b, uint32_t scalar,
                Repeats repeats, Site site, Rounding rounding = Rounding::kNone) {
  constexpr Element kDst = AscendC::ElementOf<T>(), kSrc = AscendC::ElementOf<U>();
  const uint32_t lanes = repeats.lanes;
  Issue(Elementwise{kind, kDst, kSrc, rounding, scalar, Dense(dst, lanes), Dense(a, lanes),
                    Dense(b, lanes), repeats},
        site);
}

template <class T, class U>
void IssueUnary(Elementwise::Kind kind, const AscendC::LocalTensor<T>& dst,
                const AscendC::LocalTensor<U>& src, uint32_t scalar, Repeats repeats,
                const AscendC::UnaryRepeatParams& params, Site site,
                Rounding rounding = Rounding::kNone) {
  constexpr Element kDst = AscendC::ElementOf<T>(), kSrc = AscendC::ElementOf<U>();
  Issue(Elementwise{kind, kDst, kSrc, rounding, scalar,
                    InBlocks(dst.Place(), params.dstBlkStride, params.dstRepStride),
                    InBlocks(src.Place(), params.srcBlkStride, params.srcRepStride), Strided{},
                    repeats},
        site);
}

template <class T, class U>
void IssueBinary(Elementwise::Kind kind, const AscendC::LocalTensor<T>& dst,
                 const AscendC::LocalTensor<U>& a, const AscendC::LocalTensor<U>& b,
                 Repeats repeats, const AscendC::BinaryRepeatParams& params, Site site) {
  constexpr Element kDst = AscendC::ElementOf<T>(), kSrc = AscendC::ElementOf<U>();
  Issue(Elementwise{kind, kDst, kSrc, Rounding::kNone, 0,
                    InBlocks(dst.Place(), params.dstBlkStride, params.dstRepStride),
                    InBlocks(a.Place(), params.src0BlkStride, params.src0RepStride),
                    InBlocks(b.Place(), params.src1BlkStride, params.src1RepStride), repeats},
        site);
}

// The part of its buffer that a tensor's size covers.
inline Local SpaceOf(const AscendC::LocalTensor<uint8_t>& tensor) {
  Local space = tensor.Place();
  space.end = space.offset + tensor.GetSize();
  return space;
}

// Fails the launch if the first `a_bytes` of one tensor overlap the first `b_bytes` of another.
inline void CheckApart(Local a, uint64_t a_bytes, Local b, uint64_t b_bytes, Site site) {
  if (a_bytes && b_bytes && a.offset < b.offset + b_bytes && b.offset < a.offset + a_bytes) {
    Misuse("this intrinsic's tensors must not overlap", site);
  }
}

// Leaves nothing usable in a tensor's first `count` elements.
template <class T>
void SpoilElements(const AscendC::LocalTensor<T>& tensor, uint64_t count, Site site) {
  Local space = tensor.Place();
  space.end = space.offset + count * sizeof(T);
  Issue(SpoilScratch{space}, site);
}

// Spoils a sharedTmpBuffer, which must not overlap the first elements of `dst` or `src`.
template <class T>
void UseScratch(const AscendC::LocalTensor<uint8_t>& scratch, const AscendC::LocalTensor<T>& dst,
                uint64_t dst_count, const AscendC::LocalTensor<T>& src, uint64_t src_count,
                Site site) {
  CheckApart(scratch.Place(), scratch.GetSize(), dst.Place(), dst_count * sizeof(T), site);
  CheckApart(scratch.Place(), scratch.GetSize(), src.Place(), src_count * sizeof(T), site);
  Issue(SpoilScratch{SpaceOf(scratch)}, site);
}

}  // namespace emu
