#include "data_path.h"

#include <algorithm>
#include <cstring>

#include "arithmetic.h"
#include "fault.h"

namespace emu {
namespace {

constexpr uint64_t kBlockBytes = 32;

void CheckAligned(const Actor& actor, const Local& place, uint64_t alignment) {
  if (place.offset % alignment == 0) return;
  throw Hazard("misuse at ", actor.site, ": ", place.buffer, " address ", place.offset,
               " is not a multiple of ", alignment);
}

void TransposeFractal(uint8_t* dst, const uint8_t* src) {
  uint16_t in[kSide][kSide], out[kSide][kSide];
  std::memcpy(in, src, sizeof in);
  for (uint64_t row = 0; row < kSide; ++row) {
#pragma GCC unroll 16
    for (uint64_t column = 0; column < kSide; ++column) out[row][column] = in[column][row];
  }
  std::memcpy(dst, out, sizeof out);
}

}  // namespace

DataPath::DataPath(Uncore& uncore)
    : uncore_(uncore),
      l1_(Buffer::kL1, uncore.chip.l1_bytes, kBlockBytes),
      l0a_(Buffer::kL0A, uncore.chip.l0a_bytes, kFractalBytes),
      l0b_(Buffer::kL0B, uncore.chip.l0b_bytes, kFractalBytes),
      l0c_(Buffer::kL0C, uncore.chip.l0c_bytes, kAccumulatorFractalBytes) {}

// Cuts each row into 32-byte blocks, pads the last with zeros, and stacks them in columns.
Timing DataPath::Run(const CopyNd2Nz& copy, const Actor& actor, double start) {
  CheckAligned(actor, copy.dst, kBlockBytes);
  // Adjacent rows of a column are checked in one go.
  const uint64_t run_rows = copy.dst_row_stride == kBlockBytes ? copy.rows : 1;
  double end = start;
  for (uint64_t matrix = 0; matrix < copy.matrices; ++matrix) {
    const auto* src = static_cast<const uint8_t*>(copy.src) + matrix * copy.src_matrix_stride;
    const Extent extent = uncore_.memory.Access(
        actor, Mode::kRead, {src, copy.rows, copy.row_bytes, copy.src_row_stride});
    end = uncore_.clock.Read(extent, end);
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
  end += uncore_.chip.transfer_latency_cycles;
  return {end, end};
}

Timing DataPath::Run(const LoadFractals& load, const Actor& actor, double start) {
  CheckAligned(actor, load.src, kBlockBytes);
  CheckAligned(actor, load.dst, kFractalBytes);
  const Chip& chip = uncore_.chip;
  const bool to_a = load.dst.buffer == Buffer::kL0A;
  for (uint64_t i = 0; i < load.count; ++i) {
    const uint8_t* src =
        l1_.Access(actor, Mode::kRead, load.src, i * load.src_stride, kFractalBytes);
    uint8_t* dst = (to_a ? l0a_ : l0b_)
                       .Access(actor, Mode::kWrite, load.dst, i * load.dst_stride, kFractalBytes);
    if (load.transpose) {
      TransposeFractal(dst, src);
    } else {
      std::memcpy(dst, src, kFractalBytes);
    }
  }
  const double rate = to_a ? chip.l0a_bytes_per_cycle : chip.l0b_bytes_per_cycle;
  const double end = start + chip.instruction_cycles + load.count * kFractalBytes / rate;
  return {end, end};
}

Timing DataPath::Run(const Mmad& mmad, const Actor& actor, double start) {
  CheckAligned(actor, mmad.a, kFractalBytes);
  CheckAligned(actor, mmad.b, kFractalBytes);
  CheckAligned(actor, mmad.c, kAccumulatorFractalBytes);
  const uint64_t m = Fractals(mmad.m), n = Fractals(mmad.n), k = Fractals(mmad.k);
  const uint64_t a_bytes = mmad.m == 1 ? k * kBlockBytes : m * k * kFractalBytes;
  const uint8_t* a = l0a_.Access(actor, Mode::kRead, mmad.a, 0, a_bytes);
  const uint8_t* b = l0b_.Access(actor, Mode::kRead, mmad.b, 0, k * n * kFractalBytes);
  uint8_t* c = l0c_.Access(actor, Mode::kWrite, mmad.c, 0, m * n * kAccumulatorFractalBytes);
  Multiply(mmad, reinterpret_cast<float*>(c), reinterpret_cast<const uint16_t*>(a),
           reinterpret_cast<const uint16_t*>(b));

  const Chip& chip = uncore_.chip;
  const double macs = m * n * k * kSide * kSide * kSide;
  const double end = start + chip.instruction_cycles + macs / chip.fp16_macs_per_cycle;
  return {end, end + chip.cube_latency_cycles};
}

Timing DataPath::Run(const Fixpipe& fixpipe, const Actor& actor, double start) {
  constexpr uint64_t kRowBytes = kSide * sizeof(float);
  CheckAligned(actor, fixpipe.src, kRowBytes);
  const uint64_t element_bytes = fixpipe.output == Element::kFloat ? 4 : 2;
  const Rows rows{fixpipe.dst, fixpipe.rows, fixpipe.columns * element_bytes,
                  fixpipe.dst_row_stride};
  if (rows.count > 1 && rows.stride < rows.bytes) {
    throw Hazard("misuse at ", actor.site, ": Fixpipe's rows overlap, as dstStride is below nSize");
  }
  const Extent extent = uncore_.memory.Access(actor, Mode::kWrite, rows);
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
      StoreAs(fixpipe.output, values, std::min(kSide, fixpipe.columns - column),
              static_cast<uint8_t*>(fixpipe.dst) + row * rows.stride + column * element_bytes);
    }
  }

  const Chip& chip = uncore_.chip;
  const double elements = fixpipe.rows * Fractals(fixpipe.columns) * kSide;
  const double end = std::max(start + elements / chip.fixpipe_elements_per_cycle,
                              uncore_.clock.Write(extent, start)) +
                     chip.transfer_latency_cycles;
  return {end, end};
}

}  // namespace emu
