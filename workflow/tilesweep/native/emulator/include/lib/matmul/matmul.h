// The Matmul object. It only issues intrinsics, so it is checked and timed as any kernel is.
// Findings name the kernel's line that called it.
#pragma once

#include "ascendc/cube.h"
#include "lib/matmul/bias.h"
#include "lib/matmul/checks.h"

namespace AscendC {
namespace MatmulParts {

template <class A, class B, class C, class Bias = C, const MatmulConfig& kConfig = CFG_NORM>
class MatmulImpl {
  using In = typename A::T;
  using Out = typename C::T;
  using Site = emu::Site;
  static_assert(std::is_same_v<In, typename B::T> && sizeof(In) == 2,
                "Not emulated: a Matmul whose inputs are not both half or both bfloat16_t");

 public:
  MatmulImpl() = default;
  MatmulImpl(const MatmulImpl&) = delete;
  // In AscendC, TPipe's destructor clears the flags of an object that was never ended.
  ~MatmulImpl() { End(init_site_); }

  void SetSubBlockIdx(uint8_t) {}

  void Init(const TCubeTiling* tiling, TPipe* = nullptr, Site site = Site::Here()) {
    init_site_ = site;
    if (Refuse(UnemulatedOption(kConfig), site) ||
        Refuse(UnemulatedOperand<A, B, C, Bias>(kConfig), site) ||
        Refuse(tiling->shareMode ? "Matmul with a shareMode" : nullptr, site) ||
        Refuse(emu::CurrentCore().lane ? "a Matmul object on a vector core" : nullptr, site) ||
        Fail(GetTPipePtr() ? nullptr : "Matmul needs a TPipe", site) ||
        Fail(BrokenTiling(*tiling, kConfig, sizeof(typename Bias::T)), site)) {
      return;
    }
    if (kConfig.doIBShareNorm && A::ibShare == B::ibShare) {
      Fail("the IBShare template needs exactly one of A and B to be ibShare", site);
      return;
    }
    tiling_ = *tiling;
    if (kConfig.doSpecialBasicBlock && !TakeShapeFromConfig(site)) return;
    Describe();
    Allocate(site);
  }

  void SetOrgShape(int m, int n, int k, Site site = Site::Here()) {
    SetOrgShape(m, n, k, k, 0, site);
  }

  void SetOrgShape(int m, int n, int ka, int kb, int kc = 0, Site site = Site::Here()) {
    if (m <= 0 || n <= 0 || ka <= 0 || kb <= 0) {
      Fail("SetOrgShape takes a positive orgM, orgN, orgKa and orgKb", site);
    }
    a_.full_outer = m;
    b_.full_outer = n;
    a_.full_k = ka;
    b_.full_k = kb;
    c_stride_ = kc ? kc : n;
    Reshaped(site);
  }

  void SetSingleShape(int m, int n, int k, Site site = Site::Here()) { SetTail(m, n, k, site); }

  void SetTail(int m = -1, int n = -1, int k = -1, Site site = Site::Here()) {
    if (!Ready(site)) return;
    if (m < -1 || n < -1 || k < -1) Fail("SetTail takes sizes, or -1 to keep one", site);
    if (kConfig.doIBShareNorm &&
        (m > tiling_.singleCoreM || n > tiling_.singleCoreN || k > tiling_.singleCoreK)) {
      Fail("with IBShare, a tail can't exceed the tiling's single-core shape", site);
    }
    if (m != -1) a_.outer.size = m;
    if (n != -1) b_.outer.size = n;
    if (k != -1) a_.k.size = b_.k.size = k;
    if (IsBasicBlock(kConfig)) Fail(BrokenBasicBlock(a_, b_), site);
    Reshaped(site);
  }

  void SetTensorA(const GlobalTensor<In>& a, bool transposed = false, Site site = Site::Here()) {
    if (transposed && !A::isTrans) Fail("to transpose A, its MatmulType needs ISTRANS", site);
    SetInput(a_, a, !transposed, site);
  }

  void SetTensorB(const GlobalTensor<In>& b, bool transposed = false, Site site = Site::Here()) {
    if (transposed && !B::isTrans) Fail("to transpose B, its MatmulType needs ISTRANS", site);
    SetInput(b_, b, transposed, site);
  }

