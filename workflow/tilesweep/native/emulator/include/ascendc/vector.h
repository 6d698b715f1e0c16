// The vector unit. Strides count blocks, and a repeat covers up to eight of them.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/vector_instructions.h"

namespace AscendC {

using VectorKind = emu::Elementwise::Kind;

template <class T>
void IssueArithmetic(VectorKind kind, const LocalTensor<T>& dst, const LocalTensor<T>& a,
                     const LocalTensor<T>& b, float scalar, int32_t count, emu::Site site) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, half> || std::is_same_v<T, int32_t>,
                "The vector unit doesn't compute with this type");
  if (std::is_same_v<T, int32_t> && kind != VectorKind::kAdd) {
    emu::Unsupported("arithmetic on int32_t other than Add", site);
  }
  emu::Issue(emu::Elementwise{kind,
                              ElementOf<T>(),
                              ElementOf<T>(),
                              {dst.Place()},
                              {a.Place()},
                              {b.Place()},
                              scalar,
                              uint32_t(count),
                              1},
             site);
}

#define EMU_BINARY(Name)                                                                 \
  template <class T>                                                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            int32_t count, emu::Site site = emu::Site::Here()) {                         \
    IssueArithmetic(VectorKind::k##Name, dst, a, b, 0, count, site);                     \
  }
EMU_BINARY(Add)
EMU_BINARY(Mul)
EMU_BINARY(Div)
#undef EMU_BINARY

#define EMU_WITH_SCALAR(Name)                                                                  \
  inline void Name(const LocalTensor<float>& dst, const LocalTensor<float>& src, float scalar, \
                   int32_t count, emu::Site site = emu::Site::Here()) {                        \
    IssueArithmetic(VectorKind::k##Name, dst, src, src, scalar, count, site);                  \
  }
EMU_WITH_SCALAR(Adds)
EMU_WITH_SCALAR(Muls)
EMU_WITH_SCALAR(Axpy)
#undef EMU_WITH_SCALAR

template <class T>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count,
         emu::Site site = emu::Site::Here()) {
  IssueArithmetic(VectorKind::kExp, dst, src, src, 0, count, site);
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const T& value, int32_t count,
               emu::Site site = emu::Site::Here()) {
  static_assert(!std::is_integral_v<T>, "The emulator fills with floating-point values only");
  emu::Issue(emu::Elementwise{VectorKind::kFill,
                              ElementOf<T>(),
                              ElementOf<T>(),
                              {dst.Place()},
                              {},
                              {},
                              emu::ValueOf(ElementOf<T>(), &value),
                              uint32_t(count),
                              1},
             site);
}

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT };

// Both modes round to nearest, ties to even, but each pair of types takes only some of them.
template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
          emu::Site site = emu::Site::Here()) {
  constexpr bool kWidens = std::is_same_v<T, float> && sizeof(U) == 2;
  constexpr bool kNarrows = std::is_same_v<U, float> && sizeof(T) == 2;
  static_assert(kWidens || kNarrows || (std::is_same_v<T, float> && std::is_same_v<U, int32_t>),
                "The emulator doesn't have this cast");
  if (mode == RoundMode::CAST_NONE ? std::is_same_v<T, bfloat16_t> : kWidens) {
    emu::Misuse("Cast doesn't have this rounding mode for these types", site);
  }
  emu::Issue(emu::Elementwise{VectorKind::kCast,
                              ElementOf<T>(),
                              ElementOf<U>(),
                              {dst.Place()},
                              {src.Place()},
                              {},
                              0,
                              count,
                              1},
             site);
}

template <class T>
emu::Strided InBlocks(const LocalTensor<T>& tensor, uint32_t block_stride, uint32_t repeat_stride) {
  constexpr uint32_t kBytes = emu::kBlockBytes;
  return {tensor.Place(), block_stride * kBytes, repeat_stride * kBytes};
}

template <class T>
void IssueRepeats(VectorKind kind, emu::Strided dst, emu::Strided a, emu::Strided b, uint64_t mask,
                  uint8_t repeats, emu::Site site) {
  if (mask * sizeof(T) > 8 * emu::kBlockBytes) emu::Misuse("a mask covers up to 256 bytes", site);
  emu::Issue(
      emu::Elementwise{kind, ElementOf<T>(), ElementOf<T>(), dst, a, b, 0, uint32_t(mask), repeats},
      site);
}

struct BinaryRepeatParams {
  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

inline void Mul(const LocalTensor<float>& dst, const LocalTensor<float>& a,
                const LocalTensor<float>& b, uint64_t mask, uint8_t repeats,
                const BinaryRepeatParams& params, emu::Site site = emu::Site::Here()) {
  IssueRepeats<float>(VectorKind::kMul, InBlocks(dst, params.dstBlkStride, params.dstRepStride),
                      InBlocks(a, params.src0BlkStride, params.src0RepStride),
                      InBlocks(b, params.src1BlkStride, params.src1RepStride), mask, repeats, site);
}

struct CopyRepeatParams {
  uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <class T>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, uint8_t repeats,
          const CopyRepeatParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(sizeof(T) > 1, "Copy doesn't take 8-bit elements");
  IssueRepeats<T>(VectorKind::kCopy, InBlocks(dst, params.dstStride, params.dstRepeatSize),
                  InBlocks(src, params.srcStride, params.srcRepeatSize), {}, mask, repeats, site);
}

struct BrcbRepeatParams {
  uint16_t dstBlkStride = 1, dstRepStride = 8;
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
          const BrcbRepeatParams& params, emu::Site site = emu::Site::Here()) {
  if (params.dstBlkStride == 0) emu::Misuse("Brcb's dstBlkStride must not be 0", site);
  emu::Issue(emu::Broadcast{InBlocks(dst, params.dstBlkStride, params.dstRepStride), src.Place(),
                            sizeof(T), repeats},
             site);
}

struct TransDataTo5HDParams {
  bool dstHighHalf = false, srcHighHalf = false;  // These matter for 8-bit elements only.
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;
};

template <class T>
void TransDataTo5HD(const uint64_t dst[emu::kSide], const uint64_t src[emu::kSide],
                    const TransDataTo5HDParams& params, emu::Site site = emu::Site::Here()) {
  static_assert(sizeof(T) > 1, "The emulator doesn't transpose 8-bit elements in UB");
  static_assert(__NPU_ARCH__ != 2201 || !std::is_same_v<T, bfloat16_t>,
                "TransDataTo5HD doesn't take bfloat16_t on A2 and A3");
  constexpr uint32_t kBytes = emu::kBlockBytes;
  emu::TransposeBlocks transpose{{},
                                 {},
                                 sizeof(T),
                                 params.repeatTimes,
                                 params.dstRepStride * kBytes,
                                 params.srcRepStride * kBytes};
  for (uint64_t row = 0; row < emu::kSide; ++row) {
    transpose.dst[row] = dst[row];
    transpose.src[row] = src[row];
  }
  emu::Issue(transpose, site);
}

}  // namespace AscendC
