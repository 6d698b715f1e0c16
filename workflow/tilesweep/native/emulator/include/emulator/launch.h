// How the host starts a kernel.
#pragma once

#include "emulator/runtime.h"

namespace emu {

EMU_API void Launch(Grid grid, void (*run)(const void*), const void* closure);

template <class Body>
void LaunchOnEachCore(Grid grid, const Body& body) {
  Launch(grid, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

// A row of the table that the builder links into a program. It ends with a row of zeros.
struct ProgramKernel {
  using Run = void (*)(const void*);

  Run host, cube, vector;  // `host` is whichever of the two the host's code has.
  uint32_t cube_cores, vector_cores;
  uint32_t has_flags;  // As `Grid::declared_mixed`.
};

extern "C" const ProgramKernel tilesweep_kernels[];

EMU_API void LaunchInProgram(const ProgramKernel* table, ProgramKernel::Run run,
                             const void* closure, const char* name, uint32_t blocks, void* stream);

// These do nothing. The builder looks for their symbols among what a launch reaches.
template <int = 0>
__attribute__((noinline)) void MarkKernel() {
  asm volatile("");
}
template <int kCubeCores, int kVectorCores, bool kHasFlags = true>
__attribute__((noinline)) void MarkCores() {
  asm volatile("");
}

}  // namespace emu
