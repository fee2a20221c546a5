#include "cli/further_passes.hpp"

#include "harness/build/architecture_flags.hpp"
#include "harness/process/gpu_search.hpp"
#include "properties/check.hpp"
#include "reports/kernel_location.hpp"

namespace fp4check::cli {
namespace {

// Of the cards that have FP4, these give a block the least shared memory.
constexpr const char* kSmallestArchitecture = "sm_120a";
constexpr std::int64_t kItsSharedBytes = 99 << 10;
constexpr std::int64_t kSharedBytesOfAnyGpu = 48 << 10;

using Keep = std::function<bool(const Finding&)>;

KernelOptions emulating(KernelOptions options, const std::string& architecture) {
  options.device = DeviceKind::kCuda;
  options.compile.emulated = true;
  options.compile.architecture = architecture;
  options.timeout.reset();
  return options;
}

void add_pass(Examination& examination, const VerdictOptions& options, const std::string& architecture,
              const Keep& keeps) {
  const KernelOptions own = emulating(options, architecture);
  const std::string& name = examination.noted.name;
  const auto open = [&](StatusLine& status) { return open_kernel(name, own, status); };
  const auto run = [&](Judge& judge, const OpenKernel&, StatusLine& status, Examination& pass) {
    status.show("a short pass on an emulated " + architecture);
    pass.result =
        check(judge, {.seed = options.seed,
                      .shapes = options.shapes,
                      .fail_fast = options.stops_at_first(),
                      .saved = examination.result.hungriest.calls.empty() ? std::vector<Case>()
                                                                          : std::vector{examination.result.hungriest},
                      .is_short = true});
  };
  const Stopwatch stopwatch;
  Examination pass;
  try {
    pass = examine(name, own, open, run);
  } catch (const InputError& error) {  // The user's input was good for the check that they asked for.
    pass.why_not_run = error.what();
  }
  examination.result.seconds += stopwatch.seconds();
  if (examination.result.hungriest.calls.empty()) {
    examination.result.most_shared = pass.result.most_shared;
    examination.result.hungriest = pass.result.hungriest;
  }

  const std::string& reason = pass.why_not_run.empty() ? pass.result.stopped_because : pass.why_not_run;
  reports::PassReport& report = examination.noted.passes.emplace_back(
      reports::PassReport{architecture, pass.result.cases, 0, reason.substr(0, reason.find('\n'))});
  Findings all{std::move(examination.result.findings), std::move(examination.result.variants)};
  const std::size_t before = all.distinct.size();
  for (Finding& finding : joined({pass.result.findings, pass.result.variants})) {
    finding.emulated = architecture;
    if (keeps(finding)) all.add(std::move(finding));
  }
  report.findings = std::ssize(all.distinct) - static_cast<std::int64_t>(before);
  examination.result.findings = std::move(all.distinct);
  examination.result.variants = std::move(all.variants);
}

std::vector<std::string> built_for(const KernelOptions& options) {
  std::vector<std::string> names;
  for (const CodeRequest& request : parse_architecture_flags(options.compile.flags).requests) {
    const std::string name = "sm_" + request.code.name();
    if (request.code.number >= 80 && !contains(names, name)) names.push_back(name);
  }
  return names;
}

bool wants_too_much_shared_memory(const Finding& finding) {
  return finding.failure.trial.observation.shared.was_refused;
}

// Whether the call wants another amount on that architecture, where it passes.
bool adapts_to_limit(const std::string& name, const KernelOptions& options, const Finding& finding) {
  StatusLine status(name, options.verbose);
  const OpenKernel kernel = open_kernel(name, options, status);
  const Trial trial = Judge(*kernel.runner, kernel.contract).run(finding.failure.calls);
  return !trial.failed() && trial.observation.shared.bytes > finding.failure.trial.observation.shared.bytes;
}

}  // namespace

void add_further_passes(Examination& examination, const VerdictOptions& options) {
  const std::string& name = examination.noted.name;
  const std::optional<BuiltIn> built_in = reports::find_built_in(name);
  const bool has_source = built_in ? built_in->device == DeviceKind::kCuda : name.ends_with(".cu");
  if (!has_source || examination.device != DeviceKind::kCuda || options.sanitizer || !examination.why_not_run.empty() ||
      !examination.result.stopped_because.empty() || !why_no_emulator().empty())
    return;

  std::string architecture = examination.emulation ? examination.emulation->architecture : "";
  if (!examination.emulation) {
    // The source that ran on the GPU, which may be that for a newer one.
    const std::vector<CodeRequest> requests = parse_architecture_flags(options.compile.flags).requests;
    architecture = "sm_" + choose_front_end(requests, find_gpu().gpu->architecture).name();
    add_pass(examination, options, architecture, [](const Finding&) { return true; });
  }

  const SharedUse most = examination.result.most_shared;
  if (options.compile.architecture || most.bytes <= kSharedBytesOfAnyGpu) return;
  const std::vector<std::string> named = built_for(options);
  for (const std::string& other : named) {
    if (other != architecture) add_pass(examination, options, other, wants_too_much_shared_memory);
  }
  // A kernel that sizes its shared memory by what the device has is meant for any device. One that wants as much as
  // before, whatever it is told, is not.
  if (named.empty() && most.knows_limit && most.bytes > kItsSharedBytes) {
    add_pass(examination, options, kSmallestArchitecture, [&](const Finding& finding) {
      return wants_too_much_shared_memory(finding) && adapts_to_limit(name, emulating(options, architecture), finding);
    });
  }
}

}  // namespace fp4check::cli
