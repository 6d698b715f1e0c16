// Comparisons, which give a bit for each element, and selection by such bits.
#pragma once

#include "ascendc/vector/fill.h"

namespace AscendC {

// These have the values of emu::Comparison::Relation and emu::Selection::Mode.
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace emu {

// Compares whole repeats: into UB, A2 takes no mask. `scalar` stands for `b` unless it is null.
template <class T, class U>
void IssueComparison(const AscendC::LocalTensor<U>& dst, Strided a, Strided b, const T* scalar,
                     AscendC::CMPMODE mode, uint32_t repeats, Site site) {
  static_assert(kIsOneOf<T, half, float, int32_t> && kIsOneOf<U, int8_t, uint8_t>,
                "Compare doesn't take these types");
  if (__NPU_ARCH__ != 2201) return Unsupported("Compare on the 950", site);
  if (std::is_same_v<T, int32_t> && mode != AscendC::CMPMODE::EQ) {
    Misuse("Compare takes int32_t only with CMPMODE::EQ", site);
  }
  const Repeats whole{AscendC::FULL_MASK, AscendC::FULL_MASK, repeats, kLanesOf<T>, kLanesOf<T>};
  Issue(Comparison{static_cast<Comparison::Relation>(mode), AscendC::ElementOf<T>(),
                   scalar != nullptr, scalar ? BitsOfScalar(*scalar) : 0, dst.Place(), a, b, whole,
                   nullptr},
        site);
}

// Readies a Select as AscendC does. On A2 and A3, modes 1 and 2 pass the scalar or the bits'
// address through the last 8 KiB of UB, and so overwrite what a kernel keeps there.
template <class T, class U>
void PrepareSelection(Selection::Mode mode, const AscendC::LocalTensor<U>& bits, Site site) {
  static_assert(kIsOneOf<U, uint8_t, uint16_t, uint32_t, uint64_t>, "Select's bits are unsigned");
  Local place = bits.Place();
  if (mode != Selection::Mode::kSameBitsEachRepeat) {
    if (__NPU_ARCH__ != 2201) return;
    constexpr uint64_t kReserved = 184 * 1024;
    place = {Buffer::kUb, kReserved, kReserved + 32 * sizeof(T)};
    Issue(SpoilScratch{place}, site);
  }
  Issue(MoveCompareMask{place, false, &CoreRegisters().vector}, site);
}

template <class T>
void IssueSelection(Selection::Mode mode, const AscendC::LocalTensor<T>& dst, Local bits, Local a,
                    Local b, uint32_t scalar, Repeats repeats,
                    const AscendC::BinaryRepeatParams& params, bool by_compare_mask, Site site) {
  static_assert(kIsHalfOrFloat<T>, "Select doesn't take this type");
  Issue(Selection{mode, sizeof(T), scalar,
                  InBlocks(dst.Place(), params.dstBlkStride, params.dstRepStride),
                  InBlocks(a, params.src0BlkStride, params.src0RepStride),
                  InBlocks(b, params.src1BlkStride, params.src1RepStride), bits, repeats,
                  by_compare_mask ? &CoreRegisters().vector : nullptr},
        site);
}

template <class T, class U>
void SelectBetweenTensors(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& bits,
                          Local a, Local b, AscendC::SELMODE given, Repeats repeats,
                          const AscendC::BinaryRepeatParams& params, Site site) {
  const auto mode = static_cast<Selection::Mode>(given);
  if (mode == Selection::Mode::kOrScalar) return Misuse("Select's mode 1 takes a scalar", site);
  PrepareSelection<uint32_t>(mode, bits, site);
  IssueSelection(mode, dst, bits.Place(), a, b, 0, repeats, params,
                 mode == Selection::Mode::kSameBitsEachRepeat, site);
}

template <class T, class U>
void SelectOrScalar(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& bits,
                    Local a, T scalar, AscendC::SELMODE given, Repeats repeats,
                    const AscendC::BinaryRepeatParams& params, Site site) {
  const auto mode = static_cast<Selection::Mode>(given);
  if (mode != Selection::Mode::kOrScalar) return Misuse("Select takes a scalar in mode 1", site);
  PrepareSelection<T>(mode, bits, site);
  IssueSelection(mode, dst, bits.Place(), a, a, BitsOfScalar(scalar), repeats, params, false, site);
}

}  // namespace emu

namespace AscendC {

// Elements past the last whole repeat are left out, as on the NPU.
template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
             CMPMODE mode, uint32_t count, emu::Site site = emu::Site::Here()) {
  emu::IssueComparison<T>(dst, emu::Dense(a), emu::Dense(b), nullptr, mode,
                          count / emu::kLanesOf<T>, site);
}

template <class T, class U, bool kSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
             CMPMODE mode, emu::MaskArgument, uint8_t repeats, const BinaryRepeatParams& params,
             emu::Site site = emu::Site::Here()) {
  emu::IssueComparison<T>(dst, emu::InBlocks(a.Place(), params.src0BlkStride, params.src0RepStride),
                          emu::InBlocks(b.Place(), params.src1BlkStride, params.src1RepStride),
                          nullptr, mode, repeats, site);
}

