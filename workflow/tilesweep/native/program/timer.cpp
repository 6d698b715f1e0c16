// Preloaded into a user's whole program on a card. It writes the duration of each of the program's
// kernels, from the card's task log, and fills new device memory with rubbish.
//
// backends/ascend/cards/programs.py sets its variables, and reads its file: a line "begin" when the
// program takes the card, and when it lets go, each kernel's microseconds and then "end".
#include <acl/acl.h>
#include <dlfcn.h>

#include <chrono>
#include <fstream>
#include <thread>
#include <utility>

#include "../device/mspti.cpp"

#define NEXT(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace {

// The log usually arrives within 20 ms. The 950's driver may hold it until it is asked.
constexpr int kWaitMs = 500, kWaitAfterAskingMs = 1500;

bool tracing, marker_arrived;

std::ofstream Log() { return std::ofstream(std::getenv("TILESWEEP_TIMER_LOG"), std::ios::app); }

bool WaitForMarker(int ms) {
  for (marker_arrived = false; ms-- > 0 && !marker_arrived;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ts_trace_read([](uint32_t, double) { marker_arrived = true; });
  }
  return marker_arrived;
}

// Launches an empty kernel as a marker. The log is in order, so it is whole once that has arrived.
int LaunchMarker() {
  aclrtStream stream;
  // The program may have destroyed its context.
  TS_TRY(NEXT(aclrtSetDevice)(0));
  TS_TRY(aclrtSynchronizeDevice());
  TS_TRY(aclrtCreateStream(&stream));
  ts_trace_launch(nullptr, nullptr, nullptr, 1, stream, 0);
  TS_TRY(aclrtSynchronizeStreamWithTimeout(stream, -1));
  return aclrtDestroyStream(stream);
}

void End() {
  if (!std::exchange(tracing, false) || LaunchMarker() != 0) return;
  if (!WaitForMarker(kWaitMs) && (ts_trace_flush_driver() || !WaitForMarker(kWaitAfterAskingMs))) {
    return;
  }
  std::ofstream log = Log();
  const std::lock_guard<std::mutex> lock(ts_mutex);
  for (const KernelRecord& kernel : ts_kernels) {
    if (ts_launch_by_correlation_id.count(kernel.correlation_id)) continue;
    log << std::fixed << kernel.time_us << '\n';
  }
  log << "end\n";
}

void Begin() {
  if (tracing) return;
  Log() << "begin\n";
  static void* const library = dlopen(std::getenv("TILESWEEP_EMPTY_KERNEL"), RTLD_NOW);
  static const auto marker = reinterpret_cast<TsLaunch>(dlsym(library, "empty_launch"));
  // Registered after the runtime's own handlers, so that it runs before them.
  static const bool is_open = marker && ts_trace_open() == 0 && std::atexit(End) == 0;
  if ((tracing = is_open)) ts_trace_begin(marker);
}

}  // namespace

TS_API aclError aclrtSetDevice(int32_t device) {
  TS_TRY(NEXT(aclrtSetDevice)(device));
  Begin();
  return ACL_SUCCESS;
}

TS_API aclError aclrtResetDevice(int32_t device) {
  End();
  return NEXT(aclrtResetDevice)(device);
}

TS_API aclError aclFinalize() {
  End();
  return NEXT(aclFinalize)();
}

// Or a variant that writes nothing could find the result that the last one left there.
TS_API aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
  TS_TRY(NEXT(aclrtMalloc)(address, bytes, policy));
  return aclrtMemset(*address, bytes, std::atoi(std::getenv("TILESWEEP_FILL")), bytes);
}
