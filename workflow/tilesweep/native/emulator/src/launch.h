// Runs one kernel on all its cores.
#pragma once

#include <cstdint>
#include <functional>

#include "chip.h"
#include "global_memory.h"

namespace emu {

// Returns the simulated nanoseconds that the launch took, or throws the first Fault found.
int64_t RunLaunch(const Chip& chip, GlobalMemory& memory, Grid grid,
                  const std::function<void()>& kernel);

}  // namespace emu
