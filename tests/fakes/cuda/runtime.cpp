// libcudart for the stand-in cards. Work waits in one queue until the host waits for it.
//
// The host and the card each have a made-up clock. A kernel takes 2 us, 0.25 us for each block, and
// 3 us more if what it reads is not in L2. It starts no sooner than the host has queued it.
#include <cuda_runtime_api.h>
#include <standin.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <memory>

#include "capture.h"
#include "machine.h"

struct CUevent_st {
  double at_us = -1;
};

namespace {

// So that a warm-up of seconds is a few launches.
constexpr double kWakingUs = 400'000;
// After so long, the kernel that holds the stream has counted its cycles.
constexpr double kLongestHoldUs = 20'000;

struct Step {
  double queued_us;
  std::function<void()> run;
};

std::vector<Step> queue;
double host_us, card_us;
int card = -1, ordinal;
cudaError_t last_error, sticky_error;
std::map<const volatile void*, size_t> allocations;
const volatile void* in_l2;
int* mapped;
bool is_held;
Load load;
Captures captures;

void Log(const char* word) { std::fprintf(File("log", "a"), "%s %d %d\n", word, getpid(), card); }

cudaError_t Fail(cudaError_t error) { return last_error = error; }

cudaError_t Note(cudaError_t error) { return error ? Fail(error) : cudaSuccess; }

bool IsSpoilt() { return sticky_error != cudaSuccess && sticky_error != cudaErrorNotReady; }

cudaError_t Enqueue(cudaStream_t stream, std::function<void()> run) {
  if (IsSpoilt()) return Fail(sticky_error);
  if (captures.StatusOf(stream)) return Note(captures.Add(stream, std::move(run)));
  if (const cudaError_t error = captures.CheckUseOf(stream)) return Fail(error);
  host_us += Setting("STANDIN_HOST_US", 5);
  queue.push_back({host_us, std::move(run)});
  return cudaSuccess;
}

cudaError_t Drain() {
  for (const Step& step : queue) {
    if (sticky_error != cudaSuccess) break;
    card_us = std::max(card_us, step.queued_us);
    step.run();
  }
  queue.clear();
  if (load != kAtRest) setenv("STANDIN_LOAD", load == kHeavy ? "2" : "1", 1);
  load = kAtRest;
  is_held = false;
  host_us = std::max(host_us, card_us) + Setting("STANDIN_WAKING_US", kWakingUs);
  return sticky_error == cudaSuccess ? cudaSuccess : Fail(sticky_error);
}

cudaError_t CheckWaitFor(cudaStream_t stream) {
  const cudaError_t error = captures.CheckUseOf(stream);
  return Note(error ? error : captures.CheckUnsafeCall());
}

void Execute(StandinKernel& kernel, bool computes) {
  if (computes) kernel.Run();
  load = std::max(load, kernel.reads ? kHeavy : kLight);
  const double slowdown =
      card == Setting("STANDIN_SLOW_CARD", -1) ? Setting("STANDIN_SLOWDOWN", 1) : 1;
  card_us += slowdown * (2 + 0.25 * kernel.blocks + (kernel.reads == in_l2 ? 0 : 3));
  const auto found = allocations.find(kernel.reads);
  const bool is_too_small_a_flush = found != allocations.end() && found->second < 2 * kL2Bytes;
  if (!is_too_small_a_flush) in_l2 = kernel.reads;
  if (card == Setting("STANDIN_FAILING_CARD", -1)) {
    standinRaise(Setting("STANDIN_ERROR", cudaErrorLaunchFailure));
    if (Setting("STANDIN_FALLS_OFF", 0)) Log("lost");
  }
}

}  // namespace

