// torch_npu's task queue at its worst: no task runs until someone waits, and then on another thread.
//
// As in its NPUQueue.cpp, a task that fails drops those behind it, and the next wait or task reports it.
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace {

std::mutex lock;
std::vector<std::pair<std::string, std::function<int()>>> tasks;
std::string failure;
thread_local void* current_stream = nullptr;

void RunTasks() {
  for (const auto& [name, task] : std::exchange(tasks, {})) {
    try {
      if (task() != 0) throw std::runtime_error("it returned an error");
    } catch (const std::exception& error) {
      failure = "the current working operator name is " + name + ": " + error.what();
      return;
    }
  }
}

}  // namespace

extern "C" {

void standin_set_stream(void* stream) { current_stream = stream; }

int standin_queued() { return tasks.size(); }

void standin_enqueue(int (*task)()) { at_npu::native::OpCommand::RunOpApi("aten", task); }

void standin_run_tasks() {
  const std::lock_guard<std::mutex> locked(lock);
  std::thread(RunTasks).join();
}

const char* standin_take_failure() {
  static std::string taken;
  taken = std::exchange(failure, "");
  return taken.c_str();
}
}

void at_npu::native::OpCommand::RunOpApi(const std::string& name, std::function<int()> func, bool sync) {
  {
    const std::lock_guard<std::mutex> locked(lock);
    if (!failure.empty()) throw std::runtime_error(std::exchange(failure, ""));
    tasks.emplace_back(name, std::move(func));
  }
  if (sync) standin_run_tasks();
}

namespace c10_npu {

NPUStream getCurrentNPUStream(int8_t) { return {current_stream}; }

void* NPUStream::stream() const { return stream(true); }

void* NPUStream::stream(bool need_empty) const {
  if (need_empty) standin_run_tasks();
  return handle;
}

}  // namespace c10_npu
