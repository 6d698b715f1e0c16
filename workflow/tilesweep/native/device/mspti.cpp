// Kernels' durations from the card's own task log, through MSPTI.
//
// The log arrives late, and has every kernel that the process ran. So each timed launch gets a
// number, which MSPTI ties to its kernels as their external correlation id.
//
// tilesweep/measure/mspti.py calls it. Functions that return an int give an MSPTI result, 0 for
// success.
#include <mspti.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "api.h"

namespace {

// MSPTI warns of anything smaller.
constexpr size_t kBufferBytes = 2 << 20;
constexpr auto kLaunchNumber = MSPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;

struct KernelRecord {
  uint64_t correlation_id;
  double time_us;
};

// Launches are numbered through the life of the process, so that no two batches share a number.
TsLaunch ts_launch;
uint64_t ts_next_launch, ts_first_launch_of_batch;

// MSPTI may hand a buffer back on a thread of its own.
std::mutex ts_mutex;
std::vector<KernelRecord> ts_kernels;
std::unordered_map<uint64_t, uint64_t> ts_launch_by_correlation_id;

void Lend(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *bytes = *buffer ? kBufferBytes : 0;
  *most_records = 0;
}

void TakeBack(uint8_t* buffer, size_t, size_t valid_bytes) {
  const std::lock_guard<std::mutex> lock(ts_mutex);
  msptiActivity* record = nullptr;
  while (msptiActivityGetNextRecord(buffer, valid_bytes, &record) == MSPTI_SUCCESS) {
    if (record->kind == MSPTI_ACTIVITY_KIND_KERNEL) {
      const auto* kernel = reinterpret_cast<const msptiActivityKernel*>(record);
      const auto time_ns = static_cast<int64_t>(kernel->end - kernel->start);
      ts_kernels.push_back({kernel->correlationId, time_ns / 1000.0});
    } else if (record->kind == MSPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
      const auto* tie = reinterpret_cast<const msptiActivityExternalCorrelation*>(record);
      if (tie->externalKind != kLaunchNumber) continue;
      ts_launch_by_correlation_id[uint64_t{tie->correlationId}] = tie->externalId;
    }
  }
  std::free(buffer);
}

}  // namespace

// Starts tracing, for the rest of the process's life.
TS_API int ts_trace_open() {
  static msptiSubscriberHandle subscriber;
  TS_TRY(msptiSubscribe(&subscriber, nullptr, nullptr));
  TS_TRY(msptiActivityRegisterCallbacks(Lend, TakeBack));
  TS_TRY(msptiActivityEnable(MSPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION));
  return msptiActivityEnable(MSPTI_ACTIVITY_KIND_KERNEL);
}

// Forgets the last batch, and starts one in which ts_trace_launch calls `launch`.
TS_API void ts_trace_begin(TsLaunch launch) {
  const std::lock_guard<std::mutex> lock(ts_mutex);
  ts_launch = launch;
  ts_first_launch_of_batch = ts_next_launch;
  ts_kernels.clear();
  ts_launch_by_correlation_id.clear();
}

// A TsLaunch that makes the batch's launch under the next number. If MSPTI refuses the number, the
// launch has no records.
TS_API void ts_trace_launch(const int64_t* shape, uint8_t* const* operands, uint8_t* workspace,
                            uint32_t cores, void* stream, uint64_t sync_address) {
  uint64_t number = ts_next_launch++;
  msptiActivityPushExternalCorrelationId(kLaunchNumber, number);
  ts_launch(shape, operands, workspace, cores, stream, sync_address);
  msptiActivityPopExternalCorrelationId(kLaunchNumber, &number);
}

// Calls `take` for each of the batch's kernels whose record has reached the host. The batch's first
// launch is 0.
TS_API int ts_trace_read(void (*take)(uint32_t launch, double time_us)) {
  // This empties only the host's buffers, and doesn't wait for the card's log.
  TS_TRY(msptiActivityFlushAll(1));
  const std::lock_guard<std::mutex> lock(ts_mutex);
  for (const KernelRecord& kernel : ts_kernels) {
    const auto tie = ts_launch_by_correlation_id.find(kernel.correlation_id);
    if (tie != ts_launch_by_correlation_id.end() && tie->second >= ts_first_launch_of_batch) {
      take(tie->second - ts_first_launch_of_batch, kernel.time_us);
    }
  }
  return MSPTI_SUCCESS;
}

// Asks the driver for the log that it holds. MSPTI does that only on being disabled, and only from
// 26.1 on.
TS_API int ts_trace_flush_driver() {
  TS_TRY(msptiActivityDisable(MSPTI_ACTIVITY_KIND_KERNEL));
  return msptiActivityEnable(MSPTI_ACTIVITY_KIND_KERNEL);
}
