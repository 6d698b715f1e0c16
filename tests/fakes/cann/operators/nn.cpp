// libopapi_nn: the products that have no groups, on the host.
#include <cmath>
#include <cstring>
#include <utility>

#include "base.h"

namespace {

constexpr int64_t kLongestRow = 65535, kMxBlocks = 4295032864;

using Finish = std::function<double(int64_t matrix, int64_t row, int64_t column, double sum)>;

double Unchanged(int64_t, int64_t, int64_t, double sum) { return sum; }

std::function<void()> Product(aclTensor a, aclTensor b, aclTensor out, Finish finish) {
  MakeContiguous();
  return [=] {
    for (int64_t i = 0; i < out.Matrices(); ++i) {
      Multiply(
          out.Rows(), out.Columns(), a.Columns(), [&](auto m, auto k) { return a.At(i, m, k); },
          [&](auto k, auto n) { return b.At(i, k, n); },
          [&](auto m, auto n, double sum) { out.Set(out.Place(i, m, n), finish(i, m, n, sum)); });
    }
  };
}

// The first phase leaves the caller's transposed NZ tensor with another shape.
aclTensor Consumed(In b) {
  const aclTensor given = *b;
  Sizes& sizes = const_cast<aclTensor*>(b)->sizes;
  if (b->format == kNz && b->IsTransposed()) std::swap(sizes.back(), sizes.end()[-2]);
  return given;
}

// A `rank` of 0 is any.
int CheckFloats(In a, In b, In out, int rank, Format format) {
  REQUIRE(a && b && out && AreProduct(*a, *b, *out));
  REQUIRE(rank == 0 || a->Rank() == rank);
  REQUIRE(a->IsFloat() && b->dtype == a->dtype && out->IsFloat());
  REQUIRE(b->format == format);
  if (format == kNz) {
    REQUIRE(b->Is16Bit());
    REQUIRE(b->Rows() > 1 && b->Columns() > 1);
    REQUIRE(b->IsNz());
  }
  return 0;
}

int Matmul(In a, In b, In out, int rank, Format format, uint64_t* bytes, aclOpExecutor** executor) {
  if (const int status = CheckFloats(a, b, out, rank, format)) return status;
  return Plan({{a, b}, out, Product(*a, Consumed(b), *out, Unchanged)}, bytes, executor);
}

// At its worst, it rounds the product to the inputs' type before it adds.
int Addmm(In added, In a, In b, const aclScalar* beta, const aclScalar* alpha, In out, int rank,
          Format format, uint64_t* bytes, aclOpExecutor** executor) {
  if (const int status = CheckFloats(a, b, out, rank, format)) return status;
  REQUIRE(added && beta && alpha && added->IsFloat() && added->Rank() <= rank);
  for (int axis = 1; axis <= added->Rank(); ++axis) {
    REQUIRE(added->sizes.end()[-axis] == 1 || added->sizes.end()[-axis] == out->sizes.end()[-axis]);
  }
  const auto add = [=](auto i, auto m, auto n, double sum) {
    return beta->value * added->At(i, m, n) + alpha->value * Rounded(sum, a->dtype);
  };
  return Plan({{added, a, b}, out, Product(*a, *b, *out, add), added == out}, bytes, executor);
}

aclTensor Permuted(aclTensor tensor, const Sizes& axes) {
  const aclTensor given = tensor;
  for (int axis = 0; axis < 3; ++axis) {
    tensor.sizes[axis] = given.sizes[axes[axis]];
    tensor.strides[axis] = given.strides[axes[axis]];
  }
  return tensor;
}

int Int8Matmul(In a, In b, In tokens, In channels, In bias, In out, uint64_t* bytes,
               aclOpExecutor** executor) {
  REQUIRE(a->dtype == kInt8 && b->dtype == kInt8 && AreProduct(*a, *b, *out));
  REQUIRE((a->IsTransposed() ? a->Rows() : a->Columns()) <= kLongestRow);
  REQUIRE((b->IsTransposed() ? b->Rows() : b->Columns()) <= kLongestRow);
  const int scale = channels->dtype;
  REQUIRE(channels->Is(scale, {b->Columns()}) || channels->Is(scale, {1}));
  REQUIRE(!tokens || (tokens->Is(kFp32, {a->Rows()}) && out->Is16Bit()));
  if (out->dtype == kFp16) {
    REQUIRE(scale == (tokens ? kFp32 : kUint64));
  } else {
    REQUIRE((out->dtype == kBf16 || out->dtype == kInt32) && (scale == kBf16 || scale == kFp32));
  }
  if (bias) {
    REQUIRE(bias->Is(bias->dtype, {b->Columns()}));
    const bool is_float = bias->dtype == out->dtype || bias->dtype == kFp32;
    REQUIRE(bias->dtype == kInt32 || (is_float && (tokens || out->dtype == kBf16)));
  }
  const auto scaled = [=](auto, auto m, auto n, double sum) {
    const double added = bias ? (*bias)[n] : 0, before = bias && bias->dtype == kInt32 ? added : 0;
    if (out->dtype == kInt32) return sum + before;
    return (sum + before) * channels->At(0, 0, n) * (tokens ? (*tokens)[m] : 1) + added - before;
  };
  const auto product = Product(*a, Consumed(b), *out, scaled);
  return Plan({{a, b, tokens, channels, bias}, out, product}, bytes, executor);
}

// It splits A into two int4, which takes 8 from each value. Each part's scaled sum is an fp16.
int Int4Matmul(In a, In words, In tokens, In channels, In y_offset, In out, uint64_t* bytes,
               aclOpExecutor** executor) {
  REQUIRE(!On950());
  REQUIRE(a->dtype == kInt8 && a->Rank() == 2 && words->Rank() == 2 && !a->IsTransposed());
  aclTensor b = *words;
  const int inner = b.IsTransposed() ? 0 : 1;
  b.dtype = kInt4, b.sizes[inner] *= 8, b.strides[1 - inner] *= 8;
  REQUIRE(AreProduct(*a, b, *out) && out->Is16Bit() && a->Columns() % 2 == 0);
  REQUIRE(tokens && tokens->Is(kFp32, {a->Rows()}) && channels->Is(kUint64, {b.Columns()}));
  REQUIRE(y_offset && y_offset->Is(kFp32, {b.Columns()}));
  const auto compute = [=] {
    std::vector<double> sums(out->Rows() * out->Columns());
    for (const int weight : {16, 1}) {
      const auto part = [&](auto m, auto k) {
        const int value = a->At(0, m, k);
        return weight == 1 ? (value & 15) - 8 : value >> 4;
      };
      Multiply(
          out->Rows(), out->Columns(), a->Columns(), part,
          [&](auto k, auto n) { return b.At(0, k, n); },
          [&](auto m, auto n, double sum) {
            double& total = sums[m * out->Columns() + n];
            total += weight * Rounded(sum * (*channels)[n], kFp16);
            out->Set(out->Place(0, m, n), (total + (*y_offset)[n]) * (*tokens)[m]);
          });
    }
  };
  return Plan({{a, words, tokens, channels, y_offset}, out, compute}, bytes, executor);
}

int MxMatmul(In a, In b, In a_scales, In b_scales, In bias, In out, uint64_t* bytes,
             aclOpExecutor** executor) {
  REQUIRE(On950());
  REQUIRE(b->dtype == a->dtype && AreProduct(*a, *b, *out) && a->Rank() == 2 && out->IsFloat());
  const int64_t pairs = (a->Columns() + 63) / 64;
  REQUIRE(a_scales && a_scales->Is(kE8m0, {a->Rows(), pairs, 2}));
  REQUIRE(b_scales->Is(kE8m0, {pairs, b->Columns(), 2}));
  REQUIRE(!bias || bias->Is(kFp32, {b->Columns()}));
  if (a->dtype == kFp4) {
    REQUIRE(!a->IsTransposed() && b->IsTransposed() && (a->Columns() + 31) / 32 % 2 == 0);
  }
  // The kernel takes scales to lie as their matrix does.
  REQUIRE(a_scales->strides[a->IsTransposed() ? 0 : 1] == 2 || pairs == 1);
  REQUIRE(b_scales->strides[b->IsTransposed() ? 0 : 1] == 2 || pairs == 1);
  const auto compute = [=] {
    Multiply(
        out->Rows(), out->Columns(), a->Columns(),
        [&](auto m, auto k) { return a->At(0, m, k) * a_scales->At(m, k / 64, k / 32 % 2); },
        [&](auto k, auto n) { return b->At(0, k, n) * b_scales->At(k / 64, n, k / 32 % 2); },
        [&](auto m, auto n, double sum) {
          out->Set(out->Place(0, m, n), sum + (bias ? (*bias)[n] : 0));
        });
  };
  return Plan({{a, b, a_scales, b_scales, bias}, out, compute}, bytes, executor);
}

// Each weight is rounded to A's type, with its offset and then with its scale.
int WeightQuant(In a, In b, In scales, In offsets, In bias, int group_size, In out, uint64_t* bytes,
                aclOpExecutor** executor) {
  REQUIRE(a && b && scales && out && a->Rank() == 2 && AreProduct(*a, *b, *out));
  REQUIRE(a->Is16Bit() && b->dtype == kInt8 && out->dtype == a->dtype && group_size == 0);
  REQUIRE(b->format == kNd || b->IsNz());
  REQUIRE(a->Columns() <= kLongestRow && b->Columns() <= kLongestRow);
  REQUIRE(scales->Is(a->dtype, {b->Columns()}));
  REQUIRE(!offsets || offsets->Is(a->dtype, {b->Columns()}));
  REQUIRE(!bias || bias->Is(a->dtype == kBf16 ? kFp32 : kFp16, {b->Columns()}));
  const auto compute = [=] {
    const auto weight = [&](auto k, auto n) {
      const double moved = Rounded(b->At(0, k, n) + (offsets ? (*offsets)[n] : 0), a->dtype);
      return Rounded(moved * (*scales)[n], a->dtype);
    };
    Multiply(
        out->Rows(), out->Columns(), a->Columns(), [&](auto m, auto k) { return a->At(0, m, k); },
        weight,
        [&](auto m, auto n, double sum) {
          out->Set(out->Place(0, m, n), sum + (bias ? (*bias)[n] : 0));
        });
  };
  return Plan({{a, b, scales, offsets, bias}, out, compute}, bytes, executor);
}

}  // namespace

