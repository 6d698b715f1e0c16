// The instructions that compute in UB.
#include "vector_unit.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "number_formats.h"
#include "sizes.h"

namespace emu {
namespace {

using Kind = Elementwise::Kind;

bool IsBinary(Kind kind) { return kind == Kind::kAdd || kind == Kind::kMul || kind == Kind::kDiv; }

// `y` is the second operand, which for Axpy is the destination.
float Apply(Kind kind, float x, float y, float scalar) {
  switch (kind) {
    case Kind::kAdd:
      return x + y;
    case Kind::kMul:
      return x * y;
    case Kind::kDiv:
      return x / y;
    case Kind::kAdds:
      return x + scalar;
    case Kind::kMuls:
      return x * scalar;
    case Kind::kAxpy:
      return x * scalar + y;
    case Kind::kExp:
      return std::exp(x);
    case Kind::kFill:
      return scalar;
    default:
      return x;
  }
}

void AddIntegers(uint8_t* dst, const uint8_t* a, const uint8_t* b, uint64_t count) {
  for (uint64_t at = 0; at < count * sizeof(uint32_t); at += sizeof(uint32_t)) {
    uint32_t x, y;
    std::memcpy(&x, a + at, sizeof x);
    std::memcpy(&y, b + at, sizeof y);
    x += y;
    std::memcpy(dst + at, &x, sizeof x);
  }
}

// Reads all of its operands before it writes, so `dst` may be one of them.
void Compute(const Elementwise& operation, uint8_t* dst, const uint8_t* a, const uint8_t* b,
             uint64_t count) {
  if (operation.kind == Kind::kCopy) {
    std::memmove(dst, a, count * BytesOf(operation.dst_type));
    return;
  }
  if (operation.dst_type == Element::kInt32) return AddIntegers(dst, a, b, count);
  static std::vector<float> x, y;
  x.resize(std::max<uint64_t>(x.size(), count));
  y.resize(x.size());
  if (a) LoadAs(operation.src_type, a, count, x.data());
  if (b) LoadAs(operation.dst_type, b, count, y.data());
  for (uint64_t i = 0; i < count; ++i) x[i] = Apply(operation.kind, x[i], y[i], operation.scalar);
  StoreAs(operation.dst_type, x.data(), count, dst);
}

void Run(const Elementwise& operation, const Actor& actor, LocalBuffer& ub) {
  const uint64_t dst_bytes = BytesOf(operation.dst_type), src_bytes = BytesOf(operation.src_type);
  const bool unary = !IsBinary(operation.kind), fills = operation.kind == Kind::kFill;
  CheckAligned(actor, operation.dst.place, kBlockBytes);
  if (!fills) CheckAligned(actor, operation.a.place, kBlockBytes);
  if (!unary) CheckAligned(actor, operation.b.place, kBlockBytes);

  // Blocks that follow each other in every operand go in one run.
  const bool dense = operation.dst.block_stride == kBlockBytes &&
                     operation.a.block_stride == kBlockBytes &&
                     operation.b.block_stride == kBlockBytes;
  const uint64_t run = dense ? operation.count : kBlockBytes / dst_bytes;
  for (uint64_t repeat = 0; repeat < operation.repeats; ++repeat) {
    for (uint64_t first = 0; first < operation.count; first += run) {
      const uint64_t count = std::min(run, operation.count - first);
      const auto access = [&](const Strided& operand, Mode mode, uint64_t element_bytes) {
        const uint64_t offset = repeat * operand.repeat_stride + first / run * operand.block_stride;
        return ub.Access(actor, mode, operand.place, offset, count * element_bytes);
      };
      const uint8_t* a = fills ? nullptr : access(operation.a, Mode::kRead, src_bytes);
      const uint8_t* b = unary ? nullptr : access(operation.b, Mode::kRead, src_bytes);
      uint8_t* dst = access(operation.dst, Mode::kWrite, dst_bytes);
      Compute(operation, dst, a, operation.kind == Kind::kAxpy ? dst : b, count);
    }
  }
}

void Run(const Broadcast& broadcast, const Actor& actor, LocalBuffer& ub) {
  CheckAligned(actor, broadcast.dst.place, kBlockBytes);
  CheckAligned(actor, broadcast.src, kBlockBytes);
  const uint64_t size = broadcast.element_bytes, count = broadcast.repeats * kBlocksPerRepeat;
  const uint8_t* src = ub.Access(actor, Mode::kRead, broadcast.src, 0, count * size);
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t offset = i / kBlocksPerRepeat * broadcast.dst.repeat_stride +
                            i % kBlocksPerRepeat * broadcast.dst.block_stride;
    uint8_t* dst = ub.Access(actor, Mode::kWrite, broadcast.dst.place, offset, kBlockBytes);
    for (uint64_t at = 0; at < kBlockBytes; at += size)
      std::memmove(dst + at, src + i * size, size);
  }
}

void Run(const TransposeBlocks& transpose, const Actor& actor, LocalBuffer& ub) {
  const uint64_t size = transpose.element_bytes;
  for (uint64_t repeat = 0; repeat < transpose.repeats; ++repeat) {
    // A lone repeat starts one stride on, as the reference says.
    const uint64_t strides = transpose.repeats == 1 ? 1 : repeat;
    const auto access = [&](uint64_t address, Mode mode) {
      const Local place{Buffer::kUb, address, ub.Capacity()};
      CheckAligned(actor, place, kBlockBytes);
      return ub.Access(actor, mode, place, 0, kBlockBytes);
    };
    uint8_t columns[kFractalBytes];
    for (uint64_t row = 0; row < kSide; ++row) {
      const uint8_t* src = access(transpose.src[row] + strides * transpose.src_stride, Mode::kRead);
      for (uint64_t at = 0; at < kBlockBytes; at += size) {
        std::memcpy(columns + at * kSide + row * size, src + at, size);
      }
    }
    for (uint64_t row = 0; row < kSide; ++row) {
      std::memcpy(access(transpose.dst[row] + strides * transpose.dst_stride, Mode::kWrite),
                  columns + row * kBlockBytes, kBlockBytes);
    }
  }
}

}  // namespace

void RunOnVectorUnit(const VectorInstruction& instruction, const Actor& actor, LocalBuffer& ub) {
  std::visit([&](const auto& each) { Run(each, actor, ub); }, instruction);
}

}  // namespace emu
