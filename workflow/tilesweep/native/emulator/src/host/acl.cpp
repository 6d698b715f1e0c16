// ACL's devices and contexts, and the emulator's own switches.
#include "acl/acl.h"

#include "device.h"
#include "opdev/host_float16.h"

using emu::Attempt;
using emu::Device;
using emu::Require;

namespace {

// CANN's runtime has room for this many in a machine.
constexpr int32_t kMostDevices = 64;

}  // namespace

aclError aclFinalize() { return ACL_SUCCESS; }

// It knows no infinity and no NaN, and reads the highest exponent as any other.
float aclFloat16ToFloat(aclFloat16 value) {
  const bool highest = (value & 0x7C00) == 0x7C00;
  return highest ? 2 * emu::HalfFormat::Decode(value - 0x400) : emu::HalfFormat::Decode(value);
}

aclFloat16 aclFloatToFloat16(float value) { return emu::HostHalfFormat::Encode(value); }

aclError aclrtSetDevice(int32_t number) {
  return Attempt([&](Device& device) {
    Require(number >= 0 && number < kMostDevices, ACL_ERROR_RT_INVALID_DEVICEID,
            "a device's number is from 0 to 63");
    device.number = number;
  });
}

aclError aclrtGetDevice(int32_t* number) {
  return Attempt([&](Device& device) {
    RequireContext(device);
    *number = device.number.value_or(0);
  });
}

aclError aclrtResetDevice(int32_t) {
  return Attempt([](Device& device) { device.streams.SynchroniseAll(); });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  *count = 1;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  const auto value_of = [attribute](const emu::Chip& chip) {
    switch (attribute) {
      case ACL_DEV_ATTR_AICORE_CORE_NUM:
      case ACL_DEV_ATTR_CUBE_CORE_NUM:
        return chip.cube_cores;
      case ACL_DEV_ATTR_VECTOR_CORE_NUM:
        return 2 * chip.cube_cores;
      case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
        return chip.memory_bytes;
      case ACL_DEV_ATTR_L2_CACHE_SIZE:
        return chip.l2_bytes;
    }
    throw emu::Fault{ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "not emulated: this device attribute"};
  };
  return emu::AttemptAndLog([&](Device& device) { *value = value_of(device.chip); });
}

const char* aclrtGetSocName() {
  const char* name = nullptr;
  Attempt([&](Device& device) { name = device.chip.name.c_str(); });
  return name;
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
  *mode = ACL_HOST;
  return ACL_SUCCESS;
}

// The emulator keeps the cross-core flags itself, so any address but 0 will do.
aclError aclrtGetHardwareSyncAddr(void** address) { return aclrtGetCurrentContext(address); }

aclError aclrtCreateContext(aclrtContext* context, int32_t number) {
  const aclError error = aclrtSetDevice(number);
  return error != ACL_SUCCESS ? error : aclrtGetCurrentContext(context);
}

aclError aclrtDestroyContext(aclrtContext context) { return aclrtSetCurrentContext(context); }

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Attempt([&](Device& device) {
    Require(context == &device, ACL_ERROR_INVALID_PARAM, "that is not a context");
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Attempt([&](Device& device) {
    RequireContext(device);
    *context = &device;
  });
}

aclError emuConfineKernels(void* address, size_t bytes, bool writable) {
  return Attempt([&](Device& device) { device.memory.Confine(address, bytes, writable); });
}

void emuReplayLaunches(bool on) {
  Attempt([&](Device& device) { device.replaying = on; });
}

// For measure/worker/device_library.py, before each call of a kernel.
extern "C" EMU_API void emuComputeSample(bool on) {
  Attempt([&](Device& device) {
    device.options.sampled = on;
    device.memory.ForgetNotComputed();
  });
}

// Only backends/ascend/emulator/clock_worker.py calls these two. They are calls, and not variables
// of the environment, so that a sweep's worker can't inherit them.

extern "C" EMU_API void emuRunClockOnly() {
  Attempt([](Device& device) { device.options.clock_only = true; });
}

extern "C" EMU_API void emuTraceLaunches(const char* path, uint64_t instructions) {
  Attempt([&](Device& device) { device.options.trace.emplace(path, instructions); });
}
