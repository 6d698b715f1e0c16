// Graphs that are captured from streams, and the calls that a capture forbids.
//
// The rules and codes are those of hicann/runtime at 681ef76: src/runtime/feature/aclgraph, and
// api_error.cc and api_impl.cc in src/runtime/api/impl. That code lets a capture go on after a wait
// or a blocking copy that it refused, while its guide says that the capture fails. Here it fails.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "streams.h"

namespace emu {

struct Device;

class Graphs {
 public:
  // It gets the stream that the graph is replayed on.
  using Task = std::function<void(Device&, aclrtStream)>;

  // All of these throw a Fault for what the runtime refuses.

  void Begin(aclrtStream stream, aclmdlRICaptureMode mode);
  aclmdlRI End(aclrtStream stream);
  std::pair<aclmdlRICaptureStatus, aclmdlRI> StatusOf(aclrtStream stream);
  const std::vector<Task>& TasksOf(aclmdlRI graph) { return Finished(graph)->tasks; }
  void Destroy(aclmdlRI graph) { graphs_.erase(Finished(graph)); }
  // Sets this thread's mode, and returns the one that it had.
  static aclmdlRICaptureMode ExchangeMode(aclmdlRICaptureMode mode);

  bool IsCapturing(aclrtStream stream) { return CaptureOf(stream); }
  // Only for a stream that is being captured.
  void Add(aclrtStream stream, Task task);
  // Events bring other streams into a capture, and back. These return whether a capture took the
  // call.
  bool Record(Streams::Event& event, aclrtStream stream);
  bool Wait(aclrtStream stream, const Streams::Event& event);

  void ForbidOn(aclrtStream stream, const char* call, aclError code = ACL_ERROR_RT_STREAM_CAPTURED);
  void ForbidOnEvent(const Streams::Event& event, const char* call);
  void ForbidOnDevice(const char* call);
  // For a copy or a fill that the host waits for.
  void ForbidUnlessRelaxed(const char* call, aclError code = ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);

 private:
  // A stream's part of a capture. It is joined once another stream waits for all of its steps.
  struct Branch {
    uint64_t steps = 0, awaited = 0;
  };

  struct Graph {
    aclrtStream origin;
    aclmdlRICaptureMode mode;
    std::thread::id thread;
    // In the order of their capture, which every wait between the streams agrees with.
    std::vector<Task> tasks{};
    // These two are empty once the capture has ended.
    std::map<aclrtStream, Branch> branches{};
    std::map<const Streams::Event*, std::pair<aclrtStream, uint64_t>> events{};
    std::string invalidated_by{};
  };

  Graph* CaptureOf(aclrtStream stream);
  Graph* CaptureOf(const Streams::Event& event);
  std::list<Graph>::iterator Finished(aclmdlRI graph);
  [[noreturn]] static void Invalidate(Graph& graph, aclError code, const std::string& why);

  std::list<Graph> graphs_;
};

}  // namespace emu