  void SetBias(const GlobalTensor<typename Bias::T>& bias, Site site = Site::Here()) {
    static_assert(kHasBias<typename Bias::T>, "The bias table doesn't take this type on this chip");
    if (!Ready(site)) return;
    if (!tiling_.isBias || !kConfig.enableSetBias) {
      Fail("SetBias needs the tiling's isBias, and the config's enableSetBias", site);
    }
    bias_.values = bias;
    biased_ = true;
    progress_ = kNotStarted;
  }

  void DisableBias() { biased_ = false; }
  void ClearBias() { DisableBias(); }

  // Computes the next baseM x baseN tile of C in L0C, over all of K. It returns false after the
  // last.
  template <bool kSync = true>
  bool Iterate(bool add_to_last = false, Site site = Site::Here()) {
    if (!Ready(site) || !Advance(site) || !TakeL0C(add_to_last, site)) return false;
    biased_ = biased_ && !add_to_last;
    for (int64_t k_tile = 0; k_tile < a_.k.Tiles(); ++k_tile) Multiply(k_tile, add_to_last, site);
    return true;
  }

  template <bool kSync = true>
  void GetTensorC(const GlobalTensor<Out>& c, uint8_t atomic = 0, bool dense = false,
                  Site site = Site::Here()) {
    if (!Ready(site) || Refuse(atomic > 1 ? "Matmul with atomic max or min" : nullptr, site) ||
        Fail(l0c_ring_.Held() ? nullptr : "GetTensorC has no result of Iterate to store", site)) {
      return;
    }
    FixpipeParamsV220 store;
    store.mSize = a_.outer.Length(Row());
    store.nSize = b_.outer.Length(Column());
    store.srcStride = CeilDiv(store.mSize, kSide) * kSide;
    store.dstStride = dense ? store.nSize : c_stride_;
    store.quantPre = std::is_same_v<Out, half>         ? F322F16
                     : std::is_same_v<Out, bfloat16_t> ? F322BF16
                                                       : NoQuant;
    store.unitFlag = kConfig.enUnitFlag ? 3 : 0;
    const int64_t offset = Row() * tiling_.baseM * c_stride_ + Column() * tiling_.baseN;
    if (!kConfig.enUnitFlag) l0c_ring_.HandOver(site);
    if (atomic) SetAtomicAdd<Out>(site);
    Fixpipe(c[dense ? 0 : offset], Accumulators(), store, site);
    if (atomic) SetAtomicNone();
    kConfig.enUnitFlag ? l0c_ring_.Drop() : l0c_ring_.Release(site);
  }

  template <bool kSync = true>
  void IterateAll(const GlobalTensor<Out>& c, uint8_t atomic = 0, bool dense = false,
                  Site site = Site::Here()) {
    // The documentation has this option, and CANN's cube-only object ignores it.
    if (Refuse(dense ? "IterateAll with enSequentialWrite" : nullptr, site)) return;
    while (Iterate(false, site)) GetTensorC(c, atomic, false, site);
  }

  void End(Site site = Site::Here()) {
    a_.Drain(site);
    b_.Drain(site);
    bias_.Drain(site);
    l0_ring_.Drain(site);
    l0c_ring_.Drain(site);
  }

 private:
  enum Progress { kNotStarted, kUnderWay, kReshaped, kFinished };

  template <class T>
  static constexpr bool kHasBias = std::is_same_v<T, float> || std::is_same_v<T, half> ||
                                   (__NPU_ARCH__ == 3510 && std::is_same_v<T, bfloat16_t>);

  // After a finding the kernel runs to its end with no effect, so the object must not go on.
  bool Fail(const char* broken, Site site) {
    if (broken) emu::Misuse(broken, site);
    return failed_ = failed_ || broken;
  }

  bool Refuse(const char* unemulated, Site site) {
    if (unemulated) emu::Unsupported(unemulated, site);
    return failed_ = failed_ || unemulated;
  }

  bool Ready(Site site) {
    return !Fail(tiling_.baseM ? nullptr : "Matmul is used before it has a tiling", site);
  }

