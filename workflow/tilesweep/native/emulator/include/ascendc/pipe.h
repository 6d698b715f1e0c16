// The allocators of a core's buffers. Each hands them out from the start, in whole blocks.
#pragma once

#include "ascendc/flags.h"
#include "ascendc/queue.h"
#include "emulator/buffer_queues.h"

namespace AscendC {

// What TPipe and TBufPool have in common.
class BufferSource {
 public:
  template <TPosition kSrc, TPosition kDst, int32_t kDepth, auto kConfig>
  bool InitBuffer(TQueBind<kSrc, kDst, kDepth, kConfig>& queue, uint8_t count, uint32_t bytes,
                  emu::Site site = emu::Site::Here()) {
    const emu::QueueShape shape{BufferAt(queue.kPosition), queue.kRoute, kDepth, count, bytes};
    queue.number_ = emu::CarveQueue(pool_, shape, site);
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, uint32_t bytes, emu::Site site = emu::Site::Here()) {
    buffer.place_ = emu::Carve(pool_, BufferAt(kPosition), bytes, site);
    return true;
  }

  template <class Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, emu::Site site = emu::Site::Here()) {
    pool.Open(emu::Carve(pool_, BufferAt(Pool::poolPos), bytes, site));
    return true;
  }

  // The pool gets the bytes of `shared`.
  template <class Pool, class Shared>
  bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared, emu::Site site = emu::Site::Here()) {
    if (shared.range_.offset + bytes > shared.range_.end) {
      emu::Misuse("this TBufPool is larger than the one whose bytes it shares", site);
    }
    pool.Open(shared.range_);
    return true;
  }

 protected:
  void Open(const emu::Local& range) { pool_ = emu::OpenPool(range_ = range); }

  uint32_t pool_ = 0;
  emu::Local range_{emu::Buffer::kOther, 0, 0};
};

template <TPosition kPosition, uint32_t kMostBuffers = 4>
class TBufPool : public BufferSource {
 public:
  static constexpr TPosition poolPos = kPosition;

  TBufPool(emu::Site site = emu::Site::Here()) : site_(site) {}
  ~TBufPool() {
    if (pool_) emu::AwaitPool(pool_, site_);
  }

  // Its queues stay usable.
  void Reset(emu::Site site = emu::Site::Here()) {
    emu::AwaitPool(pool_, site);
    emu::RewindPool(pool_);
  }

 private:
  emu::Site site_;
};

class TPipe : public BufferSource {
 public:
  TPipe(emu::Site site = emu::Site::Here()) : site_(site) { Init(); }
  ~TPipe() {
    if (!destroyed_) Destroy(site_);
  }

  void Init() {
    emu::Registers& registers = emu::CoreRegisters();
    registers.tpipe = this;
    registers.atomic.kind = emu::Atomic::kNone;
    registers.vector.mask = {};
    pool_ = emu::OpenPipe();
    destroyed_ = false;
  }

  // Unlike Destroy, it waits only for the flags that FreeTensor has left set.
  void Reset(emu::Site site = emu::Site::Here()) {
    emu::AwaitPool(pool_, site);
    Init();
  }

  void DestroyWithoutPipeAll(emu::Site site = emu::Site::Here()) {
    emu::AwaitPool(pool_, site);
    destroyed_ = true;
  }

  void Destroy(emu::Site site = emu::Site::Here()) {
    DestroyWithoutPipeAll(site);
    emu::DrainPipes();
  }

  TEventID FetchEventID(HardEvent event, emu::Site site = emu::Site::Here()) {
    return emu::TakeEventId(FlagOf(event, 0).from, FlagOf(event, 0).to, false, site);
  }

  template <HardEvent kEvent>
  TEventID FetchEventID(emu::Site site = emu::Site::Here()) {
    return FetchEventID(kEvent, site);
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(emu::Site site = emu::Site::Here()) {
    return emu::TakeEventId(FlagOf(kEvent, 0).from, FlagOf(kEvent, 0).to, true, site);
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, emu::Site site = emu::Site::Here()) {
    emu::ReleaseEventId(FlagOf(kEvent, id), site);
  }

  // For PopStackBuffer; AscendC has no such member.
  emu::Local Rest(emu::Buffer buffer) const { return emu::Rest(pool_, buffer); }

 private:
  emu::Site site_;
  bool destroyed_ = false;
};

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

constexpr TPosition PositionOf(Hardware buffer) {
  constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                      TPosition::A2, TPosition::B2,       TPosition::CO1,
                                      TPosition::C2, TPosition::C2PIPE2GM};
  return kPositions[static_cast<int>(buffer)];
}

// For kernels with no TPipe. Capacity is checked on access.
template <Hardware kBuffer = Hardware::UB>
class LocalMemAllocator {
 public:
  uint32_t GetCurAddr() const { return next_; }

  template <TPosition kPosition, class T>
  LocalTensor<T> Alloc(uint32_t elements) {
    static_assert(BufferAt(kPosition) == BufferAt(kOwn), "This position is in another buffer");
    const LocalTensor<T> tensor(kPosition, next_, elements);
    next_ += BytesIn<T>(elements);
    return tensor;
  }

  template <TPosition kPosition, class T, uint32_t kElements>
  LocalTensor<T> Alloc() {
    return Alloc<kPosition, T>(kElements);
  }

  template <class T>
  LocalTensor<T> Alloc(uint32_t elements) {
    return Alloc<kOwn, T>(elements);
  }

  template <class T, uint32_t kElements>
  LocalTensor<T> Alloc() {
    return Alloc<kOwn, T>(kElements);
  }

 private:
  static constexpr TPosition kOwn = PositionOf(kBuffer);

  uint32_t next_ = 0;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(emu::CoreRegisters().tpipe);
}
