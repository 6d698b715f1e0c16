// The vector unit: what its instructions do to UB, how long they take, and their names in a trace.
#pragma once

#include <ostream>
#include <variant>

#include "chip.h"
#include "emulator/vector_instructions.h"
#include "local_buffer.h"

namespace emu {

using VectorInstruction =
    std::variant<Elementwise, Comparison, MoveCompareMask, Selection, Reduction, MatrixReduction,
                 RowSoftmax, GatherByOffsets, GatherByBits, Broadcast, TransposeBlocks, Rearrange,
                 SortRuns, MergeRuns, SpoilScratch>;

void RunOnVectorUnit(const VectorInstruction& instruction, const Actor& actor, LocalBuffer& ub);
double VectorCycles(const VectorInstruction& instruction, const Chip& chip);
// Writes the name, the site and the sizes, as trace.h has them.
void DescribeVector(const VectorInstruction& instruction, Site site, std::ostream& out);

}  // namespace emu