  bool TakeShapeFromConfig(Site site) {
    if (kConfig.singleCoreM && kConfig.singleCoreN && kConfig.singleCoreK) {
      tiling_.singleCoreM = kConfig.singleCoreM;
      tiling_.singleCoreN = kConfig.singleCoreN;
      tiling_.singleCoreK = kConfig.singleCoreK;
    }
    const bool same =
        int64_t{kConfig.stepM} == tiling_.stepM && int64_t{kConfig.stepN} == tiling_.stepN;
    return !Refuse(same ? nullptr : "a special basic block whose steps are not the tiling's", site);
  }

  void Describe() {
    const TCubeTiling& t = tiling_;
    a_.outer = {t.singleCoreM, t.baseM, t.stepM};
    b_.outer = {t.singleCoreN, t.baseN, t.stepN};
    a_.k = {t.singleCoreK, t.baseK, t.stepKa};
    b_.k = {t.singleCoreK, t.baseK, t.stepKb};
    a_.full_outer = t.M;
    b_.full_outer = c_stride_ = t.N;
    a_.full_k = t.Ka;
    b_.full_k = t.Kb;
    a_.nz = A::format == CubeFormat::NZ;
    b_.nz = B::format == CubeFormat::NZ;
    a_.splits_long_rows = b_.splits_long_rows = kConfig.intrinsicsCheck;
    const bool fixed = kConfig.iterateOrder != IterateOrder::UNDEF;
    m_first_ = fixed ? kConfig.iterateOrder == IterateOrder::ORDER_M : t.iterateOrder == 0;
  }

  template <TPosition kPosition, class T>
  static LocalTensor<T> Buffer(int64_t elements, Site site) {
    TBuf<kPosition> buffer;
    GetTPipePtr()->InitBuffer(buffer, elements * sizeof(T), site);
    return buffer.template Get<T>();
  }

  void Allocate(Site site) {
    const TCubeTiling& t = tiling_;
    if (Buffer<TPosition::A2, half>(0, site).GetPhyAddr()) {
      Refuse("a Matmul object whose TPipe has given out L0A already", site);
    }
    l0a_ = Buffer<TPosition::A2, half>(kL0Bytes / sizeof(half), site);
    l0b_ = Buffer<TPosition::B2, half>(kL0Bytes / sizeof(half), site);
    l0_ring_ = {0, L0Buffers(t)};

    // The unit flag takes the place of a second buffer.
    l0c_ring_ = {0, kConfig.enUnitFlag ? 1 : t.dbL0C};
    l0c_ = Buffer<TPosition::CO1, float>(l0c_ring_.Buffers() * t.baseM * t.baseN, site);

    const auto init = kConfig.doMultiDataLoad ? &Input::InitMdl : &Input::InitNorm;
    (a_.*init)(Buffer<TPosition::A1, half>(t.depthA1 * t.baseM * t.baseK, site), t.depthA1, 0);
    (b_.*init)(Buffer<TPosition::B1, half>(t.depthB1 * t.baseN * t.baseK, site), t.depthB1, 3);
    if (t.isBias) {
      // On A2 and A3 the copy into the table reads whole units of 64 bytes.
      constexpr int64_t kUnit = 64 / sizeof(typename Bias::T);
      bias_.l1 = Buffer<TPosition::C1, typename Bias::T>(CeilDiv(t.baseN, kUnit) * kUnit, site);
      bias_.table = Buffer<TPosition::C2, float>(kBiasTableBytes / sizeof(float), site);
    }
  }

  void SetInput(Input& input, const GlobalTensor<In>& matrix, bool k_major, Site site) {
    input.matrix.SetGlobalBuffer(reinterpret_cast<half*>(matrix.GetPhyAddr()));
    input.k_major = k_major;
    input.Forget(site);
    progress_ = kNotStarted;
  }

  void Reshaped(Site site) {
    if (progress_ == kUnderWay) progress_ = kReshaped;
    a_.Forget(site);
    b_.Forget(site);
  }

  int64_t Row() const { return m_first_ ? walk_.swept : walk_.grouped; }
  int64_t Column() const { return m_first_ ? walk_.grouped : walk_.swept; }

