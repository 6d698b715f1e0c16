// For host code: the bytes of scratch space that the high-level API's functions need. With the
// least they work a repeat at a time, and with the most on all elements at once.
#pragma once

#include "emulator/vector_instructions.h"
#include "graph/tensor.h"
#include "kernel_tiling/softmax_tiling.h"

namespace emu {

inline void ScratchBounds(Elementwise::Kind kind, const ge::Shape& shape, uint32_t element_bytes,
                          uint32_t& most, uint32_t& least, bool reuses_source = false) {
  const uint32_t factor = ScratchFactor(kind, element_bytes, reuses_source);
  least = factor * 8 * kBlockBytes;
  // Gelu may compute in float, whatever its type.
  most = factor * shape.GetShapeSize() * (kind == Elementwise::Kind::kGelu ? 4 : element_bytes);
  if (most < least) most = least;
}

// The product of all sizes but the last.
inline uint32_t RowsOf(const ge::Shape& shape) {
  uint32_t rows = 1;
  for (size_t axis = 0; axis + 1 < shape.GetDimNum(); ++axis) rows *= shape.GetDim(axis);
  return rows;
}

constexpr uint32_t InWholeBlocks(uint32_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// What is left of `count` values after the first round of folding them in halves.
constexpr uint32_t FirstFold(uint32_t count) {
  uint32_t left = 1;
  while (2 * uint64_t{left} < count) left *= 2;
  return left;
}

// For a reduction with a pattern. Sums fold a row, and extremes keep a repeat or a block of each.
inline uint32_t ReductionScratch(const ge::Shape& shape, ge::DataType type, bool each_column,
                                 bool adds) {
  const uint32_t rows = shape.GetDim(0), columns = shape.GetDim(1),
                 size = type == ge::DT_FLOAT ? 4 : 2;
  if (each_column) return FirstFold(rows) * InWholeBlocks(columns * size);
  if (adds) return InWholeBlocks(FirstFold(columns) * size);
  if (columns * size <= kBlockBytes) return 0;
  return rows * kBlockBytes * (columns * size < 8 * kBlockBytes ? 1 : 8);
}

}  // namespace emu

namespace AscendC {

using TensorShape = ge::Shape;

#define EMU_SCRATCH_BOUNDS(Name, kKind)                                                  \
  inline void Name(const ge::Shape& shape, uint32_t element_bytes, bool reuse_source,    \
                   uint32_t& most, uint32_t& least) {                                    \
    emu::ScratchBounds(emu::Elementwise::Kind::kKind, shape, element_bytes, most, least, \
                       reuse_source);                                                    \
  }
EMU_SCRATCH_BOUNDS(GetErfMaxMinTmpSize, kErf)
EMU_SCRATCH_BOUNDS(GetGeGLUMaxMinTmpSize, kGeGLU)
EMU_SCRATCH_BOUNDS(GetLogMaxMinTmpSize, kLn)
EMU_SCRATCH_BOUNDS(GetSigmoidMaxMinTmpSize, kSigmoid)
EMU_SCRATCH_BOUNDS(GetSiluTmpSize, kSilu)
EMU_SCRATCH_BOUNDS(GetSwishTmpSize, kSwish)
EMU_SCRATCH_BOUNDS(GetTanhMaxMinTmpSize, kTanh)
EMU_SCRATCH_BOUNDS(GetSinMaxMinTmpSize, kSin)
EMU_SCRATCH_BOUNDS(GetCosMaxMinTmpSize, kCos)
EMU_SCRATCH_BOUNDS(GetFloorMaxMinTmpSize, kFloor)
EMU_SCRATCH_BOUNDS(GetCeilMaxMinTmpSize, kCeil)
EMU_SCRATCH_BOUNDS(GetTruncMaxMinTmpSize, kTrunc)
EMU_SCRATCH_BOUNDS(GetSignMaxMinTmpSize, kSign)
#undef EMU_SCRATCH_BOUNDS

// A byte for each element.
inline void GetClampMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes,
                                  bool /*reuse_source*/, uint32_t& most, uint32_t& least) {
  least = 8 * emu::kBlockBytes / element_bytes;
  most = shape.GetShapeSize() > least ? shape.GetShapeSize() : least;
}

// A scalar operand has one element.
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent,
                                  bool /*integers*/, uint32_t element_bytes, bool /*reuse_source*/,
                                  uint32_t& most, uint32_t& least) {
  using Kind = emu::Elementwise::Kind;
  const bool scalar_base = base.GetShapeSize() == 1;
  emu::ScratchBounds(
      scalar_base || exponent.GetShapeSize() == 1 ? Kind::kPowerByScalar : Kind::kPower,
      scalar_base ? exponent : base, element_bytes, most, least);
  // The least is for half a repeat of halves, each of which needs 14 of scratch space.
  if (element_bytes == 2) most = most / 8 * 14;
}

