// Sums, maxima and minima across lanes.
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

}  // namespace

void Run(const Reduction& reduction, VectorAccess& ub) {
  ub.CheckAligned(reduction.src.place);
  if (reduction.scope >= Scope::kAll) return ReduceAll(reduction, ub);
  ReduceEachRepeat(reduction, ub);
}

}  // namespace emu
