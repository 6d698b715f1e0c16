// What only a card needs. device.cpp includes it when TILESWEEP_CANN is defined: 805 for CANN 8.5.
#pragma once

#if TILESWEEP_CANN < 805
// From libruntime, whose headers are not CANN's public ones.
extern "C" int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes);
#endif

namespace {

// A source, a destination and a buffer to prefetch, each the size of L2. Unset for a warm cache.
void* ts_flush_buffers[3];
uint64_t ts_flush_bytes;

// The copy pushes the kernel's data out of L2, and the prefetch replaces the copy's dirty lines
// with clean ones, so that the next kernel doesn't pay for writing them back.
aclError EnqueueFlush(aclrtStream stream) {
  if (ts_flush_bytes == 0) return ACL_SUCCESS;
  const auto [source, destination, prefetched] = ts_flush_buffers;
  TS_TRY(aclrtMemcpyAsync(destination, ts_flush_bytes, source, ts_flush_bytes,
                          ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
  return aclrtCmoAsync(prefetched, ts_flush_bytes, ACL_RT_CMO_TYPE_PREFETCH, stream);
}

// Returns and clears the error of this thread's last failed call, which is all that a launch
// leaves.
aclError TakeLastError() {
#if TILESWEEP_CANN < 805
  return ACL_SUCCESS;
#else
  return aclrtGetLastError(ACL_RT_THREAD_LEVEL);
#endif
}

}  // namespace

// From now on, flushes L2 before each timed launch.
TS_API int ts_flush_before_timing(uint64_t l2_bytes) {
  for (void*& buffer : ts_flush_buffers) {
    TS_TRY(aclrtMalloc(&buffer, l2_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  }
  ts_flush_bytes = l2_bytes;
  return ACL_SUCCESS;
}

// For A2 and A3 only.
TS_API int ts_find_sync_address() {
#if TILESWEEP_CANN < 805
  uint32_t bytes = 0;
  return rtGetC2cCtrlAddr(&ts_sync_address, &bytes);
#else
  void* address = nullptr;
  TS_TRY(aclrtGetHardwareSyncAddr(&address));
  ts_sync_address = reinterpret_cast<uint64_t>(address);
  return ACL_SUCCESS;
#endif
}

// Has the card itself end a kernel that hangs, which by default takes it 18 minutes.
TS_API int ts_limit_kernels(uint32_t seconds) { return aclrtSetOpExecuteTimeOut(seconds); }
