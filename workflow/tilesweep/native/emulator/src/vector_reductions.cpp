// Sums, maxima and minima across lanes or along a matrix, and the softmax that is made of them.
#include <math.h>
#include <string.h>

#include <vector>

#include "emulator/float16.h"
#include "number_formats.h"
#include "vector_run.h"

namespace emu {
namespace {

using Output = Reduction::Output;
using Scope = Reduction::Scope;

// The result for some lanes. Those that the mask leaves out have none.
struct Partial {
  bool present;
  float value;
  uint32_t index;
};

// Each sum is rounded to the element type. Among equal extremes the first wins, and NaN beats all.
Partial Join(const Reduction& reduction, Partial x, Partial y) {
  if (!x.present || !y.present) return x.present ? x : y;
  if (reduction.kind == Reduction::Kind::kSum) {
    const float sum = x.value + y.value;
    const bool halves = reduction.type == Element::kHalf;
    return {true, halves ? HalfFormat::Decode(HalfFormat::Encode(sum)) : sum, 0};
  }
  const bool beats =
      reduction.kind == Reduction::Kind::kMax ? y.value > x.value : y.value < x.value;
  return beats || (isnan(y.value) && !isnan(x.value)) ? y : x;
}

// Joins neighbours, and then neighbouring results, as the NPU does. It overwrites `parts`.
Partial JoinInTree(const Reduction& reduction, Partial* parts, uint64_t count) {
  for (uint64_t step = 1; step < count; step *= 2) {
    for (uint64_t at = 0; at + step < count; at += 2 * step) {
      parts[at] = Join(reduction, parts[at], parts[at + step]);
    }
  }
  return parts[0];
}

void ReadLanes(const Reduction& reduction, uint64_t repeat, VectorAccess& ub, Partial* parts) {
  const LaneSet lanes = ActiveLanes(reduction.repeats, repeat);
  RepeatData data;
  ub.Read(reduction.src, BitsOf(reduction.type), repeat, lanes, data);
  float values[kMostLanes];
  LoadAs(reduction.type, data.bytes, reduction.repeats.lanes, values);
  for (uint32_t lane = 0; lane < reduction.repeats.lanes; ++lane) {
    parts[lane] = {bool(lanes >> lane & 1), values[lane], lane};
  }
}

uint64_t ResultBytes(const Reduction& reduction) {
  if (reduction.output == Output::kIndex) return sizeof(uint32_t);
  return BytesOf(reduction.type) * (reduction.output == Output::kValue ? 1 : 2);
}

// An index beside a value is an unsigned integer of the value's width.
void StoreResult(const Reduction& reduction, Partial result, uint8_t* dst) {
  const uint64_t size = BytesOf(reduction.type);
  const Output output = reduction.output;
  if (output == Output::kIndex) return void(memcpy(dst, &result.index, sizeof result.index));
  StoreAs(reduction.type, &result.value, 1, output == Output::kIndexThenValue ? dst + size : dst);
  if (output == Output::kValue) return;
  memcpy(output == Output::kValueThenIndex ? dst + size : dst, &result.index, size);
}

void ReduceEachRepeat(const Reduction& reduction, VectorAccess& ub) {
  const uint64_t lanes = reduction.repeats.lanes, size = ResultBytes(reduction);
  const uint64_t group = reduction.scope == Scope::kPair    ? 2
                         : reduction.scope == Scope::kBlock ? lanes / 8
                                                            : lanes;
  const uint64_t repeat_bytes = lanes / group * size;
  ub.CheckAligned(reduction.dst, repeat_bytes < kBlockBytes ? repeat_bytes : kBlockBytes);
  Partial parts[kMostLanes];
  for (uint64_t repeat = 0; repeat < reduction.repeats.count; ++repeat) {
    ReadLanes(reduction, repeat, ub, parts);
    for (uint64_t at = 0; at < lanes / group; ++at) {
      const Partial result = JoinInTree(reduction, parts + at * group, group);
      const uint64_t offset = repeat * reduction.dst_stride * repeat_bytes + at * size;
      if (result.present) StoreResult(reduction, result, ub.Write(reduction.dst, offset, size));
    }
  }
}

// What AscendC keeps between its rounds: a sum for each repeat, or an extreme and its index. To
// find the index in the end, it keeps each round's results in blocks of their own.
uint64_t ScratchBytes(const Reduction& reduction) {
  const Repeats& repeats = reduction.repeats;
  const uint64_t size = BytesOf(reduction.type);
  if (reduction.kind == Reduction::Kind::kSum) return repeats.count * size;
  // A last repeat that is not full has a round of its own.
  uint64_t results = repeats.count - (repeats.count > 1 && repeats.last_lanes < repeats.lanes);
  uint64_t bytes = 2 * results * size;
  while (reduction.output != Output::kValue && results > 1) {
    results = (2 * results + repeats.lanes - 1) / repeats.lanes;
    bytes = (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes + 2 * results * size;
  }
  return bytes;
}

void ReduceAll(const Reduction& reduction, VectorAccess& ub) {
  ub.CheckAligned(reduction.dst, ResultBytes(reduction));
  std::vector<Partial> results;
  Partial parts[kMostLanes];
  for (uint64_t repeat = 0; repeat < reduction.repeats.count; ++repeat) {
    ReadLanes(reduction, repeat, ub, parts);
    results.push_back(JoinInTree(reduction, parts, reduction.repeats.lanes));
    results.back().index += repeat * reduction.src.repeat_stride / BytesOf(reduction.type);
  }
  Partial result{};
  if (reduction.scope == Scope::kAll) {
    result = JoinInTree(reduction, results.data(), results.size());
    ub.CheckAligned(reduction.scratch);
    ub.Spoil(reduction.scratch, ScratchBytes(reduction));
  } else {
    for (const Partial& next : results) result = Join(reduction, result, next);
    VectorResult& sum = reduction.registers->sum = {true, 0};
    StoreResult(reduction, result, reinterpret_cast<uint8_t*>(&sum.bits));
  }
  StoreResult(reduction, result, ub.Write(reduction.dst, 0, ResultBytes(reduction)));
}

std::vector<float> ReadMatrix(const UbMatrix& matrix, VectorAccess& ub) {
  ub.CheckAligned(matrix.place);
  const uint64_t size = BytesOf(matrix.type), columns = matrix.columns;
  std::vector<float> values;
  for (uint64_t row = 0; row < matrix.rows; ++row) {
    const uint8_t* bytes = ub.Read(matrix.place, row * matrix.stride * size, columns * size);
    values.resize(values.size() + columns);
    LoadAs(matrix.type, bytes, columns, &values[row * columns]);
  }
  return values;
}

// Joins `count` values that are `step` apart, in a tree.
float JoinValues(Reduction::Kind kind, Element type, const float* values, uint64_t count,
                 uint64_t step = 1) {
  Reduction reduction{};
  reduction.kind = kind;
  reduction.type = type;
  std::vector<Partial> parts(count);
  for (uint64_t i = 0; i < count; ++i) parts[i] = {true, values[i * step], 0};
  return JoinInTree(reduction, parts.data(), count).value;
}

void FillBlock(const Local& place, uint64_t block, Element type, float value, VectorAccess& ub) {
  ub.CheckAligned(place);
  uint8_t* dst = ub.Write(place, block * kBlockBytes, kBlockBytes);
  for (uint64_t at = 0; at < kBlockBytes; at += BytesOf(type)) StoreAs(type, &value, 1, dst + at);
}

}  // namespace

void Run(const MatrixReduction& reduction, VectorAccess& ub) {
  const UbMatrix& src = reduction.src;
  const std::vector<float> values = ReadMatrix(src, ub);
  const bool down = reduction.each_column;
  const uint64_t count = down ? src.columns : src.rows, length = down ? src.rows : src.columns;
  ub.CheckAligned(reduction.dst);
  uint8_t* dst = ub.Write(reduction.dst, 0, count * BytesOf(src.type));
  for (uint64_t i = 0; i < count; ++i) {
    float result = JoinValues(reduction.kind, reduction.sum_type, &values[down ? i : i * length],
                              length, down ? count : 1);
    if (reduction.mean) result /= length;
    StoreAs(src.type, &result, 1, dst + i * BytesOf(src.type));
  }
}

void Run(const RowSoftmax& softmax, VectorAccess& ub) {
  const UbMatrix& src = softmax.src;
  const uint64_t size = BytesOf(src.type), columns = src.columns;
  std::vector<float> values = ReadMatrix(src, ub);
  ub.CheckAligned(softmax.dst);
  ub.Spoil(softmax.dst, size * src.rows * src.stride);  // AscendC overwrites the padding too.
  for (uint64_t row = 0; row < src.rows; ++row) {
    float* x = &values[row * columns];
    const float most = JoinValues(Reduction::Kind::kMax, Element::kFloat, x, columns);
    for (uint64_t i = 0; i < columns; ++i) x[i] = expf(x[i] - most);
    const float sum = JoinValues(Reduction::Kind::kSum, Element::kFloat, x, columns);
    for (uint64_t i = 0; i < columns; ++i) x[i] /= sum;
    StoreAs(src.type, x, columns, ub.Write(softmax.dst, row * src.stride * size, columns * size));
    if (!softmax.with_statistics) continue;
    FillBlock(softmax.sums, row, softmax.statistics_type, sum, ub);
    FillBlock(softmax.maxima, row, softmax.statistics_type, most, ub);
  }
}

void Run(const Reduction& reduction, VectorAccess& ub) {
  ub.CheckAligned(reduction.src.place);
  if (reduction.scope >= Scope::kAll) return ReduceAll(reduction, ub);
  ReduceEachRepeat(reduction, ub);
}

}  // namespace emu
