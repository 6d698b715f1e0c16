// The emulator's stand-in for AscendC's Matmul object. docs/matmul_api.md says what it does.
#pragma once

#include "ascendc/utilities.h"
#include "lib/matmul/matmul.h"

namespace AscendC {

#ifdef ASCENDC_CUBE_ONLY
template <class A, class B, class C, class Bias = C, const MatmulConfig& kConfig = CFG_NORM>
using Matmul = MatmulImpl<A, B, C, Bias, kConfig>;
#else
template <class A, class B, class C, class Bias = C, const MatmulConfig& kConfig = CFG_NORM>
class Matmul : public MatmulImpl<A, B, C, Bias, kConfig> {
  static_assert(sizeof(A) == 0,
                "Not emulated: a Matmul object whose client runs on the vector cores. Define "
                "ASCENDC_CUBE_ONLY before including lib/matmul_intf.h");
};
#endif

template <class Object>
void RegisterMatmul(emu::Site site, TPipe* pipe, Object& object,
                    const TCubeTiling* tiling = nullptr) {
  if (tiling) object.Init(tiling, pipe, site);
}

template <class Object, class Next, class... Others>
void RegisterMatmul(emu::Site site, TPipe*, Object&, const TCubeTiling*, Next&, Others&&...) {
  emu::Unsupported("several Matmul objects in a kernel", site);
}

}  // namespace AscendC

// A cube-only kernel doesn't use the workspace.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  ::AscendC::RegisterMatmul(::emu::Site::Here(), pipe, __VA_ARGS__)
