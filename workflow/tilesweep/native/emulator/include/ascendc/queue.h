// The queues through which tensors pass from one pipe to another, and TBuf, which has no flags.
#pragma once

#include "ascendc/tensor.h"
#include "emulator/buffer_queues.h"

namespace AscendC {

// The pipes that AscendC orders for a queue between these positions, or kS if it has no such queue.
constexpr emu::Route RouteBetween(TPosition src, TPosition dst) {
  using emu::Buffer, emu::Pipe;
  const Buffer from = BufferAt(src), to = BufferAt(dst);
  const bool to_l0 = to == Buffer::kL0A || to == Buffer::kL0B;
  if (src == TPosition::GM && to == Buffer::kUb) return {Pipe::kMte2, Pipe::kV};
  if (src == TPosition::GM && to == Buffer::kL1) return {Pipe::kMte2, Pipe::kMte1};
  if (src == TPosition::GM && to_l0) return {Pipe::kMte2, Pipe::kM};
  if (from == Buffer::kUb && dst == TPosition::GM) return {Pipe::kV, Pipe::kMte3};
  if (from == Buffer::kUb && to == Buffer::kUb) return {Pipe::kMte2, Pipe::kMte3};
  if (from == Buffer::kL1 && (to_l0 || to == Buffer::kBiasTable)) return {Pipe::kMte1, Pipe::kM};
  if (from == Buffer::kL1 && to == Buffer::kScales) return {Pipe::kMte1, Pipe::kFix};
  if (from == Buffer::kL0C) return {Pipe::kM, Pipe::kFix};
  return {Pipe::kS, Pipe::kS};
}

// Where the tensors of a TQue at this position come from, and where they go.

constexpr TPosition SourceOf(TPosition position) {
  switch (position) {
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::VECIN:
      return TPosition::GM;
    case TPosition::A2:
    case TPosition::B2:
    case TPosition::C2:
    case TPosition::C2PIPE2GM:
      return TPosition::A1;
    default:
      return position;
  }
}

constexpr TPosition DestinationOf(TPosition position) {
  return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

// Only enableLoopQueue changes what a queue does.
struct TQueConfig {
  bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
  uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false, enableLoopQueue = false;
};

constexpr bool IsLoopQueue(int32_t) { return false; }
constexpr bool IsLoopQueue(const TQueConfig* config) { return config->enableLoopQueue; }

// With a depth of 0, AllocTensor and DeQue take the tensor as an argument.
template <TPosition kSrc, TPosition kDst, int32_t kDepth, auto kConfig = 0>
class TQueBind {
 public:
  template <class T>
  LocalTensor<T> AllocTensor(emu::Site site = emu::Site::Here()) {
    return {emu::AllocTensor(number_, site), kPosition};
  }

  template <class T>
  void AllocTensor(LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
    tensor = AllocTensor<T>(site);
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
    return EnQue<kSrc, kDst>(tensor, site);
  }

  template <TPosition kFrom, TPosition kTo, class T>
  bool EnQue(const LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
    emu::EnQue(number_, tensor.Place(), RouteBetween(kFrom, kTo), site);
    return true;
  }

  template <class T>
  LocalTensor<T> DeQue(emu::Site site = emu::Site::Here()) {
    return DeQue<kSrc, kDst, T>(site);
  }

  template <TPosition kFrom, TPosition kTo, class T>
  LocalTensor<T> DeQue(emu::Site site = emu::Site::Here()) {
    static_assert(kDepth != 0, "With a depth of 0, DeQue takes the tensor as an argument");
    return {emu::DeQue(number_, nullptr, RouteBetween(kFrom, kTo), site), kPosition};
  }

  template <class T>
  void DeQue(LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
    static_assert(kDepth == 0, "DeQue takes the tensor as an argument only with a depth of 0");
    const emu::Local place = tensor.Place();
    emu::DeQue(number_, &place, kRoute, site);
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
    emu::FreeTensor(number_, tensor.Place(), site);
  }

  void FreeAllEvent(emu::Site site = emu::Site::Here()) { emu::AwaitQueue(number_, site); }
  int32_t GetTensorCountInQue() const { return emu::CountTensors(number_).waiting; }
  bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
  bool VacantInQue() const { return GetTensorCountInQue() < kDepth; }
  bool HasIdleBuffer() const { return emu::CountTensors(number_).idle > 0; }

 private:
  friend class BufferSource;

  static constexpr emu::Route kRoute = RouteBetween(kSrc, kDst);
  static constexpr TPosition kPosition =
      kDst == TPosition::GM || kDst == TPosition::CO2 ? kSrc : kDst;
  static_assert(kRoute.producer != emu::Pipe::kS && kDst != TPosition::TSCM,
                "Not emulated: a queue between these positions");
  static_assert(!IsLoopQueue(kConfig), "Not emulated: a queue with enableLoopQueue");

  uint32_t number_ = 0;
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue : public TQueBind<SourceOf(kPosition), DestinationOf(kPosition), kDepth, kConfig> {};

template <TPosition kPosition = TPosition::LCM>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get() const {
    return {place_, kPosition};
  }

  template <class T>
  LocalTensor<T> Get(uint32_t elements, emu::Site site = emu::Site::Here()) const {
    return GetWithOffset<T>(elements, 0, site);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t offset_bytes,
                               emu::Site site = emu::Site::Here()) const {
    if (place_.offset + offset_bytes + BytesIn<T>(elements) > place_.end) {
      emu::Misuse("this tensor ends past the bytes that InitBuffer gave its TBuf", site);
    }
    LocalTensor<T> tensor = Get<uint8_t>()[offset_bytes].template ReinterpretCast<T>();
    tensor.SetSize(elements);
    return tensor;
  }

  template <class T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>&) const {}

 private:
  friend class BufferSource;

  emu::Local place_{emu::Buffer::kOther, 0, 0};
};

}  // namespace AscendC
