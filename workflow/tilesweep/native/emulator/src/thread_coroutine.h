// The Coroutine for systems without glibc.
//
// It is a thread that runs only while its caller waits. So it is portable, nothing runs in
// parallel, and every launch is deterministic.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace emu {

class Coroutine {
 public:
  explicit Coroutine(std::function<void()> body) : body_(std::move(body)) {}

  // The body must have ended, or never begun.
  ~Coroutine() {
    if (thread_.joinable()) thread_.join();
  }

  bool Started() const { return thread_.joinable(); }
  bool Done() const { return done_; }

  // Runs the body until it yields or ends.
  void Resume() {
    std::unique_lock<std::mutex> lock(mutex_);
    running_ = true;
    if (!Started()) thread_ = std::thread([this] { RunBody(); });
    turn_.notify_one();
    turn_.wait(lock, [this] { return !running_; });
  }

  // For the body to call.
  void Yield() {
    std::unique_lock<std::mutex> lock(mutex_);
    running_ = false;
    turn_.notify_one();
    turn_.wait(lock, [this] { return running_; });
  }

 private:
  void RunBody() {
    body_();
    std::lock_guard<std::mutex> lock(mutex_);
    done_ = true;
    running_ = false;
    turn_.notify_one();
  }

  std::function<void()> body_;
  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable turn_;
  bool running_ = false, done_ = false;
};

}  // namespace emu
