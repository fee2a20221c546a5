#include "cli/examine.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "cli/kernel_location.hpp"
#include "cli/output.hpp"
#include "harness/contract/breaches.hpp"

namespace fp4check::cli {

namespace fs = std::filesystem;

namespace {

// A Python kernel needs the interpreter that ran it, whose environment need not be active in the user's shell.
std::string invocation_for(const std::string& kernel) {
  if (!to_lower(kernel).ends_with(".py")) return "fp4check";
  const std::string python = environment_variable("FP4CHECK_PYTHON");
  return fmt::format("env FP4CHECK_PYTHON={} {}", shell_quoted(python.empty() ? find_program("python3") : python),
                     shell_quoted(fs::read_symlink("/proc/self/exe").string()));
}

// Why a run with no new finding is still no pass; empty if it is one.
std::string doubt_about(const KernelReport& report, const Options& options) {
  const CheckResult& result = report.result;
  if (result.has_fault() && !result.stopped_because.empty() && !report.hunt)
    return "its known findings kept the check from its end: " + result.stopped_because;
  if (result.unexamined.count > 0) return unexamined_text(result.unexamined);
  if (result.has_fault() && !report.hunt) {
    for (const auto& [shape, has_passed] : result.judged_shapes) {
      if (!has_passed && contains(options.shapes, shape))
        return fmt::format("its known findings let no call pass at {}", to_string(shape));
    }
    if (!result.has_passed) return "its known findings let no call pass";
  }
  const auto missed = std::ranges::find_if(report.not_tried, &Omission::is_required);
  if (missed == report.not_tried.end() || options.allow_partial) return "";
  return fmt::format("the {} {} was not tried: {}; --allow-partial accepts that", name_of(missed->kind), missed->name,
                     missed->reason);
}

}  // namespace

std::optional<BuiltIn> find_built_in(const std::string& name) {
  const std::vector<BuiltIn> kernels = built_in_kernels();
  const auto found = std::ranges::find(kernels, name, &BuiltIn::name);
  return found == kernels.end() ? std::nullopt : std::optional(*found);
}

std::string lasting_name(const std::string& kernel) {
  return find_built_in(kernel) ? kernel : fs::absolute(kernel).lexically_normal().string();
}

std::string file_stem(const std::string& kernel) {
  std::string stem = fs::path(kernel).stem().string().substr(0, 80);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return stem;
}

KernelReport examine(const std::string& name, const Options& options, const Opener& open, const Examiner& run) {
  const std::optional<BuiltIn> built_in = find_built_in(name);
  KernelReport report{.name = name,
                      .device = built_in ? built_in->device : options.device.value_or(DeviceKind::kCuda),
                      .sanitizer = options.sanitizer};
  if (options.sanitizer && report.device == DeviceKind::kCpu)
    throw InputError(fmt::format("--sanitize is for GPU kernels, and {} runs on the CPU", name));
  if (options.compile.emulated)
    report.emulation = {options.compile.architecture.value_or(kDefaultEmulatedArchitecture)};
  StatusLine status(name, options.verbose || options.traced);
  try {
    const OpenKernel kernel = open(status);
    report.device = kernel.contract.device;
    report.contract = kernel.contract;
    report.contract_origin = kernel.contract_origin;
    report.not_tried = kernel.not_asked;
    if (report.emulation) report.emulation = {*kernel.runner->source().emulated, kernel.runner->emulated_target()};
    Lab lab(*kernel.runner, kernel.contract);
    run(lab, kernel, status, report);
    std::ranges::move(report.result.not_tried, std::back_inserter(report.not_tried));
    report.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
    if (report.result.cases == 0 && report.why_not_run.empty())
      report.why_not_run = "no case inside the contract gave any evidence";
    // An interrupt may have reached the worker too.
    if (report.emulation && !report.result.has_fault() && report.result.stopped_because.empty())
      report.emulation->reach = kernel.runner->reach();
  } catch (const CannotCheck& error) {
    report.why_not_run = with_memory_limits(error);
  } catch (const std::bad_alloc& error) {
    report.why_not_run = with_memory_limits(error);
  }
  return report;
}

std::vector<const fuzz::StoredFinding*> runnable_findings(const std::vector<fuzz::StoredFinding>& findings,
                                                          KernelReport& report) {
  std::vector<const fuzz::StoredFinding*> runnable;
  for (const fuzz::StoredFinding& finding : findings) {
    const auto is_inside = [&report](const Call& call) { return breaches(call, *report.contract).empty(); };
    const std::optional<Sanitizer> needed = finding.saved.sanitizer;
    if (std::ranges::all_of(finding.saved.calls.calls, is_inside) && (!needed || needed == report.sanitizer)) {
      runnable.push_back(&finding);
    } else {
      ++report.saved_left_out;
      report.not_tried.push_back({Omission::Kind::kCase, finding.path.string(),
                                  needed && needed != report.sanitizer
                                      ? fmt::format("it needs --sanitize {}", name_of(*needed))
                                      : "it is outside the contract",
                                  false});
    }
  }
  return runnable;
}

fs::path case_path(const fs::path& folder, const Finding& finding, const KernelReport& report, const Options& options) {
  const std::string identity = fmt::format("{} {} {} {} {}", lasting_name(report.name), options.seed, finding.diagnosis,
                                           to_string(finding.failure.call().problem.shape), to_toml(*report.contract));
  return folder / fmt::format("{}-{}-{:08x}.safetensors", file_stem(report.name), finding.property,
                              static_cast<std::uint32_t>(std::hash<std::string>()(identity)));
}

SavedFinding save_finding(const fs::path& wanted, const Finding& finding, const KernelReport& report,
                          const Options& options) {
  const bool needs_sanitizer = finding.failure.trial.observation.sanitizer.has_value();
  const fs::path path = fuzz::place_for_case(wanted);
  try {
    save_case(
        path,
        {finding.failure.calls, *report.contract, lasting_name(report.name), finding.property, finding.diagnosis,
         to_tokens(finding.identity.causes), needs_sanitizer ? options.sanitizer : std::nullopt,
         report.emulation ? std::optional(report.emulation->architecture) : std::nullopt, path_in_tree(report.name)});
  } catch (const InputError& error) {
    return {"", printable(error.what())};
  }
  return {path.string(), replay_command(path.string(), report.name, options)};
}

void settle(KernelReport& report, Baseline& baseline, const fs::path& case_folder, const Options& options) {
  const std::size_t already_saved = report.saved.size();
  baseline.apply(report);
  for (std::size_t i = already_saved; i < report.saved.size(); ++i) {
    const Finding& finding = report.result.findings[i];
    const bool is_known = report.saved[i].is_known;
    report.saved[i] = save_finding(case_path(case_folder, finding, report, options), finding, report, options);
    report.saved[i].is_known = is_known;
  }
  if (report.verdict() == Verdict::kPass) report.why_not_run = doubt_about(report, options);
}

std::string replay_command(const std::string& path, const std::string& kernel, const Options& options) {
  const auto operand = [](const std::string& word) { return shell_quoted(word.starts_with('-') ? "./" + word : word); };
  std::string command = fmt::format("{} replay {} {}", invocation_for(kernel), operand(path), operand(kernel));
  for (const std::string& folder : options.compile.include_dirs) command += " -I " + operand(folder);
  for (const std::string& flag : options.compile.flags) command += " " + shell_quoted("--flag=" + flag);
  if (options.compile.emulated) command += " --device emulated";
  if (options.timeout) command += fmt::format(" --timeout {}", *options.timeout);
  return printable(command);
}

void print_report(const KernelReport& report, const Options& options, bool is_first) {
  print_section(to_text(report, options.seed, text_stream(options)), options, is_first);
}

ExitStatus finish(const std::vector<KernelReport>& reports, const Options& options) {
  write_json(to_json(reports, options.seed), options);
  if (options.junit_path) write_file_atomically(*options.junit_path, to_junit(reports, options.seed));
  if (options.markdown_path) write_markdown(to_markdown(reports, options.seed), options);
  if (options.html_path) write_file_atomically(*options.html_path, to_html(reports, options.seed));
  const auto any_is = [&reports](Verdict verdict) {
    return std::ranges::count(reports, verdict, &KernelReport::verdict) > 0;
  };
  if (any_is(Verdict::kFail)) return ExitStatus::kFinding;
  for (const KernelReport& report : reports) {
    for (const SavedFinding& saved : report.saved) {
      if (saved.path.empty() && !any_is(Verdict::kNotRun)) throw InputError(saved.command);
    }
  }
  return any_is(Verdict::kNotRun) ? ExitStatus::kCouldNotCheck : ExitStatus::kPassed;
}

}  // namespace fp4check::cli
