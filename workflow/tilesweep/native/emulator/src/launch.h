// Runs one kernel on all its cores.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "chip.h"
#include "global_memory.h"
#include "trace.h"

namespace emu {

struct LaunchOptions {
  // Instructions take their time, but move no data, so races and local addresses go unchecked.
  bool clock_only = false;
  // Cube cores but the first only take their time. See sampler.h.
  bool sampled = false;
  // What the cores' buffers start as. By default it is NaN in every floating-point type.
  uint8_t fill = 0xFF;
  std::optional<Trace> trace;
};

// Returns the simulated nanoseconds that the launch took, or throws the first Fault found.
int64_t RunLaunch(const Chip& chip, GlobalMemory& memory, LaunchOptions& options, Grid grid,
                  const std::function<void()>& kernel);

}  // namespace emu
