// The instructions that move data from or to global memory.
#include <algorithm>
#include <cstring>

#include "arithmetic.h"
#include "data_path.h"

namespace emu {
namespace {

uint64_t WholeBlocks(uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// Adds `count` stored elements to those at `dst`. With `keep_marks`, what another core of a sampled
// launch left out stays marked, since its share of the sum is missing.
void AddTo(Element type, const uint8_t* src, uint64_t count, uint8_t* dst, bool keep_marks) {
  const uint64_t width = BytesOf(type);
  for (uint64_t i = 0; i < count; ++i, src += width, dst += width) {
    if (keep_marks && uint64_t(std::count(dst, dst + width, kNotComputed)) == width) continue;
    if (type == Element::kInt32) {
      uint32_t old, sum;
      std::memcpy(&old, dst, width);
      std::memcpy(&sum, src, width);
      sum += old;
      std::memcpy(dst, &sum, width);
    } else {
      float old, sum;
      LoadAs(type, dst, 1, &old);
      LoadAs(type, src, 1, &sum);
      sum += old;
      StoreAs(type, &sum, 1, dst);
    }
  }
}

}  // namespace

// Cuts each row into 32-byte blocks, pads the last with zeros, and stacks them in columns.
void DataPath::Run(const CopyNd2Nz& copy, const Actor& actor) {
  CheckAligned(actor, copy.dst, kBlockBytes);
  // Adjacent rows of a column are checked in one go.
  const uint64_t run_rows = copy.dst_row_stride == kBlockBytes ? copy.rows : 1;
  for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix) {
    const Rows rows = GlobalRows(copy, matrix);
    memory_.Access(actor, Mode::kRead, rows);
    const auto* src = static_cast<const uint8_t*>(rows.first);
    for (uint64_t byte = 0; byte < copy.row_bytes; byte += kBlockBytes) {
      const uint64_t column =
          matrix * copy.dst_matrix_stride + byte / kBlockBytes * copy.dst_column_stride;
      const uint64_t valid = std::min(kBlockBytes, copy.row_bytes - byte);
      for (uint64_t first = 0; first < copy.rows; first += run_rows) {
        uint8_t* dst = l1_.Access(actor, Mode::kWrite, copy.dst,
                                  column + first * copy.dst_row_stride, run_rows * kBlockBytes);
        for (uint64_t row = first; row < first + run_rows; ++row, dst += kBlockBytes) {
          const uint8_t* block = src + row * copy.src_row_stride + byte;
          if (valid == kBlockBytes) {
            std::memcpy(dst, block, kBlockBytes);
          } else {
            std::memcpy(std::memset(dst, 0, kBlockBytes), block, valid);
          }
        }
      }
    }
  }
}

void DataPath::Run(const CopyIn& copy, const Actor& actor) {
  CheckAligned(actor, copy.dst, kBlockBytes);
  LocalBuffer& buffer = actor.core.lane == 0 ? l1_ : ub_;
  const auto* src = static_cast<const uint8_t*>(copy.src);
  memory_.Access(actor, Mode::kRead, GlobalRows(copy));
  const uint64_t padded = WholeBlocks(copy.row_bytes);
  for (uint64_t row = 0; row < copy.rows; ++row) {
    uint8_t* dst = buffer.Access(actor, Mode::kWrite, copy.dst, row * copy.dst_stride, padded);
    std::memcpy(dst, src + row * copy.src_stride, copy.row_bytes);
    std::memset(dst + copy.row_bytes, kUnwritten, padded - copy.row_bytes);
  }
}

void DataPath::Run(const CopyOut& copy, const Actor& actor) {
  CheckAligned(actor, copy.src, kBlockBytes);
  auto* dst = static_cast<uint8_t*>(copy.dst);
  memory_.Access(actor, Mode::kWrite, GlobalRows(copy));
  for (uint64_t row = 0; row < copy.rows; ++row) {
    std::memcpy(dst + row * copy.dst_stride,
                ub_.Access(actor, Mode::kRead, copy.src, row * copy.src_stride, copy.row_bytes),
                copy.row_bytes);
  }
}

void DataPath::Run(const Fixpipe& fixpipe, const Actor& actor) {
  constexpr uint64_t kRowBytes = kSide * sizeof(float);
  CheckAligned(actor, fixpipe.src, kRowBytes);
  const uint64_t element_bytes = BytesOf(fixpipe.output);
  const Rows rows = GlobalRows(fixpipe);
  if (rows.count > 1 && rows.stride < rows.bytes) {
    throw Hazard("misuse at ", actor.site, ": Fixpipe's rows overlap, as dstStride is below nSize");
  }
  memory_.Access(actor, fixpipe.add ? Mode::kAdd : Mode::kWrite, rows);
  const bool keep_marks = fixpipe.add && !memory_.IsComputed(actor.site, rows);
  for (uint64_t column = 0; column < fixpipe.columns; column += kSide) {
    const uint8_t* src =
        l0c_.Access(actor, Mode::kRead, fixpipe.src, column / kSide * fixpipe.src_column_stride,
                    fixpipe.rows * kRowBytes);
    for (uint64_t row = 0; row < fixpipe.rows; ++row) {
      float values[kSide];
      std::memcpy(values, src + row * kRowBytes, kRowBytes);
      if (fixpipe.relu) {
        for (float& value : values) value = std::max(value, 0.0f);
      }
      const uint64_t count = std::min(kSide, fixpipe.columns - column);
      auto* dst = static_cast<uint8_t*>(fixpipe.dst) + row * rows.stride + column * element_bytes;
      uint8_t addends[kRowBytes];
      StoreAs(fixpipe.output, values, count, fixpipe.add ? addends : dst);
      if (fixpipe.add) AddTo(fixpipe.output, addends, count, dst, keep_marks);
    }
  }
}

}  // namespace emu
