// The instructions that copy and fill.
#include <algorithm>
#include <cstring>

#include "arithmetic.h"
#include "data_path.h"

namespace emu {
namespace {

uint64_t WholeBlocks(uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

template <class Number>
Number Combined(Atomic atomic, Number held, Number stored) {
  if (atomic == Atomic::kAdd) return held + stored;
  if (held != held || stored != stored) return held + stored;
  return atomic == Atomic::kMax ? std::max(held, stored) : std::min(held, stored);
}

void Repeat(const void* element, uint64_t element_bytes, uint8_t* dst, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; ++at) {
    dst[at] = static_cast<const uint8_t*>(element)[at % element_bytes];
  }
}

// Does the copying for CopyNd2Nz. Both sides have long strides, so it goes in bands of rows that
// the host's cache holds, and fetches the next band meanwhile.
void StackBlocks(const Rows rows, uint8_t* dst, uint64_t row_stride, uint64_t column_stride) {
  constexpr uint64_t kBandRows = 4, kRowsAhead = 2 * kBandRows;
  const auto* src = static_cast<const uint8_t*>(rows.first);
  for (uint64_t first = 0; first < rows.count; first += kBandRows) {
    const uint64_t last = std::min(first + kBandRows, rows.count);
    for (uint64_t byte = 0; byte < rows.bytes; byte += kBlockBytes) {
      const uint64_t valid = std::min(kBlockBytes, rows.bytes - byte);
      for (uint64_t row = first; row < last; ++row) {
        const uint8_t* from = src + row * rows.stride + byte;
        uint8_t* to = dst + row * row_stride + byte / kBlockBytes * column_stride;
        if (row + kRowsAhead < rows.count)
          __builtin_prefetch(from + kRowsAhead * rows.stride, 0, 2);
        if (valid == kBlockBytes) {
          std::memcpy(to, from, kBlockBytes);
        } else {
          std::memcpy(std::memset(to, 0, kBlockBytes), from, valid);
        }
      }
    }
  }
}

}  // namespace

void StoreElements(Atomic atomic, Element type, const uint8_t* src, uint64_t bytes, uint8_t* dst,
                   bool keep_marks) {
  if (atomic == Atomic::kNone) {
    std::memcpy(dst, src, bytes);
    return;
  }
  const uint64_t width = BytesOf(type);
  for (const uint8_t* end = src + bytes; src + width <= end; src += width, dst += width) {
    if (keep_marks && uint64_t(std::count(dst, dst + width, kNotComputed)) == width) continue;
    if (IsFloating(type)) {
      float held, stored;
      LoadAs(type, dst, 1, &held);
      LoadAs(type, src, 1, &stored);
      stored = Combined(atomic, held, stored);
      StoreAs(type, &stored, 1, dst);
    } else {
      const int64_t held = LoadInteger(type, dst, 0), stored = LoadInteger(type, src, 0);
      StoreInteger(type, Combined(atomic, held, stored), dst, 0);
    }
  }
}

// Cuts each row into 32-byte blocks, pads the last with zeros, and stacks them in columns.
void DataPath::Run(const CopyNd2Nz& copy, const Actor& actor) {
  CheckAligned(actor, copy.dst, kBlockBytes);
  if (copy.transposed_bytes) return CopyTransposed(copy, actor);
  LocalBuffer& buffer = MainBuffer(actor.core);
  // Adjacent rows of a column are checked in one go.
  const uint64_t run_rows = copy.dst_row_stride == kBlockBytes ? copy.rows : 1;
  for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix) {
    const Rows rows = GlobalRows(copy, matrix);
    memory_.Access(actor, Mode::kRead, rows);
    uint8_t* start = nullptr;
    for (uint64_t column = 0; column * kBlockBytes < copy.row_bytes; ++column) {
      const uint64_t offset = matrix * copy.dst_matrix_stride + column * copy.dst_column_stride;
      for (uint64_t first = 0; first < copy.rows; first += run_rows) {
        uint8_t* dst = buffer.Access(actor, Mode::kWrite, copy.dst,
                                     offset + first * copy.dst_row_stride, run_rows * kBlockBytes);
        if (!start) start = dst;
      }
    }
    StackBlocks(rows, start, copy.dst_row_stride, copy.dst_column_stride);
  }
}

