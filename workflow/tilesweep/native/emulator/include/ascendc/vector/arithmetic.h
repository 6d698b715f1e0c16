// Elementwise arithmetic and logic. Each intrinsic has a form with a count of elements, and a form
// with a mask, repeats and strides.
#pragma once

#include "ascendc/vector/operands.h"

namespace emu {

// What Add, Mul, Max and their kin take.
template <class T>
constexpr bool kIsArithmetic = kIsOneOf<T, half, float, int16_t, int32_t> ||
                               (__NPU_ARCH__ == 3510 && std::is_same_v<T, bfloat16_t>);
template <class T>
constexpr bool kIsShiftable = kIsOneOf<T, int16_t, uint16_t, int32_t, uint32_t>;
// What Axpy and MulAddDst take: they may add products of halves to floats.
template <class T, class U>
constexpr bool kAccumulates = kIsHalfOrFloat<T> && kIsOneOf<U, T, half>;
template <class T, class U>
constexpr bool kReluNarrows = (std::is_same_v<T, half> && std::is_same_v<U, float>) ||
                              (std::is_same_v<T, int8_t> && kIsOneOf<U, half, int16_t>);

}  // namespace emu

namespace AscendC {

#define EMU_TAKES(Name, ...) static_assert(__VA_ARGS__, #Name " doesn't take these types")

// `Source` is T, or U if the template has a second type for its sources.
#define EMU_BINARY_WITH_COUNT(Name, Source, ...)                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& a, const LocalTensor<Source>& b, \
            int32_t count, emu::Site site = emu::Site::Here()) {                                   \
    EMU_TAKES(Name, __VA_ARGS__);                                                                  \
    emu::IssueDense(emu::Elementwise::Kind::k##Name, dst, a, b, 0,                                 \
                    emu::CountedRepeats(count, emu::kLanesOf<T, Source>), site);                   \
  }
#define EMU_BINARY_WITH_MASK(Name, Source, ...)                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& a, const LocalTensor<Source>& b, \
            emu::MaskArgument mask, uint8_t repeats, const BinaryRepeatParams& params,             \
            emu::Site site = emu::Site::Here()) {                                                  \
    EMU_TAKES(Name, __VA_ARGS__);                                                                  \
    emu::IssueBinary(emu::Elementwise::Kind::k##Name, dst, a, b,                                   \
                     mask.Cover(kSetMask, repeats, emu::kLanesOf<T, Source>, site), params, site); \
  }

#define EMU_BINARY(Name, ...)                 \
  template <class T>                          \
  EMU_BINARY_WITH_COUNT(Name, T, __VA_ARGS__) \
  template <class T, bool kSetMask = true>    \
  EMU_BINARY_WITH_MASK(Name, T, __VA_ARGS__)
EMU_BINARY(Add, emu::kIsArithmetic<T>)
EMU_BINARY(Sub, emu::kIsArithmetic<T>)
EMU_BINARY(Mul, emu::kIsArithmetic<T>)
EMU_BINARY(Div, emu::kIsHalfOrFloat<T>)
EMU_BINARY(Max, emu::kIsArithmetic<T>)
EMU_BINARY(Min, emu::kIsArithmetic<T>)
EMU_BINARY(And, emu::kIsOneOf<T, int16_t, uint16_t>)
EMU_BINARY(Or, emu::kIsOneOf<T, int16_t, uint16_t>)
EMU_BINARY(AddRelu, emu::kIsOneOf<T, half, float, int16_t>)
EMU_BINARY(SubRelu, emu::kIsOneOf<T, half, float, int16_t>)
EMU_BINARY(FusedMulAdd, emu::kIsHalfOrFloat<T>)
EMU_BINARY(MulAddRelu, emu::kIsHalfOrFloat<T>)

#define EMU_BINARY_OF_TWO_TYPES(Name, ...)          \
  template <class T, class U>                       \
  EMU_BINARY_WITH_COUNT(Name, U, __VA_ARGS__)       \
  template <class T, class U, bool kSetMask = true> \
  EMU_BINARY_WITH_MASK(Name, U, __VA_ARGS__)
EMU_BINARY_OF_TWO_TYPES(MulAddDst, emu::kAccumulates<T, U>)
EMU_BINARY_OF_TWO_TYPES(AddReluCast, emu::kReluNarrows<T, U>)
EMU_BINARY_OF_TWO_TYPES(SubReluCast, emu::kReluNarrows<T, U>)
EMU_BINARY_OF_TWO_TYPES(MulCast, (emu::kIsOneOf<T, int8_t, uint8_t> && std::is_same_v<U, half>))

#define EMU_UNARY(Name, ...)                                                              \
  template <class T>                                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count,          \
            emu::Site site = emu::Site::Here()) {                                         \
    EMU_TAKES(Name, __VA_ARGS__);                                                         \
    emu::IssueDense(emu::Elementwise::Kind::k##Name, dst, src, src, 0,                    \
                    emu::CountedRepeats(count, emu::kLanesOf<T>), site);                  \
  }                                                                                       \
  template <class T, bool kSetMask = true>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::MaskArgument mask, \
            uint8_t repeats, const UnaryRepeatParams& params,                             \
            emu::Site site = emu::Site::Here()) {                                         \
    EMU_TAKES(Name, __VA_ARGS__);                                                         \
    emu::IssueUnary(emu::Elementwise::Kind::k##Name, dst, src, 0,                         \
                    mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site), params, site); \
  }
