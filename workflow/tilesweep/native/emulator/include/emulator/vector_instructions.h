// The vector instructions, as a kernel describes them to the runtime.
//
// An instruction works in repeats. A repeat covers eight blocks of its widest operand, and each of
// that operand's elements is a lane. Strides are in bytes here, whatever unit the intrinsic takes.
#pragma once

#include "emulator/runtime.h"

namespace emu {

constexpr uint32_t kMostLanes = 128;

constexpr uint32_t LanesOf(uint64_t widest_bits) { return 8 * 8 * kBlockBytes / widest_bits; }

// An operand in UB: the steps from block to block within a repeat, and from repeat to repeat.
struct Strided {
  Local place;
  uint32_t block_stride = kBlockBytes, repeat_stride = 0;
};

// What an instruction covers: `count` repeats, each in the lanes whose bits are set.
struct Repeats {
  uint64_t low, high;
  uint32_t count;
  uint16_t lanes, last_lanes;  // The last repeat of a count of elements may have fewer.
};

// Covers the first `elements`, and then resets the mask, as AscendC's forms with a count do.
EMU_API Repeats CountedRepeats(uint32_t elements, uint32_t lanes);
// Covers what the mask says. A mask that counts overrides `repeats`.
EMU_API Repeats MaskedRepeats(uint32_t repeats, uint32_t lanes, Site site);
// Sets the mask's first `lanes` bits, and clears the rest.
EMU_API void SetMaskLanes(int32_t lanes);

enum class Rounding : uint8_t { kNone, kNearestEven, kFloor, kCeil, kNearestAway, kTrunc, kOdd };

// Makes each lane of `dst` from the same lane of its sources. src/vector_kinds.h has a row for each
// kind, in this order.
struct Elementwise {
  // clang-format off
  enum class Kind : uint8_t {
    kAdd, kSub, kMul, kDiv, kMax, kMin, kAnd, kOr, kAddRelu, kSubRelu,
    kMulAddDst, kFusedMulAdd, kMulAddRelu, kAddReluCast, kSubReluCast, kMulCast,
    kAdds, kMuls, kMaxs, kMins, kLeakyRelu, kAxpy, kShiftLeft, kShiftRight,
    kSubs, kSubsOfScalar, kDivs, kDivsOfScalar,
    kRelu, kAbs, kExp, kLn, kSqrt, kRsqrt, kReciprocal, kNot, kCast, kCopy,
    kDuplicate, kCreateVecIndex,
    // Of the high-level API, where each stands for several instructions.
    kSigmoid, kSilu, kSwish, kSwiGLU, kGelu, kFasterGelu, kGeGLU, kTanh, kErf,
    kSin, kCos, kFloor, kCeil, kRound, kTrunc, kSign, kPower, kPowerByScalar, kPowerOfScalar
  };
  // clang-format on

  Kind kind;
  Element dst_type, src_type;
  Rounding rounding;
  uint32_t scalar;  // The bits of a `src_type`, but of a half for Cast and a float for SwiGLU.
  Strided dst, a, b;
  Repeats repeats;
};

// The repeats of scratch space that a function of the high-level API needs for each of its own.
constexpr uint32_t ScratchFactor(Elementwise::Kind kind, uint64_t element_bytes,
                                 bool reuses_source = false) {
  const bool halves = element_bytes == 2;
  switch (kind) {
    case Elementwise::Kind::kSigmoid:
      return 1;
    case Elementwise::Kind::kSwiGLU:
      return halves ? 6 : 0;
    case Elementwise::Kind::kGelu:
    case Elementwise::Kind::kFasterGelu:
      return 3;
    case Elementwise::Kind::kGeGLU:
      return halves ? 4 : 0;
    case Elementwise::Kind::kTanh:
      return halves ? 4 : 1;
    case Elementwise::Kind::kErf:
      return halves ? 8 : 3;
    case Elementwise::Kind::kSin:
    case Elementwise::Kind::kCos:
      return halves ? 8 : reuses_source ? 2 : 3;
    case Elementwise::Kind::kFloor:
      return halves ? 2 : 0;
    case Elementwise::Kind::kCeil:
    case Elementwise::Kind::kTrunc:
      return halves ? 2 : 1;
    case Elementwise::Kind::kRound:
      return halves ? 1 : 0;
    case Elementwise::Kind::kSign:
      return 3;
    case Elementwise::Kind::kPower:
      return halves ? 8 : 4;
    case Elementwise::Kind::kPowerByScalar:
    case Elementwise::Kind::kPowerOfScalar:
      return halves ? 8 : 5;
    default:
      return 0;
  }
}

// Writes a bit for each lane, densely, to UB or to the compare mask.
struct Comparison {
  enum class Relation : uint8_t { kLess, kGreater, kEqual, kLessEqual, kGreaterEqual, kNotEqual };

  Relation relation;
  Element type;
  bool with_scalar;
  uint32_t scalar;
  Local dst;
  Strided a, b;
  Repeats repeats;
  VectorRegisters* to_registers;  // Null if it writes to `dst`.
};

// Copies the compare mask to or from 16 bytes of UB.
struct MoveCompareMask {
  Local place;
  bool to_ub;
  VectorRegisters* registers;
};

// Takes each lane from `a` if its bit is set, and otherwise from `b` or the scalar.
struct Selection {
  enum class Mode : uint8_t { kSameBitsEachRepeat, kOrScalar, kOrTensor };