OPERATOR(aclnnMatmul, In a, In b, In out, int8_t) {
  return Matmul(a, b, out, 0, kNd, bytes, executor);
}

OPERATOR(aclnnMatmulWeightNz, In a, In b, In out, int8_t) {
  return Matmul(a, b, out, 2, kNz, bytes, executor);
}

OPERATOR(aclnnBatchMatMulWeightNz, In a, In b, In out, int8_t) {
  REQUIRE(!On950());
  return Matmul(a, b, out, 3, kNz, bytes, executor);
}

using Factor = const aclScalar*;

OPERATOR(aclnnAddmm, In added, In a, In b, Factor beta, Factor alpha, In out, int8_t) {
  return Addmm(added, a, b, beta, alpha, out, 2, kNd, bytes, executor);
}

OPERATOR(aclnnAddmmWeightNz, In added, In a, In b, Factor beta, Factor alpha, In out, int8_t) {
  return Addmm(added, a, b, beta, alpha, out, 2, kNz, bytes, executor);
}

OPERATOR(aclnnBaddbmm, In added, In a, In b, Factor beta, Factor alpha, In out, int8_t) {
  return Addmm(added, a, b, beta, alpha, out, 3, kNd, bytes, executor);
}

OPERATOR(aclnnInplaceAddmm, In out, In a, In b, Factor beta, Factor alpha, int8_t) {
  return Addmm(out, a, b, beta, alpha, out, 2, kNd, bytes, executor);
}

