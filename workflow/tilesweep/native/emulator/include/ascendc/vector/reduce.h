// Sums, maxima and minima: of pairs, of blocks, of repeats, or of all elements.
#pragma once

#include "ascendc/vector/operands.h"

namespace AscendC {

// These have the values of emu::Reduction::Kind and emu::Reduction::Output.
enum class ReduceType : uint8_t { SUM, MAX, MIN };
// clang-format off
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX
};
// clang-format on

}  // namespace AscendC

namespace emu {

template <AscendC::ReduceType kType, Reduction::Scope kScope, bool kSetMask, class T>
void ReduceEachRepeat(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                      MaskArgument mask, uint32_t repeats, uint32_t dst_stride,
                      uint32_t block_stride, uint32_t repeat_stride, Site site,
                      AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE) {
  static_assert(kIsHalfOrFloat<T>, "Reductions take half and float");
  if (repeats > 255 || (dst_stride | block_stride | repeat_stride) > 65535) {
    return Misuse("a reduction takes up to 255 repeats, and strides up to 65535", site);
  }
  const auto output = kType == AscendC::ReduceType::SUM ? Reduction::Output::kValue
                                                        : static_cast<Reduction::Output>(order);
  Issue(Reduction{static_cast<Reduction::Kind>(kType), kScope, output, AscendC::ElementOf<T>(),
                  dst_stride, dst.Place(), Local{},
                  InBlocks(src.Place(), block_stride, repeat_stride),
                  mask.Cover(kSetMask, repeats, kLanesOf<T>, site), nullptr},
        site);
}

// AscendC makes such a reduction of several instructions, which leave their own mask behind. It
// mostly has the scalar unit store the result, and then the kernel waits for the vector unit.
template <class T>
void ReduceAll(Reduction::Kind kind, const AscendC::LocalTensor<T>& dst,
               const AscendC::LocalTensor<T>& src, const AscendC::LocalTensor<T>& scratch,
               Repeats repeats, uint32_t repeat_stride, bool with_index, Site site) {
  static_assert(kIsHalfOrFloat<T>, "Reductions take half and float");
  if (repeat_stride > 65535) return Misuse("a reduction takes strides up to 65535", site);
  Issue(Reduction{kind, Reduction::Scope::kAll,
                  with_index ? Reduction::Output::kValueThenIndex : Reduction::Output::kValue,
                  AscendC::ElementOf<T>(), 0, dst.Place(), scratch.Place(),
                  InBlocks(src.Place(), 1, repeat_stride), repeats, nullptr},
        site);
  SetMaskLanes(1);
  const bool vector_unit_stores = kind == Reduction::Kind::kSum ? repeats.count > repeats.lanes
                                                                : with_index && repeats.count == 1;
  if (repeats.count && !vector_unit_stores) WaitForVectorUnit(site);
}

// Unlike other forms with a count, those of ReduceMax and ReduceMin don't set the mask's mode.
inline void CheckMaskIsNormal(Site site) {
  if (CoreRegisters().vector.mask.counts) Misuse("this reduction needs SetMaskNorm first", site);
}

}  // namespace emu

namespace AscendC {

template <ReduceType kType, class T, class U, bool kSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, emu::MaskArgument mask,
                  int32_t repeats, int32_t dst_stride, int32_t block_stride, int32_t repeat_stride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,
                  emu::Site site = emu::Site::Here()) {
  emu::ReduceEachRepeat<kType, emu::Reduction::Scope::kRepeat, kSetMask>(
      dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, site, order);
}

template <ReduceType kType, class T, class U, bool kSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, emu::MaskArgument mask,
                     int32_t repeats, int32_t dst_stride, int32_t block_stride,
                     int32_t repeat_stride, emu::Site site = emu::Site::Here()) {
  emu::ReduceEachRepeat<kType, emu::Reduction::Scope::kBlock, kSetMask>(
      dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, site);
}

template <ReduceType kType, class T, class U, bool kSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, emu::MaskArgument mask,
                    int32_t repeats, int32_t dst_stride, int32_t block_stride,
                    int32_t repeat_stride, emu::Site site = emu::Site::Here()) {
  static_assert(kType == ReduceType::SUM, "ReducePairElem only adds");
  emu::ReduceEachRepeat<kType, emu::Reduction::Scope::kPair, kSetMask>(
      dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, site);
}

// The older names of those three. All but WholeReduce take the repeats before the mask.

template <class T, bool kSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::MaskArgument mask,
                    int32_t repeats, int32_t dst_stride, int32_t block_stride,
                    int32_t repeat_stride, emu::Site site = emu::Site::Here()) {
  emu::ReduceEachRepeat<ReduceType::SUM, emu::Reduction::Scope::kRepeat, kSetMask>(
      dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, site);
}

