// The instructions that fill L0A, L0B and the bias table, and multiply them.
#include <algorithm>
#include <cstring>
#include <vector>

#include "arithmetic.h"
#include "data_path.h"

namespace emu {
namespace {

// Transposes a square of one fractal, or of two.
template <class T>
void TransposeSquare(uint8_t* const dst[2], const uint8_t* const src[2]) {
  constexpr uint64_t kWidth = kBlockBytes / sizeof(T), kSize = kWidth > kSide ? kWidth : kSide;
  constexpr uint64_t kFractals = sizeof(T) == 2 ? 1 : 2;
  T in[kFractals][kSide][kWidth], out[kFractals][kSide][kWidth];
  const auto at = [](auto& square, uint64_t row, uint64_t column) -> T& {
    return square[row / kSide + column / kWidth][row % kSide][column % kWidth];
  };
  for (uint64_t i = 0; i < kFractals; ++i) std::memcpy(in[i], src[i], kFractalBytes);
  for (uint64_t row = 0; row < kSize; ++row) {
#pragma GCC unroll 32
    for (uint64_t column = 0; column < kSize; ++column) at(out, row, column) = at(in, column, row);
  }
  for (uint64_t i = 0; i < kFractals; ++i) std::memcpy(dst[i], out[i], kFractalBytes);
}

void TransposeNibbles(uint8_t* const dst[4], const uint8_t* const src[4]) {
  constexpr uint64_t kSize = 2 * kBlockBytes;
  for (uint64_t row = 0; row < kSize; ++row) {
    for (uint64_t column = 0; column < kSize; ++column) {
      const int64_t value =
          LoadInteger(Element::kInt4, src[column / kSide], column % kSide * kSize + row);
      StoreInteger(Element::kInt4, value, dst[row / kSide], row % kSide * kSize + column);
    }
  }
}

// How many places a filter's window takes along an axis with this padded length.
int64_t Places(const LoadWindows::Axis& axis, int64_t length) {
  const int64_t room = length - (axis.filter - 1) * axis.dilation - 1;
  return room < 0 ? 0 : room / axis.stride + 1;
}

}  // namespace

template <class Source>
void DataPath::LoadGrid(const LoadFractals& load, const Actor& actor, Source source) {
  CheckAligned(actor, load.src, kBlockBytes);
  CheckAligned(actor, load.dst, kFractalBytes);
  LocalBuffer& l0 = load.dst.buffer == Buffer::kL0A ? l0a_ : l0b_;
  const LoadFractals::Strides& to = load.dst_strides;
  const uint64_t fractals = FractalsPerSquare(load);
  for (uint64_t outer = 0; outer < load.outer; ++outer) {
    for (uint64_t inner = 0; inner < load.inner; ++inner) {
      const uint8_t* src[4];
      uint8_t* dst[4];
      for (uint64_t i = 0; i < fractals; ++i) {
        src[i] = source(outer, inner, i);
        dst[i] =
            l0.Access(actor, Mode::kWrite, load.dst,
                      outer * to.outer + inner * to.inner + i * to.second_fractal, kFractalBytes);
      }
      if (load.transposed_bits == 0) std::memcpy(dst[0], src[0], kFractalBytes);
      if (load.transposed_bits == 4) TransposeNibbles(dst, src);
      if (load.transposed_bits == 8) TransposeSquare<uint8_t>(dst, src);
      if (load.transposed_bits == 16) TransposeSquare<uint16_t>(dst, src);
      if (load.transposed_bits == 32) TransposeSquare<uint32_t>(dst, src);
    }
  }
}

void DataPath::Run(const LoadFractals& load, const Actor& actor) {
  const LoadFractals::Strides& from = load.src_strides;
  LoadGrid(load, actor, [&](uint64_t outer, uint64_t inner, uint64_t i) {
    return l1_.Access(actor, Mode::kRead, load.src,
                      outer * from.outer + inner * from.inner + i * from.second_fractal,
                      kFractalBytes);
  });
}

// What lies past the matrix, or past the part that is asked for, is left undefined.
void DataPath::Run(const LoadWindows& load, const Actor& actor) {
  const FeatureMap& map = load.map;
  const auto [left, right, top, bottom] = map.padding;
  const int64_t across = Places(load.across, left + map.width + right);
  const int64_t rows = across * Places(load.down, top + map.height + bottom);
  const int64_t window = load.down.filter * load.across.filter, plane = map.height * map.width;
  if (load.first_row + (load.grid.outer - 1) * kSide >= uint64_t(rows) ||
      load.first_column + load.columns > load.planes * window) {
    throw Hazard("misuse at ", actor.site, ": LoadData reaches past the feature map");
  }
  const bool is_matrix = window == 1 && rows == plane && !(left || right || top || bottom);
  const int64_t end = std::min<int64_t>(rows, load.first_row + load.rows);
  const auto blocks = [&](int64_t first, uint64_t count) {
    return l1_.Access(actor, Mode::kRead, load.grid.src, first * kBlockBytes, count * kBlockBytes);
  };
  uint8_t gathered[2][kFractalBytes];
  LoadGrid(
      load.grid, actor, [&, left = left, top = top](uint64_t outer, uint64_t inner, uint64_t i) {
        const int64_t first = load.first_row + outer * kSide;
        const uint64_t nth = inner * FractalsPerSquare(load.grid) + i;
        const int64_t column = load.first_column + nth;
        const int64_t count = nth < load.columns ? std::min<int64_t>(kSide, end - first) : 0;
        if (is_matrix && count == kSide) return blocks(column * plane + first, kSide);
        std::memset(gathered[i], l1_.Fill(), kFractalBytes);
        for (int64_t row = 0; row < count; ++row) {
          const int64_t y = (first + row) / across * load.down.stride - top +
                            column % window / load.across.filter * load.down.dilation;
          const int64_t x = (first + row) % across * load.across.stride - left +
                            column % load.across.filter * load.across.dilation;
          uint8_t* block = gathered[i] + row * kBlockBytes;
          if (y >= 0 && y < map.height && x >= 0 && x < map.width) {
            std::memcpy(block, blocks(column / window * plane + y * map.width + x, 1), kBlockBytes);
          } else {
            for (uint64_t at = 0; at < kBlockBytes; at += 4)
              std::memcpy(block + at, &load.pad_pattern, 4);
          }
        }
        return +gathered[i];
      });
}

void DataPath::Run(const LoadBias& load, const Actor& actor) {
  CheckAligned(actor, load.src, kBlockBytes);
  CheckAligned(actor, load.dst, kAccumulatorRowBytes);
  const uint64_t width = BytesOf(load.input);
  const uint8_t* src = l1_.Access(actor, Mode::kRead, load.src, 0, load.count * width);
  uint8_t* dst = bias_table_.Access(actor, Mode::kWrite, load.dst, 0, BytesOf(load));
  if (width == sizeof(float)) {
    std::memcpy(dst, src, BytesOf(load));
  } else {
    std::vector<float> values(load.count);
    LoadAs(load.input, src, load.count, values.data());
    StoreAs(Element::kFloat, values.data(), load.count, dst);
  }
}

void DataPath::Run(const Mmad& mmad, const Actor& actor) {
  const uint64_t alignment = (mmad.scaled && BitsOf(mmad.input) == 8 ? 2 : 1) * kFractalBytes;
  CheckAligned(actor, mmad.a, alignment);
  CheckAligned(actor, mmad.b, alignment);
  CheckAligned(actor, mmad.c, kAccumulatorFractalBytes);
  const uint64_t m = Fractals(mmad.m), n = Fractals(mmad.n), k = KFractals(mmad);
  const uint8_t* a = l0a_.Access(actor, Mode::kRead, mmad.a, 0, LayoutOfA(mmad).bytes);
  const uint8_t* b = l0b_.Access(actor, Mode::kRead, mmad.b, 0, k * n * kFractalBytes);
  uint8_t* c = l0c_.Access(actor, Mode::kWrite, mmad.c, 0, m * n * kAccumulatorFractalBytes);
  if (mmad.biased) {
    CheckAligned(actor, mmad.bias, kAccumulatorRowBytes);
    const uint8_t* bias =
        bias_table_.Access(actor, Mode::kRead, mmad.bias, 0, n * kAccumulatorRowBytes);
    for (uint64_t row = 0; row < n * m * kSide; ++row) {
      std::memcpy(c + row * kAccumulatorRowBytes, bias + row / (m * kSide) * kAccumulatorRowBytes,
                  kAccumulatorRowBytes);
    }
  }
  if (!IsMinifloat(mmad.input)) return Multiply(mmad, c, a, b);
  const auto scales = [&](LocalBuffer& buffer, const Local& matrix, uint64_t fractals) {
    const uint64_t bytes = fractals * kSide * mmad.k / kMxBlock;
    return mmad.scaled ? buffer.Access(actor, Mode::kRead, ScalesOf(matrix), 0, bytes) : nullptr;
  };
  MultiplyMinifloats(mmad, c, {a, scales(l0a_scales_, mmad.a, m)},
                     {b, scales(l0b_scales_, mmad.b, n)});
}

}  // namespace emu
