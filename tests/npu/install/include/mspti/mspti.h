#pragma once

#include <cstddef>
#include <cstdint>

enum msptiResult { MSPTI_SUCCESS = 0, MSPTI_ERROR_MAX_LIMIT_REACHED = 3 };
enum msptiActivityKind { MSPTI_ACTIVITY_KIND_KERNEL = 2 };
using msptiSubscriberHandle = void*;

struct msptiActivity {
  msptiActivityKind kind;
};

struct msptiActivityKernel {
  msptiActivityKind kind;
  uint64_t start, end;
};

using StandInLend = void (*)(uint8_t**, size_t*, size_t*);
using StandInTakeBack = void (*)(uint8_t*, size_t, size_t);

extern "C" {
msptiResult msptiSubscribe(msptiSubscriberHandle*, void* callback, void* data);
msptiResult msptiActivityRegisterCallbacks(StandInLend, StandInTakeBack);
msptiResult msptiActivityEnable(msptiActivityKind);
msptiResult msptiActivityDisable(msptiActivityKind);
msptiResult msptiActivityFlushAll(uint32_t);
msptiResult msptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes, msptiActivity**);
}
