// Like MSPTI, it has records only once they are drained, and then flushed.
#include <chrono>
#include <cstring>
#include <utility>

#include "card.h"

namespace {

StandInLend lend;
StandInTakeBack take_back;
std::vector<msptiActivityKernel> drained;
std::chrono::steady_clock::time_point enabled;

}  // namespace

msptiResult msptiSubscribe(msptiSubscriberHandle*, void*, void*) { return MSPTI_SUCCESS; }

msptiResult msptiActivityRegisterCallbacks(StandInLend request, StandInTakeBack complete) {
  lend = request;
  take_back = complete;
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityEnable(msptiActivityKind) {
  enabled = std::chrono::steady_clock::now();
  tracing = !Setting("STANDIN_MSPTI_SILENT", 0);
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityDisable(msptiActivityKind) {
  static int batches;
  tracing = false;
  drained = std::exchange(card_log, {});
  const std::chrono::duration<double> lag(Setting("STANDIN_MSPTI_LAG_S", 0));
  if (std::chrono::steady_clock::now() < enabled + lag) drained.clear();
  const int every = Setting("STANDIN_MSPTI_LOSES_EVERY", 0);
  if (every && drained.size() >= 10 && batches++ % every == 0) drained.pop_back();
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityFlushAll(uint32_t) {
  uint8_t* buffer;
  size_t bytes, most_records, valid_bytes = drained.size() * sizeof(msptiActivityKernel);
  lend(&buffer, &bytes, &most_records);
  std::memcpy(buffer, drained.data(), valid_bytes);
  drained.clear();
  take_back(buffer, bytes, valid_bytes);
  return MSPTI_SUCCESS;
}

msptiResult msptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, msptiActivity** record) {
  const size_t at = *record ? (uint8_t*)*record - buffer + sizeof(msptiActivityKernel) : 0;
  *record = reinterpret_cast<msptiActivity*>(buffer + at);
  return at < bytes ? MSPTI_SUCCESS : MSPTI_ERROR_MAX_LIMIT_REACHED;
}
