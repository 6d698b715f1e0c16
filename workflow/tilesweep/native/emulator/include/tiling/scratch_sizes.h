// For host code: the bytes of scratch space that the high-level API's functions need. With the
// least they work a repeat at a time, and with the most on all elements at once.
#pragma once

#include "emulator/vector_instructions.h"
#include "graph/tensor.h"

namespace emu {

inline void ScratchBounds(Elementwise::Kind kind, const ge::Shape& shape, uint32_t element_bytes,
                          uint32_t& most, uint32_t& least) {
  const uint32_t factor = ScratchFactor(kind, element_bytes);
  least = factor * 8 * kBlockBytes;
  // Gelu may compute in float, whatever its type.
  most = factor * shape.GetShapeSize() * (kind == Elementwise::Kind::kGelu ? 4 : element_bytes);
  if (most < least) most = least;
}

}  // namespace emu

namespace AscendC {

using TensorShape = ge::Shape;

#define EMU_SCRATCH_BOUNDS(Name, kKind)                                                   \
  inline void Name(const ge::Shape& shape, uint32_t element_bytes, bool /*reuse_source*/, \
                   uint32_t& most, uint32_t& least) {                                     \
    emu::ScratchBounds(emu::Elementwise::Kind::kKind, shape, element_bytes, most, least); \
  }
EMU_SCRATCH_BOUNDS(GetErfMaxMinTmpSize, kErf)
EMU_SCRATCH_BOUNDS(GetGeGLUMaxMinTmpSize, kGeGLU)
EMU_SCRATCH_BOUNDS(GetLogMaxMinTmpSize, kLn)
EMU_SCRATCH_BOUNDS(GetSigmoidMaxMinTmpSize, kSigmoid)
EMU_SCRATCH_BOUNDS(GetSiluTmpSize, kSilu)
EMU_SCRATCH_BOUNDS(GetSwishTmpSize, kSwish)
EMU_SCRATCH_BOUNDS(GetTanhMaxMinTmpSize, kTanh)
#undef EMU_SCRATCH_BOUNDS

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes, uint32_t& most,
                                   uint32_t& least, bool /*reuse_source*/) {
  emu::ScratchBounds(emu::Elementwise::Kind::kSwiGLU, shape, element_bytes, most, least);
}

inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t element_bytes, uint32_t& most,
                                 uint32_t& least) {
  emu::ScratchBounds(emu::Elementwise::Kind::kGelu, shape, element_bytes, most, least);
}

inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t element_bytes) {
  uint32_t most, least;
  GetGeluMaxMinTmpSize(shape, element_bytes, most, least);
  return most;
}

inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t element_bytes) {
  return GetGeluMaxTmpSize({}, element_bytes);
}

}  // namespace AscendC