  bool Advance(Site site) {
    if (progress_ == kNotStarted) {
      walk_ = {};
      progress_ = kUnderWay;
      const bool has_inputs = a_.matrix.GetPhyAddr() && b_.matrix.GetPhyAddr();
      return !Fail(has_inputs ? nullptr : "Iterate needs SetTensorA and SetTensorB first", site) &&
             !Fail(BrokenShape(a_, b_, kConfig), site) &&
             !Refuse(kConfig.doIBShareNorm ? "IBShare, which is for mixed kernels" : nullptr, site);
    }
    if (progress_ != kUnderWay) {
      return !Fail("after a new shape or its last tile, Iterate needs SetTensorA or B again", site);
    }
    Input &grouped = m_first_ ? b_ : a_, &swept = m_first_ ? a_ : b_;
    const Walk::Move move = walk_.Next(grouped.outer, swept.outer);
    // MDL keeps a copy for as long as it has the next tile.
    if (!kConfig.doMultiDataLoad || move == Walk::kPastEnd) {
      if (move >= Walk::kAlongSweep) swept.Forget(site);
      if (move >= Walk::kToNextGroup) grouped.Forget(site);
    }
    if (move == Walk::kPastEnd) progress_ = kFinished;
    return progress_ == kUnderWay;
  }

  bool TakeL0C(bool add_to_last, Site site) {
    if (!add_to_last) {
      if (l0c_ring_.Held()) return !Fail("Iterate's last result was never stored", site);
      l0c_ring_.Acquire(site);
      return true;
    }
    const bool possible =
        l0c_ring_.Held() && !kConfig.enUnitFlag && a_.outer.Tiles() * b_.outer.Tiles() == 1;
    return possible ||
           !Fail("enPartialSum needs a result in L0C, one base tile, and no enUnitFlag", site);
  }

  LocalTensor<float> Accumulators() const {
    return l0c_[l0c_ring_.Current() * tiling_.baseM * tiling_.baseN];
  }

  void Multiply(int64_t k_tile, bool add_to_last, Site site) {
    a_.MoveTo(Row(), k_tile, site);
    b_.MoveTo(Column(), k_tile, site);
    a_.Fetch(m_first_ ? 1 : a_.outer.step, site);
    b_.Fetch(m_first_ ? b_.outer.step : 1, site);
    const bool with_bias = biased_ && k_tile == 0;
    if constexpr (kHasBias<typename Bias::T>) {
      if (with_bias) bias_.Load(Column() * tiling_.baseN, b_.outer.Length(Column()), site);
    }

    l0_ring_.Acquire(site);
    const int64_t half_of_l0 = l0_ring_.Current() * kL0Bytes / 2 / sizeof(half);
    const LocalTensor<half> a = l0a_[half_of_l0], b = l0b_[half_of_l0];
    a_.LoadInto(a, site);
    b_.LoadInto(b, site);
    l0_ring_.HandOver(site);

    MmadParams mmad;
    mmad.m = a_.outer.Length(Row());
    mmad.n = b_.outer.Length(Column());
    mmad.k = a_.k.Length(k_tile);
    // One row would select the layout for vectors.
    if (mmad.m == 1) mmad.m = kSide;
    mmad.cmatrixInitVal = k_tile == 0 && !add_to_last && !with_bias;
    if (kConfig.enUnitFlag) mmad.unitFlag = k_tile + 1 == a_.k.Tiles() ? 3 : 2;
    const auto left = a.ReinterpretCast<In>(), right = b.ReinterpretCast<In>();
    with_bias ? Mmad(Accumulators(), left, right, bias_.table, mmad, site)
              : Mmad(Accumulators(), left, right, mmad, site);
    // The cube unit orders only large Mmads by itself.
    if ((mmad.m / kSide) * (mmad.n / kSide) < 10) PipeBarrier<PIPE_M>(site);
    l0_ring_.Release(site);
    bias_.table_ring.Release(site);
  }

  TCubeTiling tiling_{};
  Site init_site_{};
  Input a_, b_;
  BiasRow<typename Bias::T> bias_;
  int64_t c_stride_ = 0;
  LocalTensor<half> l0a_, l0b_;
  LocalTensor<float> l0c_;
  L0Ring l0_ring_;
  L0CRing l0c_ring_;
  Walk walk_;
  Progress progress_ = kNotStarted;
  bool m_first_ = true, biased_ = false, failed_ = false;
};

}  // namespace MatmulParts

using MatmulParts::MatmulImpl;

}  // namespace AscendC
