// MSPTI as CANN 8.5 and 9.0 have it, at its slowest: the card's log arrives only when no kernel has
// run for 20 ms. Disabling neither fetches the log nor forgets the launches that are in it.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>

#include "card.h"

namespace {

using HostClock = std::chrono::steady_clock;

StandInLend lend;
StandInTakeBack take_back;
bool traces_kernels, traces_correlations;
std::vector<uint64_t> external_ids;
uint64_t correlation_id;

// Kernels whose records are on their way, and when the last of them ran.
std::deque<msptiActivityKernel> card_log;
HostClock::time_point last_kernel;
// The records that the next flush hands over.
std::vector<uint8_t> arrived;

template <typename Record>
void Append(const Record& record) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(&record);
  arrived.insert(arrived.end(), bytes, bytes + sizeof(record));
}

// Numbers one call of the runtime. Its external id, if it has one, is recorded at once.
uint64_t Correlate() {
  ++correlation_id;
  if (traces_correlations && !external_ids.empty()) {
    Append(msptiActivityExternalCorrelation{MSPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                            MSPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0,
                                            external_ids.back(), correlation_id});
  }
  return correlation_id;
}

// Moves records from the card's log to the host, which drops them if tracing is off.
void Deliver() {
  static int long_logs;
  if (card_log.empty()) return;
  Log("delivery");
  const int every = Setting("STANDIN_MSPTI_LOSES_EVERY", 0);
  const size_t from_end = Setting("STANDIN_MSPTI_LOSES_FROM_END", 1);
  if (every && card_log.size() >= std::max<size_t>(10, from_end) && long_logs++ % every == 0) {
    card_log.erase(card_log.end() - from_end);
  }
  for (int room = Setting("STANDIN_MSPTI_RECORDS_AT_ONCE", 1e9); room && card_log.size(); --room) {
    if (traces_kernels) Append(card_log.front());
    card_log.pop_front();
  }
}

void DeliverIfDue() {
  const std::chrono::duration<double> lag(Setting("STANDIN_MSPTI_LAG_S", 0.02));
  if (HostClock::now() - last_kernel >= lag) Deliver();
}

}  // namespace

void TraceKernel(uint64_t start_ns, uint64_t end_ns) {
  if (!traces_kernels || Setting("STANDIN_MSPTI_SILENT", 0)) return;
  // The launch call has a number of its own, which no kernel's record carries.
  Correlate();
  end_ns += 1000 * Setting("STANDIN_MSPTI_ADDS_US", 0);
  card_log.push_back({MSPTI_ACTIVITY_KIND_KERNEL, start_ns, end_ns, Correlate()});
  last_kernel = HostClock::now();
}

msptiResult msptiSubscribe(msptiSubscriberHandle*, void*, void*) { return MSPTI_SUCCESS; }

msptiResult msptiActivityRegisterCallbacks(StandInLend request, StandInTakeBack complete) {
  lend = request;
  take_back = complete;
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityEnable(msptiActivityKind kind) {
  DeliverIfDue();
  if (kind == MSPTI_ACTIVITY_KIND_KERNEL) Log("enable");
  (kind == MSPTI_ACTIVITY_KIND_KERNEL ? traces_kernels : traces_correlations) = true;
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityDisable(msptiActivityKind kind) {
  // As MSPTI does from 26.1 on.
  if (Setting("STANDIN_MSPTI_DISABLE_DELIVERS", 0)) Deliver();
  DeliverIfDue();
  (kind == MSPTI_ACTIVITY_KIND_KERNEL ? traces_kernels : traces_correlations) = false;
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityPushExternalCorrelationId(msptiExternalCorrelationKind, uint64_t id) {
  CatchUp();
  external_ids.push_back(id);
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityPopExternalCorrelationId(msptiExternalCorrelationKind, uint64_t* id) {
  if (!id || external_ids.empty()) return MSPTI_ERROR_INVALID_PARAMETER;
  CatchUp();
  *id = external_ids.back();
  external_ids.pop_back();
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityFlushAll(uint32_t) {
  DeliverIfDue();
  if (arrived.empty()) return MSPTI_SUCCESS;
  uint8_t* buffer;
  size_t bytes, most_records;
  lend(&buffer, &bytes, &most_records);
  if (arrived.size() > bytes) std::abort();
  std::memcpy(buffer, arrived.data(), arrived.size());
  take_back(buffer, bytes, arrived.size());
  arrived.clear();
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, msptiActivity** record) {
  uint8_t* next = buffer;
  if (*record) {
    const bool kernel = (*record)->kind == MSPTI_ACTIVITY_KIND_KERNEL;
    next = reinterpret_cast<uint8_t*>(*record) +
           (kernel ? sizeof(msptiActivityKernel) : sizeof(msptiActivityExternalCorrelation));
  }
  *record = reinterpret_cast<msptiActivity*>(next);
  return next < buffer + bytes ? MSPTI_SUCCESS : MSPTI_ERROR_MAX_LIMIT_REACHED;
}
