// AscendC's rule that, in program order, each Lock of a mutex has its Unlock on the same pipe.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "fault.h"

namespace emu {

constexpr uint8_t kMutexes = 32;

// These throw a Fault when the rule is broken.
class MutexPairing {
 public:
  // Returns how many locks of this mutex came before.
  uint32_t Lock(const LockMutex& lock, Site site) {
    State& state = StateOf(lock.id, site);
    if (state.holder) {
      throw Hazard("misuse at ", site, ": mutex ", int{lock.id},
                   " is locked again with no Unlock since ", state.site);
    }
    state.holder = lock.pipe;
    state.site = site;
    return state.locks++;
  }

  void Unlock(const UnlockMutex& unlock, Site site) {
    State& state = StateOf(unlock.id, site);
    if (state.holder != unlock.pipe) {
      throw Hazard("misuse at ", site, ": ", unlock.pipe, " has not locked mutex ", int{unlock.id});
    }
    state.holder.reset();
  }

  void Check() const {
    for (const State& state : states_) {
      if (state.holder) throw Hazard("misuse at ", state.site, ": this Lock has no Unlock");
    }
  }

 private:
  struct State {
    uint32_t locks = 0;
    std::optional<Pipe> holder;
    Site site{};
  };

  State& StateOf(uint8_t id, Site site) {
    if (id >= kMutexes) throw Hazard("misuse at ", site, ": mutex ids run from 0 to 31");
    return states_[id];
  }

  std::array<State, kMutexes> states_;
};

}  // namespace emu
