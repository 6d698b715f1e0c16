#include "streams.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "../fault.h"

namespace emu {
namespace {

bool IsDone(const Streams::Progress& progress, aclrtStream stream, uint64_t task) {
  const auto found = progress.find(stream);
  return found != progress.end() && found->second >= task;
}

// Returns the reads or the writes among some ranges, sorted and with no two that touch.
std::vector<Streams::Range> Merged(const std::vector<Streams::Range>& sorted, bool written) {
  std::vector<Streams::Range> merged;
  for (const Streams::Range& range : sorted) {
    if (range.written != written) continue;
    if (merged.empty() || merged.back().end < range.begin) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  return merged;
}

bool Overlap(const std::vector<Streams::Range>& these, const std::vector<Streams::Range>& those) {
  for (auto a = these.begin(), b = those.begin(); a != these.end() && b != those.end();) {
    if (a->begin < b->end && b->begin < a->end) return true;
    a->end <= b->begin ? ++a : ++b;
  }
  return false;
}

std::vector<Streams::Range> Sorted(std::vector<Streams::Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](auto& a, auto& b) { return a.begin < b.begin; });
  return ranges;
}

}  // namespace

aclrtStream Streams::Create() {
  const auto stream = reinterpret_cast<aclrtStream>(++created_);
  streams_[stream];
  return stream;
}

void Streams::Destroy(aclrtStream stream) {
  if (!stream) throw Fault{ACL_ERROR_INVALID_PARAM, "the default stream can't be destroyed"};
  Synchronise(ProgressOf(stream));
  streams_.erase(stream);
}

Streams::Progress& Streams::ProgressOf(aclrtStream stream) {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) {
    throw Fault{ACL_ERROR_RT_STREAM_CONTEXT, "the stream was destroyed, or never created"};
  }
  return found->second;
}

void Streams::Wait(aclrtStream stream, const Progress& progress) {
  Progress& own = ProgressOf(stream);
  for (const auto& [other, tasks] : progress) own[other] = std::max(own[other], tasks);
}

void Streams::Synchronise(const Progress& progress) {
  std::vector<Task> rest;
  for (Task& task : pending_) {
    IsDone(progress, task.stream, task.number) ? Deliver(task) : rest.push_back(std::move(task));
  }
  pending_ = std::move(rest);
}

void Streams::SynchroniseAll() {
  for (Task& task : pending_) Deliver(task);
  pending_.clear();
}

void Streams::CheckHost(const std::string& what, const std::vector<Range>& ranges) const {
  Check({}, what, Sorted(ranges));
}

void Streams::Enqueue(aclrtStream stream, const std::string& what, std::vector<Range> ranges) {
  Progress& progress = ProgressOf(stream);
  ranges = Sorted(std::move(ranges));
  Check(progress, what, ranges);
  std::vector<Range> merged = Merged(ranges, false);
  for (const Range& range : Merged(ranges, true)) merged.push_back(range);
  pending_.push_back({stream, ++progress[stream], what, Sorted(std::move(merged))});
}

void Streams::DeliverLater(void* dst, const void* src, uint64_t bytes) {
  pending_.back().dst = dst;
  pending_.back().held_back.assign(static_cast<const char*>(src),
                                   static_cast<const char*>(src) + bytes);
}

void Streams::DeliverNow(const Range& range) {
  for (Task& task : pending_) {
    const auto begin = reinterpret_cast<uintptr_t>(task.dst);
    if (begin < range.end && range.begin < begin + task.held_back.size()) Deliver(task);
  }
}

void Streams::Forget(const Range& buffer) {
  DeliverNow(buffer);
  const auto inside = [&](const Range& r) { return r.begin < buffer.end && buffer.begin < r.end; };
  for (Task& task : pending_) {
    task.ranges.erase(std::remove_if(task.ranges.begin(), task.ranges.end(), inside),
                      task.ranges.end());
  }
}

void Streams::Check(const Progress& done, const std::string& what,
                    const std::vector<Range>& ranges) const {
  for (const Task& task : pending_) {
    if (IsDone(done, task.stream, task.number)) continue;
    for (const auto& [writes, wrote] : {std::pair{false, true}, {true, true}, {true, false}}) {
      if (!Overlap(Merged(ranges, writes), Merged(task.ranges, wrote))) continue;
      throw Hazard("missing synchronisation: ", what, writes ? " changes" : " reads",
                   " memory that ", task.what, " may still ", wrote ? "write" : "read",
                   "; nothing has waited for its stream");
    }
  }
}

void Streams::Deliver(Task& task) {
  if (!task.held_back.empty()) std::memcpy(task.dst, task.held_back.data(), task.held_back.size());
  task.held_back = {};
}

}  // namespace emu
