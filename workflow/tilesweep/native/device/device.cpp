// A thin C library over ACL: guarded buffers, one checked launch, and the timing loop.
//
// tilesweep/measure/device.py calls it. Each function returns an ACL error code, 0 for success.
#include <acl/acl.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "api.h"

#ifndef TILESWEEP_EMULATOR
static aclError emuConfineKernels(void*, size_t, bool) { return ACL_SUCCESS; }
static void emuReplayLaunches(bool) {}
#endif

// A kernel's exported launch function, with its arguments.
struct TsCall {
  TsLaunch launch;
  const int64_t* shape;
  uint8_t* const* operands;
  uint8_t* workspace;
};

namespace {

// A multiple of 512, so that a buffer is as aligned as its allocation.
constexpr uint64_t kGuardBytes = 16384;
// NaN or huge in every floating-point type, so that reading a guard band spoils the result.
constexpr uint8_t kGuardValue = 0x7F;
// The worker's parent keeps the deadline, and ends the process when it passes.
constexpr int32_t kNoTimeout = -1;

aclrtStream ts_stream;
aclrtEvent ts_start, ts_end;
uint32_t ts_cores;
// Where mixed kernels keep their cross-core flags. The emulator and the 950 need none.
uint64_t ts_sync_address;

}  // namespace

#ifdef TILESWEEP_CANN
#include "card.h"
#else
// The emulator starts each launch with a cold L2.
static aclError EnqueueFlush(aclrtStream) { return ACL_SUCCESS; }
static aclError TakeLastError() { return ACL_SUCCESS; }
#endif

namespace {

aclError Enqueue(const TsCall& call) {
  TakeLastError();
  call.launch(call.shape, call.operands, call.workspace, ts_cores, ts_stream, ts_sync_address);
  return TakeLastError();
}

aclError TimeOneLaunch(const TsCall& call, double* time_us) {
  // With no wait after the flush, the host queues the launch while the card is still busy.
  TS_TRY(EnqueueFlush(ts_stream));
  TS_TRY(aclrtRecordEvent(ts_start, ts_stream));
  TS_TRY(Enqueue(call));
  TS_TRY(aclrtRecordEvent(ts_end, ts_stream));
  TS_TRY(aclrtSynchronizeStreamWithTimeout(ts_stream, kNoTimeout));
  float ms = 0;
  TS_TRY(aclrtEventElapsedTime(&ms, ts_start, ts_end));
  *time_us = 1000.0 * ms;
  return ACL_SUCCESS;
}

}  // namespace

// `cores` comes in as the chip's usual count, for a CANN that may be too old to ask.
TS_API int ts_open(int32_t device, uint32_t* cores) {
  TS_TRY(aclInit(nullptr));
  TS_TRY(aclrtSetDevice(device));
  TS_TRY(aclrtCreateStream(&ts_stream));
  TS_TRY(aclrtCreateEventWithFlag(&ts_start, ACL_EVENT_TIME_LINE));
  TS_TRY(aclrtCreateEventWithFlag(&ts_end, ACL_EVENT_TIME_LINE));
  int64_t count = *cores;
#if !defined(TILESWEEP_CANN) || TILESWEEP_CANN >= 805
  TS_TRY(aclrtGetDeviceInfo(device, ACL_DEV_ATTR_AICORE_CORE_NUM, &count));
#endif
  *cores = ts_cores = count;
  return ACL_SUCCESS;
}

TS_API const char* ts_chip_name() { return aclrtGetSocName(); }

TS_API const char* ts_last_error() { return aclGetRecentErrMsg(); }

// Allocates `bytes` between two guard bands.
TS_API int ts_allocate(uint64_t bytes, bool writable, uint8_t** buffer) {
  void* allocation = nullptr;
  TS_TRY(aclrtMalloc(&allocation, bytes + 2 * kGuardBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  *buffer = static_cast<uint8_t*>(allocation) + kGuardBytes;
  for (uint8_t* band : {*buffer - kGuardBytes, *buffer + bytes}) {
    TS_TRY(aclrtMemset(band, kGuardBytes, kGuardValue, kGuardBytes));
  }
  return emuConfineKernels(*buffer, bytes, writable);
}

TS_API int ts_free(uint8_t* buffer) { return aclrtFree(buffer - kGuardBytes); }

TS_API int ts_upload(uint8_t* buffer, const void* host, uint64_t bytes) {
  return aclrtMemcpy(buffer, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}

TS_API int ts_download(void* host, const uint8_t* buffer, uint64_t bytes) {
  return aclrtMemcpy(host, bytes, buffer, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
}

TS_API int ts_fill(uint8_t* buffer, int32_t value, uint64_t bytes) {
  return aclrtMemset(buffer, bytes, value, bytes);
}

TS_API int ts_check_guards(const uint8_t* buffer, uint64_t bytes, bool* intact) {
  std::vector<uint8_t> bands(2 * kGuardBytes);
  TS_TRY(ts_download(bands.data(), buffer - kGuardBytes, kGuardBytes));
  TS_TRY(ts_download(bands.data() + kGuardBytes, buffer + bytes, kGuardBytes));
  *intact = std::count(bands.begin(), bands.end(), kGuardValue) == 2 * kGuardBytes;
  return ACL_SUCCESS;
}

TS_API int ts_run(const TsCall* call, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) TS_TRY(Enqueue(*call));
  return aclrtSynchronizeStreamWithTimeout(ts_stream, kNoTimeout);
}

// Times `count` repeats of the call that ts_run last made.
TS_API int ts_time(const TsCall* call, uint32_t count, double* times_us) {
  emuReplayLaunches(true);
  aclError error = ACL_SUCCESS;
  for (uint32_t i = 0; i < count && error == ACL_SUCCESS; ++i) {
    error = TimeOneLaunch(*call, &times_us[i]);
  }
  emuReplayLaunches(false);
  return error;
}
