// A server's use of an export: it makes a plan while it captures a graph, and replays that each
// step.
//
// Arguments: op dtype out_dtype layout batch m n k groups, and any sizes for the host.
// steps/<step>/<operand> has each step's operands, which it overwrites. It prints the kernel's
// name.
#include <acl/acl.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "tilesweep_gemm.h"

#define CHECK(call)                                                                \
  if (const int error = (call)) {                                                  \
    std::cerr << #call << " gave " << error << ": " << aclGetRecentErrMsg() << ' ' \
              << tilesweep_last_message() << '\n';                                 \
    return 1;                                                                      \
  }

std::string FileOf(int step, size_t operand) {
  return "steps/" + std::to_string(step) + "/" + std::to_string(operand);
}

int main(int argc, char** argv) {
  std::vector<int64_t> given;
  for (int i = 1; i < argc; ++i) given.push_back(std::stoll(argv[i]));
  tilesweep_problem problem{};
  problem.op = tilesweep_op(given[0]), problem.layout = tilesweep_layout(given[3]);
  problem.dtype = tilesweep_dtype(given[1]), problem.out_dtype = tilesweep_dtype(given[2]);
  problem.batch = given[4], problem.m = given[5], problem.n = given[6], problem.k = given[7];
  problem.groups = given[8], problem.group_sizes = given.size() > 9 ? &given[9] : nullptr;

  aclrtStream stream;
  CHECK(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
  std::vector<void*> operands;
  std::vector<std::string> contents;
  while (std::filesystem::exists(FileOf(0, operands.size()))) {
    const size_t bytes = std::filesystem::file_size(FileOf(0, operands.size()));
    contents.emplace_back(bytes, '\0');
    CHECK(aclrtMalloc(&operands.emplace_back(), bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  }

  aclmdlRI graph;
  tilesweep_plan *plan, *spare;
  CHECK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  CHECK(tilesweep_plan_create(&problem, TILESWEEP_NEAREST, 0, &spare));
  CHECK(tilesweep_plan_create(&problem, TILESWEEP_NEAREST, 0, &plan));
  tilesweep_plan_destroy(spare);
  void* workspace = nullptr;
  const size_t workspace_bytes = tilesweep_plan_workspace_bytes(plan);
  if (workspace_bytes) CHECK(aclrtMalloc(&workspace, workspace_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  std::vector<void*> passed = operands;
  CHECK(tilesweep_launch(plan, passed.data(), workspace, stream));
  passed.assign(passed.size(), nullptr);
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
  CHECK(aclmdlRICaptureThreadExchangeMode(&mode) || mode != ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  CHECK(aclmdlRICaptureEnd(stream, &graph));
  // Later steps get the workspace as the last one left it.
  CHECK(aclrtMemset(workspace, workspace_bytes, 0x3C, workspace_bytes));

  for (int step = 0; std::filesystem::exists(FileOf(step, 0)); ++step) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const size_t bytes = contents[i].size();
      std::ifstream(FileOf(step, i), std::ios::binary).read(contents[i].data(), bytes);
      CHECK(aclrtMemcpy(operands[i], bytes, contents[i].data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    }
    CHECK(aclmdlRIExecuteAsync(graph, stream) || aclrtSynchronizeStream(stream));
    for (size_t i = 0; i < operands.size(); ++i) {
      const size_t bytes = contents[i].size();
      CHECK(aclrtMemcpy(contents[i].data(), bytes, operands[i], bytes, ACL_MEMCPY_DEVICE_TO_HOST));
      std::ofstream(FileOf(step, i), std::ios::binary) << contents[i];
    }
  }
  std::cout << tilesweep_plan_kernel(plan);
  CHECK(aclmdlRIDestroy(graph));
  tilesweep_plan_destroy(plan);
}
