// Compares panels.cpp with plain loops, on hosts that lack more and more of this one's features.
#include <cstdio>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "emulator/float16.h"

static std::string lacking;
#define __builtin_cpu_supports(name) \
  (__builtin_cpu_supports(name) && lacking.find(name) == std::string::npos)
#include "panels.cpp"

using namespace emu;

static bool SameBits(const std::vector<float>& a, const std::vector<float>& b) {
  return std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

template <class Format>
static bool DecodesEveryPattern(Element type) {
  std::vector<uint16_t> patterns(1 << 16);
  std::vector<float> straight(1 << 16), transposed(1 << 16), found(1 << 16);
  for (uint32_t i = 0; i < 1 << 16; ++i) {
    patterns[i] = i;
    straight[i] = transposed[i / 256 * 256 + i % 16 * 16 + i / 16 % 16] = Format::Decode(i);
  }
  const auto* src = reinterpret_cast<const uint8_t*>(patterns.data());
  DecodeBlocks(type, src, 32, 4096, found.data());
  if (!SameBits(found, straight)) return false;
  DecodeTransposed(type, src, 512, 256, found.data());
  return SameBits(found, transposed);
}

static bool AddsInTheOrderOfK() {
  const uint64_t panels = 3, rows = 32, k = 75, depth = 80;
  std::mt19937 random;
  const auto draw = [&](uint64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = HalfFormat::Decode(random() & 0xBFFF);
    return values;
  };
  std::vector<float> a = draw(rows * depth), b = draw(panels * depth * 16);
  std::vector<float> found = draw(panels * rows * 16), expected = found;
  for (uint64_t at = 0; at < expected.size(); ++at) {
    const uint64_t panel = at / 16 / rows, row = at / 16 % rows;
    for (uint64_t step = 0; step < k; ++step) {
      expected[at] += a[row * depth + step] * b[(panel * depth + step) * 16 + at % 16];
    }
  }
  AddPanels({found.data(), a.data(), b.data(), panels, rows, k, depth});
  return SameBits(found, expected);
}

int main() {
  for (const char* features : {"", "avx512f", "avx512f avx2"}) {
    lacking = features;
    std::printf("%d%d%d\n", DecodesEveryPattern<HalfFormat>(Element::kHalf),
                DecodesEveryPattern<Bfloat16Format>(Element::kBfloat16), AddsInTheOrderOfK());
  }
}
