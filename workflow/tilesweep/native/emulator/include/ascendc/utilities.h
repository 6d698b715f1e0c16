// AscendC's small helpers and constants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ascendc/language.h"
#include "emulator/runtime.h"

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16, DEFAULT_C0_SIZE = 32, BYTE_PER_FRACTAL = 512,
                  CUBE_MAX_SIZE = 256;
constexpr uint32_t ONE_BLOCK_SIZE = 32;
constexpr uint32_t TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10;
constexpr uint32_t TOTAL_L0C_SIZE = (__NPU_ARCH__ == 3510 ? 256 : 128) << 10;
constexpr uint32_t TOTAL_UB_SIZE = (__NPU_ARCH__ == 3510 ? 248 : 192) << 10;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = (__NPU_ARCH__ == 3510 ? 248 : 184) << 10;
constexpr uint32_t TOTAL_L1_SIZE = (512 << 10) - (__NPU_ARCH__ == 3510 ? 0 : 128);
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint32_t ONE_REPEAT_FLOAT_SIZE = 64, ONE_REPEAT_HALF_SIZE = 128;
constexpr size_t RESERVED_WORKSPACE = 16 << 20;

constexpr uint32_t DT_FLOAT = 0, DT_FLOAT16 = 1, DT_INT8 = 2, DT_INT32 = 3, DT_BF16 = 27;

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr int16_t GetDataBlockSizeInBytes() { return emu::kBlockBytes; }

inline int64_t GetTaskRatio() { return GetSubBlockNum(); }

inline void SetSysWorkSpacePtr(uint8_t* workspace) {
  emu::CoreRegisters().system_workspace = workspace;
}
inline void SetSysWorkspace(uint8_t* workspace) { SetSysWorkSpacePtr(workspace); }

// The user's part follows what AscendC reserves for itself.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace + RESERVED_WORKSPACE; }

template <class First, class Second>
using IsSameType = std::is_same<First, Second>;

template <bool kCondition, class First, class Second>
using Conditional = std::conditional<kCondition, First, Second>;

template <class T, class... Types>
constexpr bool SupportType() {
  return (std::is_same_v<T, Types> || ...);
}

namespace Std {

using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_pointer,
    std::add_pointer_t, std::add_volatile, std::add_volatile_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_rvalue_reference,
    std::add_rvalue_reference_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::decay, std::decay_t, std::enable_if,
    std::enable_if_t;
using std::is_array, std::is_base_of, std::is_base_of_v, std::is_const, std::is_convertible,
    std::is_convertible_v;
using std::is_integral, std::is_integral_v, std::is_pointer, std::is_reference, std::is_same,
    std::is_same_v, std::is_void;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer,
    std::remove_pointer_t;
using std::remove_reference, std::remove_reference_t, std::remove_volatile, std::remove_volatile_t;

template <class T, class... Types>
constexpr bool is_one_of_v = SupportType<T, Types...>();

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

}  // namespace Std
}  // namespace AscendC

// The compiler's min and max of two numbers. They take a pack, so that the templates of std and of
// CATLASS are preferred where a program has made those global.
template <class... Two, std::enable_if_t<sizeof...(Two) == 2, int> = 0>
constexpr std::common_type_t<Two...> min(Two... values) {
  return AscendC::Std::min<std::common_type_t<Two...>>(values...);
}

template <class... Two, std::enable_if_t<sizeof...(Two) == 2, int> = 0>
constexpr std::common_type_t<Two...> max(Two... values) {
  return AscendC::Std::max<std::common_type_t<Two...>>(values...);
}

// The compiler's names for a core's place in the launch. Vector cores share their block's index.
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }

// Unless the kernel has set it, it is in no buffer, so an access is reported. It is never null.
inline uint8_t* GetSysWorkSpacePtr() {
  static uint8_t nowhere;
  uint8_t* workspace = emu::CoreRegisters().system_workspace;
  return workspace ? workspace : &nowhere;
}
