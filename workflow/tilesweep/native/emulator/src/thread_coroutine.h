// The Coroutine for systems without glibc.
//
// It is a thread that runs only while its caller waits. So it is portable, nothing runs in
// parallel, and every launch is deterministic.
#pragma once

#include <condition_variable>
#include <csetjmp>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace emu {

class Coroutine {
 public:
  explicit Coroutine(std::function<void()> body) : body_(std::move(body)) {}

  // A paused body is dropped, and its destructors never run.
  ~Coroutine() {
    if (!thread_.joinable()) return;
    dropped_ = true;
    if (!done_) Resume();
    thread_.join();
  }

  bool Done() const { return done_; }

  // Runs the body until it yields or ends.
  void Resume() {
    std::unique_lock<std::mutex> lock(mutex_);
    running_ = true;
    if (!thread_.joinable()) thread_ = std::thread([this] { RunBody(); });
    turn_.notify_one();
    turn_.wait(lock, [this] { return !running_; });
  }

  // For the body to call.
  void Yield() {
    std::unique_lock<std::mutex> lock(mutex_);
    running_ = false;
    turn_.notify_one();
    turn_.wait(lock, [this] { return running_; });
    lock.unlock();
    if (dropped_) std::longjmp(end_, 1);
  }

 private:
  void RunBody() {
    if (!setjmp(end_)) body_();
    std::lock_guard<std::mutex> lock(mutex_);
    done_ = true;
    running_ = false;
    turn_.notify_one();
  }

  std::function<void()> body_;
  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable turn_;
  std::jmp_buf end_;
  bool running_ = false, done_ = false, dropped_ = false;
};

}  // namespace emu
