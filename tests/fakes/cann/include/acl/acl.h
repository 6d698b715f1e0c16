// The emulator's ACL, and what a card's has besides.
#pragma once

#include "../emulated_acl.h"

enum aclrtCmoType { ACL_RT_CMO_TYPE_PREFETCH = 0 };

extern "C" {
aclError aclrtCmoAsync(void*, size_t, aclrtCmoType, aclrtStream);
aclError aclrtSetOpExecuteTimeOut(uint32_t seconds);
}
