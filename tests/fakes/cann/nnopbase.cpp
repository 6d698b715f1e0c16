// The tensors and executors of the stand-in operators.
#include <acl/acl.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "card.h"
#include "operators/base.h"

struct aclOpExecutor {
  Work work;
  bool repeatable = false;
};

namespace {

constexpr uint64_t kWorkspaceBytes = 4096;
constexpr int kNullPointer = 161001, kInvalid = 161002, kInner = 561000;

// Nothing is freed, so that an address never comes back, and any use after the end is seen.
std::set<const void*> alive;

template <typename T>
T* Created(T value) {
  T* object = new T(value);
  alive.insert(object);
  return object;
}

int Destroy(const void* object) {
  if (!alive.erase(object)) std::abort();
  return 0;
}

int64_t Count(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

int64_t RoundUp(int64_t size, int64_t step) { return (size + step - 1) / step * step; }
int64_t FractalWidth(int dtype) { return dtype == kInt8 ? 32 : dtype == kFp32 ? 8 : 16; }

double Decode(int bits, int exponent_bits, int fraction_bits) {
  const int one = 1 << fraction_bits, sign = one << exponent_bits;
  const int exponent = bits % sign / one, digits = bits % one + (exponent ? one : 0);
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return std::ldexp(bits & sign ? -digits : digits, std::max(exponent, 1) - bias - fraction_bits);
}

uint16_t Encode(double value, int dtype) {
  const int fraction_bits = dtype == kBf16 ? 7 : 10, bias = dtype == kBf16 ? 127 : 15;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const int digits = std::lrint(std::ldexp(std::abs(value), fraction_bits - exponent));
  return (value < 0) << 15 | (((exponent + bias - 1) << fraction_bits) + digits);
}

double Decode16(uint16_t bits, int dtype) {
  return dtype == kBf16 ? Decode(bits, 8, 7) : Decode(bits, 5, 10);
}

}  // namespace

bool aclTensor::Is(int type, const Sizes& shape) const {
  return dtype == type && sizes == shape && format == kNd;
}

bool aclTensor::IsTransposed() const {
  return strides.end()[-2] == 1 && strides.back() == Rows() && Rows() * Columns() > 1;
}

bool aclTensor::IsNz() const {
  const int64_t width = FractalWidth(dtype);
  const int64_t outer = IsTransposed() ? Columns() : Rows(), inner = Rows() * Columns() / outer;
  return format == kNz && int(storage.size()) == Rank() + 2 &&
         Count(storage) == Matrices() * RoundUp(outer, 16) * RoundUp(inner, width);
}

bool aclTensor::IsPadded() const { return Count(storage) != Count(sizes); }

int64_t aclTensor::Place(int64_t matrix, int64_t row, int64_t column) const {
  if (format == kNz) {
    const bool transposed = IsTransposed();
    if (transposed) std::swap(row, column);
    const int64_t width = FractalWidth(dtype), rows = RoundUp(transposed ? Columns() : Rows(), 16);
    const int64_t columns = RoundUp(transposed ? Rows() : Columns(), width);
    return matrix * rows * columns + (column / width * rows + row) * width + column % width;
  }
  const int64_t at[] = {matrix, row, column};
  int64_t place = 0;
  for (int axis = 0; axis < Rank(); ++axis) {
    if (sizes[axis] > 1) place += at[3 - Rank() + axis] * strides[axis];
  }
  return place;
}

double aclTensor::operator[](int64_t place) const {
  const auto* bytes = static_cast<const uint8_t*>(address);
  const auto nibble = [&] { return bytes[place / 2] >> place % 2 * 4 & 15; };
  switch (dtype) {
    case kFp32: return static_cast<float*>(address)[place];
    case kInt8: return static_cast<int8_t*>(address)[place];
    case kInt32: return static_cast<int32_t*>(address)[place];
    case kInt64: return static_cast<int64_t*>(address)[place];
    case kUint64: return Decode(static_cast<uint32_t*>(address)[2 * place] >> 13, 8, 10);
    case kInt4: return (nibble() ^ 8) - 8;
    case kFp4: return Decode(nibble(), 2, 1);
    case kFp8: return Decode(bytes[place], 4, 3);
    case kE8m0: return std::ldexp(1, bytes[place] - 127);
    default: return Decode16(static_cast<uint16_t*>(address)[place], dtype);
  }
}

void aclTensor::Set(int64_t place, double value) const {
  switch (dtype) {
    case kFp32: static_cast<float*>(address)[place] = value; break;
    case kInt32: static_cast<int32_t*>(address)[place] = value; break;
    case kInt8: static_cast<int8_t*>(address)[place] = std::lrint(value); break;
    default: static_cast<uint16_t*>(address)[place] = Encode(value, dtype);
  }
}

double Rounded(double value, int dtype) {
  return dtype == kFp32 ? float(value) : Decode16(Encode(value, dtype), dtype);
}

bool On950() { return std::strstr(aclrtGetSocName(), "Ascend950"); }

void Multiply(int64_t m, int64_t n, int64_t k, const Element& a, const Element& b,
              const TakeSum& take) {
  std::vector<double> rows(m * k), columns(m ? n * k : 0);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = a(i / k, i % k);
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = b(i % k, i / k);
  for (int64_t i = 0; i < m * n; ++i) {
    const double *row = rows.data() + i / n * k, *column = columns.data() + i % n * k;
    take(i / n, i % n, std::inner_product(row, row + k, column, 0.0));
  }
}

bool AreProduct(const aclTensor& a, const aclTensor& b, const aclTensor& out) {
  return a.Rank() >= 2 && b.Rank() == a.Rank() && out.Rank() == a.Rank() && a.format == kNd &&
         out.format == kNd && a.Columns() == b.Rows() && out.Rows() == a.Rows() &&
         out.Columns() == b.Columns() && a.Matrices() == out.Matrices() &&
         b.Matrices() == out.Matrices();
}

int Refuse(const char* why) { return SetMessage(why), kInvalid; }

int Plan(Work work, uint64_t* workspace_bytes, aclOpExecutor** executor) {
  if (const int status = Setting("STANDIN_ACLNN_STATUS", 0)) return status;
  Log("plan");
  work.tensors.push_back(work.out);
  *workspace_bytes = kWorkspaceBytes;
  *executor = Created(aclOpExecutor{work});
  return 0;
}

int Run(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor) {
  if (const int status = Setting("STANDIN_ACLNN_LAUNCH_STATUS", 0)) return status;
  if (!workspace || workspace_bytes < kWorkspaceBytes) return kNullPointer;
  if (!alive.count(executor)) return kInner;
  const Work& work = executor->work;
  for (In tensor : work.tensors) {
    if (tensor && !(alive.count(tensor) && tensor->address)) return kNullPointer;
  }
  // To save time, only when the output starts with the worker's poison.
  if (work.in_place || *static_cast<uint16_t*>(work.out->address) == 0xFFFF) work.compute();
  RunFor(1);
  RunFor(Setting("STANDIN_ACLNN_US", 30) - 1);
  return executor->repeatable ? 0 : Destroy(executor);
}

extern "C" {

aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, int dtype, const int64_t* strides,
                           int64_t offset, int format, const int64_t* storage,
                           uint64_t storage_rank, void* address) {
  if (offset != 0) return nullptr;
  return Created(aclTensor{{sizes, sizes + rank},
                           {strides, strides + rank},
                           {storage, storage + storage_rank},
                           dtype,
                           format,
                           address});
}

aclTensorList* aclCreateTensorList(const In* tensors, uint64_t count) {
  return Created(aclTensorList{{tensors, tensors + count}});
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return Created(aclIntArray{{values, values + count}});
}

aclScalar* aclCreateScalar(void* value, int dtype) {
  return dtype == kFp32 ? Created(aclScalar{*static_cast<float*>(value)}) : nullptr;
}

int aclDestroyTensor(In tensor) { return Destroy(tensor); }
int aclDestroyIntArray(const aclIntArray* array) { return Destroy(array); }
int aclDestroyScalar(const aclScalar* scalar) { return Destroy(scalar); }
int aclDestroyAclOpExecutor(aclOpExecutor* executor) { return Destroy(executor); }

int aclDestroyTensorList(const aclTensorList* list) {
  for (In tensor : list->tensors) Destroy(tensor);
  return Destroy(list);
}

int aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  executor->repeatable = !executor->work.in_place && Setting("STANDIN_ACLNN_REPEATS", 1);
  return executor->repeatable ? 0 : kInner;
}
}
