#include "arithmetic.h"

#include <cmath>
#include <cstring>
#include <vector>

namespace emu {
namespace {

template <class To, class From>
To BitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

float FromHalf(uint32_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                          : exponent == 0 ? std::ldexp(fraction, -24)
                                          : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

float FromBfloat16(uint32_t bits) { return BitCast<float>(bits << 16); }

// Drops the low `dropped` bits, rounding to nearest with ties to even.
uint32_t RoundOff(uint32_t bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

uint16_t ToHalf(float value) {
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return 0x7FFF;
  if (magnitude >= 65520.0f) return sign | 0x7C00;
  if (magnitude < 0x1p-14f) return sign | std::lrint(magnitude * 0x1p24f);
  return sign | RoundOff(BitCast<uint32_t>(magnitude) - ((127 - 15) << 23), 13);
}

uint16_t ToBfloat16(float value) {
  return std::isnan(value) ? 0x7FFF : RoundOff(BitCast<uint32_t>(value), 16);
}

template <float (*kDecode)(uint32_t)>
const float* DecodingTable() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (uint32_t bits = 0; bits < values.size(); ++bits) values[bits] = kDecode(bits);
    return values;
  }();
  return table.data();
}

// Moved only with memcpy, because the buffers are not aligned to it.
using Lanes = float __attribute__((vector_size(32)));

// c[rows][16] += a[rows][a_stride] x b[k][16], four rows at a time, so that eight sums stay in
// registers. Products of 16-bit floats are exact, so fusing them changes no result.
__attribute__((always_inline)) inline void AddPanel(float* c, const float* a, const float* b,
                                                    uint64_t rows, uint64_t k, uint64_t a_stride) {
  for (uint64_t row = 0; row < rows; row += 4, c += 4 * kSide, a += 4 * a_stride) {
    Lanes sums[8], b_row[2];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) std::memcpy(&sums[i], c + 8 * i, sizeof(Lanes));
    for (uint64_t step = 0; step < k; ++step) {
      std::memcpy(&b_row[0], b + step * kSide, sizeof(Lanes));
      std::memcpy(&b_row[1], b + step * kSide + 8, sizeof(Lanes));
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) sums[i] += a[i / 2 * a_stride + step] * b_row[i % 2];
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) std::memcpy(c + 8 * i, &sums[i], sizeof(Lanes));
  }
}

// Chosen at run time, because nodes with different processors may share one cached build.
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) void AddPanelAvx2(float* c, const float* a, const float* b,
                                                      uint64_t rows, uint64_t k, uint64_t stride) {
  AddPanel(c, a, b, rows, k, stride);
}
#endif

void AddPanelFastest(float* c, const float* a, const float* b, uint64_t rows, uint64_t k,
                     uint64_t a_stride) {
#if defined(__x86_64__)
  static const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2) return AddPanelAvx2(c, a, b, rows, k, a_stride);
#endif
  AddPanel(c, a, b, rows, k, a_stride);
}

}  // namespace

void StoreAs(Element type, const float* values, uint64_t count, uint8_t* dst) {
  if (type == Element::kFloat) {
    std::memcpy(dst, values, count * sizeof(float));
    return;
  }
  for (uint64_t i = 0; i < count; ++i) {
    const uint16_t bits = type == Element::kHalf ? ToHalf(values[i]) : ToBfloat16(values[i]);
    std::memcpy(dst + i * sizeof bits, &bits, sizeof bits);
  }
}

void Multiply(const Mmad& mmad, float* c, const uint16_t* a, const uint16_t* b) {
  const float* decode =
      mmad.input == Element::kHalf ? DecodingTable<FromHalf>() : DecodingTable<FromBfloat16>();
  const uint64_t n_fractals = Fractals(mmad.n), k_fractals = Fractals(mmad.k);
  const uint64_t rows = Fractals(mmad.m) * kSide, depth = k_fractals * kSide;
  static std::vector<float> a_rows, b_panel;
  a_rows.resize(rows * depth);
  b_panel.resize(depth * kSide);

  // With m = 1 the cube unit reads A as a plain vector.
  const uint64_t a_fractal_stride = mmad.m == 1 ? kSide : kSide * kSide;
  for (uint64_t row = 0; row < rows; ++row) {
    for (uint64_t fractal = 0; fractal < k_fractals; ++fractal) {
      float* dst = &a_rows[row * depth + fractal * kSide];
      if (row >= mmad.m) {
        std::memset(dst, 0xFF, kSide * sizeof(float));  // NaN: rows past m hold nothing usable.
        continue;
      }
      const uint16_t* src =
          a + (row / kSide * k_fractals + fractal) * a_fractal_stride + row % kSide * kSide;
      for (uint64_t i = 0; i < kSide; ++i) dst[i] = decode[src[i]];
    }
  }

  if (!mmad.accumulate) std::memset(c, 0, rows * n_fractals * kSide * sizeof(float));
  for (uint64_t column = 0; column < n_fractals; ++column) {
    for (uint64_t fractal = 0; fractal < k_fractals; ++fractal) {
      const uint16_t* src = b + (fractal * n_fractals + column) * kSide * kSide;
      float* dst = &b_panel[fractal * kSide * kSide];
      for (uint64_t k = 0; k < kSide; ++k) {
#pragma GCC unroll 16
        for (uint64_t n = 0; n < kSide; ++n) dst[k * kSide + n] = decode[src[n * kSide + k]];
      }
    }
    AddPanelFastest(c + column * rows * kSide, a_rows.data(), b_panel.data(), rows, mmad.k, depth);
  }
}

}  // namespace emu
