// The part of ACL, the NPU's host API, that the emulator implements. Names, signatures and values
// are those of CANN's acl/acl.h, so that the device library compiles against either.
#pragma once

#include <cstddef>
#include <cstdint>

#define TILESWEEP_EMULATOR 1

using aclError = int;
using aclrtStream = void*;
using aclrtEvent = void*;

constexpr aclError ACL_SUCCESS = 0;
constexpr aclError ACL_ERROR_RT_PARAM_INVALID = 107000;
constexpr aclError ACL_ERROR_RT_INVALID_DEVICEID = 107001;
constexpr aclError ACL_ERROR_RT_FEATURE_NOT_SUPPORT = 207000;
constexpr aclError ACL_ERROR_RT_MEMORY_ALLOCATION = 207001;
// The emulator's own: a race, a deadlock or a bad address, which a card might not notice.
constexpr aclError ACL_ERROR_EMULATOR_HAZARD = 599001;

constexpr uint32_t ACL_EVENT_TIME_LINE = 8;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST = 0 };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST = 2 };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM = 101 };

#pragma GCC visibility push(default)
extern "C" {

// Reads the chip's table from $TILESWEEP_EMULATOR_CHIP.
aclError aclInit(const char* config_path);
const char* aclGetRecentErrMsg();
const char* aclrtGetSocName();
aclError aclrtSetDevice(int32_t device);
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value);

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* address);
aclError aclrtMemcpy(void* dst, size_t dst_bytes, const void* src, size_t bytes,
                     aclrtMemcpyKind kind);
aclError aclrtMemset(void* address, size_t max_bytes, int32_t value, size_t bytes);

aclError aclrtCreateStream(aclrtStream* stream);
// A launch runs to its end before it returns, so this never waits; it reports the launch's fault.
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout_ms);

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end);

// Not in ACL. Confines kernels to this part of an allocation, so that touching a guard band or
// writing to an input is reported with the kernel's source line.
aclError emuConfineKernels(void* address, size_t bytes, bool writable);
// Not in ACL. While on, a launch is taken to repeat the last one, and only advances the clock.
void emuReplayLaunches(bool on);
}
#pragma GCC visibility pop
