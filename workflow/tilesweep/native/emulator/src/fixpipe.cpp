// The way out of L0C, with its scaling, ReLU, rounding and change of layout.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "data_path.h"
#include "number_formats.h"

namespace emu {
namespace {

// AscendC's 64-bit word of scaling parameters.
struct Scale {
  // Only the first 10 bits of its fraction count.
  float Factor() const {
    const uint32_t bits = word & 0xFFFFE000;
    float factor;
    std::memcpy(&factor, &bits, sizeof factor);
    return factor;
  }
  bool Shifts() const { return word >> 36 & 1; }
  int32_t Offset() const { return int32_t(word >> 37 & 0xFF) - int32_t(word >> 37 & 0x100); }
  bool Signed() const { return word >> 46 & 1; }

  uint64_t word;
};

// Stores one scaled sum, which saturates.
void StoreScaled(const Fixpipe& fixpipe, const uint8_t* sum, Scale scale, uint8_t* dst) {
  float value;
  LoadAs(fixpipe.input, sum, 1, &value);
  value = fixpipe.relu && value < 0 ? 0 : value * scale.Factor();
  if (IsFloating(fixpipe.output)) {
    if (fixpipe.output == Element::kHalf) value = std::clamp(value, -65504.0f, 65504.0f);
    return StoreAs(fixpipe.output, &value, 1, dst);
  }
  const long whole = std::lrint(std::clamp(value, -256.0f, 255.0f)) + scale.Offset();
  *dst = scale.Signed() ? std::clamp(whole, -128L, 127L) : std::clamp(whole, 0L, 255L);
}

// Stores up to one row of a fractal.
void StorePlain(const Fixpipe& fixpipe, const uint8_t* sums, uint64_t count, uint8_t* dst) {
  float values[kSide];
  std::memcpy(values, sums, kAccumulatorRowBytes);
  if (fixpipe.relu) {
    for (float& value : values) {
      if (fixpipe.input == Element::kInt32 ? std::signbit(value) : value < 0) value = 0;
    }
  }
  StoreAs(fixpipe.output, values, count, dst);
}

}  // namespace

uint8_t* DataPath::Target(const Fixpipe& fixpipe, const Actor& actor, uint64_t row, uint64_t column,
                          uint64_t count) {
  using Share = Fixpipe::Share;
  bool second = fixpipe.share == Share::kSecond;
  if (fixpipe.share == Share::kByRows && (second = row >= fixpipe.rows / 2))
    row -= fixpipe.rows / 2;
  if (fixpipe.share == Share::kByColumns && (second = column >= fixpipe.columns / 2)) {
    column -= fixpipe.columns / 2;
  }
  const uint64_t width = BytesOf(fixpipe.output), strip = fixpipe.strip_columns;
  const uint64_t offset =
      fixpipe.layout == Fixpipe::Layout::kRowMajor ? row * fixpipe.dst_stride + column * width
      : fixpipe.layout == Fixpipe::Layout::kColumnMajor
          ? column * fixpipe.dst_stride + row * width
          : column / strip * fixpipe.dst_stride + (row * strip + column % strip) * width;
  if (!StaysOnChip(fixpipe)) return static_cast<uint8_t*>(fixpipe.dst) + offset;
  LocalBuffer& buffer = fixpipe.local_dst.buffer == Buffer::kUb ? ubs_[second] : l1_;
  return buffer.Access(actor, Mode::kWrite, fixpipe.local_dst, offset, count * width);
}

void DataPath::Run(const Fixpipe& fixpipe, const Actor& actor) {
  CheckAligned(actor, fixpipe.src, kAccumulatorRowBytes);
  Rows rows = GlobalRows(fixpipe);
  const bool shared = fixpipe.share >= Fixpipe::Share::kByRows;
  const bool halves_rows = shared && (fixpipe.share == Fixpipe::Share::kByRows) ==
                                         (fixpipe.layout == Fixpipe::Layout::kRowMajor);
  if (shared) (halves_rows ? rows.count : rows.bytes) /= 2;
  if (rows.count > 1 && rows.stride < rows.bytes) {
    throw Hazard("misuse at ", actor.site, ": Fixpipe's rows overlap, as dstStride is too small");
  }
  bool keep_marks = false;
  if (StaysOnChip(fixpipe)) {
    CheckAligned(actor, fixpipe.local_dst, kBlockBytes);
  } else {
    memory_.Access(actor, ModeOfStore(fixpipe.atomic), rows);
    memory_.NoteStored(fixpipe.dst, fixpipe.output);
    keep_marks = fixpipe.atomic != Atomic::kNone && !memory_.IsComputed(actor.site, rows);
  }

  // All are read first, since the results may take their place in L1.
  const bool scaled = fixpipe.scaling != Fixpipe::Scaling::kNone;
  std::vector<Scale> scales(scaled ? fixpipe.columns : 0, Scale{fixpipe.scale});
  if (fixpipe.scaling == Fixpipe::Scaling::kByColumn) {
    LocalBuffer& buffer = fixpipe.scales.buffer == Buffer::kL1 ? l1_ : scales_;
    const uint64_t bytes = scales.size() * sizeof(Scale);
    std::memcpy(scales.data(), buffer.Access(actor, Mode::kRead, fixpipe.scales, 0, bytes), bytes);
  }
  if (shifts_sums_ && fixpipe.input == Element::kInt32 &&
      std::any_of(scales.begin(), scales.end(), [](Scale scale) { return scale.Shifts(); })) {
    throw MakeFault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated at ", actor.site,
                    ": a Fixpipe scale that has bit 36 set, to shift the sums first");
  }

  const uint64_t width = BytesOf(fixpipe.output);
  const uint64_t run = fixpipe.layout == Fixpipe::Layout::kColumnMajor ? 1 : fixpipe.strip_columns;
  for (uint64_t column = 0; column < fixpipe.columns; column += kSide) {
    const uint64_t count = std::min(kSide, fixpipe.columns - column);
    const uint8_t* sums =
        l0c_.Access(actor, Mode::kRead, fixpipe.src, column / kSide * fixpipe.src_column_stride,
                    fixpipe.rows * kAccumulatorRowBytes);
    for (uint64_t row = 0; row < fixpipe.rows; ++row, sums += kAccumulatorRowBytes) {
      uint8_t results[kAccumulatorRowBytes];
      if (scaled) {
        for (uint64_t i = 0; i < count; ++i)
          StoreScaled(fixpipe, sums + 4 * i, scales[column + i], results + i * width);
      } else {
        StorePlain(fixpipe, sums, count, results);
      }
      for (uint64_t i = 0; i < count; i += run) {
        const uint64_t adjacent = std::min(run, count - i);
        StoreElements(fixpipe.atomic, fixpipe.output, results + i * width, adjacent * width,
                      Target(fixpipe, actor, row, column + i, adjacent), keep_marks);
      }
    }
  }
}

}  // namespace emu
