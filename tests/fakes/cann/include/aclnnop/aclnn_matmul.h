#pragma once

#include <acl/acl.h>

using aclnnStatus = int32_t;
struct aclTensor;
struct aclOpExecutor;

extern "C" {
aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType, const int64_t* strides,
                           int64_t offset, aclFormat, const int64_t* storage, uint64_t storage_rank,
                           void* address);
aclnnStatus aclDestroyTensor(const aclTensor*);
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor*);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor*);
aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor* a, const aclTensor* b, aclTensor* c,
                                        int8_t math, uint64_t* bytes, aclOpExecutor**);
aclnnStatus aclnnMatmul(void* workspace, uint64_t bytes, aclOpExecutor*, aclrtStream);
}
