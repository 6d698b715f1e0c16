// Names that CATLASS's headers mention in code that no emulated kernel runs. They are here so that
// those headers parse. No intrinsic computes with these types.
#pragma once

#include <cstdint>

#define __ubuf__
#define __simd_vf__
#define __simd_callee__

enum class float8_e4m3_t : uint8_t {};
enum class float8_e5m2_t : uint8_t {};
enum class float8_e8m0_t : uint8_t {};
enum class float4_e2m1x2_t : uint8_t {};
enum class float4_e1m2x2_t : uint8_t {};

namespace AscendC {

enum class mx_fp8_e4m3_t : uint8_t {};
enum class mx_fp8_e5m2_t : uint8_t {};
using fp8_e8m0_t = float8_e8m0_t;

namespace Reg {}
namespace MicroAPI = Reg;

}  // namespace AscendC
