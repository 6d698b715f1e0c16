// Stream capture, by the rules in the comments of CUDA 13's cuda_runtime_api.h and driver_types.h.
// A capture has one stream here.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <set>
#include <thread>
#include <vector>

struct CUgraph_st {
  std::vector<std::function<void()>> steps;
};
struct CUgraphExec_st : CUgraph_st {};

class Captures {
 public:
  inline static thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;
  // The streams that don't wait for the legacy one.
  std::set<cudaStream_t> non_blocking;

  cudaError_t Begin(cudaStream_t stream, cudaStreamCaptureMode mode) {
    if (!stream) return cudaErrorStreamCaptureUnsupported;
    const bool is_new = open_.insert({stream, {mode, std::this_thread::get_id()}}).second;
    return is_new ? cudaSuccess : cudaErrorIllegalState;
  }

  cudaError_t End(cudaStream_t stream, cudaGraph_t* graph) {
    *graph = nullptr;
    const auto ended = open_.extract(stream);
    if (!ended) return cudaErrorIllegalState;
    const Capture& capture = ended.mapped();
    if (capture.mode != cudaStreamCaptureModeRelaxed && !capture.IsThisThreads()) {
      return cudaErrorStreamCaptureWrongThread;
    }
    if (capture.invalidated) return cudaErrorStreamCaptureInvalidated;
    *graph = new CUgraph_st(capture.graph);
    return cudaSuccess;
  }

  cudaStreamCaptureStatus StatusOf(cudaStream_t stream) const {
    if (!open_.count(stream)) return cudaStreamCaptureStatusNone;
    return open_.at(stream).invalidated ? cudaStreamCaptureStatusInvalidated
                                        : cudaStreamCaptureStatusActive;
  }

  // Only for a stream that is being captured.
  cudaError_t Add(cudaStream_t stream, std::function<void()> step) {
    if (open_.at(stream).invalidated) return cudaErrorStreamCaptureInvalidated;
    open_.at(stream).graph.steps.push_back(std::move(step));
    return cudaSuccess;
  }

  // Each of the rest returns the error of a call that a capture forbids, and invalidates the
  // capture.

  // For a call that can't be captured. On the legacy stream, it depends on every blocking one.
  cudaError_t CheckUseOf(cudaStream_t stream) {
    const auto error = stream ? cudaErrorStreamCaptureUnsupported : cudaErrorStreamCaptureImplicit;
    return Forbid(error, [&](cudaStream_t captured, const Capture&) {
      return stream ? captured == stream : !non_blocking.count(captured);
    });
  }

  // For what CUDA calls potentially unsafe: allocating and freeing, and at worst any wait.
  cudaError_t CheckUnsafeCall() {
    if (thread_mode == cudaStreamCaptureModeRelaxed) return cudaSuccess;
    return Forbid(cudaErrorStreamCaptureUnsupported, [](cudaStream_t, const Capture& capture) {
      if (capture.IsThisThreads()) return capture.mode != cudaStreamCaptureModeRelaxed;
      return capture.mode == cudaStreamCaptureModeGlobal && thread_mode == capture.mode;
    });
  }

 private:
  struct Capture {
    bool IsThisThreads() const { return thread == std::this_thread::get_id(); }

    cudaStreamCaptureMode mode;
    std::thread::id thread;
    bool invalidated = false;
    CUgraph_st graph{};
  };

  template <class Predicate>
  cudaError_t Forbid(cudaError_t error, Predicate forbids) {
    bool forbidden = false;
    for (auto& [stream, capture] : open_) {
      if (forbids(stream, capture)) forbidden = capture.invalidated = true;
    }
    return forbidden ? error : cudaSuccess;
  }

  std::map<cudaStream_t, Capture> open_;
};
