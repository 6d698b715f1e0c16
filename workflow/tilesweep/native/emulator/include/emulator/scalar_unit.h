// The kernel's own loads and stores, as it announces them to the runtime before it makes them.
#pragma once

#include "emulator/runtime.h"

namespace emu {

struct GlobalElement {
  // With kReference the kernel keeps the address, and may write to it before its next intrinsic.
  enum class Use : uint8_t { kRead, kWrite, kReference };

  const void* address;
  uint32_t bytes;
  Element type;
  Use use;
  bool cached = true;
};

// Returns where the host keeps these bytes of UB, once the instructions before have made them.
EMU_API void* ReachLocal(const Local& place, uint64_t bytes, bool write, Site site);
EMU_API void ReachGlobal(const GlobalElement& element, Site site);
// Writes back and drops the address's line of the core's data cache, or with null every line.
EMU_API void CleanDataCache(const void* address, Site site);
// The time since the launch's cores started, as the kernel sees it.
EMU_API double ElapsedMicroseconds();

}  // namespace emu
