// `check` and `replay`.
#include <fmt/format.h>

#include <filesystem>

#include "cli/open_kernel.hpp"
#include "cli/output.hpp"
#include "cli/report.hpp"
#include "harness/case_file.hpp"
#include "harness/text.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;

std::optional<BuiltIn> find_built_in(const std::string& name) {
  const std::vector<BuiltIn> kernels = built_in_kernels();
  const auto found = std::ranges::find(kernels, name, &BuiltIn::name);
  return found == kernels.end() ? std::nullopt : std::optional(*found);
}

// A name that still means this kernel from another folder.
std::string lasting_name(const std::string& kernel) {
  return find_built_in(kernel) ? kernel : fs::absolute(kernel).lexically_normal().string();
}

std::string replay_command(const std::string& path, const std::string& kernel, const Options& options) {
  const auto operand = [](const std::string& word) { return shell_quoted(word.starts_with('-') ? "./" + word : word); };
  std::string command = fmt::format("fp4check replay {} {}", operand(path), operand(kernel));
  for (const std::string& folder : options.compile.include_dirs) command += " -I " + operand(folder);
  for (const std::string& flag : options.compile.flags) command += " " + shell_quoted("--flag=" + flag);
  if (options.timeout) command += fmt::format(" --timeout {}", *options.timeout);
  return printable(command);
}

// Named by what was found, so that a second run replaces its own files and no others.
SavedFinding save(const Finding& finding, const KernelReport& report, const Options& options) {
  std::string stem = fs::path(report.name).stem().string().substr(0, 80);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  const std::string identity = fmt::format("{} {} {} {} {}", lasting_name(report.name), options.seed, finding.diagnosis,
                                           to_string(finding.failure.call().problem.shape), to_toml(*report.contract));
  const fs::path path =
      fs::path(options.out_dir) / fmt::format("{}-{}-{:08x}.safetensors", stem, finding.property,
                                              static_cast<std::uint32_t>(std::hash<std::string>()(identity)));
  try {
    save_case(path, {finding.failure.calls, *report.contract, lasting_name(report.name), finding.property,
                     finding.diagnosis});
  } catch (const InputError& error) {
    return {"", printable(error.what())};  // The verdict matters more than its file.
  }
  return {path.string(), replay_command(path.string(), report.name, options)};
}

using Opener = std::function<OpenKernel(StatusLine&)>;
using Examiner = std::function<CheckResult(Lab&, StatusLine&)>;

KernelReport examine(const std::string& name, const Options& options, const Opener& open, const Examiner& run) {
  const std::optional<BuiltIn> built_in = find_built_in(name);
  KernelReport report{.name = name, .device = built_in ? built_in->device : options.device.value_or(DeviceKind::kCuda)};
  StatusLine status(name, options.verbose);
  try {
    const OpenKernel kernel = open(status);
    report.device = kernel.contract.device;
    report.contract = kernel.contract;
    report.contract_origin = kernel.contract_origin;
    report.not_asked = kernel.not_asked;
    Lab lab(*kernel.runner, kernel.contract);
    report.result = run(lab, status);
    report.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
    if (report.result.cases == 0) report.why_not_run = "no case inside the contract gave any evidence";
  } catch (const CannotCheck& error) {
    report.why_not_run = error.what();
  }
  return report;
}

void print(const KernelReport& report, const Options& options, bool is_first) {
  print_section(to_text(report, options.seed, text_stream(options)), options, is_first);
}

ExitStatus finish(const std::vector<KernelReport>& reports, const Options& options) {
  write_json(to_json(reports, options.seed), options);
  if (options.junit_path) write_file_atomically(*options.junit_path, to_junit(reports, options.seed));
  const auto any_is = [&reports](Verdict verdict) {
    return std::ranges::count(reports, verdict, &KernelReport::verdict) > 0;
  };
  if (any_is(Verdict::kFail)) return ExitStatus::kFinding;
  return any_is(Verdict::kNotRun) ? ExitStatus::kCouldNotCheck : ExitStatus::kPassed;
}

std::vector<std::string> runnable_built_ins(const Options& options) {
  std::vector<std::string> names;
  std::vector<std::string> left_out;
  for (const BuiltIn& kernel : built_in_kernels()) {
    if (options.device && kernel.device != options.device) continue;
    // Asked for by --device, a missing GPU is an outcome and not a reason to skip.
    const bool runnable = kernel.device == DeviceKind::kCpu || options.device || find_gpu().gpu;
    (runnable ? names : left_out).push_back(kernel.name);
  }
  if (!left_out.empty())
    fmt::print(text_stream(options), "Left out, since {}: {}\n\n", find_gpu().why_none, fmt::join(left_out, ", "));
  if (names.empty())
    throw CannotCheck("this build has no kernel for that device; install the CUDA Toolkit and build again");
  return names;
}

}  // namespace

ExitStatus run_check(const Options& options) {
  require_sound_options(options);
  std::vector<KernelReport> reports;
  for (const std::string& name : options.kernels.empty() ? runnable_built_ins(options) : options.kernels) {
    const auto open = [&](StatusLine& status) { return open_kernel(name, options, status); };
    const auto run = [&](Lab& lab, StatusLine& status) {
      const auto progress = [&status](std::size_t done, std::size_t total, std::size_t findings) {
        if (done == total) {
          status.show("trying inputs outside the contract");
        } else if (status.is_due()) {
          status.show(fmt::format("{}% of the plan, {} found", 100 * done / total, findings));
        }
      };
      return check(lab, {options.seed, options.shapes, options.fail_fast, progress});
    };
    KernelReport& report = reports.emplace_back(examine(name, options, open, run));
    for (const Finding& finding : report.result.findings) report.saved.push_back(save(finding, report, options));
    print(report, options, reports.size() == 1);
    if (options.fail_fast && report.verdict() == Verdict::kFail) break;
  }
  return finish(reports, options);
}

ExitStatus run_replay(const Options& options) {
  require_sound_options(options);
  const SavedCase saved = load_case(options.case_path);
  const std::string name = options.kernels.empty() ? saved.kernel : options.kernels.front();
  // Another kernel is held to its own word, if it gives one.
  const auto open = [&](StatusLine& status) {
    return open_kernel(name, options, status, saved.contract, lasting_name(name) == saved.kernel);
  };
  KernelReport report =
      examine(name, options, open, [&saved](Lab& lab, StatusLine&) { return replay(lab, saved.calls); });
  report.saved.resize(report.result.findings.size(), {options.case_path, ""});
  print(report, options, true);
  return finish({std::move(report)}, options);
}

}  // namespace fp4check::cli
