// Kernels' durations from the card's own task log, through MSPTI.
//
// tilesweep/measure/card.py calls it. Each function returns an MSPTI result, 0 for success.
#include <mspti.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "api.h"

namespace {

// MSPTI warns of anything smaller.
constexpr size_t kBufferBytes = 2 << 20;

// MSPTI may hand a buffer back on a thread of its own.
std::mutex ts_mutex;
std::vector<std::pair<uint64_t, uint64_t>> ts_spans_ns;

void Lend(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *bytes = *buffer ? kBufferBytes : 0;
  *most_records = 0;
}

void TakeBack(uint8_t* buffer, size_t, size_t valid_bytes) {
  const std::lock_guard<std::mutex> lock(ts_mutex);
  msptiActivity* record = nullptr;
  while (msptiActivityGetNextRecord(buffer, valid_bytes, &record) == MSPTI_SUCCESS) {
    if (record->kind != MSPTI_ACTIVITY_KIND_KERNEL) continue;
    const auto* kernel = reinterpret_cast<const msptiActivityKernel*>(record);
    ts_spans_ns.emplace_back(uint64_t{kernel->start}, uint64_t{kernel->end});
  }
  std::free(buffer);
}

}  // namespace

TS_API int ts_trace_open() {
  static msptiSubscriberHandle subscriber;
  TS_TRY(msptiSubscribe(&subscriber, nullptr, nullptr));
  return msptiActivityRegisterCallbacks(Lend, TakeBack);
}

TS_API int ts_trace_begin() { return msptiActivityEnable(MSPTI_ACTIVITY_KIND_KERNEL); }

// Counts the kernels that ran since ts_trace_begin, and gives the durations of the first `room`.
TS_API int ts_trace_end(double* times_us, uint32_t room, uint32_t* count) {
  // Disabling asks for the rest of the card's log, and flushing drains only the host's buffers.
  TS_TRY(msptiActivityDisable(MSPTI_ACTIVITY_KIND_KERNEL));
  TS_TRY(msptiActivityFlushAll(1));
  const std::lock_guard<std::mutex> lock(ts_mutex);
  std::sort(ts_spans_ns.begin(), ts_spans_ns.end());
  *count = ts_spans_ns.size();
  for (uint32_t i = 0; i < std::min(room, *count); ++i) {
    times_us[i] = static_cast<int64_t>(ts_spans_ns[i].second - ts_spans_ns[i].first) / 1000.0;
  }
  ts_spans_ns.clear();
  return MSPTI_SUCCESS;
}
