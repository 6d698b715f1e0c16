// Copies between global memory and L1 or UB, and between a core's buffers.
#pragma once

#include "ascendc/atomics.h"
#include "ascendc/copy_pad.h"
#include "ascendc/copy_params.h"
#include "ascendc/data_cache.h"
#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params,
              emu::Site site = emu::Site::Here()) {
  if (params.ndNum > 4095 || params.nValue > 16384 || params.dstNzC0Stride > 16384 ||
      params.dstNzNStride > 16384) {
    emu::Misuse("DataCopy takes ndNum up to 4095, and nValue and dstNz strides up to 16384", site);
  }
  emu::CopyNd2Nz copy{};
  copy.dst = dst.Place();
  copy.src = src.GetPhyAddr();
  copy.matrices = params.ndNum;
  copy.rows = params.nValue;
  copy.row_bytes = params.dValue * sizeof(T);
  copy.src_matrix_stride = params.srcNdMatrixStride * sizeof(T);
  copy.src_row_stride = params.srcDValue * sizeof(T);
  copy.dst_matrix_stride = params.dstNzMatrixStride * sizeof(T);
  copy.dst_row_stride = params.dstNzNStride * uint64_t{32};
  copy.dst_column_stride = params.dstNzC0Stride * uint64_t{32};
  emu::Issue(copy, site);
}

#if __NPU_ARCH__ == 3510

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& params,
              emu::Site site = emu::Site::Here()) {
  if (emu::BitsOf<T>() == 4) emu::Unsupported("DataCopy from DN to NZ of 4-bit elements", site);
  if (dst.Place().buffer != emu::Buffer::kL1)
    emu::Misuse("DataCopy from DN to NZ goes to L1", site);
  if (params.dnNum > 4095 || params.nValue > 16384 || params.dValue >> 21 ||
      params.dstNzC0Stride > 16384 || params.dstNzNStride > 16384 ||
      params.dstNzMatrixStride > 16384) {
    emu::Misuse(
        "DataCopy takes dnNum up to 4095, dValue under 2^21, and nValue and dstNz strides up to "
        "16384",
        site);
  }
  emu::CopyNd2Nz copy{};
  copy.dst = dst.Place();
  copy.src = src.GetPhyAddr();
  copy.matrices = params.dnNum;
  copy.rows = params.dValue;
  copy.row_bytes = params.nValue * sizeof(T);
  copy.src_matrix_stride = params.srcDnMatrixStride * sizeof(T);
  copy.src_row_stride = params.srcDValue * sizeof(T);
  copy.dst_matrix_stride = params.dstNzMatrixStride * sizeof(T);
  copy.dst_row_stride = params.dstNzNStride * emu::kBlockBytes;
  copy.dst_column_stride = params.dstNzC0Stride * emu::kBlockBytes;
  copy.transposed_bytes = sizeof(T);
  emu::Issue(copy, site);
}

#endif

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  const emu::Local place = dst.Place();
  if (place.buffer == emu::Buffer::kL0A || place.buffer == emu::Buffer::kL0B) {
    emu::Misuse("DataCopy from global memory goes to L1 or UB", site);
  }
  const uint64_t bytes = params.blockLen * emu::kBlockBytes;
  emu::Issue(emu::CopyIn{place, src.GetPhyAddr(), params.blockCount, bytes,
                         bytes + params.dstGap * emu::kBlockBytes,
                         bytes + params.srcGap * emu::kBlockBytes},
             site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  const uint64_t bytes = params.blockLen * emu::kBlockBytes;
  emu::Issue(emu::CopyOut{dst.GetPhyAddr(), src.Place(), params.blockCount, bytes,
                          bytes + params.dstGap * emu::kBlockBytes,
                          bytes + params.srcGap * emu::kBlockBytes, StoredAs<T>()},
             site);
}

// The bytes that blockLen counts in a copy within a core.
constexpr uint64_t CopyUnit(emu::Buffer dst) {
  const uint64_t on_a2 = dst == emu::Buffer::kBiasTable ? 64
                         : dst == emu::Buffer::kScales  ? 128
                                                        : 0;
  return !on_a2 ? emu::kBlockBytes : __NPU_ARCH__ == 3510 ? on_a2 / 2 : on_a2;
}

// The length counts the source.
template <class T, class U>
void CopyToBiasTable(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                     const DataCopyParams& params, emu::Site site) {
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  constexpr bool kWidens = std::is_same_v<T, float> &&
                           (std::is_same_v<U, half> || (k950 && std::is_same_v<U, bfloat16_t>));
  if (!kWidens && !(std::is_same_v<T, U> && sizeof(T) == 4)) {
    emu::Misuse("the bias table takes float, int32_t, half as float, and on the 950 bf16 as float",
                site);
  }
  if (params.blockCount > 1)
    emu::Unsupported("DataCopy of several blocks into the bias table", site);
  if (k950 && !kWidens && params.blockLen % 2) {
    emu::Misuse("DataCopy into the bias table takes an even blockLen", site);
  }
  const uint64_t bytes =
      uint64_t{params.blockCount} * params.blockLen * CopyUnit(emu::Buffer::kBiasTable);
  emu::Issue(emu::LoadBias{dst.Place(), src.Place(), StoredAs<U>(), bytes / sizeof(U)}, site);
}

inline void CopyWithinCore(const emu::Local& dst, const emu::Local& src,
                           const DataCopyParams& params, emu::Site site) {
  using emu::Buffer;
  const bool from_ub =
      src.buffer == Buffer::kUb &&
      (dst.buffer == Buffer::kUb || (dst.buffer == Buffer::kL1 && __NPU_ARCH__ == 3510));
  const bool scales =
      src.buffer == Buffer::kL1 && dst.buffer == Buffer::kScales && params.blockCount <= 1;
  if (!from_ub && !scales) emu::Unsupported("DataCopy between these two buffers", site);
  const uint64_t bytes = params.blockLen * CopyUnit(dst.buffer);
  emu::Issue(
      emu::CopyLocal{dst, src, params.blockCount, bytes, bytes + params.dstGap * emu::kBlockBytes,
                     bytes + params.srcGap * emu::kBlockBytes},
      site);
}

template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  static_assert(std::is_same_v<T, U> || (std::is_same_v<T, float> && sizeof(U) == 2),
                "DataCopy changes the type only into the bias table, from 16 bits to float");
  if (dst.Place().buffer == emu::Buffer::kBiasTable) return CopyToBiasTable(dst, src, params, site);
  if (!std::is_same_v<T, U>)
    emu::Misuse("DataCopy changes the type only into the bias table", site);
  CopyWithinCore(dst.Place(), src.Place(), params, site);
}

// As on the NPU, the forms with a count drop what doesn't fill a block.

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
              emu::Site site = emu::Site::Here()) {
  DataCopy(dst, src, DataCopyParams(1, BytesIn<T>(count) / emu::kBlockBytes), site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
              emu::Site site = emu::Site::Here()) {
  DataCopy(dst, src, DataCopyParams(1, BytesIn<T>(count) / emu::kBlockBytes), site);
}

template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count,
              emu::Site site = emu::Site::Here()) {
  DataCopy(dst, src, DataCopyParams(1, BytesIn<U>(count) / CopyUnit(dst.Place().buffer)), site);
}

}  // namespace AscendC
