// What a whole program is built with. backends/ascend/emulator/program_syntax.py turns the NPU
// compiler's syntax into these calls.
#pragma once

#include "ascendc/language.h"
#include "emulator/launch.h"

namespace emu {

// What is between <<< and >>>. The stream is the last of three or four.
struct LaunchConfig {
  struct Ignored {
    template <class T>
    Ignored(const T&) {}
  };

  LaunchConfig(uint32_t blocks, Ignored = 0, void* stream = nullptr)
      : blocks(blocks), stream(stream) {}
  LaunchConfig(uint32_t blocks, Ignored, Ignored, void* stream) : blocks(blocks), stream(stream) {}

  uint32_t blocks;
  void* stream;
};

// Each build has its own copy of this, and `kLaunch` tells a launch from others in its function.
template <uint32_t kLaunch, class Call>
__attribute__((noinline)) void RunKernel(const void* call) {
  (*static_cast<const Call*>(call))();
}

// The arguments are evaluated once, and each core gets a copy. Not inlined, since an optimiser
// could then merge two launches, and lose their lines.
template <uint32_t kLaunch, class Kernel, class... Arguments>
__attribute__((noinline)) void LaunchKernel(Kernel kernel, const char* name, LaunchConfig config,
                                            Arguments... arguments) {
  const auto call = [=] { kernel(arguments...); };
  LaunchInProgram(tilesweep_kernels, RunKernel<kLaunch, decltype(call)>, {&call, sizeof call}, name,
                  config.blocks, config.stream);
}

}  // namespace emu
