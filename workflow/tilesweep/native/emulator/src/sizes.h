// How much an instruction moves, for the data path, the clock and the trace.
#pragma once

#include <cstdint>

#include "emulator/runtime.h"
#include "global_memory.h"

namespace emu {

constexpr uint64_t kAccumulatorFractalBytes = 1024, kAccumulatorRowBytes = 64;
constexpr uint64_t kScalesAlignment = 128;
constexpr uint64_t kBlocksPerRepeat = 8, kRepeatBytes = kBlocksPerRepeat * kBlockBytes;

constexpr bool HoldsMxScales(Buffer buffer) {
  return buffer == Buffer::kL0AScales || buffer == Buffer::kL0BScales;
}

inline Rows GlobalRows(const CopyNd2Nz& copy, uint64_t matrix) {
  return {static_cast<const uint8_t*>(copy.src) + matrix * copy.src_matrix_stride, copy.rows,
          copy.row_bytes, copy.src_row_stride};
}

inline Rows GlobalRows(const CopyIn& copy) {
  return {copy.src, copy.rows, copy.row_bytes, copy.src_stride};
}

inline Rows GlobalRows(const CopyOut& copy) {
  return {copy.dst, copy.rows, copy.row_bytes, copy.dst_stride};
}

constexpr bool StaysOnChip(const Fixpipe& fixpipe) {
  return fixpipe.local_dst.buffer != Buffer::kOther;
}

inline Rows GlobalRows(const Fixpipe& fixpipe) {
  const uint64_t width = BytesOf(fixpipe.output), strip = fixpipe.strip_columns;
  switch (fixpipe.layout) {
    case Fixpipe::Layout::kRowMajor:
      return {fixpipe.dst, fixpipe.rows, fixpipe.columns * width, fixpipe.dst_stride};
    case Fixpipe::Layout::kColumnMajor:
      return {fixpipe.dst, fixpipe.columns, fixpipe.rows * width, fixpipe.dst_stride};
    default:
      return {fixpipe.dst, fixpipe.columns / strip, fixpipe.rows * strip * width,
              fixpipe.dst_stride};
  }
}

constexpr uint64_t FractalsPerSquare(const LoadFractals& load) {
  const uint8_t bits = load.transposed_bits;
  return bits == 4 ? 4 : bits == 8 || bits == 32 ? 2 : 1;
}

constexpr uint64_t BytesOf(const LoadFractals& load) {
  return load.outer * load.inner * FractalsPerSquare(load) * kFractalBytes;
}

constexpr uint64_t BytesOf(const LoadBias& load) { return load.count * sizeof(float); }

}  // namespace emu
