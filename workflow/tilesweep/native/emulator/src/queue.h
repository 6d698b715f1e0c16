// A queue whose memory outlives it. A std::deque of instructions would spend a third of a
// clock-only launch in allocating.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

namespace emu {

template <class T>
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  ~Queue() {
    for (auto& chunk : chunks_) spare_.push_back(std::move(chunk));
  }

  bool Empty() const { return size_ == 0; }
  const T& Front() const { return *front_; }

  // Returns the new last element, for the caller to overwrite.
  T& Append() {
    if (end_ == last_chunk_end_) AddChunk();
    ++size_;
    return *end_++;
  }

  void Pop() {
    --size_;
    if (++front_ != chunks_.front()->data() + kChunkSize) return;
    spare_.push_back(std::move(chunks_.front()));
    chunks_.pop_front();
    if (!chunks_.empty()) front_ = chunks_.front()->data();
  }

 private:
  static constexpr size_t kChunkSize = 64;
  using Chunk = std::array<T, kChunkSize>;

  void AddChunk() {
    if (spare_.empty()) spare_.push_back(std::make_unique<Chunk>());
    chunks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
    end_ = chunks_.back()->data();
    last_chunk_end_ = end_ + kChunkSize;
    if (chunks_.size() == 1) front_ = end_;
  }

  static inline std::vector<std::unique_ptr<Chunk>> spare_;
  std::deque<std::unique_ptr<Chunk>> chunks_;
  T *front_ = nullptr, *end_ = nullptr, *last_chunk_end_ = nullptr;
  size_t size_ = 0;
};

}  // namespace emu
