// Copies between global memory and L1 or UB, and from L1 to the bias table.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/runtime.h"

namespace AscendC {

// `T` on A2 and A3, and `T950` on the 950, which has wider fields.
template <class T, class T950>
using Field = std::conditional_t<__NPU_ARCH__ == 3510, T950, T>;

struct Nd2NzParams {
  uint16_t ndNum = 0;
  uint16_t nValue = 0;
  Field<uint16_t, uint32_t> dValue = 0;
  Field<uint16_t, uint64_t> srcNdMatrixStride = 0;
  Field<uint16_t, uint64_t> srcDValue = 0;
  uint16_t dstNzC0Stride = 0;
  uint16_t dstNzNStride = 0;
  Field<uint16_t, uint32_t> dstNzMatrixStride = 0;
};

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

// Lengths and gaps count blocks.
struct DataCopyParams {
  DataCopyParams(uint16_t count = 1, uint16_t length = 0, uint16_t src_gap = 0,
                 uint16_t dst_gap = 0)
      : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap) {}

  uint16_t blockCount, blockLen, srcStride, dstStride;
};

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  const uint64_t bytes = params.blockLen * emu::kBlockBytes;
  emu::Issue(emu::CopyIn{dst.Place(), src.GetPhyAddr(), params.blockCount, bytes,
                         bytes + params.dstStride * emu::kBlockBytes,
                         bytes + params.srcStride * emu::kBlockBytes},
             site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  const uint64_t bytes = params.blockLen * emu::kBlockBytes;
  emu::Issue(emu::CopyOut{dst.GetPhyAddr(), src.Place(), params.blockCount, bytes,
                          bytes + params.dstStride * emu::kBlockBytes,
                          bytes + params.srcStride * emu::kBlockBytes},
             site);
}

// From L1 to the bias table. The length counts the source, in 64 bytes, or in 32 on the 950.
template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
              emu::Site site = emu::Site::Here()) {
  constexpr bool k950 = __NPU_ARCH__ == 3510;
  constexpr bool kWidens = std::is_same_v<T, float> &&
                           (std::is_same_v<U, half> || (k950 && std::is_same_v<U, bfloat16_t>));
  static_assert(kWidens || (std::is_same_v<T, U> && sizeof(T) == 4),
                "The bias table takes float, int32_t, half as float, and on the 950 bf16 as float");
  if (dst.Place().buffer != emu::Buffer::kBiasTable || params.blockCount > 1) {
    emu::Unsupported("DataCopy within a core, except of one block into the bias table", site);
  }
  if (k950 && !kWidens && params.blockLen % 2) {
    emu::Misuse("DataCopy into the bias table takes an even blockLen", site);
  }
  const uint64_t bytes = uint64_t{params.blockCount} * params.blockLen * (k950 ? 32 : 64);
  emu::Issue(emu::LoadBias{dst.Place(), src.Place(), ElementOf<U>(), bytes / sizeof(U)}, site);
}

// Later stores to global memory add to what is there. The emulator has this for those from L0C.
template <class T>
void SetAtomicAdd(emu::Site site = emu::Site::Here()) {
  emu::CoreRegisters().atomic_add = {true, ElementOf<T>(), site};
}

inline void DisableDmaAtomic() { emu::CoreRegisters().atomic_add.on = false; }
inline void SetAtomicNone() { DisableDmaAtomic(); }

// The length counts bytes. A gap counts bytes in global memory, and blocks in UB.
struct DataCopyExtParams {
  DataCopyExtParams(uint16_t count = 1, uint32_t length = 0, uint32_t src_gap = 0,
                    uint32_t dst_gap = 0, uint32_t /*reserved*/ = 0)
      : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap) {}

  uint16_t blockCount;
  uint32_t blockLen, srcStride, dstStride;
};

template <class T>
struct DataCopyPadExtParams {
  template <class Value = int>
  DataCopyPadExtParams(bool pad = false, uint8_t left = 0, uint8_t right = 0, Value = 0)
      : isPad(pad), leftPadding(left), rightPadding(right) {}

  bool isPad;
  uint8_t leftPadding, rightPadding;
};

constexpr uint64_t StrideInUb(uint64_t row_bytes, uint64_t gap) {
  return ((row_bytes + emu::kBlockBytes - 1) / emu::kBlockBytes + gap) * emu::kBlockBytes;
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& padding,
                 emu::Site site = emu::Site::Here()) {
  if (padding.isPad || padding.leftPadding || padding.rightPadding) {
    emu::Unsupported("DataCopyPad with a padding value or width", site);
  }
  emu::Issue(emu::CopyIn{dst.Place(), src.GetPhyAddr(), params.blockCount, params.blockLen,
                         StrideInUb(params.blockLen, params.dstStride),
                         uint64_t{params.blockLen} + params.srcStride},
             site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, emu::Site site = emu::Site::Here()) {
  emu::Issue(emu::CopyOut{dst.GetPhyAddr(), src.Place(), params.blockCount, params.blockLen,
                          uint64_t{params.blockLen} + params.dstStride,
                          StrideInUb(params.blockLen, params.srcStride)},
             site);
}

}  // namespace AscendC
