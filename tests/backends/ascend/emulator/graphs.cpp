// What test_graphs.py launches: each entry adds to the first of some int32.
#include <kernel_operator.h>

struct Pair {
  int32_t first, second;
};

__global__ __cube__ void Add(GM_ADDR sum, int32_t step = 100) {
  AscendC::GlobalTensor<int32_t> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<int32_t*>(sum));
  tensor.SetValue(0, tensor.GetValue(0) + step);
}

__global__ __cube__ void AddPair(GM_ADDR sum, Pair pair, GM_ADDR absent) {
  if (!absent) Add(sum, pair.first + pair.second);
}

template <class Step>
__global__ __cube__ void AddAny(GM_ADDR sum, Step step) {
  Add(sum, step);
}

__global__ __cube__ void Idle() {}

#pragma GCC visibility push(default)

extern "C" void add(void* stream, uint8_t* sum, const int32_t* step) {
  TILESWEEP_LAUNCH(Add, 1, stream, sum, *step);
}

extern "C" void add_1111(void* stream, uint8_t* sum) {
  const auto chosen = Add;
  TILESWEEP_LAUNCH(Idle, 1, stream);
  TILESWEEP_LAUNCH(AddAny, 1, stream, sum, int8_t{1});
  TILESWEEP_LAUNCH(AddPair, 1, stream, sum, {4, 6}, 0);
  TILESWEEP_LAUNCH(Add, 1, stream, sum);
  TILESWEEP_LAUNCH(chosen, 1, stream, sum, 1000);
}