// One repeat, into the compare mask.
template <class T, bool kSetMask = true>
void Compare(const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, emu::MaskArgument mask,
             const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsHalfOrFloat<T>, "Compare doesn't take this type");
  emu::Issue(emu::Comparison{static_cast<emu::Comparison::Relation>(mode), ElementOf<T>(), false, 0,
                             emu::Local{}, emu::InBlocks(a.Place(), params.src0BlkStride, 0),
                             emu::InBlocks(b.Place(), params.src1BlkStride, 0),
                             mask.Cover(kSetMask, 1, emu::kLanesOf<T>, site),
                             &emu::CoreRegisters().vector},
             site);
}

#define EMU_COMPARE_WITH_SCALAR(Name)                                                              \
  template <class T, class U>                                                                      \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> scalar,         \
            CMPMODE mode, uint32_t count, emu::Site site = emu::Site::Here()) {                    \
    emu::IssueComparison(dst, emu::Dense(src), {}, &scalar, mode, count / emu::kLanesOf<T>, site); \
  }                                                                                                \
  template <class T, class U, bool kSetMask = true>                                                \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> scalar,         \
            CMPMODE mode, emu::MaskArgument, uint8_t repeats, const UnaryRepeatParams& params,     \
            emu::Site site = emu::Site::Here()) {                                                  \
    emu::IssueComparison(dst,                                                                      \
                         emu::InBlocks(src.Place(), params.srcBlkStride, params.srcRepStride), {}, \
                         &scalar, mode, repeats, site);                                            \
  }
EMU_COMPARE_WITH_SCALAR(Compares)
EMU_COMPARE_WITH_SCALAR(CompareScalar)  // Its older name.
#undef EMU_COMPARE_WITH_SCALAR

template <class T>
void GetCmpMask(const LocalTensor<T>& dst, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::MoveCompareMask{dst.Place(), true, &emu::CoreRegisters().vector}, site);
}

template <class T>
void SetCmpMask(const LocalTensor<T>& src, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::MoveCompareMask{src.Place(), false, &emu::CoreRegisters().vector}, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, uint32_t count,
            emu::Site site = emu::Site::Here()) {
  emu::SelectBetweenTensors(dst, bits, a.Place(), b.Place(), mode,
                            emu::CountedRepeats(count, emu::kLanesOf<T>), {}, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
            emu::ScalarOf<T> scalar, SELMODE mode, uint32_t count,
            emu::Site site = emu::Site::Here()) {
  emu::SelectOrScalar(dst, bits, a.Place(), scalar, mode,
                      emu::CountedRepeats(count, emu::kLanesOf<T>), {}, site);
}

// These two set the mask whatever kSetMask says, as AscendC's do.

template <class T, class U, bool kSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, emu::MaskArgument mask, uint8_t repeats,
            const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  emu::SelectBetweenTensors(dst, bits, a.Place(), b.Place(), mode,
                            mask.Cover(true, repeats, emu::kLanesOf<T>, site), params, site);
}

template <class T, class U, bool kSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
            emu::ScalarOf<T> scalar, SELMODE mode, emu::MaskArgument mask, uint8_t repeats,
            const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  emu::SelectOrScalar(dst, bits, a.Place(), scalar, mode,
                      mask.Cover(true, repeats, emu::kLanesOf<T>, site), params, site);
}

// These two follow SetVectorMask and SetCmpMask.

template <class T, SELMODE kMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
            uint8_t repeats, const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(kMode != SELMODE::VSEL_TENSOR_SCALAR_MODE, "Select's mode 1 takes a scalar");
  emu::IssueSelection(static_cast<emu::Selection::Mode>(kMode), dst, {}, a.Place(), b.Place(), 0,
                      emu::MaskedRepeats(repeats, emu::kLanesOf<T>, site), params, true, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
            uint8_t repeats, const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  emu::IssueSelection(emu::Selection::Mode::kOrScalar, dst, bits.Place(), a.Place(), a.Place(), 0,
                      emu::MaskedRepeats(repeats, emu::kLanesOf<T>, site), params, true, site);
}

}  // namespace AscendC
