// The instructions that work on each lane by itself.
#include <string.h>

#include "number_formats.h"
#include "vector_kinds.h"
#include "vector_math.h"
#include "vector_run.h"

namespace emu {
namespace {

using Kind = Elementwise::Kind;

// Whether the instruction works on one run of elements in each operand, and each source is either
// the destination itself or apart from it. Most do, and then each operand needs only one check.
bool IsOneRun(const Elementwise& operation, int sources) {
  const Repeats& repeats = operation.repeats;
  if (ActiveLanes(repeats, 0) !=
      FirstLanes(repeats.count > 1 ? repeats.lanes : repeats.last_lanes)) {
    return false;
  }
  const auto dense = [&](const Strided& operand, uint64_t bits) {
    return operand.block_stride == kBlockBytes && operand.repeat_stride * 8 == repeats.lanes * bits;
  };
  const uint64_t dst_bits = BitsOf(operation.dst_type), src_bits = BitsOf(operation.src_type);
  const auto fits = [&](const Strided& src) {
    const uint64_t to = operation.dst.place.offset, from = src.place.offset, span = SpanOf(repeats);
    const bool apart = to + span * dst_bits / 8 <= from || from + span * src_bits / 8 <= to;
    return dense(src, src_bits) && (apart || (to == from && dst_bits == src_bits));
  };
  return dense(operation.dst, dst_bits) && (sources < 1 || fits(operation.a)) &&
         (sources < 2 || fits(operation.b));
}

void RunAsOne(const Elementwise& operation, int sources, VectorAccess& ub) {
  const uint64_t dst_bits = BitsOf(operation.dst_type), src_bits = BitsOf(operation.src_type);
  const uint64_t span = SpanOf(operation.repeats), lanes = operation.repeats.lanes;
  const uint8_t* a = sources > 0 ? ub.Read(operation.a.place, 0, span * src_bits / 8) : nullptr;
  const uint8_t* b = sources > 1 ? ub.Read(operation.b.place, 0, span * src_bits / 8) : nullptr;
  uint8_t* dst = ub.Write(operation.dst.place, 0, span * dst_bits / 8);
  for (uint64_t first = 0; first < span; first += lanes) {
    const uint64_t at = first * src_bits / 8;
    Compute(operation, first, span - first < lanes ? span - first : lanes,
            dst + first * dst_bits / 8, a ? a + at : nullptr, b ? b + at : nullptr);
  }
}

// The one case in which the reference lets a repeat read what an earlier one wrote.
bool MayAccumulateInSecondSource(const Elementwise& operation) {
  const Kind kind = operation.kind;
  const bool listed = kind == Kind::kAdd || kind == Kind::kSub || kind == Kind::kMul ||
                      kind == Kind::kMax || kind == Kind::kMin || kind == Kind::kAddRelu ||
                      kind == Kind::kSubRelu;
  return listed && operation.src_type != Element::kInt16 &&
         (operation.dst.repeat_stride == 0 || operation.b.repeat_stride == 0);
}

// The lanes of a Copy without those of the blocks that it copies onto themselves. They change
// nothing, so a kernel may spread a row or a block over the tensor that holds it.
LaneSet LanesThatMove(const Elementwise& copy, uint64_t repeat, LaneSet lanes) {
  if (copy.dst.block_stride == copy.a.block_stride) {
    const bool same = copy.dst.place.offset + repeat * copy.dst.repeat_stride ==
                      copy.a.place.offset + repeat * copy.a.repeat_stride;
    return same ? 0 : lanes;
  }
  const uint64_t block_lanes = kBlockBytes / BytesOf(copy.dst_type);
  for (uint64_t block = 0; block < 8; ++block) {
    const auto address = [&](const Strided& operand) {
      return operand.place.offset + repeat * operand.repeat_stride + block * operand.block_stride;
    };
    if (address(copy.dst) == address(copy.a))
      lanes &= ~(FirstLanes(block_lanes) << block * block_lanes);
  }
  return lanes;
}

void CheckOptions(const Elementwise& operation, const VectorAccess& ub) {
  const bool shifts = operation.kind == Kind::kShiftLeft || operation.kind == Kind::kShiftRight;
  if (shifts && operation.scalar > BitsOf(operation.src_type)) {
    ub.Misuse("a shift must be from 0 to the element's bits");
  }
  if (operation.dst_type == Element::kInt4 || operation.src_type == Element::kInt4) {
    const Repeats& repeats = operation.repeats;
    const uint64_t unpaired = (repeats.low ^ repeats.low >> 1) | (repeats.high ^ repeats.high >> 1);
    if (repeats.last_lanes % 2 || unpaired & 0x5555555555555555) {
      ub.Misuse("a count or a mask of int4b_t must cover whole bytes");
    }
  }
}

bool Holds(Comparison::Relation relation, double x, double y) {
  switch (relation) {
    case Comparison::Relation::kLess:
      return x < y;
    case Comparison::Relation::kGreater:
      return x > y;
    case Comparison::Relation::kEqual:
      return x == y;
    case Comparison::Relation::kLessEqual:
      return x <= y;
    case Comparison::Relation::kGreaterEqual:
      return x >= y;
    default:
      return x < y || x > y;  // Unlike in IEEE 754, NaN is not unequal to anything.
  }
}

double ExactValue(Element type, const uint8_t* elements, uint64_t index) {
  if (!IsFloating(type)) return LoadInteger(type, elements, index);
  float value;
  LoadAs(type, elements + index * BytesOf(type), 1, &value);
  return value;
}

}  // namespace

void Run(const Elementwise& operation, VectorAccess& ub) {
  const KindTraits& traits = TraitsOf(operation.kind);
  ub.CheckAligned(operation.dst.place);
  if (traits.sources > 0) ub.CheckAligned(operation.a.place);
  if (traits.sources > 1) ub.CheckAligned(operation.b.place);
  CheckOptions(operation, ub);
  if (IsOneRun(operation, traits.sources)) return RunAsOne(operation, traits.sources, ub);

  const uint64_t dst_bits = BitsOf(operation.dst_type), src_bits = BitsOf(operation.src_type);
  const bool b_may_be_written = traits.sources > 1 && MayAccumulateInSecondSource(operation);
  RepeatData dst, a, b;
  for (uint64_t repeat = 0; repeat < operation.repeats.count; ++repeat) {
    LaneSet lanes = ActiveLanes(operation.repeats, repeat);
    if (operation.kind == Kind::kCopy) lanes = LanesThatMove(operation, repeat, lanes);
    const auto read = [&](const Strided& src, bool may_be_written, RepeatData& data) {
      if (dst_bits == src_bits) ub.CheckWholeOverlap(operation.dst, src, src_bits, repeat, lanes);
      ub.Read(src, src_bits, repeat, lanes, data, may_be_written);
    };
    if (traits.sources > 0) read(operation.a, false, a);
    if (traits.sources > 1) read(operation.b, b_may_be_written, b);
    if (traits.reads_dst) ub.Read(operation.dst, dst_bits, repeat, lanes, dst, true);
    Compute(operation, repeat * operation.repeats.lanes, operation.repeats.lanes, dst.bytes,
            traits.sources > 0 ? a.bytes : nullptr, traits.sources > 1 ? b.bytes : nullptr);
    ub.Write(operation.dst, dst_bits, repeat, lanes, dst);
  }
}

void Run(const Comparison& comparison, VectorAccess& ub) {
  if (!comparison.to_registers) ub.CheckAligned(comparison.dst);
  ub.CheckAligned(comparison.a.place);
  if (!comparison.with_scalar) ub.CheckAligned(comparison.b.place);
  const Element type = comparison.type;
  const double scalar = ExactValue(type, reinterpret_cast<const uint8_t*>(&comparison.scalar), 0);
  const uint64_t bytes = comparison.repeats.lanes / 8;
  RepeatData a, b;
  for (uint64_t repeat = 0; repeat < comparison.repeats.count; ++repeat) {
    const LaneSet lanes = ActiveLanes(comparison.repeats, repeat);
    ub.Read(comparison.a, BitsOf(type), repeat, lanes, a);
    if (!comparison.with_scalar) ub.Read(comparison.b, BitsOf(type), repeat, lanes, b);
    LaneSet bits = 0;
    for (uint64_t lane = 0; lane < comparison.repeats.lanes; ++lane) {
      const double other = comparison.with_scalar ? scalar : ExactValue(type, b.bytes, lane);
      bits |= LaneSet{Holds(comparison.relation, ExactValue(type, a.bytes, lane), other)} << lane;
    }
    bits &= lanes;
    if (comparison.to_registers) {
      memcpy(comparison.to_registers->compare_mask, &bits, sizeof bits);
    } else {
      memcpy(ub.Write(comparison.dst, repeat * bytes, bytes), &bits, bytes);
    }
  }
}

void Run(const MoveCompareMask& move, VectorAccess& ub) {
  auto& mask = move.registers->compare_mask;
  ub.CheckAligned(move.place, sizeof mask);
  if (move.to_ub) {
    memcpy(ub.Write(move.place, 0, sizeof mask), mask, sizeof mask);
  } else {
    memcpy(mask, ub.Read(move.place, 0, sizeof mask), sizeof mask);
  }
}

void Run(const Selection& selection, VectorAccess& ub) {
  using Mode = Selection::Mode;
  const uint64_t size = selection.element_bytes;
  LaneSet bits = 0;
  if (selection.registers) memcpy(&bits, selection.registers->compare_mask, sizeof bits);
  const uint32_t scalar = selection.registers ? uint32_t(bits) : selection.scalar;
  const bool by_address = selection.registers && selection.mode == Mode::kOrTensor;
  const Local bits_place = by_address ? ub.From(uint32_t(bits)) : selection.bits;
  ub.CheckAligned(selection.dst.place);
  ub.CheckAligned(selection.a.place);
  ub.CheckAligned(selection.b.place);
  ub.CheckAligned(bits_place);

  RepeatData a, b;
  for (uint64_t at = 0; at < sizeof b.bytes; at += size) memcpy(b.bytes + at, &scalar, size);
  const Repeats& repeats = selection.repeats;
  for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
    const LaneSet lanes = ActiveLanes(repeats, repeat);
    const auto read = [&](const Strided& src, RepeatData& data) {
      ub.CheckWholeOverlap(selection.dst, src, 8 * size, repeat, lanes);
      ub.Read(src, 8 * size, repeat, lanes, data);
    };
    read(selection.a, a);
    if (selection.mode != Mode::kOrScalar) read(selection.b, b);
    if (selection.mode != Mode::kSameBitsEachRepeat) {
      const uint64_t bytes =
          ((repeat + 1 < repeats.count ? repeats.lanes : repeats.last_lanes) + 7) / 8;
      memcpy(&bits, ub.Read(bits_place, repeat * repeats.lanes / 8, bytes), bytes);
    }
    for (uint64_t lane = 0; lane < repeats.lanes; ++lane) {
      if (!(bits >> lane & 1)) memcpy(a.bytes + lane * size, b.bytes + lane * size, size);
    }
    ub.Write(selection.dst, 8 * size, repeat, lanes, a);
  }
}

}  // namespace emu
