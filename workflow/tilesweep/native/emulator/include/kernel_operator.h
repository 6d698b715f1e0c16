// The emulator's stand-in for AscendC's kernel_operator.h.
//
// Intrinsics only describe themselves to the runtime, so kernels compile quickly without
// optimisation. An intrinsic that is not declared here is a compile error, and an option that is
// not emulated stops the launch with a message.
#pragma once

#include "ascendc/cube.h"
#include "ascendc/language.h"
#include "ascendc/not_emulated.h"
#include "ascendc/sync.h"
#include "ascendc/tensor.h"
#include "emulator/runtime.h"

// Takes the place of entry<<<blocks, nullptr, stream>>>(...). The emulator has one stream.
#define TILESWEEP_LAUNCH(entry, blocks, stream, ...) \
  ::emu::LaunchOnEachCore({uint32_t(blocks), false}, [&] { entry(__VA_ARGS__); })
