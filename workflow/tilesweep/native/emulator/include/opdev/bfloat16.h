// The host's bf16 type.
#pragma once

#include "opdev/host_float16.h"

namespace op {

struct bfloat16 {
  uint16_t value = 0;

  bfloat16() = default;
  template <class T, emu::IfNumber<T> = 0>
  constexpr bfloat16(T number) : value(emu::Float16<emu::Bfloat16Format>(+number).bits) {}

  constexpr operator float() const { return emu::Bfloat16Format::Decode(value); }
};

EMU_HOST_FLOAT16_OPERATORS(bfloat16)

}  // namespace op
