// Launches on the stand-in card. bisheng.py picks which of these a library's kernels get.
#include <dlfcn.h>
#include <emulator/launch.h>

#include "card.h"

namespace emu {

void Launch(Grid grid, void (*run)(const void*), const void* closure) {
  NoteLaunch();
  static void* const emulated = dlsym(RTLD_NEXT, "_ZN3emu6LaunchENS_4GridEPFvPKvES2_");
  reinterpret_cast<decltype(&Launch)>(emulated)(grid, run, closure);
}

// The runtime takes no hidden symbol for a kernel.
void LaunchHiddenEntry(Grid, void (*)(const void*), const void*) {
  FailLaunch("the binary has no such kernel");
}

void LaunchAsMixed(Grid grid, void (*run)(const void*), const void* closure) {
  Launch({grid.blocks, 1, 2}, run, closure);
}

}  // namespace emu
