// Launches on the stand-in card. bisheng.py picks which of these a library's kernels get.
#include <dlfcn.h>
#include <emulator/launch.h>

#include "card.h"

namespace emu {

void Launch(Grid grid, void* stream, void (*run)(const void*), Closure closure) {
  NoteLaunch();
  static void* const emulated = dlsym(RTLD_NEXT, "_ZN3emu6LaunchENS_4GridEPvPFvPKvENS_7ClosureE");
  reinterpret_cast<decltype(&Launch)>(emulated)(grid, stream, run, closure);
}

// The runtime takes no hidden symbol for a kernel.
void LaunchHiddenEntry(Grid, void*, void (*)(const void*), Closure) {
  FailLaunch("the binary has no such kernel");
}

void LaunchAsMixed(Grid grid, void* stream, void (*run)(const void*), Closure closure) {
  Launch({grid.blocks, 1, 2}, stream, run, closure);
}

}  // namespace emu
