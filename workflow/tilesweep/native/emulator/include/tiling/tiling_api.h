// The host's side of AscendC's high-level API.
#pragma once

#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/scratch_sizes.h"
