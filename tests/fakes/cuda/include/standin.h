// What the stand-in card has and a real one lacks.
#pragma once

struct CUstream_st;

struct StandinKernel {
  virtual ~StandinKernel() = default;
  virtual void Run() = 0;

  CUstream_st* stream = nullptr;
  unsigned blocks = 1, threads = 1;
  // Its first argument, if that is an address.
  const volatile void* reads = nullptr;
};

// Takes the kernel, and returns a cudaError_t.
extern "C" int standinLaunch(StandinKernel* kernel);
// For a kernel: spoils the context with this error. cudaErrorNotReady makes it never end.
extern "C" void standinRaise(int error);
