#pragma once

#include <cstddef>
#include <cstdint>

enum msptiResult {
  MSPTI_SUCCESS = 0,
  MSPTI_ERROR_INVALID_PARAMETER = 1,
  MSPTI_ERROR_MAX_LIMIT_REACHED = 3,
};
enum msptiActivityKind {
  MSPTI_ACTIVITY_KIND_KERNEL = 2,
  MSPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION = 8,
};
enum msptiExternalCorrelationKind { MSPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0 = 2 };
using msptiSubscriberHandle = void*;

struct msptiActivity {
  msptiActivityKind kind;
};

struct msptiActivityKernel {
  msptiActivityKind kind;
  uint64_t start, end, correlationId;
};

struct msptiActivityExternalCorrelation {
  msptiActivityKind kind;
  msptiExternalCorrelationKind externalKind;
  uint64_t externalId, correlationId;
};

using StandInLend = void (*)(uint8_t**, size_t*, size_t*);
using StandInTakeBack = void (*)(uint8_t*, size_t, size_t);

extern "C" {
msptiResult msptiSubscribe(msptiSubscriberHandle*, void* callback, void* data);
msptiResult msptiActivityRegisterCallbacks(StandInLend, StandInTakeBack);
msptiResult msptiActivityEnable(msptiActivityKind);
msptiResult msptiActivityDisable(msptiActivityKind);
msptiResult msptiActivityPushExternalCorrelationId(msptiExternalCorrelationKind, uint64_t id);
msptiResult msptiActivityPopExternalCorrelationId(msptiExternalCorrelationKind, uint64_t* id);
msptiResult msptiActivityFlushAll(uint32_t);
msptiResult msptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes, msptiActivity**);
}
