// A kernel that does nothing, with which the doctor tries nvcc, the kernels' flags and a GPU.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void EmptyEntry(uint8_t*) {}

extern "C" __attribute__((visibility("default"))) const char* empty_launch(
    const int64_t*, uint8_t* const*, uint8_t* workspace, uint32_t sms, cudaStream_t stream) {
  const cudaLaunchConfig_t config{dim3(sms), dim3(1), 0, stream};
  const cudaError_t error = cudaLaunchKernelEx(&config, EmptyEntry, workspace);
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
