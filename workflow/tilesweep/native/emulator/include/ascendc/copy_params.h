// The parameters of DataCopy and DataCopyPad.
#pragma once

#include "ascendc/language.h"

namespace AscendC {

// `T` on A2 and A3, and `T950` on the 950, which has wider fields.
template <class T, class T950>
using Field = std::conditional_t<__NPU_ARCH__ == 3510, T950, T>;

struct Nd2NzParams {
  Nd2NzParams() {}
  Nd2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t src_matrix_stride,
              uint64_t src_row_stride, uint16_t dst_column_stride, uint16_t dst_row_stride,
              uint32_t dst_matrix_stride)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(src_matrix_stride),
        srcDValue(src_row_stride),
        dstNzC0Stride(dst_column_stride),
        dstNzNStride(dst_row_stride),
        dstNzMatrixStride(dst_matrix_stride) {}

  uint16_t ndNum = 0;
  uint16_t nValue = 0;
  Field<uint16_t, uint32_t> dValue = 0;
  Field<uint16_t, uint64_t> srcNdMatrixStride = 0;
  Field<uint16_t, uint64_t> srcDValue = 0;
  uint16_t dstNzC0Stride = 0;
  uint16_t dstNzNStride = 0;
  Field<uint16_t, uint32_t> dstNzMatrixStride = 0;
};

#if __NPU_ARCH__ == 3510

// As Nd2NzParams, from the transposed matrix: the source has dValue rows of nValue elements.
struct Dn2NzParams {
  Dn2NzParams() {}
  Dn2NzParams(uint16_t matrices, uint16_t src_columns, uint32_t src_rows,
              uint64_t src_matrix_stride, uint64_t src_row_stride, uint16_t dst_column_stride,
              uint16_t dst_row_stride, uint32_t dst_matrix_stride)
      : dnNum(matrices),
        nValue(src_columns),
        dValue(src_rows),
        srcDnMatrixStride(src_matrix_stride),
        srcDValue(src_row_stride),
        dstNzC0Stride(dst_column_stride),
        dstNzNStride(dst_row_stride),
        dstNzMatrixStride(dst_matrix_stride) {}

  uint16_t dnNum = 0;
  uint16_t nValue = 0;
  uint32_t dValue = 0;
  uint64_t srcDnMatrixStride = 0;
  uint64_t srcDValue = 0;
  uint16_t dstNzC0Stride = 0;
  uint16_t dstNzNStride = 0;
  uint32_t dstNzMatrixStride = 0;
};

#endif

// Lengths and gaps count blocks, except in DataCopyPad.
struct DataCopyParams {
  DataCopyParams() {}
  DataCopyParams(uint16_t count, uint16_t length, uint16_t src_gap = 0, uint16_t dst_gap = 0)
      : blockCount(count), blockLen(length), srcGap(src_gap), dstGap(dst_gap) {}

  uint16_t blockCount = 1, blockLen = 0;
  union {
    uint16_t srcGap = 0;
    uint16_t srcStride;
  };
  union {
    uint16_t dstGap = 0;
    uint16_t dstStride;
  };
};

// The length counts bytes. A gap counts bytes in global memory, and blocks in UB.
struct DataCopyExtParams {
  using Gap = Field<uint32_t, int64_t>;

  DataCopyExtParams() {}
  DataCopyExtParams(uint16_t count, uint32_t length, Gap src_gap, Gap dst_gap, uint32_t reserved)
      : blockCount(count),
        blockLen(length),
        srcStride(src_gap),
        dstStride(dst_gap),
        rsv(reserved) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  Gap srcStride = 0, dstStride = 0;
  uint32_t rsv = 0;
};

// The widths count elements.
template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() {}
  template <class Value = int>
  DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, Value value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(static_cast<T>(value)) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};
};

// The value is an element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

}  // namespace AscendC
