// How programs for an older CANN get the address that aclrtGetHardwareSyncAddr gives.
#pragma once

#include "acl/acl.h"

using rtError_t = int32_t;
constexpr rtError_t RT_ERROR_NONE = 0;

inline rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes) {
  *bytes = 32;
  return aclrtGetHardwareSyncAddr(reinterpret_cast<void**>(address));
}
