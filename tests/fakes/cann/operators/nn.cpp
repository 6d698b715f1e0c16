// aclnnMatmul on the host, by the tensors' strides. It takes $STANDIN_ACLNN_US, as two kernels.
#include <aclnnop/aclnn_matmul.h>

#include <algorithm>
#include <cmath>

#include "../card.h"

void MakeContiguous();

struct aclTensor {
  int64_t sizes[3] = {1}, strides[3] = {0};
  aclDataType dtype;
  void* address;

  int64_t Index(int64_t batch, int64_t row, int64_t column) const {
    return batch * strides[0] + row * strides[1] + column * strides[2];
  }
  int FractionBits() const { return dtype == ACL_BF16 ? 7 : 10; }
  int Bias() const { return dtype == ACL_BF16 ? 127 : 15; }

  double Get(int64_t index) const {
    if (dtype == ACL_FLOAT) return static_cast<float*>(address)[index];
    const int bits = static_cast<uint16_t*>(address)[index], one = 1 << FractionBits();
    const int exponent = (bits & 0x7FFF) / one, digits = bits % one + (exponent ? one : 0);
    return std::ldexp(bits >> 15 ? -digits : digits, std::max(exponent, 1) - Bias() - FractionBits());
  }

  void Set(int64_t index, double value) const {
    if (dtype == ACL_FLOAT) return void(static_cast<float*>(address)[index] = value);
    const int exponent = std::max(std::ilogb(value), 1 - Bias());
    const int digits = std::lrint(std::ldexp(std::abs(value), FractionBits() - exponent));
    static_cast<uint16_t*>(address)[index] =
        (value < 0) << 15 | (((exponent + Bias() - 1) << FractionBits()) + digits);
  }
};

struct aclOpExecutor {
  aclTensor a, b, c;
  bool repeatable = false;
};

constexpr uint64_t kWorkspaceBytes = 4096;

aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype,
                           const int64_t* strides, int64_t, aclFormat, const int64_t*, uint64_t,
                           void* address) {
  auto* tensor = new aclTensor;
  std::copy_n(sizes, rank, tensor->sizes + 3 - rank);
  std::copy_n(strides, rank, tensor->strides + 3 - rank);
  tensor->dtype = dtype;
  tensor->address = address;
  return tensor;
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return delete tensor, 0; }
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) { return delete executor, 0; }

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  executor->repeatable = Setting("STANDIN_ACLNN_REPEATS", 1);
  return !executor->repeatable;
}

aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor* a, const aclTensor* b, aclTensor* c,
                                        int8_t, uint64_t* bytes, aclOpExecutor** executor) {
  if (const int status = Setting("STANDIN_ACLNN_STATUS", 0)) return status;
  MakeContiguous();
  *bytes = kWorkspaceBytes;
  *executor = new aclOpExecutor{*a, *b, *c};
  return 0;
}

static void Multiply(const aclTensor& a, const aclTensor& b, const aclTensor& c) {
  const int64_t m = c.sizes[1], n = c.sizes[2], k = a.sizes[2];
  std::vector<double> rows(m * k), columns(n * k);
  for (int64_t batch = 0; batch < c.sizes[0]; ++batch) {
    for (int64_t i = 0; i < m * k; ++i) rows[i] = a.Get(a.Index(batch, i / k, i % k));
    for (int64_t i = 0; i < n * k; ++i) columns[i] = b.Get(b.Index(batch, i % k, i / k));
    for (int64_t i = 0; i < m * n; ++i) {
      const double *row = &rows[i / n * k], *column = &columns[i % n * k];
      double sum = 0;
      for (int64_t step = 0; step < k; ++step) sum += row[step] * column[step];
      c.Set(c.Index(batch, i / n, i % n), sum);
    }
  }
}

aclnnStatus aclnnMatmul(void* workspace, uint64_t bytes, aclOpExecutor* executor, aclrtStream) {
  if (!workspace || bytes != kWorkspaceBytes) return 161001;
  // To save time, only when the output starts with the worker's poison.
  if (*static_cast<uint16_t*>(executor->c.address) == 0xFFFF) {
    Multiply(executor->a, executor->b, executor->c);
  }
  RunFor(1);
  RunFor(Setting("STANDIN_ACLNN_US", 30) - 1);
  if (!executor->repeatable) delete executor;
  return 0;
}
