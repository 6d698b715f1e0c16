// A thin C library over the CUDA runtime: guarded buffers, one checked launch, and the timing loop.
//
// tilesweep/measure/gpu_device.py calls it. Each function returns a cudaError_t, 0 for success,
// or kNotQueued.
#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "kernels.h"

#define TS_API extern "C" __attribute__((visibility("default")))

#define TS_TRY(call)              \
  do {                            \
    const int error = (call);     \
    if (error != 0) return error; \
  } while (false)

// A kernel's exported launch function, with its arguments.
struct TsCall {
  const char* (*launch)(const int64_t* shape, uint8_t* const* operands, uint8_t* workspace,
                        uint32_t sms, cudaStream_t stream);
  const int64_t* shape;
  uint8_t* const* operands;
  uint8_t* workspace;
};

namespace {

// A launch function gave a reason, and CUDA has no error to add.
constexpr int kNotQueued = -1;
// A multiple of 512, so that a buffer is as aligned as its allocation.
constexpr uint64_t kGuardBytes = 16384;
// NaN or huge in every floating-point type, so that reading a guard band spoils the result.
constexpr uint8_t kGuardValue = 0x7F;
// L2 doesn't evict strictly the oldest line, so once its size would leave some behind.
constexpr uint64_t kFlushTimesL2 = 2;
constexpr uint32_t kFlushThreads = 256, kFlushBlocksPerSm = 4;

cudaStream_t ts_stream;
cudaEvent_t ts_start, ts_end, ts_warm_up_start;
uint32_t ts_sms;
std::string ts_name, ts_reason;
std::chrono::seconds ts_limit = std::chrono::hours(1);
// The same memory, as each side addresses it.
volatile tilesweep::HoldFlags* ts_hold;
void* ts_hold_on_device;
// Unset for a warm cache.
void* ts_flush_buffer;
uint64_t ts_flush_count;

// Polls, because a GPU with no display never ends a kernel by itself.
int Wait() {
  const auto deadline = std::chrono::steady_clock::now() + ts_limit;
  cudaError_t state;
  while ((state = cudaStreamQuery(ts_stream)) == cudaErrorNotReady) {
    if (std::chrono::steady_clock::now() > deadline) {
      ts_reason = "it was still running after " + std::to_string(ts_limit.count()) + " s";
      return cudaErrorLaunchTimeout;
    }
    std::this_thread::yield();
  }
  return state;
}

// Before CUDA 12.6, cudaLaunchKernel takes a kernel only through a cast that drops its type.
template <typename Kernel, typename... Arguments>
cudaError_t Launch(Kernel kernel, uint32_t blocks, uint32_t threads, Arguments... arguments) {
  const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, ts_stream};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

int Enqueue(const TsCall& call) {
  // Forget what an earlier call left. An error that has spoilt the context comes back by itself.
  cudaGetLastError();
  const char* reason = call.launch(call.shape, call.operands, call.workspace, ts_sms, ts_stream);
  if (reason) ts_reason = std::string("the launch failed: ") + reason;
  TS_TRY(cudaGetLastError());
  return reason ? kNotQueued : 0;
}

int EnqueueFlush() {
  if (ts_flush_count == 0) return cudaSuccess;
  return Launch(tilesweep::ReadAll, ts_sms * kFlushBlocksPerSm, kFlushThreads,
                static_cast<uint4*>(ts_flush_buffer), ts_flush_count);
}

int EnqueueBetweenEvents(const TsCall& call) {
  TS_TRY(Launch(tilesweep::Hold, 1, 1, static_cast<tilesweep::HoldFlags*>(ts_hold_on_device)));
  TS_TRY(cudaEventRecord(ts_start, ts_stream));
  TS_TRY(Enqueue(call));
  return cudaEventRecord(ts_end, ts_stream);
}

int RunBetweenEvents(const TsCall& call, bool flush) {
  ts_hold->released = 0;
  ts_hold->expired = 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (flush) TS_TRY(EnqueueFlush());
  const int queued = EnqueueBetweenEvents(call);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  ts_hold->released = 1;
  TS_TRY(queued);
  TS_TRY(Wait());
  return cudaEventSynchronize(ts_end);
}

}  // namespace

TS_API int ts_open(int32_t device, uint32_t* sms) {
  TS_TRY(cudaSetDevice(device));
  cudaDeviceProp properties;
  TS_TRY(cudaGetDeviceProperties(&properties, device));
  ts_name = properties.name;
  *sms = ts_sms = properties.multiProcessorCount;
  // A blocking stream, so that what a launch puts on the default one is in order, and is timed.
  TS_TRY(cudaStreamCreate(&ts_stream));
  for (cudaEvent_t* event : {&ts_start, &ts_end, &ts_warm_up_start}) TS_TRY(cudaEventCreate(event));
  void* flags = nullptr;
  TS_TRY(cudaHostAlloc(&flags, sizeof(tilesweep::HoldFlags), cudaHostAllocMapped));
  ts_hold = static_cast<tilesweep::HoldFlags*>(flags);
  return cudaHostGetDevicePointer(&ts_hold_on_device, flags, 0);
}