// Does the same with the source's columns in place of its rows.
void DataPath::CopyTransposed(const CopyNd2Nz& copy, const Actor& actor) {
  const uint64_t size = copy.transposed_bytes, per_block = kBlockBytes / size;
  for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix) {
    const Rows rows = GlobalRows(copy, matrix);
    memory_.Access(actor, Mode::kRead, rows);
    for (uint64_t first = 0; first < copy.rows; first += per_block) {
      const auto* src = static_cast<const uint8_t*>(rows.first) + first * copy.src_row_stride;
      const uint64_t valid = std::min(per_block, copy.rows - first);
      uint64_t to = matrix * copy.dst_matrix_stride + first / per_block * copy.dst_column_stride;
      for (uint64_t byte = 0; byte < copy.row_bytes; byte += size, to += copy.dst_row_stride) {
        uint8_t* dst = l1_.Access(actor, Mode::kWrite, copy.dst, to, kBlockBytes);
        std::memset(dst, 0, kBlockBytes);
        for (uint64_t i = 0; i < valid; ++i) {
          std::memcpy(dst + i * size, src + i * copy.src_row_stride + byte, size);
        }
      }
    }
  }
}

void DataPath::Run(const CopyIn& copy, const Actor& actor) {
  CheckAligned(actor, copy.dst, kBlockBytes);
  LocalBuffer& buffer = Destination(copy.dst, actor.core);
  memory_.Access(actor, Mode::kRead, GlobalRows(copy));
  const Padding& padding = copy.padding;
  const uint64_t padded = WholeBlocks(padding.left_bytes + copy.row_bytes + padding.right_bytes);
  for (uint64_t row = 0; row < copy.rows; ++row) {
    const uint8_t* src = static_cast<const uint8_t*>(copy.src) + row * copy.src_stride;
    uint8_t* dst = buffer.Access(actor, Mode::kWrite, copy.dst, row * copy.dst_stride, padded);
    const auto pad = [&](uint64_t begin, uint64_t end) {
      if (padding.fill == Padding::Fill::kUndefined) {
        std::memset(dst + begin, buffer.Fill(), end - begin);
      } else {
        const void* element = src;
        if (padding.fill == Padding::Fill::kPattern) element = &padding.pattern;
        Repeat(element, padding.element_bytes, dst + begin, end - begin);
      }
    };
    pad(0, padding.left_bytes);
    std::memcpy(dst + padding.left_bytes, src, copy.row_bytes);
    pad(padding.left_bytes + copy.row_bytes, padded);
  }
}

void DataPath::Run(const CopyOut& copy, const Actor& actor) {
  CheckAligned(actor, copy.src, kBlockBytes);
  LocalBuffer& buffer = MainBuffer(actor.core);
  const Rows rows = GlobalRows(copy);
  memory_.Access(actor, ModeOfStore(copy.atomic), rows);
  memory_.NoteStored(copy.dst, copy.type);
  const bool keep_marks = copy.atomic != Atomic::kNone && !memory_.IsComputed(actor.site, rows);
  for (uint64_t row = 0; row < copy.rows; ++row) {
    const uint8_t* src =
        buffer.Access(actor, Mode::kRead, copy.src, row * copy.src_stride, copy.row_bytes);
    StoreElements(copy.atomic, copy.type, src, copy.row_bytes,
                  static_cast<uint8_t*>(copy.dst) + row * copy.dst_stride, keep_marks);
  }
}

void DataPath::Run(const CopyLocal& copy, const Actor& actor) {
  const bool to_scales = copy.dst.buffer == Buffer::kScales;
  CheckAligned(actor, copy.src, kBlockBytes);
  CheckAligned(actor, copy.dst, to_scales ? kScalesAlignment : kBlockBytes);
  LocalBuffer& from = MainBuffer(actor.core);
  LocalBuffer& to = to_scales                        ? scales_
                    : copy.dst.buffer == Buffer::kL1 ? l1_
                                                     : Destination(copy.dst, actor.core);
  for (uint64_t row = 0; row < copy.rows; ++row) {
    const uint8_t* src =
        from.Access(actor, Mode::kRead, copy.src, row * copy.src_stride, copy.row_bytes);
    std::memmove(to.Access(actor, Mode::kWrite, copy.dst, row * copy.dst_stride, copy.row_bytes),
                 src, copy.row_bytes);
  }
}

void DataPath::Run(const FillLocal& fill, const Actor& actor) {
  CheckAligned(actor, fill.dst, fill.dst.buffer == Buffer::kL1 ? kBlockBytes : kFractalBytes);
  LocalBuffer& buffer = Destination(fill.dst, actor.core);
  for (uint64_t row = 0; row < fill.rows; ++row) {
    Repeat(&fill.pattern, fill.element_bytes,
           buffer.Access(actor, Mode::kWrite, fill.dst, row * fill.stride, fill.row_bytes),
           fill.row_bytes);
  }
}

}  // namespace emu
