// What only a card needs. device.cpp includes it when TILESWEEP_CANN is defined: 805 for CANN 8.5.
#pragma once

#include <cstdio>

#if TILESWEEP_CANN < 805
// From libruntime, whose headers are not CANN's public ones.
extern "C" int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes);
#endif

namespace {

// A source, a destination and a buffer to prefetch, each the size of L2. Unset for a warm cache.
void* ts_flush_buffers[3];
int64_t ts_flush_bytes;
// The kernel of l2_reader.cpp, or null where it doesn't work.
TsLaunch ts_read_on_all_cores;
aclError ts_first_prefetch_error;

// Returns and clears the error of this thread's last failed call, which is all that a launch
// leaves.
aclError TakeLastError() {
#if TILESWEEP_CANN < 805
  return ACL_SUCCESS;
#else
  return aclrtGetLastError(ACL_RT_THREAD_LEVEL);
#endif
}

// The read and the copy push the kernel's data out of L2. The prefetch replaces the copy's dirty
// lines with clean ones, so that the next kernel doesn't pay for writing them back. L2 is cold
// without it, so its failure is only logged.
aclError EnqueueFlush(aclrtStream stream) {
  if (ts_flush_bytes == 0) return ACL_SUCCESS;
  const auto [source, destination, prefetched] = ts_flush_buffers;
  if (ts_read_on_all_cores) {
    TakeLastError();
    ts_read_on_all_cores(&ts_flush_bytes, nullptr, static_cast<uint8_t*>(source), ts_cores, stream,
                         0);
    TS_TRY(TakeLastError());
  }
  TS_TRY(aclrtMemcpyAsync(destination, ts_flush_bytes, source, ts_flush_bytes,
                          ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
  const aclError error =
      aclrtCmoAsync(prefetched, ts_flush_bytes, ACL_RT_CMO_TYPE_PREFETCH, stream);
  if (error != ACL_SUCCESS && ts_first_prefetch_error == ACL_SUCCESS) {
    ts_first_prefetch_error = error;
    std::fprintf(stderr, "L2 is flushed without its prefetch, which gave ACL %d\n", error);
  }
  return ACL_SUCCESS;
}

}  // namespace

// From now on, flushes L2 before each timed launch. `reader` may be null.
TS_API int ts_flush_before_timing(uint64_t l2_bytes, TsLaunch reader) {
  for (void*& buffer : ts_flush_buffers) {
    TS_TRY(aclrtMalloc(&buffer, l2_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  }
  ts_flush_bytes = l2_bytes;
  ts_read_on_all_cores = reader;
  return ACL_SUCCESS;
}

TS_API int ts_prefetch_error() { return ts_first_prefetch_error; }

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
