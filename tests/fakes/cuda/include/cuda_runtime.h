// Kernels in plain C++: each thread runs to its end, one after another.
#pragma once

#include <cuda_runtime_api.h>
#include <standin.h>

#define __global__
#define __device__
#define __host__

struct dim3 {
  constexpr dim3(unsigned x = 1) : x(x) {}
  unsigned x;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};
struct uint4 {
  unsigned x, y, z, w;
};
inline dim3 gridDim, blockDim, blockIdx, threadIdx;

inline long long clock64() {
  static long long cycles;
  return cycles += 1000;
}

namespace standin {

template <typename Thread>
struct Grid : StandinKernel {
  explicit Grid(Thread thread) : thread(thread) {}
  void Run() override {
    gridDim = blocks, blockDim = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) thread();
    }
  }
  Thread thread;
};

}  // namespace standin

// A kernel's first argument must be an address.
template <typename First, typename... Others, typename Address, typename... Given>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*entry)(First*, Others...),
                               Address first, Given... others) {
  StandinKernel* kernel = new standin::Grid([=] { entry(first, others...); });
  kernel->reads = first, kernel->stream = config->stream;
  kernel->blocks = config->gridDim.x, kernel->threads = config->blockDim.x;
  return static_cast<cudaError_t>(standinLaunch(kernel));
}
