#include "arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "panels.h"

namespace emu {
namespace {

// A float holds any sum of this many products of int8 exactly.
constexpr uint64_t kExactSteps = 1024;

void AddIntegerPanel(int32_t* c, const float* a, const float* b, uint64_t rows, const Mmad& mmad,
                     uint64_t a_stride) {
  static std::vector<float> sums;
  for (uint64_t step = 0; step < mmad.k; step += kExactSteps) {
    sums.assign(rows * kSide, 0);
    AddPanels({sums.data(), a + step, b + step * kSide, 1, rows,
               std::min(kExactSteps, mmad.k - step), a_stride});
    for (uint64_t i = 0; i < mmad.m * kSide; ++i) c[i] += static_cast<uint32_t>(int32_t(sums[i]));
  }
}

// Makes row-major floats of A. The rows past m hold nothing usable, and become NaN.
template <class Stored>
void GatherA(const Mmad& mmad, const uint8_t* a, float* dst) {
  constexpr uint64_t kWidth = kBlockBytes / sizeof(Stored);
  const LayoutOfA layout(mmad);
  const uint64_t k_fractals = KFractals(mmad), stride = layout.k_fractal_stride;
  for (uint64_t row = 0; row < mmad.m; ++row, dst += k_fractals * kWidth) {
    const uint8_t* first = a + row / kSide * layout.row_fractal_stride + row % kSide * kBlockBytes;
    if constexpr (sizeof(Stored) == 2) {
      DecodeBlocks(mmad.input, first, stride, k_fractals, dst);
    } else {
      for (uint64_t fractal = 0; fractal < k_fractals; ++fractal) {
        const auto* src = reinterpret_cast<const Stored*>(first + fractal * stride);
        std::copy_n(src, kWidth, dst + fractal * kWidth);
      }
    }
  }
  std::fill_n(dst, (Fractals(mmad.m) * kSide - mmad.m) * k_fractals * kWidth, NAN);
}

// Makes row-major floats of the 16 columns of B that start at `b`.
template <class Stored>
void GatherB(const Mmad& mmad, const uint8_t* b, float* dst) {
  constexpr uint64_t kWidth = kBlockBytes / sizeof(Stored);
  const uint64_t stride = Fractals(mmad.n) * kFractalBytes, k_fractals = KFractals(mmad);
  if constexpr (sizeof(Stored) == 2) {
    DecodeTransposed(mmad.input, b, stride, k_fractals, dst);
  } else {
    for (uint64_t fractal = 0; fractal < k_fractals; ++fractal, dst += kWidth * kSide) {
      const auto* src = reinterpret_cast<const Stored*>(b + fractal * stride);
      for (uint64_t k = 0; k < kWidth; ++k) {
#pragma GCC unroll 16
        for (uint64_t n = 0; n < kSide; ++n) dst[k * kSide + n] = src[n * kWidth + k];
      }
    }
  }
}

// Returns room for `count` floats that starts on a cache line, so that no vector straddles two.
float* AlignedRoom(std::vector<float>& storage, uint64_t count) {
  constexpr uintptr_t kLineBytes = 64;
  storage.resize(std::max<uint64_t>(storage.size(), count + kLineBytes / sizeof(float)));
  return storage.data() + -reinterpret_cast<uintptr_t>(storage.data()) % kLineBytes / sizeof(float);
}

template <class Stored>
void MultiplyStored(const Mmad& mmad, float* c, const uint8_t* a, const uint8_t* b) {
  const uint64_t n_fractals = Fractals(mmad.n), rows = Fractals(mmad.m) * kSide;
  const uint64_t depth = KFractals(mmad) * kBlockBytes / sizeof(Stored);
  constexpr uint64_t kAtOnce = sizeof(Stored) == 1 ? 1 : kPanelsAtOnce;
  static std::vector<float> storage;
  float* const a_rows = AlignedRoom(storage, (rows + kAtOnce * kSide) * depth);
  float* const b_panels = a_rows + rows * depth;

  if (!mmad.accumulate) std::memset(c, 0, rows * n_fractals * kSide * sizeof(float));
  GatherA<Stored>(mmad, a, a_rows);
  for (uint64_t column = 0; column < n_fractals; column += kAtOnce, c += kAtOnce * rows * kSide) {
    const uint64_t panels = std::min(kAtOnce, n_fractals - column);
    for (uint64_t i = 0; i < panels; ++i) {
      GatherB<Stored>(mmad, b + (column + i) * kFractalBytes, b_panels + i * depth * kSide);
    }
    if constexpr (sizeof(Stored) == 1) {
      AddIntegerPanel(reinterpret_cast<int32_t*>(c), a_rows, b_panels, rows, mmad, depth);
    } else {
      AddPanels({c, a_rows, b_panels, panels, rows, mmad.k, depth});
    }
  }
}

// Returns 4-bit operands as the same matrices of int8, in which each fractal has become two.
const uint8_t* WidenA(const Mmad& narrow, const Mmad& wide, const uint8_t* a) {
  static std::vector<uint8_t> widened;
  const LayoutOfA from(narrow), to(wide);
  widened.resize(to.bytes);
  for (uint64_t row = 0; row < narrow.m; ++row) {
    const auto block = [&](const LayoutOfA& layout, uint64_t fractal) {
      return row / kSide * layout.row_fractal_stride + row % kSide * kBlockBytes +
             fractal * layout.k_fractal_stride;
    };
    for (uint64_t k = 0; k < narrow.k; ++k) {
      widened[block(to, k / 32) + k % 32] =
          LoadInteger(Element::kInt4, a + block(from, k / 64), k % 64);
    }
  }
  return widened.data();
}

const uint8_t* WidenB(const Mmad& wide, const uint8_t* b) {
  static std::vector<uint8_t> widened;
  const uint64_t columns = Fractals(wide.n) * kSide;
  widened.resize(KFractals(wide) * columns * kBlockBytes);
  for (uint64_t n = 0; n < columns; ++n) {
    for (uint64_t k = 0; k < wide.k; ++k) {
      widened[(k / 32 * columns + n) * kBlockBytes + k % 32] =
          LoadInteger(Element::kInt4, b + (k / 64 * columns + n) * kBlockBytes, k % 64);
    }
  }
  return widened.data();
}

// Decodes and scales the k elements of row `line` of A, or of that column of B, to every `step`th
// float. Each is scaled alone, so one that leaves fp32's range is lost even if its partner's scale
// would have brought the product back.
void GatherLine(Element type, Minifloats matrix, uint64_t line, uint64_t k_fractal_stride,
                uint64_t k, float* dst, uint64_t step) {
  const float* table = MinifloatTable(type);
  const uint64_t bits = BitsOf(type), per_fractal = 8 * kBlockBytes / bits;
  for (uint64_t first = 0; first < k; first += kMxBlock) {
    const uint64_t scales = line / kSide * (k / kMxFractalDepth) + first / kMxFractalDepth;
    const uint64_t at = scales * kBlockBytes + line % kSide * 2 + first / kMxBlock % 2;
    const float scale = matrix.scales ? DecodeScale(matrix.scales[at]) : 1;
    const uint8_t* src = matrix.elements + line * kBlockBytes +
                         first / per_fractal * k_fractal_stride + first % per_fractal * bits / 8;
    for (uint64_t i = 0; i < kMxBlock; ++i, dst += step) {
      *dst = table[bits == 8 ? src[i] : src[i / 2] >> i % 2 * 4 & 15] * scale;
    }
  }
}

}  // namespace

LayoutOfA::LayoutOfA(const Mmad& mmad) {
  const uint64_t m = Fractals(mmad.m), k = KFractals(mmad);
  if (mmad.a_order == Mmad::Order::kVector) {
    row_fractal_stride = 0, k_fractal_stride = kBlockBytes;
  } else if (mmad.a_order == Mmad::Order::kAlongM) {
    row_fractal_stride = kFractalBytes, k_fractal_stride = m * kFractalBytes;
  } else {
    const bool padded = mmad.a_order == Mmad::Order::kAlongPaddedK && mmad.input == Element::kFloat;
    row_fractal_stride = (padded ? k + k % 2 : k) * kFractalBytes, k_fractal_stride = kFractalBytes;
  }
  bytes = (m - 1) * row_fractal_stride + (k - 1) * k_fractal_stride +
          std::min(k_fractal_stride, kFractalBytes);
}

void Multiply(const Mmad& mmad, uint8_t* c, const uint8_t* a, const uint8_t* b) {
  if (mmad.input == Element::kInt4) {
    Mmad wide = mmad;
    wide.input = Element::kInt8;
    return Multiply(wide, c, WidenA(mmad, wide, a), WidenB(wide, b));
  }
  auto* const sums = reinterpret_cast<float*>(c);
  if (mmad.input == Element::kInt8) return MultiplyStored<int8_t>(mmad, sums, a, b);
  if (mmad.input == Element::kFloat) return MultiplyStored<float>(mmad, sums, a, b);
  MultiplyStored<uint16_t>(mmad, sums, a, b);
}

void MultiplyMinifloats(const Mmad& mmad, uint8_t* c, Minifloats a, Minifloats b) {
  const uint64_t rows = Fractals(mmad.m) * kSide, columns = Fractals(mmad.n) * kSide;
  const uint64_t depth = (mmad.k + kMxBlock - 1) / kMxBlock * kMxBlock;
  static std::vector<float> a_rows, b_panel;
  a_rows.assign(rows * depth, NAN);
  b_panel.resize(depth * kSide);

  if (!mmad.accumulate) std::memset(c, 0, rows * columns * sizeof(float));
  const uint64_t a_stride = LayoutOfA(mmad).k_fractal_stride;
  for (uint64_t row = 0; row < mmad.m; ++row) {
    GatherLine(mmad.input, a, row, a_stride, depth, &a_rows[row * depth], 1);
  }
  for (uint64_t first = 0; first < columns; first += kSide) {
    for (uint64_t i = 0; i < kSide; ++i) {
      GatherLine(mmad.b_input, b, first + i, columns * kBlockBytes, depth, &b_panel[i], kSide);
    }
    AddPanels({reinterpret_cast<float*>(c) + first * rows, a_rows.data(), b_panel.data(), 1, rows,
               mmad.k, depth});
  }
}

}  // namespace emu
