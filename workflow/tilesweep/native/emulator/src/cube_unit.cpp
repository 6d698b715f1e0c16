// The instructions that fill L0A, L0B and the bias table, and multiply them.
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

}  // namespace

void DataPath::Run(const LoadFractals& load, const Actor& actor) {
  CheckAligned(actor, load.src, kBlockBytes);
  CheckAligned(actor, load.dst, kFractalBytes);
  const bool to_a = load.dst.buffer == Buffer::kL0A;
  const uint64_t fractals = FractalsPerSquare(load);
  for (uint64_t outer = 0; outer < load.outer; ++outer) {
    for (uint64_t inner = 0; inner < load.inner; ++inner) {
      const uint8_t* src[2];
      uint8_t* dst[2];
      for (uint64_t i = 0; i < fractals; ++i) {
        const auto offset = [&](const LoadFractals::Strides& strides) {
          return outer * strides.outer + inner * strides.inner + i * strides.second_fractal;
        };
        src[i] = l1_.Access(actor, Mode::kRead, load.src, offset(load.src_strides), kFractalBytes);
        dst[i] =
            (to_a ? l0a_ : l0b_)
                .Access(actor, Mode::kWrite, load.dst, offset(load.dst_strides), kFractalBytes);
      }
      if (load.transposed_bytes == 0) std::memcpy(dst[0], src[0], kFractalBytes);
      if (load.transposed_bytes == 1) TransposeSquare<uint8_t>(dst, src);
      if (load.transposed_bytes == 2) TransposeSquare<uint16_t>(dst, src);
      if (load.transposed_bytes == 4) TransposeSquare<uint32_t>(dst, src);
    }
  }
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
  CheckAligned(actor, mmad.a, kFractalBytes);
  CheckAligned(actor, mmad.b, kFractalBytes);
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
  Multiply(mmad, c, a, b);
}

}  // namespace emu
