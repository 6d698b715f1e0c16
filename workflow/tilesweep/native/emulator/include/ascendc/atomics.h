// The switches that make later stores combine with what global memory holds.
#pragma once

#include "ascendc/tensor.h"

namespace AscendC {

template <class T>
void SetAtomicType() {
  static_assert(sizeof(T) <= 4 && !emu::IsUnsigned(ElementOf<T>()) && emu::BitsOf<T>() >= 8,
                "Atomic stores take int8_t, int16_t, int32_t, half, bfloat16_t and float");
  emu::CoreRegisters().atomic.type = ElementOf<T>();
}

template <class T>
void SetAtomic(emu::Atomic kind, emu::Site site) {
  SetAtomicType<T>();
  emu::CoreRegisters().atomic.kind = kind;
  emu::CoreRegisters().atomic.site = site;
}

template <class T>
void SetAtomicAdd(emu::Site site = emu::Site::Here()) {
  SetAtomic<T>(emu::Atomic::kAdd, site);
}

template <class T>
void SetAtomicMax(emu::Site site = emu::Site::Here()) {
  SetAtomic<T>(emu::Atomic::kMax, site);
}

template <class T>
void SetAtomicMin(emu::Site site = emu::Site::Here()) {
  SetAtomic<T>(emu::Atomic::kMin, site);
}

inline void DisableDmaAtomic() { emu::CoreRegisters().atomic.kind = emu::Atomic::kNone; }
inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC
