// The vendor's GEMM behind the functions that an emitted kernel exports, so that the same code
// checks and times both. Its names are aclnn_<dtype>_<layout>.
#include <acl/acl.h>
#include <aclnnop/aclnn_matmul.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <tuple>

#include "api.h"

namespace {

// As in our own kernels, fp32 is not lowered to HF32.
constexpr int8_t kKeepDtype = 0;

using Operands = std::array<uint8_t*, 3>;
using Tensor = std::unique_ptr<aclTensor, decltype(&aclDestroyTensor)>;

struct Kind {
  aclDataType dtype;
  const char* layout;
};

// A column-major matrix is a view with swapped strides, as PyTorch passes it.
Tensor Matrices(int64_t batch, int64_t rows, int64_t columns, char order, aclDataType dtype,
                void* address) {
  const int64_t sizes[] = {batch, rows, columns};
  const int64_t strides[] = {rows * columns, order == 'r' ? columns : 1, order == 'r' ? 1 : rows};
  const int64_t elements = batch * rows * columns;
  const int skip = batch == 1;
  return {aclCreateTensor(sizes + skip, 3 - skip, dtype, strides + skip, 0, ACL_FORMAT_ND,
                          &elements, 1, address),
          aclDestroyTensor};
}

// What aclnn's first phase makes of one call.
struct Plan {
  Plan(Kind kind, const int64_t* shape, Operands operands)
      : a(Matrices(shape[0], shape[1], shape[3], kind.layout[0], kind.dtype, operands[0])),
        b(Matrices(shape[0], shape[3], shape[2], kind.layout[1], kind.dtype, operands[1])),
        c(Matrices(shape[0], shape[1], shape[2], 'r', kind.dtype, operands[2])) {
    status = aclnnMatmulGetWorkspaceSize(a.get(), b.get(), c.get(), kKeepDtype, &workspace_bytes,
                                         &executor);
    repeatable = status == 0 && aclSetAclOpExecutorRepeatable(executor) == 0;
  }
  // Any other executor is freed by its one launch.
  ~Plan() {
    if (repeatable) aclDestroyAclOpExecutor(executor);
  }

  Tensor a, b, c;
  uint64_t workspace_bytes = 0;
  aclOpExecutor* executor = nullptr;
  aclnnStatus status;
  bool repeatable;
};

std::string Explain(aclnnStatus status) {
  const char* message = aclGetRecentErrMsg();
  return "aclnnMatmul returned " + std::to_string(status) + ": " + (message ? message : "");
}

const char* Refusal(Kind kind, const int64_t* shape) {
  static std::string reason;
  const Plan plan(kind, shape, {});
  if (plan.status == 0) return nullptr;
  reason = Explain(plan.status);
  return reason.c_str();
}

// Keeps the plan between launches, or events would count the host's planning as aclnn's time.
void Launch(Kind kind, const int64_t* shape, Operands operands, void* workspace, void* stream) {
  const auto call = std::make_tuple(kind.dtype, kind.layout[0], kind.layout[1], shape[0], shape[1],
                                    shape[2], shape[3], operands);
  static auto planned_call = call;
  static std::unique_ptr<Plan> plan;
  if (!plan || !plan->repeatable || planned_call != call) {
    plan = std::make_unique<Plan>(kind, shape, operands);
    planned_call = call;
  }
  const aclnnStatus status =
      plan->status ? plan->status
                   : aclnnMatmul(workspace, plan->workspace_bytes, plan->executor, stream);
  // A launch reports nothing, so the check of its output fails, and the log has the cause.
  if (status != 0) std::fprintf(stderr, "%s\n", Explain(status).c_str());
}

}  // namespace

#define TS_EXPORT(name, dtype, layout)                                                    \
  TS_API const char* name##_refusal(const int64_t* shape) {                               \
    return Refusal({dtype, layout}, shape);                                               \
  }                                                                                       \
  TS_API uint64_t name##_workspace_bytes(const int64_t* shape, uint32_t) {                \
    return Plan({dtype, layout}, shape, {}).workspace_bytes;                              \
  }                                                                                       \
  TS_API uint64_t name##_table(const int64_t*, uint8_t*) { return 0; }                    \
  TS_API void name##_launch(const int64_t* shape, uint8_t* const* at, uint8_t* workspace, \
                            uint32_t, void* stream, uint64_t) {                           \
    Launch({dtype, layout}, shape, {at[0], at[1], at[2]}, workspace, stream);             \
  }

#define TS_EXPORT_LAYOUTS(name, dtype) \
  TS_EXPORT(name##_rr, dtype, "rr")    \
  TS_EXPORT(name##_rc, dtype, "rc")    \
  TS_EXPORT(name##_cr, dtype, "cr")    \
  TS_EXPORT(name##_cc, dtype, "cc")

TS_EXPORT_LAYOUTS(aclnn_fp16, ACL_FLOAT16)
TS_EXPORT_LAYOUTS(aclnn_bf16, ACL_BF16)
TS_EXPORT_LAYOUTS(aclnn_fp32, ACL_FLOAT)
