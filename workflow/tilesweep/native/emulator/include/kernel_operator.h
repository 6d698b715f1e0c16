// The emulator's stand-in for AscendC's kernel_operator.h.
//
// Intrinsics only describe themselves to the runtime, so kernels compile quickly without
// optimisation. An intrinsic that is not declared here is a compile error, and an option that is
// not emulated stops the launch with a message. Parameter fields have the widths of the real ones,
// so a value that the NPU would truncate is truncated here too.
#pragma once

#include "ascendc/copy.h"
#include "ascendc/cube.h"
#include "ascendc/debug.h"
#include "ascendc/language.h"
#include "ascendc/load.h"
#include "ascendc/load_3d.h"
#include "ascendc/load_mx.h"
#include "ascendc/not_emulated.h"
#include "ascendc/sync.h"
#include "ascendc/tensor.h"
#include "ascendc/utilities.h"
#include "ascendc/vector.h"
#include "emulator/bind.h"
#include "emulator/mixed_launch.h"

// These take the place of entry<<<blocks, nullptr, stream>>>(...).
#define TILESWEEP_LAUNCH(entry, blocks, stream, ...) \
  ::emu::LaunchOnEachCore({uint32_t(blocks), 1, 0}, EMU_BIND(entry)(__VA_ARGS__), stream)
#define TILESWEEP_LAUNCH_MIXED(entry, blocks, stream, ...)                                  \
  do {                                                                                      \
    struct ThisLaunch {};                                                                   \
    ::emu::LaunchMixed<ThisLaunch>(uint32_t(blocks), EMU_BIND(entry)(__VA_ARGS__), stream); \
  } while (false)
