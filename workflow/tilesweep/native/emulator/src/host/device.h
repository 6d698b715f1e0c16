// The one emulated device, and how an ACL call reaches it and reports a fault.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "../chip.h"
#include "../fault.h"
#include "../global_memory.h"
#include "../launch.h"
#include "graphs.h"
#include "program_log.h"
#include "streams.h"

namespace emu {

struct Device {
  explicit Device(const Chip& chip) : chip(chip), memory(chip.memory_bytes) {}

  Chip chip;
  GlobalMemory memory;
  // The sizes of what aclrtMalloc and aclrtMallocHost gave, by address.
  std::map<uintptr_t, uint64_t> device_buffers, pinned_buffers;
  LaunchOptions options;
  Streams streams;
  Graphs graphs;
  int64_t now_ns = 0, last_launch_ns = 0;
  bool replaying = false;
  std::optional<Fault> stream_fault;
  // What aclrtSetDevice or aclrtCreateContext last chose.
  std::optional<int32_t> number;
  // Only a whole program has one. It also gets the checks of the host's side.
  std::optional<ProgramLog> log;
};

// Runs an ACL call under the device's lock, and returns the code of any Fault that it throws. The
// first call makes the device, since programs work on a card without aclInit.
aclError Attempt(const std::function<void(Device&)>& call);
// The same for a call whose fault goes into the log too, since a program may ignore the code.
aclError AttemptAndLog(const std::function<void(Device&)>& call);
// Leaves the fault of an attempt that failed for the next synchronisation to report.
void KeepForSynchronisation(aclError error);

inline void Require(bool holds, aclError code, const char* otherwise) {
  if (!holds) throw Fault{code, otherwise};
}

inline void RequireContext(const Device& device) {
  Require(device.number || !device.log, ACL_ERROR_RT_CONTEXT_NULL,
          "no device is set: call aclrtSetDevice first");
}

}  // namespace emu
