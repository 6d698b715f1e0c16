// The vector instructions, as a kernel describes them to the runtime.
#pragma once

#include "emulator/runtime.h"

namespace emu {

// An operand in UB: the steps from block to block within a repeat, and from repeat to repeat.
struct Strided {
  Local place;
  uint32_t block_stride = kBlockBytes, repeat_stride = 0;
};

struct Elementwise {
  enum class Kind : uint8_t { kAdd, kMul, kDiv, kAdds, kMuls, kAxpy, kExp, kCast, kCopy, kFill };

  Kind kind;
  Element dst_type, src_type;
  Strided dst, a, b;
  float scalar;
  uint32_t count, repeats;  // `count` elements in each repeat.
};

// Fills a block with each element, eight to a repeat.
struct Broadcast {
  Strided dst;
  Local src;
  uint32_t element_bytes, repeats;
};

// Transposes the matrix whose rows are 16 blocks of UB.
struct TransposeBlocks {
  uint32_t dst[kSide], src[kSide];
  uint32_t element_bytes, repeats, dst_stride, src_stride;
};

EMU_API void Issue(const Elementwise& operation, Site site);
EMU_API void Issue(const Broadcast& operation, Site site);
EMU_API void Issue(const TransposeBlocks& operation, Site site);

EMU_API float ValueOf(Element type, const void* element);

}  // namespace emu
