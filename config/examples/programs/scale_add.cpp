// z = 3x + y on the vector cores, with a main() that checks it. docs/programs.md tunes this file.
#include <acl/acl.h>
#include <kernel_operator.h>

#include <cmath>
#include <cstdio>
#include <vector>

constexpr uint32_t kTile = 512;  // tunable
constexpr int32_t kBuffers = 1;  // tunable

constexpr uint32_t kBlocks = 8;
constexpr uint32_t kShare = 32768;  // The elements of each block.

__global__ __vector__ void ScaleAdd(GM_ADDR x_address, GM_ADDR y_address, GM_ADDR z_address) {
  using namespace AscendC;
  GlobalTensor<float> x, y, z;
  x.SetGlobalBuffer((__gm__ float*)x_address + GetBlockIdx() * kShare, kShare);
  y.SetGlobalBuffer((__gm__ float*)y_address + GetBlockIdx() * kShare, kShare);
  z.SetGlobalBuffer((__gm__ float*)z_address + GetBlockIdx() * kShare, kShare);

  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  pipe.InitBuffer(inputs, kBuffers, 2 * kTile * sizeof(float));
  pipe.InitBuffer(outputs, kBuffers, kTile * sizeof(float));

  // There is no tail, so a kTile that doesn't divide kShare is fast and wrong.
  for (uint32_t at = 0; at + kTile <= kShare; at += kTile) {
    LocalTensor<float> in = inputs.AllocTensor<float>();
    DataCopy(in, x[at], kTile);
    DataCopy(in[kTile], y[at], kTile);
    inputs.EnQue(in);

    in = inputs.DeQue<float>();
    LocalTensor<float> out = outputs.AllocTensor<float>();
    Muls(out, in, 3.0f, kTile);
    PipeBarrier<PIPE_V>();
    Add(out, out, in[kTile], kTile);
    inputs.FreeTensor(in);
    outputs.EnQue(out);

    out = outputs.DeQue<float>();
    DataCopy(z[at], out, kTile);
    outputs.FreeTensor(out);
  }
}

uint8_t* OnDevice(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  void* address = nullptr;
  aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(address, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  return static_cast<uint8_t*>(address);
}

int main() {
  std::vector<float> x(kBlocks * kShare), y(x.size()), z(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = i % 97, y[i] = 1 + i % 89;

  aclrtStream stream = nullptr;
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  uint8_t *x_device = OnDevice(x), *y_device = OnDevice(y), *z_device = OnDevice(z);
  ScaleAdd<<<kBlocks, nullptr, stream>>>(x_device, y_device, z_device);
  aclrtSynchronizeStream(stream);
  const size_t bytes = z.size() * sizeof(float);
  aclrtMemcpy(z.data(), bytes, z_device, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  for (uint8_t* address : {x_device, y_device, z_device}) aclrtFree(address);
  aclrtDestroyStream(stream);
  aclrtResetDevice(0);
  aclFinalize();

  size_t wrong = 0;
  for (size_t i = 0; i < z.size(); ++i) wrong += !(std::fabs(z[i] - (3 * x[i] + y[i])) < 1e-3f);
  if (wrong) {
    std::printf("%zu values differ\n", wrong);
  } else {
    std::printf("all equal\n");
  }
}
