// Puts a launch into torch_npu's task queue, so that it keeps its place among torch_npu's own
// operators and the caller waits for none of them.
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "../tilesweep_gemm.h"

// Returns null, or why the launch failed or could not be queued. A queued launch that fails is
// reported by torch_npu, at a later operator or wait. The plan's device must be the current one.
extern "C" __attribute__((visibility("default"))) const char* tilesweep_enqueue(
    const tilesweep_plan* plan, void* const* operands, int32_t count, void* workspace) try {
  // Without `false`, this would wait for the queue to empty.
  void* const stream = c10_npu::getCurrentNPUStream().stream(/*need_empty*/ false);
  const auto task = [plan, addresses = std::vector<void*>(operands, operands + count), workspace,
                     stream]() -> int {
    if (tilesweep_launch(plan, addresses.data(), workspace, stream) == TILESWEEP_OK) return 0;
    throw std::runtime_error(std::string("tilesweep_ops: ") + tilesweep_last_message());
  };
  at_npu::native::OpCommand::RunOpApi(tilesweep_plan_kernel(plan), task);
  return nullptr;
} catch (const std::exception& error) {
  thread_local std::string failure;
  failure = error.what();
  return failure.c_str();
}
