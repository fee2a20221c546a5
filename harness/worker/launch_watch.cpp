// Sees launches at the driver, where those of every runtime and library arrive.
#include "harness/worker/cupti.hpp"
#include "harness/worker/tracing.hpp"

namespace fp4check::worker {
namespace {

template <typename Parameters>
LaunchSize size_of(const void* parameters) {
  const auto& launch = *static_cast<const Parameters*>(parameters);
  return {{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
          {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
          launch.sharedMemBytes};
}

LaunchSize size_of_extended(const void* parameters) {
  return size_of<CUlaunchConfig>(static_cast<const cuLaunchKernelEx_params*>(parameters)->config);
}

LaunchSize no_size(const void* /*parameters*/) { return {}; }

struct LaunchCall {
  CUpti_CallbackId id;
  LaunchSize (*size)(const void* parameters);
};

constexpr auto kLaunchCalls = std::to_array<LaunchCall>({
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, size_of<cuLaunchKernel_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz, size_of<cuLaunchKernel_ptsz_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, size_of_extended},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz, size_of_extended},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, size_of<cuLaunchCooperativeKernel_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz, size_of<cuLaunchCooperativeKernel_ptsz_params>},
    {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, no_size},
    {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz, no_size},
});

void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  const auto* call = static_cast<const CUpti_CallbackData*>(details);
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call->callbackSite != CUPTI_API_ENTER) return;
  for (const LaunchCall& known : kLaunchCalls) {
    if (known.id != id) continue;
    const bool is_named = known.size != no_size && call->symbolName != nullptr;
    protocol::LaunchRecord record{.size = known.size(call->functionParams)};
    std::string_view(is_named ? call->symbolName : call->functionName)
        .copy(record.symbol.data(), record.symbol.size() - 1);
    add_to_trace(&protocol::TraceBuffer::launch_count, &protocol::TraceBuffer::launches, record);
  }
}

}  // namespace

void watch_launches() {
  CUpti_SubscriberHandle subscriber = nullptr;
  require(FP4CHECK_CUPTI(cuptiSubscribe)(&subscriber, on_call, nullptr));
  for (const LaunchCall& call : kLaunchCalls)
    require(FP4CHECK_CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call.id));
}

}  // namespace fp4check::worker