OPERATOR(aclnnInplaceBaddbmm, In out, In a, In b, Factor beta, Factor alpha, int8_t) {
  return Addmm(out, a, b, beta, alpha, out, 3, kNd, bytes, executor);
}

OPERATOR(aclnnFusedMatmul, In a, In b, In bias, In other, const char* fused, int8_t, In out) {
  if (const int status = CheckFloats(a, b, out, 2, kNd)) return status;
  REQUIRE(On950() && a->Is16Bit() && out->dtype == a->dtype);
  REQUIRE(std::strcmp(fused, "gelu_tanh") == 0 && !bias && !other);
  const auto gelu = [](auto, auto, auto, double x) {
    return x / (1 + std::exp(-std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
  };
  return Plan({{a, b}, out, Product(*a, *b, *out, gelu)}, bytes, executor);
}

using Axes = const aclIntArray*;

// Its twin for NZ weights came after CANN 9.0.0.
OPERATOR(aclnnTransposeBatchMatMul, In x1, In x2, In bias, In scale, Axes a_axes, Axes b_axes,
         Axes out_axes, int8_t, int32_t split, In y) {
  REQUIRE(x1 && x2 && y && x1->Rank() == 3 && x2->Rank() == 3 && y->Rank() == 3);
  REQUIRE(!bias && !scale && split == 1 && out_axes->values == Sizes{1, 0, 2});
  const aclTensor a = Permuted(*x1, a_axes->values), b = Permuted(*x2, b_axes->values);
  const aclTensor out = Permuted(*y, out_axes->values);
  if (const int status = CheckFloats(&a, &b, &out, 3, kNd)) return status;
  if (!On950()) {
    REQUIRE(b_axes->values == Sizes{0, 1, 2});
    REQUIRE(b.Rows() % 128 == 0 && b.Columns() % 128 == 0);
    REQUIRE(x1->sizes[1] * x1->sizes[2] <= kLongestRow);
  }
  return Plan({{x1, x2}, y, Product(a, b, out, Unchanged)}, bytes, executor);
}

// The tests transpose only by strides, as torch_npu does.
OPERATOR(aclnnQuantMatmulV5, In a, In b, In a_scales, In b_scales, In y_scale, In a_offset,
         In b_offset, In y_offset, In bias, bool transpose_a, bool transpose_b, int64_t blocks,
         In out) {
  REQUIRE(a && b && b_scales && out && b->format == kNd);
  REQUIRE(!y_scale && !a_offset && !b_offset && !transpose_a && !transpose_b);
  if (b->dtype == kInt32) {
    REQUIRE(!bias && blocks == 0);
    return Int4Matmul(a, b, a_scales, b_scales, y_offset, out, bytes, executor);
  }
  const bool is_mx = a->dtype == kFp8 || a->dtype == kFp4;
  REQUIRE(!y_offset && blocks == (is_mx ? kMxBlocks : 0));
  return (is_mx ? MxMatmul : Int8Matmul)(a, b, a_scales, b_scales, bias, out, bytes, executor);
}

OPERATOR(aclnnQuantMatmulWeightNz, In a, In b, In a_scales, In b_scales, In y_scale, In a_offset,
         In b_offset, In y_offset, In bias, bool transpose_a, bool transpose_b, int64_t blocks,
         In out) {
  REQUIRE(a && b && b_scales && out && b->Rank() >= 2);
  REQUIRE(b->IsNz());
  REQUIRE(!y_scale && !a_offset && !b_offset && !y_offset && blocks == 0);
  REQUIRE(!transpose_a && !transpose_b);
  return Int8Matmul(a, b, a_scales, b_scales, bias, out, bytes, executor);
}

OPERATOR(aclnnWeightQuantBatchMatmulV2, In a, In b, In scales, In offsets, In y_scale, In y_offset,
         In bias, int group_size, In out) {
  REQUIRE(!y_scale && !y_offset);
  return WeightQuant(a, b, scales, offsets, bias, group_size, out, bytes, executor);
}

OPERATOR(aclnnWeightQuantBatchMatmulNz, In a, In b, In scales, In offsets, In y_scale, In y_offset,
         In bias, int group_size, In out) {
  REQUIRE(On950() && b && b->format == kNz && !y_scale && !y_offset);
  return WeightQuant(a, b, scales, offsets, bias, group_size, out, bytes, executor);
}
