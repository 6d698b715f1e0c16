// How the host starts a kernel.
#pragma once

#include "emulator/runtime.h"

namespace emu {

EMU_API void Launch(Grid grid, void (*run)(const void*), const void* closure);

template <class Body>
void LaunchOnEachCore(Grid grid, const Body& body) {
  Launch(grid, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

}  // namespace emu