template <class T, bool kSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,
                     int32_t mask, int32_t /*unused*/, int32_t block_stride, int32_t dst_stride,
                     int32_t repeat_stride, emu::Site site = emu::Site::Here()) {
  WholeReduceSum<T, kSetMask>(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride,
                              site);
}

#define EMU_WHOLE_REDUCE(Name, kType)                                                         \
  template <class T, bool kSetMask = true>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::MaskArgument mask,     \
            int32_t repeats, int32_t dst_stride, int32_t block_stride, int32_t repeat_stride, \
            ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,                               \
            emu::Site site = emu::Site::Here()) {                                             \
    ReduceRepeat<kType, T, T, kSetMask>(dst, src, mask, repeats, dst_stride, block_stride,    \
                                        repeat_stride, order, site);                          \
  }
EMU_WHOLE_REDUCE(WholeReduceMax, ReduceType::MAX)
EMU_WHOLE_REDUCE(WholeReduceMin, ReduceType::MIN)
#undef EMU_WHOLE_REDUCE

#define EMU_PART_REDUCE(Name, NewName, kType)                                         \
  template <class T, bool kSetMask = true>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,    \
            emu::MaskArgument mask, int32_t dst_stride, int32_t block_stride,         \
            int32_t repeat_stride, emu::Site site = emu::Site::Here()) {              \
    NewName<kType, T, T, kSetMask>(dst, src, mask, repeats, dst_stride, block_stride, \
                                   repeat_stride, site);                              \
  }
EMU_PART_REDUCE(BlockReduceSum, ReduceDataBlock, ReduceType::SUM)
EMU_PART_REDUCE(BlockReduceMax, ReduceDataBlock, ReduceType::MAX)
EMU_PART_REDUCE(BlockReduceMin, ReduceDataBlock, ReduceType::MIN)
EMU_PART_REDUCE(PairReduceSum, ReducePairElem, ReduceType::SUM)
#undef EMU_PART_REDUCE

// One instruction adds up the repeats in a register, so the scratch space is not used.
template <class T, bool kSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               int32_t count, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsHalfOrFloat<T>, "Reductions take half and float");
  if (count == 0) return;
  using emu::Reduction;
  emu::Issue(
      Reduction{Reduction::Kind::kSum, Reduction::Scope::kAllInOrder, Reduction::Output::kValue,
                ElementOf<T>(), 0, dst.Place(), emu::Local{}, emu::Dense(src),
                kSetMask ? emu::CountedRepeats(count, emu::kLanesOf<T>)
                         : emu::MaskedRepeats(1, emu::kLanesOf<T>, site),
                &emu::CoreRegisters().vector},
      site);
  emu::WaitForVectorUnit(site);
}

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,
               emu::MaskArgument mask, int32_t repeats, int32_t repeat_stride,
               emu::Site site = emu::Site::Here()) {
  emu::CheckMaskIsNormal(site);
  emu::ReduceAll(emu::Reduction::Kind::kSum, dst, src, scratch,
                 mask.Cover(true, repeats, emu::kLanesOf<T>, site), repeat_stride, false, site);
}

#define EMU_REDUCE_ALL(Name, kKind)                                                              \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, \
            int32_t count, bool with_index = false, emu::Site site = emu::Site::Here()) {        \
    emu::CheckMaskIsNormal(site);                                                                \
    emu::ReduceAll(kKind, dst, src, scratch, emu::CountedRepeats(count, emu::kLanesOf<T>),       \
                   DEFAULT_REPEAT_STRIDE, with_index, site);                                     \
  }                                                                                              \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, \
            emu::MaskArgument mask, int32_t repeats, int32_t repeat_stride,                      \
            bool with_index = false, emu::Site site = emu::Site::Here()) {                       \
    emu::CheckMaskIsNormal(site);                                                                \
    emu::ReduceAll(kKind, dst, src, scratch, mask.Cover(true, repeats, emu::kLanesOf<T>, site),  \
                   repeat_stride, with_index, site);                                             \
  }
EMU_REDUCE_ALL(ReduceMax, emu::Reduction::Kind::kMax)
EMU_REDUCE_ALL(ReduceMin, emu::Reduction::Kind::kMin)
#undef EMU_REDUCE_ALL

// Returns the result of the last ReduceSum with a count.
template <class T>
T GetReduceRepeatSumSpr(emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsHalfOrFloat<T>, "Reductions take half and float");
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
  return emu::BitCast<T, Bits>(emu::AwaitResult(emu::CoreRegisters().vector.sum, site));
}

// Its older name.
template <class T>
T GetAccVal(emu::Site site = emu::Site::Here()) {
  return GetReduceRepeatSumSpr<T>(site);
}

}  // namespace AscendC
