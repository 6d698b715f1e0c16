// A function that can be paused, so that a kernel's instructions stream instead of piling up.
//
// With glibc it only switches stacks, since starting a thread for each core takes longer than a
// small launch does.
#pragma once

#include <cstdlib>

#if !defined(__GLIBC__) || defined(TILESWEEP_THREAD_COROUTINES)
#include "thread_coroutine.h"
#else
#include <sys/mman.h>
#include <ucontext.h>

#include <functional>
#include <new>
#include <utility>
#include <vector>

namespace emu {

class Coroutine {
 public:
  explicit Coroutine(std::function<void()> body) : body_(std::move(body)), stack_(TakeStack()) {}
  Coroutine(const Coroutine&) = delete;

  // A paused body is dropped, and its destructors never run.
  ~Coroutine() { spare_stacks_.push_back(stack_); }

  bool Done() const { return done_; }

  // Runs the body until it yields or ends.
  void Resume() {
    if (!std::exchange(started_, true)) {
      getcontext(&own_);
      own_.uc_stack.ss_sp = stack_;
      own_.uc_stack.ss_size = kStackBytes;
      own_.uc_link = &caller_;
      makecontext(&own_, RunBody, 0);
      starting_ = this;
    }
    swapcontext(&caller_, &own_);
  }

  // For the body to call.
  void Yield() { swapcontext(&own_, &caller_); }

 private:
  static constexpr size_t kStackBytes = 8 << 20, kGuardBytes = 64 << 10;

  static void* TakeStack() {
    if (!spare_stacks_.empty()) {
      void* stack = spare_stacks_.back();
      spare_stacks_.pop_back();
      return stack;
    }
    void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, kGuardBytes, PROT_NONE)) throw std::bad_alloc();
    return stack;
  }

  static void RunBody() noexcept {
    Coroutine& self = *starting_;
    self.body_();
    self.done_ = true;
  }

  static inline std::vector<void*> spare_stacks_;
  static inline Coroutine* starting_ = nullptr;
  std::function<void()> body_;
  void* stack_;
  ucontext_t own_, caller_;
  bool started_ = false, done_ = false;
};

}  // namespace emu
#endif
