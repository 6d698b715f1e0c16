// ACL over one emulated device with one stream.
#include "acl/acl.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "chip.h"
#include "emulator/launch.h"
#include "fault.h"
#include "global_memory.h"
#include "launch.h"

namespace emu {
namespace {

struct Device {
  explicit Device(const Chip& chip) : chip(chip), memory(chip.memory_bytes) {}

  Chip chip;
  GlobalMemory memory;
  LaunchOptions options;
  int64_t now_ns = 0, last_launch_ns = 0;
  bool replaying = false;
  std::optional<Fault> stream_fault;
  std::deque<int64_t> events;
};

std::optional<Device> the_device;
std::string recent_error;

Device& TheDevice() {
  if (!the_device) throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "aclInit was not called");
  return *the_device;
}

template <class Call>
aclError Attempt(Call call) {
  try {
    call();
    return ACL_SUCCESS;
  } catch (const Fault& fault) {
    recent_error = fault.message;
    return fault.code;
  } catch (const std::bad_alloc&) {
    recent_error = "the host has no memory left for the emulator";
    return ACL_ERROR_RT_MEMORY_ALLOCATION;
  }
}

void Require(bool holds, aclError code, const char* otherwise) {
  if (!holds) throw Fault{code, otherwise};
}

}  // namespace

// As on a card, a launch reports nothing, and its fault shows at the next synchronisation.
void Launch(Grid grid, void (*run)(const void*), const void* closure) {
  Device& device = TheDevice();
  const aclError error = Attempt([&] {
    if (!device.replaying) {
      device.last_launch_ns =
          RunLaunch(device.chip, device.memory, device.options, grid, [&] { run(closure); });
    }
    device.now_ns += device.last_launch_ns;
  });
  if (error != ACL_SUCCESS && !device.stream_fault) device.stream_fault = {error, recent_error};
}

}  // namespace emu

using emu::Attempt;
using emu::Require;
using emu::TheDevice;

aclError aclInit(const char*) {
  return Attempt([] {
    const char* table = std::getenv("TILESWEEP_EMULATOR_CHIP");
    emu::the_device.emplace(emu::ParseChip(table ? table : ""));
  });
}

const char* aclGetRecentErrMsg() { return emu::recent_error.c_str(); }

const char* aclrtGetSocName() {
  return emu::the_device ? emu::the_device->chip.name.c_str() : nullptr;
}

aclError aclrtSetDevice(int32_t device) {
  return Attempt(
      [&] { Require(device == 0, ACL_ERROR_RT_INVALID_DEVICEID, "the emulator is device 0"); });
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  return Attempt([&] {
    Require(attribute == ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
            "not emulated: this device attribute");
    *value = TheDevice().chip.cube_cores;
  });
}

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy) {
  return Attempt([&] { *address = TheDevice().memory.Allocate(bytes); });
}

aclError aclrtFree(void* address) {
  return Attempt([&] { TheDevice().memory.Free(address); });
}

aclError aclrtMemcpy(void* dst, size_t dst_bytes, const void* src, size_t bytes,
                     aclrtMemcpyKind kind) {
  return Attempt([&] {
    Require(bytes <= dst_bytes, ACL_ERROR_RT_PARAM_INVALID, "the copy exceeds its destination");
    TheDevice().memory.CheckHostAccess(kind == ACL_MEMCPY_HOST_TO_DEVICE ? dst : src, bytes);
    std::memcpy(dst, src, bytes);
  });
}

aclError aclrtMemset(void* address, size_t max_bytes, int32_t value, size_t bytes) {
  return Attempt([&] {
    Require(bytes <= max_bytes, ACL_ERROR_RT_PARAM_INVALID, "the fill exceeds its destination");
    TheDevice().memory.CheckHostAccess(address, bytes);
    std::memset(address, value, bytes);
  });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return Attempt([&] { *stream = &TheDevice(); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) {
  return Attempt([] {
    if (const auto fault = std::exchange(TheDevice().stream_fault, std::nullopt)) throw *fault;
  });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) {
  return Attempt([&] { *event = &TheDevice().events.emplace_back(); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream) {
  return Attempt([&] { *static_cast<int64_t*>(event) = TheDevice().now_ns; });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
  *ms = (*static_cast<int64_t*>(end) - *static_cast<int64_t*>(start)) / 1e6;
  return ACL_SUCCESS;
}

aclError emuConfineKernels(void* address, size_t bytes, bool writable) {
  return Attempt([&] { TheDevice().memory.Confine(address, bytes, writable); });
}

void emuReplayLaunches(bool on) { TheDevice().replaying = on; }

// For tilesweep/measure/device.py, before each call of a kernel.
extern "C" EMU_API void emuComputeSample(bool on) {
  TheDevice().options.sampled = on;
  TheDevice().memory.ForgetNotComputed();
}

// Only tilesweep/measure/clock_worker.py calls these two. They are calls, and not variables of the
// environment, so that a sweep's worker can't inherit them.

extern "C" EMU_API void emuRunClockOnly() { TheDevice().options.clock_only = true; }

extern "C" EMU_API void emuTraceLaunches(const char* path, uint64_t instructions) {
  TheDevice().options.trace.emplace(path, instructions);
}
