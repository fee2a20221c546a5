// Graphs that host code captures from its streams and launches by itself.
#include <memory>

#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

// A graph and each of its instances hold one of these.
using GraphRef = std::shared_ptr<const Capture>;

GraphRef& graph_of(void* handle) {
  require(handle != nullptr, cudaErrorInvalidValue, "a graph is null");
  return *static_cast<GraphRef*>(handle);
}

void destroy(Capture* graph) {
  for (const auto& clean_up : graph->clean_ups) clean_up();
  delete graph;
}

}  // namespace
}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return serve([&](Runtime& runtime) {
    require(!stream_of(stream).end.is_captured, cudaErrorIllegalState, "it captures a stream that is being captured");
    require(&stream_of(stream) != &runtime.streams.legacy, cudaErrorStreamCaptureUnsupported,
            "it captures the legacy stream");
    if (runtime.streams.capture) throw fp4check::ptx::Unsupported("two captures at once");
    runtime.streams.finish_all();
    runtime.streams.begin_capture(stream_of(stream));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return serve([&](Runtime& runtime) {
    require(runtime.streams.capture && runtime.streams.capture->origin == &stream_of(stream), cudaErrorIllegalState,
            "it ends a capture that did not begin on that stream");
    GraphRef ended(new Capture(runtime.streams.end_capture()), destroy);
    require(ended->failure == nullptr, cudaErrorStreamCaptureInvalidated, ended->failure);
    *graph = reinterpret_cast<cudaGraph_t>(new GraphRef(std::move(ended)));
  });
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* /*graph*/, const cudaGraphNode_t** /*nodes*/,
                                     const cudaGraphEdgeData** /*edges*/, size_t* /*count*/) {
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* /*graph*/, const cudaGraphNode_t** /*nodes*/, size_t* /*count*/) {
#endif
  if (id != nullptr) *id = the_runtime().streams.captures_begun();
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return serve([&](Runtime&) {
    if (nodes != nullptr) throw fp4check::ptx::Unsupported("a look at the nodes of a graph");
    *count = graph_of(graph)->tasks.size();
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long /*flags*/) {
  return serve([&](Runtime&) { *instance = reinterpret_cast<cudaGraphExec_t>(new GraphRef(graph_of(graph))); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(instance, graph, flags);
}

// It runs alone, which can only hide a race with other work.
cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t /*stream*/) {
  return serve([&](Runtime& runtime) {
    forbid_in_capture("it launches a graph", true);
    runtime.streams.finish_all();
    runtime.streams.submit(*graph_of(instance));
    runtime.streams.finish_all();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return serve([&](Runtime&) { delete &graph_of(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return serve([&](Runtime&) { delete &graph_of(instance); });
}
// NOLINTEND(readability-identifier-naming)