// An element for each repeat of a row.
inline void GetSumMaxMinTmpSize(uint32_t columns, uint32_t element_bytes, bool /*reuse_source*/,
                                uint32_t& most, uint32_t& least) {
  const uint32_t lanes = emu::LanesOf(8 * element_bytes);
  most = least = emu::InWholeBlocks((columns + lanes - 1) / lanes * element_bytes);
}

// Likewise, and a row in the wider type if it adds in one.
inline void GetMeanMaxMinTmpSize(uint32_t columns, uint32_t element_bytes, uint32_t sum_bytes,
                                 bool /*reuse_source*/, uint32_t& most, uint32_t& least) {
  GetSumMaxMinTmpSize(columns, sum_bytes, false, most, least);
  if (sum_bytes > element_bytes) most = least += 2 * emu::InWholeBlocks(columns * element_bytes);
}

enum class ReducePattern : uint32_t { AR, RA };

#define EMU_REDUCTION_SCRATCH(Name, adds)                                                          \
  inline void Name(const ge::Shape& shape, ge::DataType type, ReducePattern pattern,               \
                   bool /*padded*/, bool reuse_source, uint32_t& most, uint32_t& least) {          \
    most = least =                                                                                 \
        reuse_source ? 0 : emu::ReductionScratch(shape, type, pattern == ReducePattern::RA, adds); \
  }
EMU_REDUCTION_SCRATCH(GetReduceSumMaxMinTmpSize, true)
EMU_REDUCTION_SCRATCH(GetReduceMaxMaxMinTmpSize, false)
EMU_REDUCTION_SCRATCH(GetReduceMinMaxMinTmpSize, false)
#undef EMU_REDUCTION_SCRATCH

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes, uint32_t& most,
                                   uint32_t& least, bool /*reuse_source*/) {
  emu::ScratchBounds(emu::Elementwise::Kind::kSwiGLU, shape, element_bytes, most, least);
}

inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes, uint32_t& most,
                                 uint32_t& least) {
  emu::ScratchBounds(emu::Elementwise::Kind::kGelu, shape, element_bytes, most, least);
}

inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t element_bytes) {
  uint32_t most, least;
  GetGeluMaxMinTmpSize(shape, element_bytes, most, least);
  return most;
}

inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t element_bytes) {
  return GetGeluMaxTmpSize({}, element_bytes);
}

inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes,
                                     bool /*reuse_source*/) {
  return emu::SoftmaxRowScratch(shape.GetDim(shape.GetDimNum() - 1), element_bytes);
}

inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t element_bytes,
                                     bool /*reuse_source*/) {
  return emu::RowsOf(shape) * GetSoftMaxMinTmpSize(shape, element_bytes, false);
}

// It fills in only the shape.
inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t /*element_bytes*/,
                              uint32_t /*scratch_bytes*/, SoftMaxTiling& tiling) {
  tiling = {emu::RowsOf(shape), uint32_t(shape.GetDim(shape.GetDimNum() - 1)),
            uint32_t(shape.GetShapeSize())};
}

}  // namespace AscendC

namespace optiling {
using AscendC::tiling::SoftMaxTiling;
}