TS_API const char* ts_chip_name() { return ts_name.c_str(); }

// Words the error that a function here has just returned.
TS_API const char* ts_explain(int error) {
  static std::string text;
  text = ts_reason;
  ts_reason.clear();
  if (error != kNotQueued) {
    const auto code = static_cast<cudaError_t>(error);
    if (text.empty()) text = cudaGetErrorString(code);
    text += std::string(" (") + cudaGetErrorName(code) + ")";
  }
  return text.c_str();
}

// From now on, waits only so long for a kernel. Ending this process then ends the kernel.
TS_API void ts_limit_kernels(uint32_t seconds) { ts_limit = std::chrono::seconds(seconds); }

TS_API int ts_fill(uint8_t* buffer, int32_t value, uint64_t bytes) {
  TS_TRY(cudaMemsetAsync(buffer, value, bytes, ts_stream));
  return Wait();
}

// From now on, flushes L2 before each timed launch.
TS_API int ts_flush_before_timing(uint64_t l2_bytes) {
  const uint64_t bytes = kFlushTimesL2 * l2_bytes;
  TS_TRY(cudaMalloc(&ts_flush_buffer, bytes));
  ts_flush_count = bytes / sizeof(uint4);
  return ts_fill(static_cast<uint8_t*>(ts_flush_buffer), 0, bytes);
}

// Allocates `bytes` between two guard bands. A GPU can't keep a kernel from writing to them.
TS_API int ts_allocate(uint64_t bytes, bool /*writable*/, uint8_t** buffer) {
  void* allocation = nullptr;
  TS_TRY(cudaMalloc(&allocation, bytes + 2 * kGuardBytes));
  *buffer = static_cast<uint8_t*>(allocation) + kGuardBytes;
  TS_TRY(ts_fill(*buffer - kGuardBytes, kGuardValue, kGuardBytes));
  return ts_fill(*buffer + bytes, kGuardValue, kGuardBytes);
}

TS_API int ts_free(uint8_t* buffer) { return cudaFree(buffer - kGuardBytes); }

TS_API int ts_upload(uint8_t* buffer, const void* host, uint64_t bytes) {
  TS_TRY(cudaMemcpyAsync(buffer, host, bytes, cudaMemcpyHostToDevice, ts_stream));
  return cudaStreamSynchronize(ts_stream);
}

TS_API int ts_download(void* host, const uint8_t* buffer, uint64_t bytes) {
  TS_TRY(cudaMemcpyAsync(host, buffer, bytes, cudaMemcpyDeviceToHost, ts_stream));
  return cudaStreamSynchronize(ts_stream);
}

TS_API int ts_check_guards(const uint8_t* buffer, uint64_t bytes, bool* intact) {
  std::vector<uint8_t> bands(2 * kGuardBytes);
  TS_TRY(ts_download(bands.data(), buffer - kGuardBytes, kGuardBytes));
  TS_TRY(ts_download(bands.data() + kGuardBytes, buffer + bytes, kGuardBytes));
  *intact = std::all_of(bands.begin(), bands.end(), [](uint8_t x) { return x == kGuardValue; });
  return cudaSuccess;
}

TS_API int ts_run(const TsCall* call, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) TS_TRY(Enqueue(*call));
  return Wait();
}

// With `flush` it launches just as ts_time does, so the clock settles under the load that is timed.
TS_API int ts_warm_up(const TsCall* call, double seconds, bool flush, double* launches_per_second) {
  TS_TRY(cudaEventRecord(ts_warm_up_start, ts_stream));
  float ms = 0;
  uint32_t launches = 0;
  for (; ms < 1000 * seconds; ++launches) {
    TS_TRY(RunBetweenEvents(*call, flush));
    TS_TRY(cudaEventElapsedTime(&ms, ts_warm_up_start, ts_end));
  }
  *launches_per_second = 1000.0 * launches / ms;
  return cudaSuccess;
}

// ts_run must have made the call before: loading a kernel may wait for the stream that we hold.
// A time that was not `held` to the end may have the host's work in it.
TS_API int ts_time(const TsCall* call, uint32_t count, double* times_us, bool* held) {
  for (uint32_t i = 0; i < count; ++i) {
    TS_TRY(RunBetweenEvents(*call, /*flush=*/true));
    float ms = 0;
    TS_TRY(cudaEventElapsedTime(&ms, ts_start, ts_end));
    times_us[i] = 1000.0 * ms;
    held[i] = ts_hold->expired == 0;
  }
  return cudaSuccess;
}

// A kernel that does nothing. It shows that nvcc, the driver and a card work together.
TS_API const char* empty_launch(const int64_t*, uint8_t* const*, uint8_t*, uint32_t sms,
                                cudaStream_t) {
  const cudaError_t error = Launch(tilesweep::Nothing, sms, 1, nullptr);
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
