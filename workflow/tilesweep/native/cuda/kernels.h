// The kernels that surround a timed launch. device.cu includes them.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace tilesweep {

// Some 20 ms. The host needs a thousandth of that, unless a launch itself waits for the stream.
constexpr long long kLongestHoldCycles = 30'000'000;

// With no parameter, the array of arguments in cudaLaunchKernelEx would be empty.
__global__ void Nothing(const void*) {}

// In the host's memory. The host sets the first, and Hold the second.
struct HoldFlags {
  int32_t released, expired;
};

// Holds the stream until the host has queued what follows, which then runs with no gaps.
__global__ void Hold(volatile HoldFlags* flags) {
  const long long start = clock64();
  while (flags->released == 0) {
    if (clock64() - start >= kLongestHoldCycles) {
      flags->expired = 1;
      return;
    }
  }
}

// Fills L2 with clean lines. Written ones would be left for the next kernel to write back.
// The buffer is all zeros, so the store never happens. It keeps the loads from being dropped.
__global__ void ReadAll(uint4* buffer, uint64_t count) {
  const uint64_t step = uint64_t{gridDim.x} * blockDim.x;
  uint32_t bits = 0;
  for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
    const uint4 value = buffer[i];
    bits |= value.x | value.y | value.z | value.w;
  }
  if (bits != 0) buffer->x = bits;
}

}  // namespace tilesweep
