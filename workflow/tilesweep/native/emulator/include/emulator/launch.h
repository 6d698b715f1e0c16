// How the host starts a kernel.
#pragma once

#include "emulator/runtime.h"

namespace emu {

// A kernel's call with its arguments. A graph keeps a copy of these bytes, and of nothing that they
// point to.
struct Closure {
  const void* bytes;
  size_t size;
};

EMU_API void Launch(Grid grid, void* stream, void (*run)(const void*), Closure closure);

template <class Body>
void LaunchOnEachCore(Grid grid, const Body& body, void* stream = nullptr) {
  const auto run = [](const void* bytes) { (*static_cast<const Body*>(bytes))(); };
  Launch(grid, stream, run, {&body, sizeof body});
}

// A row of the table that the builder links into a program. It ends with a row of zeros.
struct ProgramKernel {
  using Run = void (*)(const void*);

  Run host, cube, vector;  // `host` is whichever of the two the host's code has.
  uint32_t cube_cores, vector_cores;
  uint32_t has_flags;  // As `Grid::declared_mixed`.
};

extern "C" const ProgramKernel tilesweep_kernels[];

EMU_API void LaunchInProgram(const ProgramKernel* table, ProgramKernel::Run run, Closure closure,
                             const char* name, uint32_t blocks, void* stream);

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
