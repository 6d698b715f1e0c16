// What the stand-in operators share: tensors, executors, and a product on the host.
// They check their arguments as the op_api sources of CANN 8.5.0 and 9.0.0 do.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

using Sizes = std::vector<int64_t>;

enum Type { kFp32, kFp16, kInt8, kInt32, kInt64 = 9, kUint64, kBf16 = 27, kInt4 = 29 };
enum MxType { kFp8 = 36, kE8m0, kFp4 = 40 };
enum Format { kNd = 2, kNz = 29 };

struct aclTensor {
  Sizes sizes, strides, storage;
  int dtype, format;
  void* address;

  int Rank() const { return sizes.size(); }
  int64_t Rows() const { return sizes.end()[-2]; }
  int64_t Columns() const { return sizes.back(); }
  int64_t Matrices() const { return Rank() == 3 ? sizes[0] : 1; }
  bool Is16Bit() const { return dtype == kFp16 || dtype == kBf16; }
  bool IsFloat() const { return Is16Bit() || dtype == kFp32; }
  bool Is(int type, const Sizes& shape) const;
  bool IsTransposed() const;
  // NZ, with a storage shape of whole fractals around the view.
  bool IsNz() const;
  bool IsPadded() const;

  // By the place in memory. A uint64 is a scale, of which the Fixpipe reads 19 bits.
  double operator[](int64_t place) const;
  void Set(int64_t place, double value) const;
  // An axis of one is broadcast. For NZ, the strides only say whether it is transposed.
  int64_t Place(int64_t matrix, int64_t row, int64_t column) const;
  double At(int64_t matrix, int64_t row, int64_t column) const {
    return (*this)[Place(matrix, row, column)];
  }
};

struct aclTensorList {
  std::vector<const aclTensor*> tensors;
};
struct aclIntArray {
  Sizes values;
};
struct aclScalar {
  float value;
};
struct aclOpExecutor;

using Element = std::function<double(int64_t row, int64_t column)>;
using TakeSum = std::function<void(int64_t row, int64_t column, double sum)>;
void Multiply(int64_t m, int64_t n, int64_t k, const Element& a, const Element& b, const TakeSum&);

bool AreProduct(const aclTensor& a, const aclTensor& b, const aclTensor& out);
double Rounded(double value, int dtype);
bool On950();

struct Work {
  // They must outlive the launches.
  std::vector<const aclTensor*> tensors;
  const aclTensor* out;
  std::function<void()> compute;
  // Then the executor can't be made repeatable.
  bool in_place = false;
};
int Plan(Work work, uint64_t* workspace_bytes, aclOpExecutor** executor);
// Takes $STANDIN_ACLNN_US, as two kernels.
int Run(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor);

int Refuse(const char* why);
#define REQUIRE(...) \
  if (!(__VA_ARGS__)) return Refuse("EZ1001: expected\n  " #__VA_ARGS__)

// Defines an operator's second phase, and opens its first.
#define OPERATOR(name, ...)                                                              \
  extern "C" int name(void* workspace, uint64_t bytes, aclOpExecutor* executor, void*) { \
    return Run(workspace, bytes, executor);                                              \
  }                                                                                      \
  extern "C" int name##GetWorkspaceSize(__VA_ARGS__, uint64_t* bytes, aclOpExecutor** executor)

using In = const aclTensor*;

// In libopapi_math, which the operators' libraries leave to their users to load.
void MakeContiguous();
