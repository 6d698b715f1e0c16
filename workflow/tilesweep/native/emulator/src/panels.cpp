#include "panels.h"

#include <cstring>

#include "emulator/runtime.h"

// Code that is inlined takes on the instruction set of its caller.
#define EMU_INLINED __attribute__((always_inline))

namespace emu {
namespace {

// Moved only with memcpy, because the buffers are not aligned to them.
template <int Count>
struct HostVectors {
  static constexpr int kCount = Count;
  typedef float Floats __attribute__((vector_size(4 * Count)));
  typedef int32_t Ints __attribute__((vector_size(4 * Count)));
  typedef uint32_t Words __attribute__((vector_size(4 * Count)));
  typedef uint16_t Shorts __attribute__((vector_size(2 * Count)));
};

#if defined(__x86_64__)
template <class Work>
__attribute__((target("avx512f,avx2,fma"))) void WithAvx512(Work work) {
  work(HostVectors<16>{});
}

template <class Work>
__attribute__((target("avx2,fma"))) void WithAvx2(Work work) {
  work(HostVectors<8>{});
}
#endif

// Chosen at run time, because nodes with different processors may share one cached build.
template <class Work>
void WithWidestVectors(Work work) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return WithAvx512(work);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return WithAvx2(work);
#endif
  work(HostVectors<4>{});
}

// Adds to `kPanels` panels from `first`. It takes as many rows at once as keeps their sums in
// registers.
template <class Vectors, int kPanels>
EMU_INLINED inline void AddInRegisters(const Panels& product, uint64_t first) {
  constexpr int kWidth = Vectors::kCount, kRows = kWidth / 2;
  constexpr int kPerPanel = kSide / kWidth, kAcross = kPanels * kPerPanel;
  const uint64_t rows = product.rows, depth = product.depth, k = product.k;
  for (uint64_t row = 0; row < rows; row += kRows) {
    float* const c = product.c + (first * rows + row) * kSide;
    const float *const a = product.a + row * depth, *const b = product.b + first * depth * kSide;
    const auto place = [](uint64_t height, uint64_t down, int across) EMU_INLINED {
      return (across / kPerPanel * height + down) * kSide + across % kPerPanel * kWidth;
    };
    typename Vectors::Floats sums[kRows * kAcross], b_row[kAcross];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kAcross; ++i) {
      std::memcpy(&sums[i], c + place(rows, i / kAcross, i % kAcross), sizeof sums[i]);
    }
    for (uint64_t step = 0; step < k; ++step) {
#pragma GCC unroll 4
      for (int i = 0; i < kAcross; ++i) {
        std::memcpy(&b_row[i], b + place(depth, step, i), sizeof b_row[i]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kRows * kAcross; ++i) {
        sums[i] += a[i / kAcross * depth + step] * b_row[i % kAcross];
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kAcross; ++i) {
      std::memcpy(c + place(rows, i / kAcross, i % kAcross), &sums[i], sizeof sums[i]);
    }
  }
}

// Stores what HalfFormat::Decode or Bfloat16Format::Decode makes of the low half of each word.
template <class Vectors>
EMU_INLINED inline void StoreDecoded(Element type, const typename Vectors::Words& words,
                                     float* dst) {
  using Words = typename Vectors::Words;
  using Ints = typename Vectors::Ints;
  Words bits = words << 16;
  if (type == Element::kHalf) {
    const Ints magnitude = Ints(words & 0x7FFF);
    const Ints is_small = (magnitude - 0x400) >> 31, is_nan = (0x7C00 - magnitude) >> 31;
    const Ints is_finite = (magnitude - 0x7C00) >> 31;
    const Ints small =
        Ints(__builtin_convertvector(magnitude, typename Vectors::Floats) * 0x1p-24f);
    const Ints normal = (magnitude << 13) + ((127 - 15) << 23);
    const Ints finite = (is_small & small) | (~is_small & normal);
    const Ints other = 0x7F800000 | (is_nan & 0x400000);
    bits = (bits & 0x80000000) | Words((is_finite & finite) | (~is_finite & other));
  }
  std::memcpy(dst, &bits, sizeof bits);
}

}  // namespace

void AddPanels(const Panels& product) {
  WithWidestVectors([&](auto vectors) EMU_INLINED {
    using Vectors = decltype(vectors);
    uint64_t first = 0;
    if constexpr (Vectors::kCount == kSide) {
      for (; first + kPanelsAtOnce <= product.panels; first += kPanelsAtOnce) {
        AddInRegisters<Vectors, kPanelsAtOnce>(product, first);
      }
    }
    for (; first < product.panels; ++first) AddInRegisters<Vectors, 1>(product, first);
  });
}

void DecodeBlocks(Element type, const uint8_t* src, uint64_t stride, uint64_t count, float* dst) {
  WithWidestVectors([=](auto vectors) EMU_INLINED {
    using Vectors = decltype(vectors);
    for (uint64_t at = 0; at < count * kSide; at += Vectors::kCount) {
      typename Vectors::Shorts elements;
      std::memcpy(&elements, src + at / kSide * stride + at % kSide * 2, sizeof elements);
      StoreDecoded<Vectors>(type, __builtin_convertvector(elements, typename Vectors::Words),
                            dst + at);
    }
  });
}

// Neighbours in a block move as one word, which halves the work of transposing.
void DecodeTransposed(Element type, const uint8_t* src, uint64_t stride, uint64_t count,
                      float* dst) {
  WithWidestVectors([=](auto vectors) EMU_INLINED {
    using Vectors = decltype(vectors);
    for (uint64_t fractal = 0; fractal < count; ++fractal) {
      for (uint64_t k = 0; k < kSide; k += 2) {
        for (uint64_t n = 0; n < kSide; n += Vectors::kCount) {
          typename Vectors::Words pairs;
#pragma GCC unroll 16
          for (int i = 0; i < Vectors::kCount; ++i) {
            uint32_t pair;
            std::memcpy(&pair, src + fractal * stride + (n + i) * kBlockBytes + 2 * k, sizeof pair);
            pairs[i] = pair;
          }
          float* const row = dst + (fractal * kSide + k) * kSide + n;
          StoreDecoded<Vectors>(type, pairs, row);
          StoreDecoded<Vectors>(type, pairs >> 16, row + kSide);
        }
      }
    }
  });
}

}  // namespace emu