EMU_UNARY(Relu, emu::kIsOneOf<T, half, float, int32_t>)
EMU_UNARY(Abs, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Exp, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Ln, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Sqrt, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Rsqrt, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Reciprocal, emu::kIsHalfOrFloat<T>)
EMU_UNARY(Not, emu::kIsOneOf<T, int16_t, uint16_t>)

// Without kSetMask, the form with a count ignores it, and makes one repeat under the core's mask.
#define EMU_SCALAR_WITH_COUNT(Name, ...)                                                       \
  template <class T, bool kSetMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> scalar,     \
            int32_t count, emu::Site site = emu::Site::Here()) {                               \
    EMU_TAKES(Name, __VA_ARGS__);                                                              \
    emu::IssueDense(emu::Elementwise::Kind::k##Name, dst, src, src, emu::BitsOfScalar(scalar), \
                    kSetMask ? emu::CountedRepeats(count, emu::kLanesOf<T>)                    \
                             : emu::MaskedRepeats(1, emu::kLanesOf<T>, site),                  \
                    site);                                                                     \
  }
#define EMU_WITH_SCALAR(Name, ...)                                                         \
  EMU_SCALAR_WITH_COUNT(Name, __VA_ARGS__)                                                 \
  template <class T, bool kSetMask = true>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> scalar, \
            emu::MaskArgument mask, uint8_t repeats, const UnaryRepeatParams& params,      \
            emu::Site site = emu::Site::Here()) {                                          \
    EMU_TAKES(Name, __VA_ARGS__);                                                          \
    emu::IssueUnary(emu::Elementwise::Kind::k##Name, dst, src, emu::BitsOfScalar(scalar),  \
                    mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site), params, site);  \
  }
EMU_WITH_SCALAR(Adds, emu::kIsArithmetic<T>)
EMU_WITH_SCALAR(Muls, emu::kIsArithmetic<T>)
EMU_WITH_SCALAR(Maxs, emu::kIsArithmetic<T>)
EMU_WITH_SCALAR(Mins, emu::kIsArithmetic<T>)
EMU_WITH_SCALAR(LeakyRelu, emu::kIsHalfOrFloat<T>)
EMU_WITH_SCALAR(ShiftLeft, emu::kIsShiftable<T>)
EMU_SCALAR_WITH_COUNT(ShiftRight, emu::kIsShiftable<T>)

#if __NPU_ARCH__ == 3510
// The scalar may be either operand.
#define EMU_SCALAR_ON_EITHER_SIDE(Name)                                                      \
  EMU_WITH_SCALAR(Name, emu::kIsHalfOrFloat<T>)                                              \
  template <class T>                                                                         \
  void Name(const LocalTensor<T>& dst, emu::ScalarOf<T> scalar, const LocalTensor<T>& src,   \
            int32_t count, emu::Site site = emu::Site::Here()) {                             \
    EMU_TAKES(Name, emu::kIsHalfOrFloat<T>);                                                 \
    emu::IssueDense(emu::Elementwise::Kind::k##Name##OfScalar, dst, src, src,                \
                    emu::BitsOfScalar(scalar), emu::CountedRepeats(count, emu::kLanesOf<T>), \
                    site);                                                                   \
  }
EMU_SCALAR_ON_EITHER_SIDE(Subs)
EMU_SCALAR_ON_EITHER_SIDE(Divs)
#undef EMU_SCALAR_ON_EITHER_SIDE
#endif

// With `round`, a signed result gains the last bit that was shifted out.
template <class T, bool kSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> scalar,
                emu::MaskArgument mask, uint8_t repeats, const UnaryRepeatParams& params,
                bool round = false, emu::Site site = emu::Site::Here()) {
  EMU_TAKES(ShiftRight, emu::kIsShiftable<T>);
  emu::IssueUnary(
      emu::Elementwise::Kind::kShiftRight, dst, src, emu::BitsOfScalar(scalar),
      mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site), params, site,
      round && std::is_signed_v<T> ? emu::Rounding::kNearestAway : emu::Rounding::kNone);
}

template <class T, class U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, emu::ScalarOf<U> scalar,
          int32_t count, emu::Site site = emu::Site::Here()) {
  EMU_TAKES(Axpy, emu::kAccumulates<T, U>);
  emu::IssueDense(emu::Elementwise::Kind::kAxpy, dst, src, src, emu::BitsOfScalar(scalar),
                  emu::CountedRepeats(count, emu::kLanesOf<T>), site);
}

template <class T, class U, bool kSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, emu::ScalarOf<U> scalar,
          emu::MaskArgument mask, uint8_t repeats, const UnaryRepeatParams& params,
          emu::Site site = emu::Site::Here()) {
  EMU_TAKES(Axpy, emu::kAccumulates<T, U>);
  emu::IssueUnary(emu::Elementwise::Kind::kAxpy, dst, src, emu::BitsOfScalar(scalar),
                  mask.Cover(kSetMask, repeats, emu::kLanesOf<T>, site), params, site);
}

#undef EMU_BINARY
#undef EMU_BINARY_OF_TWO_TYPES
#undef EMU_BINARY_WITH_COUNT
#undef EMU_BINARY_WITH_MASK
#undef EMU_SCALAR_WITH_COUNT
#undef EMU_TAKES
#undef EMU_UNARY
#undef EMU_WITH_SCALAR

}  // namespace AscendC
