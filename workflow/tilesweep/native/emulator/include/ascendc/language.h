// The keywords, types and built-in variables that the NPU compiler adds to C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ascendc/numbers.h"
#include "emulator/runtime.h"

#if !defined(__NPU_ARCH__) || (__NPU_ARCH__ != 2201 && __NPU_ARCH__ != 3510)
#error "Compile with -D__NPU_ARCH__=2201 for A2 and A3, or 3510 for the 950"
#endif

#define __aicore__
#define __cube__
#define __mix__(cube_cores, vector_cores)
#define __global__
#define __gm__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

// Not a template, so that it doesn't compete with the tla::min that CATLASS makes global.
constexpr uint32_t min(uint32_t a, uint32_t b) { return a < b ? a : b; }

namespace AscendC {

constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

// The NPU compiler builds a mixed kernel once for each kind of core, and these are constants. Here
// one build serves both, so a mixed kernel must branch on these, and not on g_coreType. As on the
// NPU, they compile only straight after `if`.
#define ASCEND_IS_AIC (; ::emu::CurrentCore().lane == 0)
#define ASCEND_IS_AIV (; ::emu::CurrentCore().lane != 0)

inline int64_t GetSubBlockNum() {
  return emu::CurrentCore().lane == 0 ? 1 : emu::CurrentGrid().vector_cores;
}
inline int64_t GetSubBlockIdx() {
  return emu::CurrentCore().lane == 0 ? 0 : emu::CurrentCore().lane - 1;
}
inline int64_t GetBlockNum() { return emu::CurrentGrid().blocks; }
inline int64_t GetBlockIdx() { return emu::CurrentCore().number; }

// An emulated core starts every launch with its registers in their initial state.
inline void InitSocState() {}

}  // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIC;
