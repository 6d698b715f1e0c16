// How long vector instructions take, and their names in a trace.
//
// The rates are those of the reference's table for A2. They leave out conflicts between UB's banks.
#include "sizes.h"
#include "vector_access.h"
#include "vector_kinds.h"
#include "vector_unit.h"

namespace emu {
namespace {

struct Work {
  const char* name;
  uint64_t cycles;  // On a chip that does one repeat a cycle.
  const char* unit;
  uint64_t size;
  uint64_t instructions = 1;  // That AscendC issues for it.
};

constexpr uint64_t DivideUp(uint64_t count, uint64_t each) { return (count + each - 1) / each; }

uint64_t ActiveElements(const Repeats& repeats) {
  const auto in = [&](uint64_t repeat) -> uint64_t {
    const LaneSet lanes = ActiveLanes(repeats, repeat);
    return __builtin_popcountll(lanes) + __builtin_popcountll(lanes >> 64);
  };
  return (repeats.count - 1) * in(0) + in(repeats.count - 1);
}

Work WorkOf(const Elementwise& operation) {
  const KindTraits& traits = TraitsOf(operation.kind);
  const Repeats& repeats = operation.repeats;
  uint64_t cycles = uint64_t{traits.fast_passes} * repeats.count +
                    traits.slow_passes * DivideUp(SpanOf(repeats), 32);
  // The unit reads two operands a cycle, so three that all differ take two.
  const uint64_t dst = operation.dst.place.offset, a = operation.a.place.offset,
                 b = operation.b.place.offset;
  if (traits.reads_dst && traits.sources == 2 && dst != a && dst != b && a != b) cycles *= 2;
  return {traits.name, cycles, "elements", ActiveElements(repeats),
          uint64_t{traits.fast_passes} + traits.slow_passes};
}

Work WorkOf(const Comparison& comparison) {
  return {"Compare", comparison.repeats.count, "elements", ActiveElements(comparison.repeats)};
}

Work WorkOf(const MoveCompareMask& move) {
  return {move.to_ub ? "GetCmpMask" : "SetCmpMask", 1, "bytes", 16};
}

Work WorkOf(const Selection& selection) {
  return {"Select", selection.repeats.count, "elements", ActiveElements(selection.repeats)};
}

Work WorkOf(const Reduction& reduction) {
  using Scope = Reduction::Scope;
  static const char* const kParts[] = {"ReducePairElem", "ReduceDataBlock", "ReduceRepeat"};
  static const char* const kWholes[] = {"ReduceSum", "ReduceMax", "ReduceMin"};
  const Scope scope = reduction.scope;
  const bool fast =
      scope == Scope::kPair || (scope == Scope::kBlock && reduction.type == Element::kFloat);
  const uint64_t each = fast ? 1 : 7;
  Work work{scope < Scope::kAll ? kParts[int(scope)] : kWholes[int(reduction.kind)],
            each * reduction.repeats.count, "elements", ActiveElements(reduction.repeats)};
  // Each further round reduces the results of the last. An extreme has its index beside it.
  const uint64_t joined =
      reduction.repeats.lanes / (reduction.kind == Reduction::Kind::kSum ? 1 : 2);
  for (uint64_t left = reduction.repeats.count; scope == Scope::kAll && left > 1;) {
    left = DivideUp(left, joined);
    work.cycles += each * left;
    ++work.instructions;
  }
  return work;
}

// An estimate: a pass that joins the repeats, and a ReduceRepeat for each row that has a result.
Work WorkOf(const MatrixReduction& reduction) {
  const UbMatrix& src = reduction.src;
  const uint64_t repeats = DivideUp(src.columns * BytesOf(reduction.sum_type), kRepeatBytes);
  return {"Reduce", src.rows * (repeats + (reduction.each_column ? 0 : 7)), "elements",
          uint64_t{src.rows} * src.columns, repeats + 1};
}

// An estimate, in float: two such reductions, two Brcb, and Sub, Exp and Div.
Work WorkOf(const RowSoftmax& softmax) {
  const UbMatrix& src = softmax.src;
  const uint64_t repeats = DivideUp(src.columns * sizeof(float), kRepeatBytes);
  return {"SoftMax", src.rows * (2 * (repeats + 7) + 5 * repeats), "elements",
          uint64_t{src.rows} * src.columns, 4 * repeats + 5};
}

Work WorkOf(const GatherByOffsets& gather) {
  const uint64_t count = ActiveElements(gather.repeats);
  if (gather.element_bytes == kBlockBytes) {
    return {"Gatherb", 3 * uint64_t{gather.repeats.count}, "bytes", count * kBlockBytes};
  }
  return {"Gather", DivideUp(count, 5), "elements", count};
}

Work WorkOf(const GatherByBits& gather) {
  const uint64_t elements = gather.elements;
  return {"GatherMask",
          2 * gather.repeats * DivideUp(elements * gather.element_bytes, kRepeatBytes), "elements",
          gather.repeats * elements};
}

Work WorkOf(const Broadcast& broadcast) {
  return {"Brcb", broadcast.repeats, "bytes", broadcast.repeats * kRepeatBytes};
}

Work WorkOf(const TransposeBlocks& transpose) {
  const uint64_t bytes = transpose.repeats * kFractalBytes / (transpose.element_bytes == 1 ? 2 : 1);
  return {"TransDataTo5HD", bytes / kRepeatBytes, "bytes", bytes};
}

// An estimate: two passes over the result.
Work WorkOf(const Rearrange& rearrange) {
  const uint32_t* sizes = rearrange.sizes;
  const uint64_t bytes = uint64_t{sizes[0]} * sizes[1] * sizes[2] * rearrange.element_bytes;
  return {rearrange.name, 2 * DivideUp(bytes, kRepeatBytes), "bytes", bytes, 2};
}

Work WorkOf(const SortRuns& sort) {
  return {"Sort32", 16 * sort.repeats, "elements", 32 * sort.repeats};
}

Work WorkOf(const MergeRuns& merge) {
  uint64_t entries = 0;
  for (const uint64_t length : merge.lengths) entries += merge.repeats * length;
  return {"MrgSort", DivideUp(entries, 2), "elements", entries};
}

Work WorkOf(const SpoilScratch& spoil) {
  return {"scratch space", 0, "bytes", spoil.place.end - spoil.place.offset};
}

Work WorkOfAny(const VectorInstruction& instruction) {
  return std::visit([](const auto& each) { return WorkOf(each); }, instruction);
}

}  // namespace

double VectorCycles(const VectorInstruction& instruction, const Chip& chip) {
  const Work work = WorkOfAny(instruction);
  // The clock adds the fixed cost of the first instruction.
  return double(work.cycles) * kRepeatBytes / chip.vector_bytes_per_cycle +
         (work.instructions - 1) * chip.instruction_cycles;
}

void DescribeVector(const VectorInstruction& instruction, Site site, std::ostream& out) {
  const Work work = WorkOfAny(instruction);
  out << work.name << '\t' << site << '\t' << work.unit << '=' << work.size;
}

}  // namespace emu
