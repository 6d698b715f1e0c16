// The tiling that a kernel passes to SoftMax. The emulated SoftMax reads none of it.
#pragma once

#include <cstdint>

namespace AscendC::tiling {

struct SoftMaxTiling {
  uint32_t srcM{}, srcK{}, srcSize{}, outMaxM{}, outMaxK{}, outMaxSize{};
  uint32_t splitM{}, splitK{}, splitSize{}, reduceM{}, reduceK{}, reduceSize{};
  uint32_t rangeM{}, tailM{}, tailSplitSize{}, tailReduceSize{};
};

}  // namespace AscendC::tiling

using AscendC::tiling::SoftMaxTiling;
