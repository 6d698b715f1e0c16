// The mask, which says what elements a vector instruction works on.
#pragma once

#include "emulator/vector_instructions.h"

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint64_t FULL_MASK = ~uint64_t{0};

inline void SetMaskCount() { emu::CoreRegisters().vector.mask.counts = true; }
inline void SetMaskNorm() { emu::CoreRegisters().vector.mask.counts = false; }

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  emu::Mask& mask = emu::CoreRegisters().vector.mask;
  mask.high = high;
  mask.low = low;
}

// kMode only says how to encode `length`. SetMaskCount and SetMaskNorm say how it is read.
template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) {
  if constexpr (kMode == MaskMode::COUNTER) {
    SetVectorMask<T>(0, length);
  } else {
    emu::SetMaskLanes(length);
  }
}

inline void ResetMask() { SetVectorMask<void>(FULL_MASK, FULL_MASK); }

}  // namespace AscendC

// The compiler's names for those.
inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) {
  AscendC::SetVectorMask<void>(high, low);
}

namespace emu {

// An intrinsic's `mask`: a number of leading lanes, or two words with a bit for each lane.
class MaskArgument {
 public:
  MaskArgument(uint64_t lanes) : lanes_(lanes) {}
  // A template, so that a literal 0 is a number of lanes.
  template <class Word>
  MaskArgument(Word* words) : words_(words) {}

  // Sets the core's mask to this one if `set`, and returns what the core's mask covers.
  Repeats Cover(bool set, uint32_t repeats, uint32_t lanes, Site site) const {
    if (set && words_) {
      // An array for 64 lanes may have just one word.
      AscendC::SetVectorMask<void>(lanes > 64 ? words_[1] : 0, words_[0]);
    } else if (set) {
      SetMaskLanes(lanes_);
    }
    return MaskedRepeats(repeats, lanes, site);
  }

 private:
  uint64_t lanes_ = 0;
  const uint64_t* words_ = nullptr;
};

}  // namespace emu
