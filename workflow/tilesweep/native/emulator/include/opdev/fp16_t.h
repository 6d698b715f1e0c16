// The host's fp16 type.
#pragma once

#include "opdev/host_float16.h"

namespace op {

struct fp16_t {
  uint16_t val = 0;

  fp16_t() = default;
  // As in CANN, a uint16_t gives the bits, and any other number its value.
  constexpr fp16_t(uint16_t bits) : val(bits) {}
  template <class T, emu::IfNumber<T> = 0>
  constexpr fp16_t(T value) : val(emu::Float16<emu::HostHalfFormat>(+value).bits) {}

  constexpr operator float() const { return emu::HostHalfFormat::Decode(val); }
  constexpr float toFloat() const { return *this; }
  constexpr double toDouble() const { return toFloat(); }
};

EMU_HOST_FLOAT16_OPERATORS(fp16_t)

}  // namespace op
