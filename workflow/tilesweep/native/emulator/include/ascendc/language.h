// The keywords, types and built-in variables that the NPU compiler adds to C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "emulator/runtime.h"

#if !defined(__NPU_ARCH__) || __NPU_ARCH__ != 2201
#error "The emulator has the A2 and A3 cube core only: compile with -D__NPU_ARCH__=2201"
#endif

#define __aicore__
#define __cube__
#define __global__
#define __gm__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

// Storage only: kernels move these values, and the runtime computes with them.
struct half {
  uint16_t bits;
};

struct bfloat16_t {
  uint16_t bits;
};

namespace AscendC {

constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

inline int64_t GetBlockIdx() { return emu::BlockIndex(); }
inline int64_t GetBlockNum() { return emu::BlockCount(); }

// An emulated core starts every launch with its registers in their initial state.
inline void InitSocState() {}

}  // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIC;
