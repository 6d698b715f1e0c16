// libopapi_transformer: the grouped products, on the host. They read the groups at each launch.
#include <algorithm>
#include <cmath>

#include "base.h"

// libhccl's, which nobody loads for a product.
void AllReduce();
void MatmulAllReduce() { AllReduce(); }

namespace {

constexpr int64_t kSplitM = 0, kSplitK = 2, kMostGroups = 1024, kLongestRow = 65535;

using List = const aclTensorList*;

In Only(List list) { return list && list->tensors.size() == 1 ? list->tensors[0] : nullptr; }

// The first phase lets padded NZ weights pass, and the kernel steps over no padding.
aclTensor AsTheKernelSees(aclTensor b) {
  if (b.format == kNz && b.IsPadded()) b.format = kNd;
  return b;
}

using TakeGroupSum = std::function<void(int64_t group, int64_t row, int64_t column, double sum)>;

void MultiplyRows(In a, const aclTensor& b, In ends, bool cumulative, const TakeGroupSum& take) {
  for (int64_t group = 0, first = 0; group < ends->sizes[0]; ++group) {
    const int64_t rows = (*ends)[group] - (cumulative ? first : 0);
    Multiply(
        rows, b.Columns(), b.Rows(), [&](auto m, auto k) { return a->At(0, first + m, k); },
        [&](auto k, auto n) { return b.At(group, k, n); },
        [&](auto m, auto n, double sum) { take(group, first + m, n, sum); });
    first += rows;
  }
}

int SplitK(In a, In b, In ends, In out, uint64_t* bytes, aclOpExecutor** executor) {
  REQUIRE(a->IsFloat() && out->dtype == a->dtype && b->format == kNd);
  REQUIRE(a->IsTransposed() && b->Rank() == 2 && !b->IsTransposed());
  REQUIRE(out->sizes == Sizes{ends->sizes[0], a->Rows(), b->Columns()});
  const auto compute = [=] {
    for (int64_t group = 0, first = 0; group < ends->sizes[0]; first = (*ends)[group++]) {
      Multiply(
          a->Rows(), b->Columns(), (*ends)[group] - first,
          [&](auto m, auto k) { return a->At(0, m, first + k); },
          [&](auto k, auto n) { return b->At(0, first + k, n); },
          [&](auto m, auto n, double sum) { out->Set(out->Place(group, m, n), sum); });
    }
  };
  return Plan({{a, b, ends}, out, compute}, bytes, executor);
}

int Grouped(In a, In b, In bias, In channels, In tokens, In ends, int64_t split, int64_t axis,
            int64_t list_type, In out, uint64_t* bytes, aclOpExecutor** executor) {
  MakeContiguous();
  REQUIRE(a && b && out && ends && (split == 2 || split == 3));
  REQUIRE(ends->dtype == kInt64 && ends->Rank() == 1);
  REQUIRE(ends->sizes[0] <= kMostGroups);
  REQUIRE(a->Rank() == 2 && a->format == kNd && b->dtype == a->dtype && a->Columns() == b->Rows());
  if (axis == kSplitK) {
    REQUIRE(!bias && !channels && !tokens && list_type == 0);
    return SplitK(a, b, ends, out, bytes, executor);
  }
  const int64_t groups = ends->sizes[0], n = b->Columns();
  REQUIRE(axis == kSplitM && (list_type == 0 || list_type == 1));
  REQUIRE(!a->IsTransposed());
  REQUIRE(b->Rank() == 3 && b->sizes[0] == groups && out->Is(out->dtype, {a->Rows(), n}));
  REQUIRE(a->Columns() <= kLongestRow && (b->IsTransposed() || n <= kLongestRow));
  if (a->dtype != kInt8) {
    REQUIRE(a->IsFloat() && out->dtype == a->dtype && !bias && !channels && !tokens);
  } else if (out->dtype != kInt32) {
    REQUIRE(out->Is16Bit() && channels);
    REQUIRE(channels->Is(out->dtype == kBf16 ? kBf16 : kFp32, {groups, n}));
    REQUIRE(!tokens || tokens->Is(kFp32, {a->Rows()}));
    REQUIRE(!bias || bias->Is(kInt32, {groups, n}));
  }
  const auto compute = [=] {
    const bool cumulative = list_type == 0;
    MultiplyRows(a, AsTheKernelSees(*b), ends, cumulative, [&](auto g, auto m, auto n, double x) {
      x += bias ? bias->At(0, g, n) : 0;
      x *= (channels ? channels->At(0, g, n) : 1) * (tokens ? (*tokens)[m] : 1);
      out->Set(out->Place(0, m, n), x);
    });
  };
  return Plan({{a, b, bias, channels, tokens, ends}, out, compute}, bytes, executor);
}

}  // namespace

