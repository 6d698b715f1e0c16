// What each vector instruction does to UB. These throw a Fault when they find one.
#pragma once

#include "vector_access.h"

namespace emu {

// In vector_lanes.cpp.
void Run(const Elementwise& operation, VectorAccess& ub);
void Run(const Comparison& comparison, VectorAccess& ub);
void Run(const MoveCompareMask& move, VectorAccess& ub);
void Run(const Selection& selection, VectorAccess& ub);

// In vector_reductions.cpp.
void Run(const Reduction& reduction, VectorAccess& ub);
void Run(const MatrixReduction& reduction, VectorAccess& ub);
void Run(const RowSoftmax& softmax, VectorAccess& ub);

// In vector_sort.cpp.
void Run(const SortRuns& sort, VectorAccess& ub);
void Run(const MergeRuns& merge, VectorAccess& ub);

// In vector_moves.cpp.
void Run(const GatherByOffsets& gather, VectorAccess& ub);
void Run(const GatherByBits& gather, VectorAccess& ub);
void Run(const Broadcast& broadcast, VectorAccess& ub);
void Run(const TransposeBlocks& transpose, VectorAccess& ub);
void Run(const Rearrange& rearrange, VectorAccess& ub);
void Run(const SpoilScratch& spoil, VectorAccess& ub);

}  // namespace emu
