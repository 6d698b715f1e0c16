// The high-level API's activations and maths. AscendC makes each of several instructions, and
// the emulator evaluates its formula in one.
#pragma once

#include "ascendc/vector/operands.h"

namespace emu {

// `scratch` is the sharedTmpBuffer, or null where AscendC finds its own. `option` is kOption below.
template <class T>
void IssueActivation(Elementwise::Kind kind, const AscendC::LocalTensor<T>& dst,
                     const AscendC::LocalTensor<T>& a, const AscendC::LocalTensor<T>& b,
                     uint32_t scalar, const AscendC::LocalTensor<uint8_t>* scratch, uint32_t count,
                     Site site, bool option = false) {
  using Kind = Elementwise::Kind;
  static_assert(kIsHalfOrFloat<T>, "Activations take half and float");
  const uint64_t bytes = count * sizeof(T);
  const bool reuses_source = option && sizeof(T) == 4 && (kind == Kind::kSin || kind == Kind::kCos);
  if (kind != Kind::kGelu && kind != Kind::kFasterGelu && kind != Kind::kRound &&
      kind != Kind::kTrunc) {
    CheckApart(dst.Place(), bytes, a.Place(), bytes, site);
    CheckApart(dst.Place(), bytes, b.Place(), bytes, site);
  }
  if (const uint32_t factor = ScratchFactor(kind, sizeof(T), reuses_source); scratch && factor) {
    const uint64_t size = scratch->GetSize();
    // The 950 keeps most of its intermediate values in registers.
    if (__NPU_ARCH__ == 2201 && size < factor * AscendC::ONE_REPEAT_BYTE_SIZE)
      Misuse("sharedTmpBuffer is too small", site);
    CheckApart(scratch->Place(), size, dst.Place(), bytes, site);
    CheckApart(scratch->Place(), size, a.Place(), bytes, site);
    CheckApart(scratch->Place(), size, b.Place(), bytes, site);
    Issue(SpoilScratch{SpaceOf(*scratch)}, site);
  }
  IssueDense(kind, dst, a, b, scalar, CountedRepeats(count, kLanesOf<T>), site);
  if (reuses_source) SpoilElements(a, count, site);
}

}  // namespace emu

namespace AscendC {

// Each function has four forms: with or without scratch space, and with a count or for all of `a`.
// EMU_OPERANDS declares what comes between `dst` and those, and EMU_ARGUMENTS passes it on.
#define EMU_KIND(Name) k##Name
#define EMU_FORM(Name, scratch_address, elements, ...)                                  \
  template <class T, bool kOption = false>                                              \
  void Name(const LocalTensor<T>& dst, EMU_OPERANDS, __VA_ARGS__ = emu::Site::Here()) { \
    emu::IssueActivation(emu::Elementwise::Kind::EMU_KIND(Name), dst, EMU_ARGUMENTS,    \
                         scratch_address, elements, site, kOption);                     \
  }
#define EMU_FORMS_WITH_COUNT(Name)                                                     \
  EMU_FORM(Name, nullptr, count, uint32_t count, emu::Site site)                       \
  EMU_FORM(Name, &scratch, count, const LocalTensor<uint8_t>& scratch, uint32_t count, \
           emu::Site site)
#define EMU_FORMS(Name)                                \
  EMU_FORMS_WITH_COUNT(Name)                           \
  EMU_FORM(Name, nullptr, a.GetSize(), emu::Site site) \
  EMU_FORM(Name, &scratch, a.GetSize(), const LocalTensor<uint8_t>& scratch, emu::Site site)

// kOption is Gelu's highPrecision, which the formula always has, and for the others isReuseSource,
// which only Sin and Cos heed. Gelu's highPerformance, a third parameter, is not emulated.
#define EMU_OPERANDS const LocalTensor<T>& a
#define EMU_ARGUMENTS a, a, 0
EMU_FORMS(Sigmoid)
EMU_FORMS(Tanh)
EMU_FORMS(Erf)
EMU_FORMS(Sin)
EMU_FORMS(Cos)
EMU_FORMS(Trunc)
EMU_FORMS(Sign)
EMU_FORMS_WITH_COUNT(Floor)
EMU_FORMS_WITH_COUNT(Ceil)
EMU_FORMS_WITH_COUNT(Round)
EMU_FORMS_WITH_COUNT(Gelu)
EMU_FORMS_WITH_COUNT(FasterGelu)
EMU_FORM(Silu, nullptr, count, uint32_t count, emu::Site site)
#undef EMU_OPERANDS
#undef EMU_ARGUMENTS

// a x Gelu(b), and a to the power of b
#define EMU_OPERANDS const LocalTensor<T>&a, const LocalTensor<T>&b
#define EMU_ARGUMENTS a, b, 0
EMU_FORMS(GeGLU)
EMU_FORMS(Power)
#undef EMU_OPERANDS
#undef EMU_ARGUMENTS

// a x Swish(b)
#define EMU_OPERANDS const LocalTensor<T>&a, const LocalTensor<T>&b, float beta
#define EMU_ARGUMENTS a, b, emu::BitsOfScalar(beta)
EMU_FORMS(SwiGLU)
#undef EMU_OPERANDS
#undef EMU_ARGUMENTS

#undef EMU_KIND
#define EMU_KIND(Name) kPowerByScalar
#define EMU_OPERANDS const LocalTensor<T>&a, emu::ScalarOf<T> exponent
#define EMU_ARGUMENTS a, a, emu::BitsOfScalar(exponent)
EMU_FORMS(Power)
#undef EMU_OPERANDS
#undef EMU_ARGUMENTS

#undef EMU_KIND
#define EMU_KIND(Name) kPowerOfScalar
#define EMU_OPERANDS emu::ScalarOf<T> base, const LocalTensor<T>&a
#define EMU_ARGUMENTS a, a, emu::BitsOfScalar(base)
EMU_FORMS(Power)
#undef EMU_OPERANDS
#undef EMU_ARGUMENTS

#undef EMU_KIND
#undef EMU_FORM
#undef EMU_FORMS
#undef EMU_FORMS_WITH_COUNT

template <class T, bool kReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
           emu::ScalarOf<T> beta, emu::Site site = emu::Site::Here()) {
  emu::IssueActivation(emu::Elementwise::Kind::kSwish, dst, src, src, emu::BitsOfScalar(beta),
                       nullptr, count, site);
}

template <class T, bool kReuseSource = false>
void Log(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
         emu::Site site = emu::Site::Here()) {
  emu::IssueActivation(emu::Elementwise::Kind::kLn, dst, src, src, 0, nullptr, count, site);
}

#define EMU_CLAMP(Name, kKind)                                                                   \
  template <class T, bool kReuseSource = false>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::ScalarOf<T> limit,        \
            uint32_t count, emu::Site site = emu::Site::Here()) {                                \
    emu::IssueActivation(emu::Elementwise::Kind::kKind, dst, src, src, emu::BitsOfScalar(limit), \
                         nullptr, count, site);                                                  \
  }                                                                                              \
  template <class T, bool kReuseSource = false>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                \
            const LocalTensor<uint8_t>& scratch, emu::ScalarOf<T> limit, uint32_t count,         \
            emu::Site site = emu::Site::Here()) {                                                \
    emu::UseScratch(scratch, dst, count, src, count, site);                                      \
    Name(dst, src, limit, count, site);                                                          \
  }
EMU_CLAMP(ClampMax, kMins)
EMU_CLAMP(ClampMin, kMaxs)
#undef EMU_CLAMP

}  // namespace AscendC
