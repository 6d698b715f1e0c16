// Names that CATLASS's headers mention in code that no emulated kernel runs. They are here so that
// those headers parse.
#pragma once

#define __ubuf__
#define __simd_vf__
#define __simd_callee__

namespace AscendC {

namespace Reg {}
namespace MicroAPI = Reg;

}  // namespace AscendC
