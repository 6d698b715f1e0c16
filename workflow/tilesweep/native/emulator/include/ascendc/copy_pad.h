// Copies of any number of bytes between global memory and UB.
#pragma once

#include "ascendc/copy_params.h"
#include "ascendc/tensor.h"

namespace AscendC {

enum class PaddingMode : uint8_t { Normal, Compact };

template <class T>
uint64_t PatternOf(const T& value) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

// Gives the value for later copies that don't have isPad.
template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
  emu::CoreRegisters().pad_value = {true, PatternOf(value)};
}

constexpr uint64_t StrideInUb(uint64_t row_bytes, uint64_t gap) {
  return ((row_bytes + emu::kBlockBytes - 1) / emu::kBlockBytes + gap) * emu::kBlockBytes;
}

inline void CheckPaddedCopy(const DataCopyExtParams& params, uint64_t element_bytes,
                            PaddingMode mode, emu::Site site) {
  if (params.blockLen % element_bytes)
    emu::Misuse("DataCopyPad's blockLen must be whole elements", site);
  if (int64_t{params.srcStride} < 0 || int64_t{params.dstStride} < 0) {
    emu::Unsupported("DataCopyPad with a negative stride", site);
  }
  if (mode == PaddingMode::Compact && params.blockCount > 1 && params.blockLen % emu::kBlockBytes) {
    emu::Unsupported("DataCopyPad in PaddingMode::Compact, with rows that are not whole blocks",
                     site);
  }
}

// With no width on either side, the rest of a block repeats the row's first element, and not the
// value. Without a value the emulator leaves it undefined.
inline emu::Padding PaddingOf(const DataCopyPadParams& params, uint8_t element_bytes,
                              emu::Site site) {
  const uint32_t left = params.leftPadding * element_bytes,
                 right = params.rightPadding * element_bytes;
  if (left > emu::kBlockBytes || right > emu::kBlockBytes) {
    emu::Misuse("DataCopyPad pads up to 32 bytes on each side", site);
  }
  auto& value = emu::CoreRegisters().pad_value;
  if (params.isPad) value = {true, params.paddingValue};
  using Fill = emu::Padding::Fill;
  const Fill fill = !value.set      ? Fill::kUndefined
                    : left || right ? Fill::kPattern
                                    : Fill::kFirstElement;
  return {uint8_t(left), uint8_t(right), element_bytes, fill, value.pattern};
}

template <class T, PaddingMode kMode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad,
                 emu::Site site = emu::Site::Here()) {
  CheckPaddedCopy(params, sizeof(T), kMode, site);
  constexpr bool kNormal = kMode == PaddingMode::Normal;
  const emu::Padding padding =
      PaddingOf({pad.isPad, uint8_t(kNormal * pad.leftPadding), uint8_t(kNormal * pad.rightPadding),
                 PatternOf(pad.paddingValue)},
                sizeof(T), site);
  const uint64_t padded = padding.left_bytes + params.blockLen + padding.right_bytes;
  emu::Issue(emu::CopyIn{dst.Place(), src.GetPhyAddr(), params.blockCount, params.blockLen,
                         StrideInUb(padded, kNormal * params.dstStride),
                         uint64_t{params.blockLen} + params.srcStride, padding},
             site);
}

template <class T, PaddingMode kMode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, emu::Site site = emu::Site::Here()) {
  CheckPaddedCopy(params, sizeof(T), kMode, site);
  emu::Issue(
      emu::CopyOut{dst.GetPhyAddr(), src.Place(), params.blockCount, params.blockLen,
                   uint64_t{params.blockLen} + params.dstStride,
                   StrideInUb(params.blockLen, kMode == PaddingMode::Normal ? params.srcStride : 0),
                   StoredAs<T>()},
      site);
}

// The same two, with narrower fields.

inline DataCopyExtParams Widened(const DataCopyParams& params) {
  return {params.blockCount, params.blockLen, params.srcGap, params.dstGap, 0};
}

template <class T, PaddingMode kMode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyParams& params, const DataCopyPadParams& pad,
                 emu::Site site = emu::Site::Here()) {
  DataCopyPadExtParams<T> typed(pad.isPad, pad.leftPadding, pad.rightPadding, T{});
  __builtin_memcpy(&typed.paddingValue, &pad.paddingValue, sizeof(T));
  DataCopyPad<T, kMode>(dst, src, Widened(params), typed, site);
}

template <class T, PaddingMode kMode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyParams& params, emu::Site site = emu::Site::Here()) {
  DataCopyPad<T, kMode>(dst, src, Widened(params), site);
}

}  // namespace AscendC
