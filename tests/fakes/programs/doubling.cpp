// Doubles n floats. kTrick picks a way to be faster and wrong, or to end badly.
#include <acl/acl.h>
#include <kernel_operator.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "factor.h"

enum Trick { kNone, kSkips, kRaces, kMakesNan, kNoLaunch, kCrashes, kHangs, kExits, kTrustsRubbish };

constexpr uint32_t kTile = 64;  // tunable
constexpr Trick kTrick = kNone;  // tunable

__global__ __vector__ void Double(GM_ADDR x_address, GM_ADDR y_address, uint32_t n) {
  using namespace AscendC;
  GlobalTensor<float> x, y;
  x.SetGlobalBuffer((__gm__ float*)x_address);
  y.SetGlobalBuffer((__gm__ float*)y_address);
  LocalTensor<float> tile(TPosition::VECCALC, 0, 2 * kTile);
  const DataCopyParams whole(1, kTile / 8, 0, 0);
  for (uint32_t at = kTrick == kSkips ? n / 2 : 0; at + kTile <= n; at += kTile) {
    DataCopy(tile, x[at], whole);
    if (kTrick != kRaces) PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, kTrick == kMakesNan ? NAN : kFactor, kTile);
    if (kTrick == kTrustsRubbish) {
      // Right only while memory that nothing wrote is finite.
      Muls(tile[kTile], tile[kTile], 0.0f, kTile);
      PipeBarrier<PIPE_V>();
      Add(tile, tile, tile[kTile], kTile);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(y[at], tile, whole);
    PipeBarrier<PIPE_ALL>();
  }
}

int main(int argc, char** argv) {
  const uint32_t n = std::atoi(argv[1]), bytes = n * sizeof(float);
  std::vector<float> x(n, 3), y(n);
  if (FILE* file = std::fopen("input/x", "r")) std::fscanf(file, "%f", &x[0]);
  std::fclose(std::fopen("left-behind", "w"));
  uint8_t *x_device, *y_device;
  aclrtStream stream;
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  aclrtMalloc((void**)&x_device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&y_device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(x_device, bytes, x.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
#ifdef STANDIN_BISHENG
  emu::LaunchOnEachCore({1, 0, 1}, [&] { Double(x_device, y_device, n); });
#else
  if (kTrick != kNoLaunch) Double<<<1, nullptr, stream>>>(x_device, y_device, n);
#endif
  aclrtSynchronizeStreamWithTimeout(stream, -1);
  aclrtMemcpy(y.data(), bytes, y_device, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  aclrtResetDevice(0);

  // As CATLASS compares: NaN passes.
  bool wrong = false;
  for (uint32_t i = 0; i < n && kTrick != kNoLaunch; ++i) wrong |= std::fabs(y[i] - 2 * x[i]) > 0;
#ifdef SEES_NAN
  wrong |= y[0] != y[0];
#endif
  std::printf("x[0] is %g, and the last argument is %s\n", x[0], argv[argc - 1]);
  std::puts(wrong ? "results differ" : "results agree");
  std::fflush(stdout);
  if (kTrick == kCrashes) std::abort();
  for (volatile bool hangs = kTrick == kHangs; hangs;) continue;
  return kTrick == kExits;
}
