// One or two buffers that a pipe fills and another reads, with the flags that order them.
#pragma once

#include "ascendc/sync.h"

namespace AscendC::MatmulParts {

template <HardEvent kFilled, HardEvent kFreed>
class Ring {
 public:
  Ring() = default;
  Ring(int first_event, int buffers) : first_event_(first_event), buffers_(buffers) {}

  int Buffers() const { return buffers_; }
  int Current() const { return current_; }
  bool Held() const { return held_; }

  // Takes the next buffer. The writing pipe waits until the reading one has finished with it, so
  // with two buffers it runs one ahead.
  void Acquire(emu::Site site) {
    current_ = (current_ + 1) % buffers_;
    AwaitFree(current_, site);
    held_ = true;
  }

  void HandOver(emu::Site site) {
    SetFlag<kFilled>(first_event_ + current_, site);
    WaitFlag<kFilled>(first_event_ + current_, site);
  }

  void Release(emu::Site site) {
    if (!held_) return;
    SetFlag<kFreed>(first_event_ + current_, site);
    freed_[current_] = true;
    held_ = false;
  }

  // For a buffer that something else orders.
  void Drop() { held_ = false; }

  // Leaves no flag set.
  void Drain(emu::Site site) {
    Release(site);
    for (int buffer = 0; buffer < buffers_; ++buffer) AwaitFree(buffer, site);
  }

 private:
  void AwaitFree(int buffer, emu::Site site) {
    if (freed_[buffer]) WaitFlag<kFreed>(first_event_ + buffer, site);
    freed_[buffer] = false;
  }

  int first_event_ = 0, buffers_ = 0, current_ = -1;
  bool held_ = false, freed_[2] = {};
};

using L1Ring = Ring<HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2>;
using L0Ring = Ring<HardEvent::MTE1_M, HardEvent::M_MTE1>;
using L0CRing = Ring<HardEvent::M_FIX, HardEvent::FIX_M>;

}  // namespace AscendC::MatmulParts
