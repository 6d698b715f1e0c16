// The high-level API's reductions of a matrix, and its softmax. AscendC makes each of many
// instructions, and the emulator evaluates it in one.
#pragma once

#include "ascendc/vector/fill.h"
#include "kernel_tiling/softmax_tiling.h"

namespace AscendC {

// Each of `outter` rows has `n` elements, and is padded to `inner`.
struct SumParams {
  uint32_t outter = 1, inner, n;
};
struct MeanParams {
  uint32_t outter = 1, inner, n;
};

// The R marks the axis that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

// The matrix with its padding, and without.
struct SoftMaxShapeInfo {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

}  // namespace AscendC

namespace emu {

template <class T>
UbMatrix MatrixIn(const AscendC::LocalTensor<T>& tensor, uint32_t rows, uint32_t columns,
                  uint32_t stride, Site site) {
  static_assert(kIsHalfOrFloat<T>, "Reductions take half and float");
  if (stride < columns || stride * sizeof(T) % kBlockBytes) {
    Misuse("this intrinsic's rows must be padded to whole blocks", site);
  }
  return {tensor.Place(), AscendC::ElementOf<T>(), rows, columns, stride};
}

// `scratch` is the sharedTmpBuffer, or null where AscendC finds its own.
template <class T>
void ReduceMatrix(const MatrixReduction& reduction, const AscendC::LocalTensor<T>& dst,
                  const AscendC::LocalTensor<T>& src, const AscendC::LocalTensor<uint8_t>* scratch,
                  Site site) {
  const uint64_t results = reduction.each_column ? reduction.src.columns : reduction.src.rows;
  const uint64_t elements = uint64_t{reduction.src.rows} * reduction.src.stride;
  CheckApart(dst.Place(), results * sizeof(T), src.Place(), elements * sizeof(T), site);
  if (scratch) UseScratch(*scratch, dst, results, src, elements, site);
  CoreRegisters().vector.mask = {};
  Issue(reduction, site);
}

template <class Accumulator, class T, class Params>
void AddUpRows(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
               const AscendC::LocalTensor<uint8_t>* scratch, const Params& params, Site site) {
  static_assert(kIsOneOf<Accumulator, T, float>, "Mean adds in its own type or in float");
  ReduceMatrix({Reduction::Kind::kSum, false, std::is_same_v<Params, AscendC::MeanParams>,
                AscendC::ElementOf<Accumulator>(), dst.Place(),
                MatrixIn(src, params.outter, params.n, params.inner, site)},
               dst, src, scratch, site);
}

template <Reduction::Kind kKind, class Pattern, bool kReuseSource, class T>
void ReduceByPattern(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                     const AscendC::LocalTensor<uint8_t>* scratch, const uint32_t* shape,
                     bool padded, Site site) {
  constexpr bool kEachColumn = std::is_same_v<Pattern, AscendC::Pattern::Reduce::RA>;
  static_assert(kEachColumn || std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>,
                "The patterns are AR and RA");
  static_assert(kKind != Reduction::Kind::kSum || std::is_same_v<T, float>,
                "ReduceSum with a pattern takes float");
  constexpr uint32_t kBlock = kBlockBytes / sizeof(T);
  if (shape[1] % kBlock && (!padded || __NPU_ARCH__ == 3510)) {
    return Unsupported("a reduction of rows that are not padded to whole blocks", site);
  }
  const uint32_t stride = (shape[1] + kBlock - 1) / kBlock * kBlock;
  ReduceMatrix({kKind, kEachColumn, false, AscendC::ElementOf<T>(), dst.Place(),
                MatrixIn(src, shape[0], shape[1], stride, site)},
               dst, src, scratch, site);
  if (kReuseSource) SpoilElements(src, uint64_t{shape[0]} * stride, site);
}

// `sums` and `maxima` are null in the forms that have none.
template <bool kBasicBlock, class T, class U>
void Softmax(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>* sums,
             const AscendC::LocalTensor<U>* maxima, const AscendC::LocalTensor<T>& src,
             const AscendC::LocalTensor<uint8_t>* scratch, const AscendC::SoftMaxShapeInfo& shape,
             Site site) {
  static_assert(kIsOneOf<U, T, float>, "SoftMax gives sums and maxima in its own type or in float");
  if (!shape.srcM || !shape.srcK || !shape.oriSrcK)
    return Unsupported("SoftMax without a whole SoftMaxShapeInfo", site);
  if (kBasicBlock && (shape.srcM % 8 || shape.srcK % 64)) {
    Misuse("SoftMax with isBasicBlock takes a multiple of 8 rows and of 64 columns", site);
  }
  if (scratch) {
    if (scratch->GetSize() < SoftmaxRowScratch(shape.srcK, sizeof(float)))
      Misuse("sharedTmpBuffer is too small", site);
    const uint64_t elements = uint64_t{shape.srcM} * shape.srcK;
    UseScratch(*scratch, dst, elements, src, elements, site);
  }
  CoreRegisters().vector.mask = {};
  Issue(RowSoftmax{dst.Place(), MatrixIn(src, shape.srcM, shape.oriSrcK, shape.srcK, site),
                   sums != nullptr, AscendC::ElementOf<U>(), sums ? sums->Place() : Local{},
                   maxima ? maxima->Place() : Local{}},
        site);
}

}  // namespace emu

namespace AscendC {

// Each function has a form with scratch space and one without. `...` declares `src`, and that
// space.
#define EMU_REDUCE_BY_PATTERN(Name, kKind, scratch_address, ...)                        \
  template <class T, class Axes, bool kReuseSource = false>                             \
  void Name(const LocalTensor<T>& dst, __VA_ARGS__, const uint32_t* shape, bool padded, \
            emu::Site site = emu::Site::Here()) {                                       \
    emu::ReduceByPattern<emu::Reduction::Kind::kKind, Axes, kReuseSource>(              \
        dst, src, scratch_address, shape, padded, site);                                \
  }
#define EMU_MATRIX_FUNCTIONS(scratch_address, ...)                                               \
  EMU_REDUCE_BY_PATTERN(ReduceSum, kSum, scratch_address, __VA_ARGS__)                           \
  EMU_REDUCE_BY_PATTERN(ReduceMax, kMax, scratch_address, __VA_ARGS__)                           \
  EMU_REDUCE_BY_PATTERN(ReduceMin, kMin, scratch_address, __VA_ARGS__)                           \
  template <class T, int32_t kAxis = -1, bool kReuseSource = false, bool kBasicBlock = false>    \
  void Sum(const LocalTensor<T>& dst, __VA_ARGS__, const SumParams& params,                      \
           emu::Site site = emu::Site::Here()) {                                                 \
    emu::AddUpRows<T>(dst, src, scratch_address, params, site);                                  \
  }                                                                                              \
  template <class T, class Accumulator = T, bool kReuseSource = false, bool kBasicBlock = false, \
            int32_t kAxis = -1>                                                                  \
  void Mean(const LocalTensor<T>& dst, __VA_ARGS__, const MeanParams& params,                    \
            emu::Site site = emu::Site::Here()) {                                                \
    emu::AddUpRows<Accumulator>(dst, src, scratch_address, params, site);                        \
  }                                                                                              \
  template <class T, bool kReuseSource = false, bool kBasicBlock = false>                        \
  void SoftMax(const LocalTensor<T>& dst, __VA_ARGS__, const SoftMaxTiling&,                     \
               const SoftMaxShapeInfo& shape = {}, emu::Site site = emu::Site::Here()) {         \
    emu::Softmax<kBasicBlock, T, T>(dst, nullptr, nullptr, src, scratch_address, shape, site);   \
  }                                                                                              \
  template <class T, bool kReuseSource = false, bool kBasicBlock = false, bool kNz = false,      \
            class U>                                                                             \
  void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sums,                            \
               const LocalTensor<U>& maxima, __VA_ARGS__, const SoftMaxTiling&,                  \
               const SoftMaxShapeInfo& shape = {}, emu::Site site = emu::Site::Here()) {         \
    static_assert(!kNz, "Not emulated: SoftMax of the NZ format");                               \
    emu::Softmax<kBasicBlock>(dst, &sums, &maxima, src, scratch_address, shape, site);           \
  }
EMU_MATRIX_FUNCTIONS(nullptr, const LocalTensor<T>& src)
EMU_MATRIX_FUNCTIONS(&scratch, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch)
#undef EMU_MATRIX_FUNCTIONS
#undef EMU_REDUCE_BY_PATTERN

// Fills each row whose maximum has the bits `from` with `to`, and returns whether there was one.
template <class T, class U>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<U>& maxima, uint32_t from,
                      emu::ScalarOf<T> to, const SoftMaxShapeInfo& shape,
                      emu::Site site = emu::Site::Here()) {
  static_assert(std::is_same_v<U, float>, "Not emulated: AdjustSoftMaxRes with maxima in half");
  bool found = false;
  for (uint32_t row = 0; row < shape.srcM && emu::CurrentCore().lane != 0; ++row) {
    if (emu::BitsOfScalar(maxima.GetValue(row * B32_DATA_NUM_PER_BLOCK, site)) != from) continue;
    Duplicate(result[row * shape.srcK], to, shape.srcK, site);
    found = true;
  }
  return found;
}

}  // namespace AscendC