#define GROUPED_INPUTS                                                                          \
  List a, List b, List bias, List channels, List offsets, List b_scales, List b_offsets,        \
      List tokens, In ends, List act_input, List act_scales, List act_offsets, int64_t split,   \
      int64_t axis, int64_t list_type, int64_t activation, const aclIntArray *tuning

#define GROUPED_BODY                                                                            \
  REQUIRE(!offsets && !b_scales && !b_offsets && !act_input && !act_scales && !act_offsets);    \
  REQUIRE(activation == 0 && !tuning && !act_out && !scales_out);                               \
  return Grouped(Only(a), Only(b), Only(bias), Only(channels), Only(tokens), ends, split, axis, \
                 list_type, Only(out), bytes, executor)

OPERATOR(aclnnGroupedMatmulV5, GROUPED_INPUTS, List out, List act_out, List scales_out) {
  GROUPED_BODY;
}

OPERATOR(aclnnGroupedMatmulWeightNz, GROUPED_INPUTS, int64_t, List out, List act_out,
         List scales_out) {
  REQUIRE(Only(b) && axis != kSplitK && Only(b)->dtype != kFp32);
  // It takes the weights for NZ, whatever they say.
  const_cast<aclTensor*>(Only(b))->format = kNz;
  GROUPED_BODY;
}

OPERATOR(aclnnGroupedMatmulSwigluQuantWeightNZ, In a, In b, In, In, In channels, In tokens, In ends,
         In out, In out_scales, In) {
  REQUIRE(a && b && channels && tokens && ends && out && out_scales);
  REQUIRE(a->dtype == kInt8 && a->Rank() == 2 && channels->Rank() == 2 && b->storage.size() == 5);
  const int64_t rows = a->Rows(), k = a->Columns(), n = channels->sizes[1], groups = b->sizes[0];
  REQUIRE(b->dtype == kInt8 && b->sizes == Sizes{groups, k, n});
  REQUIRE(channels->IsFloat() && channels->sizes[0] == groups && tokens->Is(kFp32, {rows}));
  REQUIRE(ends->dtype == kInt64 && ends->Rank() == 1 && ends->sizes[0] <= groups);
  REQUIRE(n % 2 == 0 && out->Is(kInt8, {rows, n / 2}) && out_scales->Is(kFp32, {rows}));
  REQUIRE(n <= 10240 && k <= kLongestRow);
  // It looks neither at the weights' format nor at their strides.
  aclTensor weights = *b;
  weights.format = kNz, weights.strides = {k * n, n, 1};
  const auto compute = [=] {
    std::vector<double> row(n);
    MultiplyRows(a, AsTheKernelSees(weights), ends, true, [&](auto g, auto m, auto at, double sum) {
      row[at] = sum * channels->At(0, g, at) * (*tokens)[m];
      if (at < n - 1) return;
      double largest = 0;
      for (int64_t i = 0; i < n / 2; ++i) {
        row[i] *= row[n / 2 + i] / (1 + std::exp(-row[i]));
        largest = std::max(largest, std::abs(row[i]));
      }
      out_scales->Set(m, largest / 127);
      // By way of fp16.
      for (int64_t i = 0; i < n / 2; ++i) {
        out->Set(out->Place(0, m, i), Rounded(row[i] * 127 / largest, kFp16));
      }
    });
  };
  return Plan({{a, b, channels, tokens, ends, out_scales}, out, compute}, bytes, executor);
}
