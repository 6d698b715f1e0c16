// The kernel's side of the vector unit: its mask, and the way from an intrinsic to the V pipe.
#include "core.h"
#include "vector_run.h"

namespace emu {
namespace {

constexpr uint64_t kAllLanes = ~uint64_t{0};

Repeats RepeatsOver(uint32_t elements, uint32_t lanes) {
  return {kAllLanes, kAllLanes, uint32_t((uint64_t{elements} + lanes - 1) / lanes), uint16_t(lanes),
          uint16_t((elements - 1) % lanes + 1)};
}

// As in AscendC, the cube core of a mixed kernel passes over vector instructions.
bool PassesOver() { return CurrentCore().lane == 0 && CurrentGrid().vector_cores > 0; }

// An instruction with a size of zero does nothing.
void IssueIf(bool has_work, const VectorInstruction& instruction, Site site) {
  if (has_work && !PassesOver()) IssueOn(Pipe::kV, instruction, site);
}

}  // namespace

Repeats CountedRepeats(uint32_t elements, uint32_t lanes) {
  CoreRegisters().vector.mask = {};
  return RepeatsOver(elements, lanes);
}

Repeats MaskedRepeats(uint32_t repeats, uint32_t lanes, Site site) {
  const Mask& mask = CoreRegisters().vector.mask;
  if (mask.counts) {
    if (mask.low <= INT32_MAX) return RepeatsOver(mask.low, lanes);
    Misuse("after SetMaskCount the mask must be a number of elements, but it holds bits", site);
    return RepeatsOver(0, lanes);
  }
  Repeats covered{mask.low, mask.high, repeats, uint16_t(lanes), uint16_t(lanes)};
  if (!ActiveLanes(covered, 0)) covered.count = 0;
  return covered;
}

void SetMaskLanes(int32_t lanes) {
  const LaneSet bits = FirstLanes(lanes);
  Mask& mask = CoreRegisters().vector.mask;
  mask.low = bits;
  mask.high = bits >> 64;
}

void Issue(const Elementwise& each, Site site) { IssueIf(each.repeats.count, each, site); }
void Issue(const Comparison& compare, Site site) { IssueIf(compare.repeats.count, compare, site); }
void Issue(const MoveCompareMask& move, Site site) { IssueIf(true, move, site); }
void Issue(const Selection& select, Site site) { IssueIf(select.repeats.count, select, site); }
void Issue(const Reduction& reduce, Site site) { IssueIf(reduce.repeats.count, reduce, site); }
void Issue(const GatherByOffsets& gather, Site site) {
  IssueIf(gather.repeats.count, gather, site);
}
void Issue(const GatherByBits& gather, Site site) { IssueIf(gather.repeats, gather, site); }
void Issue(const Broadcast& broadcast, Site site) { IssueIf(broadcast.repeats, broadcast, site); }
void Issue(const TransposeBlocks& blocks, Site site) { IssueIf(blocks.repeats, blocks, site); }
void Issue(const SortRuns& sort, Site site) { IssueIf(sort.repeats, sort, site); }
void Issue(const MergeRuns& merge, Site site) { IssueIf(merge.repeats, merge, site); }

void Issue(const MatrixReduction& reduce, Site site) {
  IssueIf(reduce.src.rows && reduce.src.columns, reduce, site);
}

void Issue(const RowSoftmax& softmax, Site site) {
  IssueIf(softmax.src.rows && softmax.src.columns, softmax, site);
}

void Issue(const Rearrange& rearrange, Site site) {
  IssueIf(rearrange.sizes[0] && rearrange.sizes[1] && rearrange.sizes[2], rearrange, site);
}

void Issue(const SpoilScratch& spoil, Site site) {
  IssueIf(spoil.place.end > spoil.place.offset, spoil, site);
}

void WaitForVectorUnit(Site site) {
  if (!PassesOver()) WaitForPipe(Pipe::kV, site);
}

uint64_t AwaitResult(const VectorResult& result, Site site) {
  WaitForVectorUnit(site);
  if (!result.computed && !PassesOver()) {
    Unsupported("reading a result that the vector unit has not computed", site);
  }
  return result.bits;
}

void RunOnVectorUnit(const VectorInstruction& instruction, const Actor& actor, LocalBuffer& ub) {
  VectorAccess access(actor, ub);
  std::visit([&](const auto& each) { Run(each, access); }, instruction);
}

}  // namespace emu
