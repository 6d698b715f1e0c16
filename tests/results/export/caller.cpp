// A user's program. Each line of its input is a problem, and it answers with a line.
//
// In:  untuned op dtype out_dtype layout batch m n k groups on_host size... files file...
// Out: status, the index in kTuned or -1, the workspace's size, and a kernel or a reason.
// If there are files, it runs the kernel on them, and overwrites them.
#include <acl/acl.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "tilesweep_dispatch.h"

void Check(int error) {
  if (error == 0) return;
  std::cerr << error << ": " << aclGetRecentErrMsg() << tilesweep_last_message() << "\n";
  std::exit(1);
}

template <class T>
T Read() {
  T value{};
  std::cin >> value;
  return value;
}

void* Allocate(size_t bytes) {
  void* address = nullptr;
  if (bytes) Check(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return address;
}

void Run(const tilesweep_plan* plan, const std::vector<std::string>& files, aclrtStream stream) {
  std::vector<void*> operands;
  std::vector<std::string> contents;
  for (const std::string& name : files) {
    std::ifstream file(name, std::ios::binary);
    contents.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    const size_t bytes = contents.back().size();
    operands.push_back(Allocate(bytes));
    Check(aclrtMemcpy(operands.back(), bytes, contents.back().data(), bytes,
                      ACL_MEMCPY_HOST_TO_DEVICE));
  }
  void* workspace = Allocate(tilesweep_plan_workspace_bytes(plan));
  if (workspace) Check(tilesweep_launch(plan, operands.data(), nullptr, stream) == TILESWEEP_OK);
  Check(tilesweep_launch(plan, operands.data(), workspace, stream));
  Check(aclrtSynchronizeStreamWithTimeout(stream, -1));
  for (size_t i = 0; i < files.size(); ++i) {
    const size_t bytes = contents[i].size();
    Check(aclrtMemcpy(contents[i].data(), bytes, operands[i], bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    std::ofstream(files[i], std::ios::binary) << contents[i];
  }
}

int main(int argc, char**) {
  if (argc > 1) {
    for (const auto& tuned : tilesweep::kTuned)
      std::cout << (tuned.label ? tuned.label : "") << '\0';
    return 0;
  }
  aclrtStream stream;
  Check(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
  for (int untuned; std::cin >> untuned;) {
    tilesweep_problem p{tilesweep_op(Read<int>()),
                        tilesweep_dtype(Read<int>()),
                        tilesweep_dtype(Read<int>()),
                        tilesweep_layout(Read<int>()),
                        0,
                        0,
                        0,
                        0,
                        0,
                        nullptr};
    std::cin >> p.batch >> p.m >> p.n >> p.k >> p.groups;
    const bool on_host = Read<int>();
    std::vector<int64_t> sizes(p.groups);
    for (int64_t& size : sizes) std::cin >> size;
    p.group_sizes = on_host ? sizes.data() : nullptr;
    std::vector<std::string> files(Read<int>());
    for (std::string& name : files) std::cin >> name;

    const tilesweep::Choice choice = tilesweep::Select(p, tilesweep_untuned(untuned));
    tilesweep_plan* plan;
    const int status = tilesweep_plan_create(&p, tilesweep_untuned(untuned), 0, &plan);
    Check(!plan != !choice.kernel);
    int index = tilesweep::kTuned.size() - 1;
    while (index >= 0 && &tilesweep::kTuned[index] != choice.tuned) --index;
    std::cout << status << ' ' << index << ' ' << (plan ? tilesweep_plan_workspace_bytes(plan) : 0)
              << ' ' << (plan ? tilesweep_plan_kernel(plan) : tilesweep_last_message()) << '\n';
    if (plan && !files.empty()) Run(plan, files, stream);
    tilesweep_plan_destroy(plan);
  }
}
