// The order between the host and its streams.
//
// A launch or a copy runs at once here, and on a card at any time until the host has waited for it.
// So each stays pending until then, and whatever touches its bytes out of order is a hazard.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "../global_memory.h"
#include "acl/acl.h"

namespace emu {

class Streams {
 public:
  using Range = Touched;

  // How many of each stream's tasks are known to be done.
  using Progress = std::map<aclrtStream, uint64_t>;

  struct Event {
    int64_t time_ns = 0;
    Progress progress;
    bool recorded = false, capturable = false;
  };

  aclrtStream Create();
  void Destroy(aclrtStream stream);
  Event& CreateEvent() { return events_.emplace_back(); }

  // All that follow throw a Fault if a stream does not exist. The default one is null.

  void RequireExists(aclrtStream stream) { ProgressOf(stream); }
  // What a task that the stream gets now comes after.
  Progress& ProgressOf(aclrtStream stream);
  void Wait(aclrtStream stream, const Progress& progress);
  // The host waits.
  void Synchronise(const Progress& progress);
  void SynchroniseAll();

  // These throw a hazard if a pending task may overlap with `what`.
  void CheckHost(const std::string& what, const std::vector<Range>& ranges) const;
  void Enqueue(aclrtStream stream, const std::string& what, std::vector<Range> ranges);

  // Holds back the result of the last task, a copy to pinned memory, until the host waits for it.
  void DeliverLater(void* dst, const void* src, uint64_t bytes);
  // For a later task that uses these bytes of pinned memory.
  void DeliverNow(const Range& range);
  // For a buffer that is freed, since the next one may get its address.
  void Forget(const Range& buffer);

 private:
  struct Task {
    aclrtStream stream;
    uint64_t number;
    std::string what;
    std::vector<Range> ranges;  // Sorted.
    void* dst = nullptr;
    std::vector<char> held_back{};
  };

  void Check(const Progress& done, const std::string& what, const std::vector<Range>& ranges) const;
  static void Deliver(Task& task);

  std::map<aclrtStream, Progress> streams_{{nullptr, {}}};
  uintptr_t created_ = 0;
  std::deque<Event> events_;
  std::vector<Task> pending_;
};

}  // namespace emu