extern "C" {

void standinRaise(int error) { sticky_error = static_cast<cudaError_t>(error); }

int standinLaunch(StandinKernel* given) {
  const std::shared_ptr<StandinKernel> kernel(given);
  if (kernel->blocks == 0 || kernel->threads > 1024) return Fail(cudaErrorInvalidConfiguration);
  if (mapped && kernel->reads == mapped) {
    // It waits for a flag, which we see only when the host next waits.
    const bool waits = is_held = *mapped == 0;
    return Enqueue(kernel->stream, [=] {
      const int flag = *mapped;
      const bool is_late = waits && (!flag || host_us > card_us + kLongestHoldUs);
      if (is_late) *mapped = 0;
      kernel->Run();
      *mapped = flag;
      if (waits) card_us = is_late ? card_us + kLongestHoldUs : std::max(card_us, host_us);
    });
  }
  // One that is queued behind such a wait is being timed, and has run before.
  const bool computes = !is_held;
  // The host loses its core for so many of every three such launches.
  static int timed = 0;
  if (is_held && timed++ % 3 < Setting("STANDIN_STALLS", 0)) host_us += 50'000;
  return Enqueue(kernel->stream, [=] { Execute(*kernel, computes); });
}

cudaError_t cudaSetDevice(int device) {
  if (device >= static_cast<int>(VisibleCards().size())) return Fail(cudaErrorInvalidDevice);
  ordinal = device, card = VisibleCards()[device].index;
  if (!Logged("lost", card).empty()) return Fail(cudaErrorDevicesUnavailable);
  Log("open");
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) { return *device = ordinal, cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::strcpy(properties->name, VisibleCards().at(device).name);
  properties->multiProcessorCount = VisibleCards().at(device).sms;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Card asked = VisibleCards().at(device);
  *value = attribute == cudaDevAttrMultiProcessorCount      ? asked.sms
           : attribute == cudaDevAttrComputeCapabilityMajor ? asked.major
                                                            : asked.minor;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = IsSpoilt() ? sticky_error : cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
#define NAME(name) \
  if (error == name) return #name;
  NAME(cudaErrorMemoryAllocation)
  NAME(cudaErrorInvalidConfiguration)
  NAME(cudaErrorECCUncorrectable)
  NAME(cudaErrorIllegalAddress)
  NAME(cudaErrorLaunchTimeout)
  NAME(cudaErrorLaunchFailure)
  return "cudaErrorUnknown";
}

const char* cudaGetErrorString(cudaError_t) { return "the stand-in failed"; }

cudaError_t cudaMalloc(void** address, size_t bytes) {
  if (IsSpoilt()) return Fail(sticky_error);
  if (const cudaError_t error = captures.CheckUnsafeCall()) return Fail(error);
  if (bytes > kMemoryBytes) return Fail(cudaErrorMemoryAllocation);
  *address = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  allocations[*address] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  if (const cudaError_t error = captures.CheckUnsafeCall()) return Fail(error);
  if (const cudaError_t error = Drain()) return error;
  if (!allocations.erase(address)) return Fail(cudaErrorInvalidValue);
  std::free(address);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned flags) {
  if (const cudaError_t error = captures.CheckUnsafeCall()) return Fail(error);
  if (flags != cudaHostAllocMapped) return Fail(cudaErrorInvalidValue);
  *address = mapped = static_cast<int*>(std::calloc(bytes, 1));
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
  *on_device = on_host;
  return on_host == mapped ? cudaSuccess : Fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemsetAsync(void* address, int value, size_t bytes, cudaStream_t stream) {
  return Enqueue(stream, [=] { std::memset(address, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const char* on_card = static_cast<const char*>(kind == cudaMemcpyHostToDevice ? to : from);
  auto found = allocations.upper_bound(on_card);
  if (found == allocations.begin()) return Fail(cudaErrorInvalidValue);
  --found;
  const auto* end = static_cast<const volatile char*>(found->first) + found->second;
  if (on_card + bytes > end) return Fail(cudaErrorInvalidValue);
  return Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  static uintptr_t last = 0x1000;
  *stream = reinterpret_cast<cudaStream_t>(++last);
  if (flags & cudaStreamNonBlocking) captures.non_blocking.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return Note(captures.CheckUseOf(stream)); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (const cudaError_t error = CheckWaitFor(stream)) return error;
  if (sticky_error == cudaErrorNotReady) usleep(10'000);
  return Drain();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = CheckWaitFor(stream)) return error;
  while (Drain() == cudaErrorNotReady) pause();
  return sticky_error;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->at_us = -1;
  const double step_us = Setting("STANDIN_EVENT_STEP_US", 0);
  return Enqueue(stream,
                 [=] { event->at_us = card_us - (step_us ? std::fmod(card_us, step_us) : 0); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return event->at_us < 0 ? cudaStreamSynchronize(nullptr) : cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (start->at_us < 0 || end->at_us < 0) return Fail(cudaErrorNotReady);
  *ms = (end->at_us - start->at_us) / 1000;
  if (*ms >= 3000) Log("warmed");
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return Note(captures.Begin(stream, mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return Note(captures.End(stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return *status = captures.StatusOf(stream), cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return std::swap(*mode, Captures::thread_mode), cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long) {
  if (!graph) return Fail(cudaErrorInvalidValue);
  return *made = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  if (const cudaError_t error = captures.CheckUseOf(stream)) return Fail(error);
  for (const auto& step : graph->steps) {
    if (const cudaError_t error = Enqueue(stream, step)) return error;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }
}
