// Tensors in global memory and in a core's buffers, and the allocator of those buffers.
#pragma once

#include "ascendc/language.h"
#include "emulator/runtime.h"

namespace AscendC {

// clang-format off
enum class TPosition : uint8_t {
  GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, C2PIPE2GM
};
// clang-format on

constexpr emu::Buffer BufferAt(TPosition position) {
  switch (position) {
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
      return emu::Buffer::kL1;
    case TPosition::A2:
      return emu::Buffer::kL0A;
    case TPosition::B2:
      return emu::Buffer::kL0B;
    case TPosition::C2:
      return emu::Buffer::kBiasTable;
    case TPosition::CO1:
      return emu::Buffer::kL0C;
    case TPosition::VECIN:
    case TPosition::VECOUT:
    case TPosition::VECCALC:
      return emu::Buffer::kUb;
    default:
      return emu::Buffer::kOther;
  }
}

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(T* address, uint64_t /*elements*/ = 0) { address_ = address; }
  T* GetPhyAddr() const { return address_; }
  // Only a hint, which the emulator's L2 doesn't follow.
  void SetL2CacheHint(CacheMode) {}

  T GetValue(uint64_t index, emu::Site site = emu::Site::Here()) const {
    T value{};
    emu::ReadInput(&value, address_ + index, sizeof value, site);
    return value;
  }

  GlobalTensor operator[](uint64_t index) const {
    GlobalTensor moved;
    moved.address_ = address_ + index;
    return moved;
  }

 private:
  T* address_ = nullptr;
};

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(emu::Local place) : place_(place) {}
  LocalTensor(TPosition position, uint32_t address, uint32_t elements)
      : place_{BufferAt(position), address, address + elements * sizeof(T)} {}

  LocalTensor operator[](uint32_t index) const {
    return LocalTensor({place_.buffer, place_.offset + index * sizeof(T), place_.end});
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(place_);
  }

  uint64_t GetPhyAddr() const { return place_.offset; }

  // For the emulator's intrinsics; AscendC has no such member.
  emu::Local Place() const { return place_; }

 private:
  emu::Local place_{emu::Buffer::kOther, 0, 0};
};

template <TPosition kPosition>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(place_);
  }

 private:
  friend class TPipe;
  emu::Local place_{emu::Buffer::kOther, 0, 0};
};

// Hands out each buffer from its start, in multiples of 32 bytes. Capacity is checked on access.
class TPipe {
 public:
  TPipe() { emu::CoreRegisters().tpipe = this; }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& tbuf, uint32_t bytes) {
    uint64_t& used = used_[static_cast<int>(BufferAt(kPosition))];
    const uint64_t start = used;
    used += (uint64_t{bytes} + 31) / 32 * 32;
    tbuf.place_ = {BufferAt(kPosition), start, used};
    return true;
  }

  void Destroy() {
    for (uint64_t& used : used_) used = 0;
  }

 private:
  uint64_t used_[static_cast<int>(emu::Buffer::kOther) + 1] = {};
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(emu::CoreRegisters().tpipe);
}
