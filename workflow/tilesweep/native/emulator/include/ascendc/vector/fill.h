// Filling a tensor from a scalar, or with copies of another tensor's elements.
#pragma once

#include "ascendc/vector/arithmetic.h"

namespace AscendC {

template <class T>
void Duplicate(const LocalTensor<T>& dst, emu::ScalarOf<T> value, int32_t count,
               emu::Site site = emu::Site::Here()) {
  static_assert(emu::kHas16Or32Bits<T>, "Duplicate doesn't take this type");
  emu::IssueDense(emu::Elementwise::Kind::kDuplicate, dst, dst, dst, emu::BitsOfScalar(value),
                  emu::CountedRepeats(count, emu::kLanesOf<T>), site);
}

template <class T, bool kSetMask = true>
void Duplicate(const LocalTensor<T>& dst, emu::ScalarOf<T> value, emu::MaskArgument mask,
               uint8_t repeats, uint16_t block_stride, uint8_t repeat_stride,
               emu::Site site = emu::Site::Here()) {
  static_assert(emu::kHas16Or32Bits<T>, "Duplicate doesn't take this type");
  emu::IssueUnary(emu::Elementwise::Kind::kDuplicate, dst, dst, emu::BitsOfScalar(value),
                  mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site),
                  {block_stride, 1, repeat_stride, 0}, site);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, emu::ScalarOf<T> first, uint32_t count,
                    emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsOneOf<T, half, float, int16_t, int32_t>,
                "CreateVecIndex doesn't take this type");
  emu::IssueDense(emu::Elementwise::Kind::kCreateVecIndex, dst, dst, dst, emu::BitsOfScalar(first),
                  emu::CountedRepeats(count, emu::kLanesOf<T>), site);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, emu::ScalarOf<T> first, emu::MaskArgument mask,
                    uint8_t repeats, uint16_t block_stride, uint8_t repeat_stride,
                    emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsOneOf<T, half, float, int16_t, int32_t>,
                "CreateVecIndex doesn't take this type");
  emu::IssueUnary(emu::Elementwise::Kind::kCreateVecIndex, dst, dst, emu::BitsOfScalar(first),
                  mask.Cover(true, repeats, emu::kLanesOf<T>, site),
                  {block_stride, 1, repeat_stride, 0}, site);
}

// Of the high-level API: first, first + step, and so on.
template <class T>
void Arange(const LocalTensor<T>& dst, emu::ScalarOf<T> first, emu::ScalarOf<T> step, int32_t count,
            emu::Site site = emu::Site::Here()) {
  CreateVecIndex(dst, 0, count, site);
  Muls(dst, dst, step, count, site);
  Adds(dst, dst, first, count, site);
}

// Its older name.
template <class T>
void ArithProgression(const LocalTensor<T>& dst, emu::ScalarOf<T> first, emu::ScalarOf<T> step,
                      int32_t count, emu::Site site = emu::Site::Here()) {
  Arange(dst, first, step, count, site);
}

struct CopyRepeatParams {
  constexpr CopyRepeatParams() {}
  constexpr CopyRepeatParams(uint16_t dst_block, uint16_t src_block, uint16_t dst_repeat,
                             uint16_t src_repeat)
      : dstStride(dst_block),
        srcStride(src_block),
        dstRepeatSize(dst_repeat),
        srcRepeatSize(src_repeat) {}

  uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <class T, bool kSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::MaskArgument mask,
          uint8_t repeats, const CopyRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kHas16Or32Bits<T>, "Copy doesn't take this type");
  if (params.dstRepeatSize > 4095 || params.srcRepeatSize > 4095) {
    emu::Misuse("Copy takes repeat strides up to 4095", site);
  }
  // For Copy alone, such a mask counts the elements of each repeat.
  if (emu::CoreRegisters().vector.mask.counts) emu::Unsupported("Copy after SetMaskCount", site);
  emu::Issue(
      emu::Elementwise{emu::Elementwise::Kind::kCopy, ElementOf<T>(), ElementOf<T>(),
                       emu::Rounding::kNone, 0,
                       emu::InBlocks(dst.Place(), params.dstStride, params.dstRepeatSize),
                       emu::InBlocks(src.Place(), params.srcStride, params.srcRepeatSize),
                       emu::Strided{}, mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site)},
      site);
}

struct BrcbRepeatParams {
  constexpr BrcbRepeatParams() {}
  constexpr BrcbRepeatParams(uint16_t dst_block, uint16_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint16_t dstBlkStride = 1, dstRepStride = 8;
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
          const BrcbRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kHas16Or32Bits<T>, "Brcb doesn't take this type");
  if (params.dstBlkStride == 0) emu::Misuse("Brcb's dstBlkStride must not be 0", site);
  ResetMask();
  emu::Issue(emu::Broadcast{emu::InBlocks(dst.Place(), params.dstBlkStride, params.dstRepStride),
                            src.Place(), sizeof(T), repeats},
             site);
}

// Of the high-level API: repeats a vector or a matrix along the axis on which its size is 1.
template <class T, int32_t kDims, int32_t kAxis, bool kReuseSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsOneOf<T, int8_t, uint8_t, half, bfloat16_t, float>,
                "Broadcast doesn't take this type");
  static_assert(kDims <= 2 && kAxis >= 0 && kAxis < kDims, "Broadcast takes one or two dimensions");
  const uint32_t rows = kDims == 2 ? dst_shape[0] : 1, columns = dst_shape[kDims - 1];
  const uint32_t src_rows = kDims == 2 ? src_shape[0] : 1, src_columns = src_shape[kDims - 1];
  const bool copies = src_rows == rows && src_columns == columns;
  const bool fills = src_rows == 1 && src_columns == 1;
  const bool spreads = kDims == 2 && src_shape[kAxis] == 1 &&
                       (kAxis == 1 ? src_rows == rows : src_columns == columns);
  if (!copies && !fills && !spreads) emu::Misuse("Broadcast's shapes don't fit its axis", site);
  if (!copies && !fills && kAxis == 0 && columns * sizeof(T) % emu::kBlockBytes) {
    emu::Misuse("Broadcast along axis 0 needs rows of whole blocks", site);
  }
  SetMaskNorm();
  ResetMask();
  emu::Issue(emu::Rearrange{"Broadcast",
                            dst.Place(),
                            src.Place(),
                            sizeof(T),
                            {1, rows, columns},
                            {0, src_rows == 1 ? 0 : src_columns, src_columns == 1 ? 0u : 1u}},
             site);
}

template <class T, int32_t kDims, int32_t kAxis, bool kReuseSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, const LocalTensor<uint8_t>& scratch,
               emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::SpoilScratch{emu::SpaceOf(scratch)}, site);
  Broadcast<T, kDims, kAxis>(dst, src, dst_shape, src_shape, site);
  emu::Issue(emu::SpoilScratch{emu::SpaceOf(scratch)}, site);
}

// Its older name.

template <class T, int32_t kDims, int32_t kAxis, bool kReuseSource = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, emu::Site site = emu::Site::Here()) {
  Broadcast<T, kDims, kAxis>(dst, src, dst_shape, src_shape, site);
}

template <class T, int32_t kDims, int32_t kAxis, bool kReuseSource = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, const LocalTensor<uint8_t>& scratch,
               emu::Site site = emu::Site::Here()) {
  Broadcast<T, kDims, kAxis>(dst, src, dst_shape, src_shape, scratch, site);
}

}  // namespace AscendC
