// The emulator's ACL, and what a card's has besides.
#pragma once

#include "../emulated_acl.h"

constexpr auto ACL_MEMCPY_DEVICE_TO_DEVICE = aclrtMemcpyKind(3);
enum aclrtCmoType { ACL_RT_CMO_TYPE_PREFETCH = 0 };
enum aclDataType { ACL_FLOAT = 0, ACL_FLOAT16 = 1, ACL_BF16 = 27 };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL = 0 };
enum aclFormat { ACL_FORMAT_ND = 2 };

extern "C" {
aclError aclrtMemcpyAsync(void*, size_t, const void*, size_t, aclrtMemcpyKind, aclrtStream);
aclError aclrtCmoAsync(void*, size_t, aclrtCmoType, aclrtStream);
aclError aclrtGetLastError(aclrtLastErrLevel);
aclError aclrtSetOpExecuteTimeOut(uint32_t seconds);
aclError aclrtGetHardwareSyncAddr(void** address);
}
