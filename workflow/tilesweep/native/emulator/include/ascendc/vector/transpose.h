// Transposes within UB.
#pragma once

#include "ascendc/vector/operands.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = emu::kSide;

struct TransDataTo5HDParams {
  constexpr TransDataTo5HDParams() {}
  constexpr TransDataTo5HDParams(bool dst_high_half, bool src_high_half, uint8_t repeats,
                                 uint16_t dst_repeat, uint16_t src_repeat)
      : dstHighHalf(dst_high_half),
        srcHighHalf(src_high_half),
        repeatTimes(repeats),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}

  bool dstHighHalf = false, srcHighHalf = false;  // These matter for 8-bit elements only.
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;
};

template <class T>
void TransDataTo5HD(const uint64_t dst[emu::kSide], const uint64_t src[emu::kSide],
                    const TransDataTo5HDParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(emu::BitsOf<T>() >= 8 && sizeof(T) <= 4, "TransDataTo5HD doesn't take this type");
  static_assert(__NPU_ARCH__ != 2201 || !std::is_same_v<T, bfloat16_t>,
                "TransDataTo5HD doesn't take bfloat16_t on A2 and A3");
  constexpr uint32_t kBytes = emu::kBlockBytes;
  emu::TransposeBlocks transpose{{},
                                 {},
                                 sizeof(T),
                                 params.repeatTimes,
                                 params.dstHighHalf,
                                 params.srcHighHalf,
                                 params.dstRepStride * kBytes,
                                 params.srcRepStride * kBytes};
  for (uint64_t row = 0; row < emu::kSide; ++row) {
    transpose.dst[row] = dst[row];
    transpose.src[row] = src[row];
  }
  emu::Issue(transpose, site);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[emu::kSide],
                    const LocalTensor<T> (&src)[emu::kSide], const TransDataTo5HDParams& params,
                    emu::Site site = emu::Site::Here()) {
  uint64_t dst_rows[emu::kSide], src_rows[emu::kSide];
  for (uint64_t row = 0; row < emu::kSide; ++row) {
    dst_rows[row] = dst[row].Place().offset;
    src_rows[row] = src[row].Place().offset;
  }
  TransDataTo5HD<T>(dst_rows, src_rows, params, site);
}

// Transposes 16 x 16 elements, also in place.
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               emu::Site site = emu::Site::Here()) {
  static_assert(emu::kIsOneOf<T, half, int16_t, uint16_t>, "Transpose doesn't take this type");
  const emu::Local to = dst.Place(), from = src.Place();
  if (to.offset + emu::kFractalBytes > to.end || from.offset + emu::kFractalBytes > from.end) {
    emu::Misuse("Transpose needs tensors of 256 elements", site);
  }
  uint64_t dst_rows[emu::kSide], src_rows[emu::kSide];
  for (uint64_t row = 0; row < emu::kSide; ++row) {
    dst_rows[row] = to.offset + row * emu::kBlockBytes;
    src_rows[row] = from.offset + row * emu::kBlockBytes;
  }
  TransDataTo5HD<T>(dst_rows, src_rows, {}, site);
}

enum class TransposeType : uint8_t {
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
  constexpr TransposeParamsExt() {}
  constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

  uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& scratch, const TransposeParamsExt& params,
               emu::Site site = emu::Site::Here()) {
  static_assert(emu::BitsOf<T>() >= 8 && sizeof(T) <= 4, "Transpose doesn't take this type");
  if (params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) {
    if (sizeof(T) != 2 || params.hSize != emu::kSide || params.wSize != emu::kSide) {
      return emu::Misuse("TRANSPOSE_ND2ND_B16 takes 16 x 16 elements of 16 bits", site);
    }
    return Transpose(LocalTensor<uint16_t>(dst.Place()), LocalTensor<uint16_t>(src.Place()), site);
  }
  const uint32_t channels = params.cSize, pixels = uint32_t{params.hSize} * params.wSize;
  if (channels > 4095 || pixels > 4095 || pixels * sizeof(T) % emu::kBlockBytes) {
    return emu::Misuse("Transpose takes C and H x W up to 4095, and planes of whole blocks", site);
  }
  const bool from_planes = params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  const uint64_t fractals =
      (from_planes ? channels + 2 : 2 * channels + 1) * (sizeof(T) == 1 ? 2 : 1);
  emu::SpoilScratch spoil{scratch.Place()};
  const uint64_t end = spoil.place.offset + fractals * emu::kFractalBytes;
  if (end > spoil.place.end) return emu::Misuse("Transpose's sharedTmpBuffer is too small", site);
  spoil.place.end = end;
  const uint32_t rows = from_planes ? pixels : channels, columns = from_planes ? channels : pixels;
  emu::Issue(spoil, site);
  emu::Issue(emu::Rearrange{"Transpose",
                            dst.Place(),
                            src.Place(),
                            sizeof(T),
                            {params.nSize, rows, columns},
                            {rows * columns, 1, rows}},
             site);
  emu::Issue(spoil, site);
}

}  // namespace AscendC
