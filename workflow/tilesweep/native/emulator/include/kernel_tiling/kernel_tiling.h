// The struct that drives the Matmul object. tilesweep/tilings/cube.py has the same fields.
#pragma once

#include <cstdint>

#include "kernel_tiling/softmax_tiling.h"

namespace AscendC::tiling {

struct TCubeTiling {
  int32_t usedCoreNum{}, M{}, N{}, Ka{}, Kb{}, singleCoreM{}, singleCoreN{}, singleCoreK{};
  int32_t baseM{}, baseN{}, baseK{}, depthA1{}, depthB1{}, stepM{}, stepN{};
  int32_t isBias{}, transLength{}, iterateOrder{};
  int32_t shareMode{}, shareL1Size{}, shareL0CSize{}, shareUbSize{};
  int32_t batchM{}, batchN{}, singleBatchM{}, singleBatchN{};
  int32_t stepKa{}, stepKb{}, depthAL1CacheUB{}, depthBL1CacheUB{}, dbL0A{}, dbL0B{}, dbL0C{};
  int32_t ALayoutInfoB{}, ALayoutInfoS{}, ALayoutInfoN{}, ALayoutInfoG{}, ALayoutInfoD{};
  int32_t BLayoutInfoB{}, BLayoutInfoS{}, BLayoutInfoN{}, BLayoutInfoG{}, BLayoutInfoD{};
  int32_t CLayoutInfoB{}, CLayoutInfoS1{}, CLayoutInfoN{}, CLayoutInfoG{}, CLayoutInfoS2{};
  int32_t BatchNum{}, mxTypePara{};
};

static_assert(sizeof(TCubeTiling) == 200);

}  // namespace AscendC::tiling

using AscendC::tiling::TCubeTiling;
