// Tensors in global memory and in a core's buffers.
#pragma once

#include "ascendc/language.h"
#include "emulator/buffer_queues.h"
#include "emulator/runtime.h"
#include "emulator/scalar_unit.h"

namespace AscendC {

// clang-format off
enum class TPosition : uint8_t {
  GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM,
  C2PIPE2GM, C2PIPE2LOCAL, MAX
};
// clang-format on

using QuePosition = TPosition;

constexpr emu::Buffer BufferAt(TPosition position) {
  switch (position) {
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::TSCM:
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
    case TPosition::C2PIPE2GM:
      return emu::Buffer::kScales;
    default:
      return emu::Buffer::kOther;
  }
}

constexpr TPosition PositionOf(emu::Buffer buffer) {
  constexpr TPosition kPositions[] = {TPosition::A1,        TPosition::A2,      TPosition::B2,
                                      TPosition::CO1,       TPosition::VECCALC, TPosition::C2,
                                      TPosition::C2PIPE2GM, TPosition::MAX};
  return kPositions[static_cast<int>(buffer)];
}

// The type of a stored T, where that of anything but a number is bytes.
template <class T>
constexpr emu::Element StoredAs() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_integral_v<Plain> || std::is_same_v<Plain, float> ||
                std::is_same_v<Plain, half> || std::is_same_v<Plain, bfloat16_t>) {
    return ElementOf<Plain>();
  } else {
    return emu::Element::kUint8;
  }
}

template <class T>
constexpr uint64_t BytesIn(uint64_t elements) {
  constexpr uint64_t kBits = emu::BitsOf<T>();
  return kBits == 4 ? elements / 2 : elements * (kBits / 8);
}

enum class CacheMode {
  CACHE_MODE_DISABLE,
  CACHE_MODE_NORMAL,
  CACHE_MODE_LAST,
  CACHE_MODE_PERSISTENT
};
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(T* address, uint64_t elements = 0) {
    address_ = address;
    elements_ = elements;
  }
  T* GetPhyAddr() const { return address_; }
  T* GetPhyAddr(uint64_t index) const { return address_ + BytesIn<T>(index) / sizeof(T); }
  uint64_t GetSize() const { return elements_; }
  // Only a hint, which the emulator's L2 doesn't follow.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) {}

  T GetValue(uint64_t index, emu::Site site = emu::Site::Here()) const {
    return Reach(index, Use::kRead, site);
  }
  void SetValue(uint64_t index, T value, emu::Site site = emu::Site::Here()) const {
    Reach(index, Use::kWrite, site) = value;
  }
  T& operator()(uint64_t index, emu::Site site = emu::Site::Here()) const {
    return Reach(index, Use::kReference, site);
  }

  // As in AscendC, the size stays that of the whole.
  GlobalTensor operator[](uint64_t index) const {
    GlobalTensor moved = *this;
    moved.address_ += emu::BitsOf<T>() == 4 ? index / 2 : index;
    return moved;
  }

  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> cast;
    cast.SetGlobalBuffer(reinterpret_cast<U*>(address_),
                         elements_ * emu::BitsOf<T>() / emu::BitsOf<U>());
    return cast;
  }

 private:
  using Use = emu::GlobalElement::Use;

  T& Reach(uint64_t index, Use use, emu::Site site) const {
    static_assert(emu::BitsOf<T>() >= 8, "Not emulated: scalar access to int4b_t in global memory");
    emu::ReachGlobal({address_ + index, sizeof(T), StoredAs<T>(), use}, site);
    return address_[index];
  }

  T* address_ = nullptr;
  uint64_t elements_ = 0;
};

// Accesses are held to the buffer that it came from. Its size is only what GetSize returns.
template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(const emu::Local& place) : LocalTensor(place, PositionOf(place.buffer)) {}
  LocalTensor(const emu::Local& place, TPosition position)
      : place_(place), bytes_(place.end - place.offset), position_(position) {}
  LocalTensor(TPosition position, uint32_t address, uint32_t elements)
      : LocalTensor({BufferAt(position), address, address + BytesIn<T>(elements)}, position) {}

  LocalTensor operator[](uint32_t index) const {
    constexpr uint64_t kBits = emu::BitsOf<T>();
    LocalTensor moved = *this;
    moved.place_.offset += index * kBits / 8;
    moved.bytes_ -= index * kBits / 8;
    return moved;
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    LocalTensor<U> cast;
    cast.place_ = place_;
    cast.bytes_ = bytes_;
    cast.position_ = position_;
    return cast;
  }

  uint64_t GetPhyAddr() const { return place_.offset; }
  uint64_t GetPhyAddr(uint32_t index) const { return place_.offset + BytesIn<T>(index); }
  int32_t GetPosition() const { return static_cast<int32_t>(position_); }
  uint32_t GetSize() const { return uint64_t{bytes_} * 8 / emu::BitsOf<T>(); }
  uint32_t GetLength() const { return bytes_; }
  void SetSize(uint32_t elements) { SetBufferLen(BytesIn<T>(elements)); }
  void SetBufferLen(uint32_t bytes) {
    bytes_ = bytes;
    if (!place_.slot && place_.end < place_.offset + bytes) place_.end = place_.offset + bytes;
  }

  T GetValue(uint32_t index, emu::Site site = emu::Site::Here()) const {
    if constexpr (emu::BitsOf<T>() == 4) {
      return T(Reach(index, false, site).storage >> index % 2 * 4);
    } else {
      return Reach(index, false, site);
    }
  }

  template <class Value>
  void SetValue(uint32_t index, Value value, emu::Site site = emu::Site::Here()) const {
    T& element = Reach(index, true, site);
    if constexpr (emu::BitsOf<T>() == 4) {
      const int shift = index % 2 * 4;
      element.storage = (element.storage & 0xF0 >> shift) | T(value).storage << shift;
    } else {
      element = static_cast<T>(value);
    }
  }

  // The NPU compiler orders it as a write, whatever the kernel does with it.
  T& operator()(uint32_t index, emu::Site site = emu::Site::Here()) const {
    return Reach(index, true, site);
  }

  // For the emulator's intrinsics; AscendC has no such member.
  emu::Local Place() const {
    if (!place_.slot) return place_;
    emu::Local place = place_;
    place.freed = emu::FreedAt(place.slot);
    return place;
  }

 private:
  template <class U>
  friend class LocalTensor;

  T& Reach(uint32_t index, bool write, emu::Site site) const {
    return *static_cast<T*>(emu::ReachLocal((*this)[index].Place(), sizeof(T), write, site));
  }

  emu::Local place_{emu::Buffer::kOther, 0, 0};
  uint32_t bytes_ = 0;
  TPosition position_ = TPosition::MAX;
};

}  // namespace AscendC
