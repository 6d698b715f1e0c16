#include "graphs.h"

#include <algorithm>
#include <utility>

#include "device.h"

namespace emu {
namespace {

thread_local aclmdlRICaptureMode mode_of_thread = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

void RequireMode(aclmdlRICaptureMode mode) {
  Require(unsigned(mode) <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED, ACL_ERROR_RT_PARAM_INVALID,
          "that is not a capture mode");
}

void RequireCapturable(const Streams::Event& event) {
  Require(event.capturable, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
          "a capture takes only the events of aclrtCreateEventExWithFlag");
}

}  // namespace

void Graphs::Begin(aclrtStream stream, aclmdlRICaptureMode mode) {
  Require(stream, ACL_ERROR_INVALID_PARAM, "the default stream can't be captured");
  RequireMode(mode);
  Require(!CaptureOf(stream), ACL_ERROR_RT_STREAM_CAPTURED, "the stream is already being captured");
  graphs_.push_back({stream, mode, std::this_thread::get_id()});
  graphs_.back().branches[stream];
}

aclmdlRI Graphs::End(aclrtStream stream) {
  Graph* graph = CaptureOf(stream);
  Require(graph, ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not being captured");
  Require(graph->origin == stream, ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED,
          "the capture began on another stream");
  const auto branches = std::exchange(graph->branches, {});
  graph->events.clear();
  try {
    Require(graph->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
                graph->thread == std::this_thread::get_id(),
            ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    if (!graph->invalidated_by.empty()) {
      throw MakeFault(ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED,
                      "the capture failed: ", graph->invalidated_by);
    }
    for (const auto& [other, branch] : branches) {
      Require(other == stream || branch.awaited == branch.steps, ACL_ERROR_RT_STREAM_UNJOINED,
              "nothing waits for the end of a stream that joined the capture");
    }
  } catch (const Fault&) {
    Destroy(graph);
    throw;
  }
  return graph;
}

std::pair<aclmdlRICaptureStatus, aclmdlRI> Graphs::StatusOf(aclrtStream stream) {
  Graph* graph = CaptureOf(stream);
  if (!graph) return {ACL_MODEL_RI_CAPTURE_STATUS_NONE, nullptr};
  if (graph->invalidated_by.empty()) return {ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, graph};
  return {ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED, graph};
}

aclmdlRICaptureMode Graphs::ExchangeMode(aclmdlRICaptureMode mode) {
  RequireMode(mode);
  return std::exchange(mode_of_thread, mode);
}

void Graphs::Add(aclrtStream stream, Task task) {
  Graph& graph = *CaptureOf(stream);
  graph.tasks.push_back(std::move(task));
  ++graph.branches[stream].steps;
}

bool Graphs::Record(Streams::Event& event, aclrtStream stream) {
  Graph* graph = CaptureOf(stream);
  if (!graph) return false;
  RequireCapturable(event);
  graph->events[&event] = {stream, ++graph->branches[stream].steps};
  return true;
}

bool Graphs::Wait(aclrtStream stream, const Streams::Event& event) {
  Graph *graph = CaptureOf(event), *own = CaptureOf(stream);
  if (!graph && !own) return false;
  RequireCapturable(event);
  if (!graph) {
    Require(!event.recorded, ACL_ERROR_RT_CAPTURE_DEPENDENCY,
            "a capture can't wait for an event that was recorded outside it");
    return true;
  }
  Require(stream, ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the default stream can't join a capture");
  if (own && own != graph) {
    own->invalidated_by = "one capture waited for another's event";
    Invalidate(*graph, ACL_ERROR_STREAM_CAPTURE_CONFLICT, own->invalidated_by);
  }
  const auto [recorder, steps] = graph->events[&event];
  uint64_t& awaited = graph->branches[recorder].awaited;
  awaited = std::max(awaited, steps);
  ++graph->branches[stream].steps;
  return true;
}

void Graphs::ForbidOn(aclrtStream stream, const char* call, aclError code) {
  if (Graph* graph = CaptureOf(stream)) {
    Invalidate(*graph, code,
               std::string(call) + " is not allowed on a stream that is being captured");
  }
}

void Graphs::ForbidOnEvent(const Streams::Event& event, const char* call) {
  if (Graph* graph = CaptureOf(event)) {
    Invalidate(*graph, ACL_ERROR_RT_EVENT_CAPTURED,
               std::string(call) + " is not allowed on an event that is being captured");
  }
}

void Graphs::ForbidOnDevice(const char* call) {
  for (Graph& graph : graphs_) {
    if (graph.branches.empty()) continue;
    Invalidate(graph, ACL_ERROR_RT_STREAM_CAPTURED,
               std::string(call) + " is not allowed while a stream is being captured");
  }
}

void Graphs::ForbidUnlessRelaxed(const char* call, aclError code) {
  if (mode_of_thread == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return;
  for (Graph& graph : graphs_) {
    const bool forbids = graph.thread == std::this_thread::get_id()
                             ? graph.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED
                             : graph.mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
                                   mode_of_thread == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
    if (graph.branches.empty() || !forbids) continue;
    Invalidate(graph, code,
               std::string(call) + " is allowed only in the relaxed mode of a capture");
  }
}

Graphs::Graph* Graphs::CaptureOf(aclrtStream stream) {
  for (Graph& graph : graphs_) {
    if (graph.branches.count(stream)) return &graph;
  }
  return nullptr;
}

Graphs::Graph* Graphs::CaptureOf(const Streams::Event& event) {
  for (Graph& graph : graphs_) {
    if (graph.events.count(&event)) return &graph;
  }
  return nullptr;
}

std::list<Graphs::Graph>::iterator Graphs::Finished(aclmdlRI graph) {
  const auto is_it = [graph](const Graph& each) { return &each == graph; };
  const auto found = std::find_if(graphs_.begin(), graphs_.end(), is_it);
  Require(found != graphs_.end(), ACL_ERROR_INVALID_PARAM,
          "the graph was destroyed, or never captured");
  Require(found->branches.empty(), ACL_ERROR_RT_MODEL_CAPTURED,
          "the graph is still being captured");
  return found;
}

void Graphs::Invalidate(Graph& graph, aclError code, const std::string& why) {
  if (graph.invalidated_by.empty()) graph.invalidated_by = why;
  throw Fault{code, why};
}

}  // namespace emu