  Mode mode;
  uint8_t element_bytes;
  uint32_t scalar;
  Strided dst, a, b;
  Local bits;
  Repeats repeats;
  // If not null, the compare mask holds the bits, the scalar or the bits' address, by mode.
  const VectorRegisters* registers;
};

struct Reduction {
  enum class Kind : uint8_t { kSum, kMax, kMin };
  // What goes into one result. The last two join the repeats' results, in a tree or one by one.
  enum class Scope : uint8_t { kPair, kBlock, kRepeat, kAll, kAllInOrder };
  enum class Output : uint8_t { kValueThenIndex, kIndexThenValue, kValue, kIndex };

  Kind kind;
  Scope scope;
  Output output;
  Element type;
  uint32_t dst_stride;  // From repeat to repeat, in units of one repeat's results.
  Local dst, scratch;   // Only kAll has scratch space.
  Strided src;
  Repeats repeats;
  VectorRegisters* registers;
};

// A matrix in UB, as the high-level API takes it. Its rows start `stride` elements apart.
struct UbMatrix {
  Local place;
  Element type;
  uint32_t rows, columns, stride;
};

// Gives one result for each row or each column. It stands for many instructions.
struct MatrixReduction {
  Reduction::Kind kind;
  bool each_column, mean;
  Element sum_type;
  Local dst;
  UbMatrix src;
};

// Takes the softmax of each row. It stands for many instructions.
struct RowSoftmax {
  Local dst;
  UbMatrix src;
  // With statistics, each row's sum and maximum fill a block of these two.
  bool with_statistics;
  Element statistics_type;
  Local sums, maxima;
};

// The bytes of scratch space that SoftMax needs for each row that it works on at once.
constexpr uint64_t SoftmaxRowScratch(uint64_t columns, uint64_t element_bytes) {
  return (kBlockBytes / element_bytes + columns + 64) * sizeof(float);
}

// Fills each lane from the byte offset in `src` that `offsets` has for it.
struct GatherByOffsets {
  Strided dst;
  Local src, offsets;
  uint32_t element_bytes;
  Repeats repeats;
};

// Packs the elements whose bits are set. Each repeat has `elements`, which may exceed its lanes.
struct GatherByBits {
  Local dst;
  Strided src, bits;
  uint8_t fixed_bits;  // If not 0, the bits of every four elements, in place of `bits`.
  uint32_t element_bytes, elements, repeats;
  VectorRegisters* registers;
};

// Fills a block with each element, eight to a repeat.
struct Broadcast {
  Strided dst;
  Local src;
  uint32_t element_bytes, repeats;
};

// Transposes the matrix whose rows are 16 blocks of UB, or for 8-bit elements 16 half blocks.
struct TransposeBlocks {
  uint32_t dst[kSide], src[kSide];
  uint8_t element_bytes, repeats;
  bool dst_high_half, src_high_half;
  uint32_t dst_stride, src_stride;
};

// Fills a dense array of three dimensions from a strided one. It stands for the many instructions
// with which AscendC broadcasts a tensor or changes its layout.
struct Rearrange {
  const char* name;
  Local dst, src;
  uint32_t element_bytes, sizes[3], src_strides[3];  // These strides count elements.
};

// Sorts each 32 scores, highest first, into entries of 8 bytes: the score, then its index.
struct SortRuns {
  Local dst, scores, indices;
  Element type;
  uint32_t repeats;
};

// Merges up to four sorted lists of such entries. Each repeat starts past all entries of the last.
struct MergeRuns {
  Local dst, lists[4];
  uint16_t lengths[4];
  Element type;
  uint8_t repeats;
};

// Leaves nothing usable in a tensor that the high-level API was given as scratch space.
struct SpoilScratch {
  Local place;
};

EMU_API void Issue(const Elementwise& operation, Site site);
EMU_API void Issue(const Comparison& operation, Site site);
EMU_API void Issue(const MoveCompareMask& operation, Site site);
EMU_API void Issue(const Selection& operation, Site site);
EMU_API void Issue(const Reduction& operation, Site site);
EMU_API void Issue(const MatrixReduction& operation, Site site);
EMU_API void Issue(const RowSoftmax& operation, Site site);
EMU_API void Issue(const GatherByOffsets& operation, Site site);
EMU_API void Issue(const GatherByBits& operation, Site site);
EMU_API void Issue(const Broadcast& operation, Site site);
EMU_API void Issue(const TransposeBlocks& operation, Site site);
EMU_API void Issue(const Rearrange& operation, Site site);
EMU_API void Issue(const SortRuns& operation, Site site);
EMU_API void Issue(const MergeRuns& operation, Site site);
EMU_API void Issue(const SpoilScratch& operation, Site site);

// Holds the kernel until the V pipe is idle.
EMU_API void WaitForVectorUnit(Site site);
// Waits likewise, and returns the result's bits.
EMU_API uint64_t AwaitResult(const VectorResult& result, Site site);

// Returns the bits of `value` as a `type`, as Cast would convert it.
EMU_API uint64_t ConvertScalar(float value, Element type, Rounding rounding);

}  // namespace emu
