// The keywords, types and built-in variables that the NPU compiler adds to C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ascendc/numbers.h"
#include "emulator/launch.h"
#include "emulator/runtime.h"

#if !defined(__NPU_ARCH__) || (__NPU_ARCH__ != 2201 && __NPU_ARCH__ != 3510)
#error "Compile with -D__NPU_ARCH__=2201 for A2 and A3, or 3510 for the 950"
#endif

#ifdef TILESWEEP_PROGRAM
// A program's host code is optimised, and its device code is not. The builder reads the qualifiers
// of its kernels, so they are no macros here.
#ifdef __clang__
#define __aicore__ __attribute__((optnone))
#else
#define __aicore__ __attribute__((optimize("O0")))
#endif
#else
#define __aicore__
#define __cube__
#define __vector__
#define __mix__(cube_cores, vector_cores)
#define __global__
#endif
#define __host__
#define __host_aicore__
#define __schedmode__(mode)
#define __gm__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __forceinline__ inline
#define GM_ADDR uint8_t*
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

using float32_t = float;

enum KernelMetaType {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};
#define EMU_KERNEL_TYPE_AIV_ONLY 0, 1
#define EMU_KERNEL_TYPE_AIC_ONLY 1, 0, false
#define EMU_KERNEL_TYPE_MIX_AIV_1_0 0, 1
#define EMU_KERNEL_TYPE_MIX_AIC_1_0 1, 0
#define EMU_KERNEL_TYPE_MIX_AIC_1_1 1, 1
#define EMU_KERNEL_TYPE_MIX_AIC_1_2 1, 2
#define EMU_CORES_OF(type) EMU_##type
#define KERNEL_TASK_TYPE_DEFAULT(type) ::emu::MarkCores<EMU_CORES_OF(type)>();

namespace AscendC {

constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

template <class T>
struct SizeOfBits {
  static constexpr uint32_t value = emu::BitsOf<T>();
};

inline int64_t GetSubBlockNum() {
  return emu::CurrentCore().lane == 0 ? 1 : emu::CurrentGrid().vector_cores;
}
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetSubBlockIdx() {
  return emu::CurrentCore().lane == 0 ? 0 : emu::CurrentCore().lane - 1;
}
inline int64_t GetBlockNum() { return emu::CurrentGrid().blocks; }
inline int64_t GetBlockIdx() { return emu::CurrentCore().number; }

// An emulated core starts every launch with its registers in their initial state.
inline void InitSocState() {}

}  // namespace AscendC

#ifdef __DAV_VEC__
constexpr int32_t g_coreType = AscendC::AIV;
#else
constexpr int32_t g_coreType = AscendC::AIC;
#endif

// As on the NPU, these compile only straight after `if`.
#if defined(__DAV_CUBE__) || defined(__DAV_VEC__)
#define ASCEND_IS_AIC constexpr(g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == ::AscendC::AIV)
#else
#define ASCEND_IS_AIC (; ::emu::CurrentCore().lane == 0)
#define ASCEND_IS_AIV (; ::emu::CurrentCore().lane != 0)
#endif
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC

// Built-in variables. They are no macros, since programs give these names to their own too.
constexpr struct {
  operator int64_t() const { return emu::CurrentCore().block; }
} block_idx{};
constexpr struct {
  operator int64_t() const { return emu::CurrentGrid().blocks; }
} block_num{};
