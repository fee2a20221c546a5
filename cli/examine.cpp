#include "cli/examine.hpp"

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "harness/contract/breaches.hpp"
#include "harness/process/emulation.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::cli {

namespace fs = std::filesystem;
using reports::KernelReport;
using reports::SavedFinding;
using reports::Verdict;

namespace {

// A Python kernel needs the interpreter that ran it, whose environment need not be active in the user's shell.
std::string invocation_for(const std::string& kernel) {
  if (!to_lower(kernel).ends_with(".py")) return "fp4check";
  const std::string python = environment_variable("FP4CHECK_PYTHON");
  return fmt::format("env FP4CHECK_PYTHON={} {}", shell_quoted(python.empty() ? find_program("python3") : python),
                     shell_quoted(fs::read_symlink("/proc/self/exe").string()));
}

// Why a run with no new finding is still no pass; empty if it is one.
std::string doubt_about(const Examination& examination, const VerdictOptions& options) {
  const CheckResult& result = examination.result;
  if (result.has_fault() && !result.stopped_because.empty() && !examination.noted.hunt)
    return "its known findings kept the check from its end: " + result.stopped_because;
  if (result.unexamined.count > 0) return reports::unexamined_text(result.unexamined);
  if (result.has_fault() && !examination.noted.hunt) {
    for (const auto& [shape, has_passed] : result.judged_shapes) {
      if (!has_passed && contains(options.shapes, shape))
        return fmt::format("its known findings let no call pass at {}", to_string(shape));
    }
    if (!result.has_passed) return "its known findings let no call pass";
  }
  const auto missed = std::ranges::find_if(examination.not_tried, &Omission::is_required);
  if (missed == examination.not_tried.end() || options.allow_partial) return "";
  return fmt::format("the {} {} was not tried: {}; --allow-partial accepts that", name_of(missed->kind), missed->name,
                     missed->reason);
}

// Only a whole check can tell that a fault is gone.
bool was_whole_check(const Examination& examination, const KernelOptions& options) {
  const CheckResult& result = examination.result;
  return result.stopped_because.empty() && options.shapes.empty() && options.operands.empty() &&
         !examination.noted.hunt && !options.sanitizer && result.skipped == 0 && result.unexamined.count == 0;
}

// Marks the known findings and lists those that are gone. A variant that is not known becomes a finding, unless a new
// finding has its cause already.
void apply_baseline(reports::Baseline& baseline, Examination& examination, const KernelOptions& options) {
  const KernelReport kernel = examination.report();
  CheckResult& result = examination.result;
  if (was_whole_check(examination, options)) examination.noted.mended = baseline.drop_mended(result, kernel);
  for (std::size_t i = 0; i < result.findings.size(); ++i)
    examination.saved[i].is_known = baseline.knows_or_learns(result.findings[i], false, kernel);
  for (Finding& variant : std::exchange(result.variants, {})) {
    bool is_accounted_for = baseline.knows_or_learns(variant, true, kernel);
    for (std::size_t i = 0; i < result.findings.size(); ++i) {
      const Finding& other = result.findings[i];
      is_accounted_for |= other.in_contract() && !examination.saved[i].is_known &&
                          share_a_cause(other.identity.causes, variant.identity.causes);
    }
    (is_accounted_for ? result.variants : result.findings).push_back(std::move(variant));
    examination.saved.resize(result.findings.size());
  }
}

}  // namespace

KernelReport Examination::report() const {
  KernelReport report = noted;
  report.device = emulation ? report_on_emulator(emulation->architecture, emulation->target) : report_on_device(device);
  if (emulation) report.device.why_emulated = emulation->reason;
  if (contract) report.contract = to_toml(*contract);
  report.counts = static_cast<const Counts&>(result);
  report.seconds = result.seconds;
  report.leaves_out_large = result.leaves_out_large;
  report.corpus.replayed = result.replayed;
  report.corpus.still_failing = result.still_failing;
  for (const Omission& omission : not_tried)
    report.not_tried.push_back(
        {std::string(name_of(omission.kind)), omission.name, omission.reason, omission.is_required});
  for (std::size_t i = 0; i < result.findings.size(); ++i)
    report.findings.push_back(report_on(result.findings[i], saved[i]));

  report.stopped_because = result.stopped_because;
  report.reason = why_not_run.empty() ? result.stopped_because : why_not_run;
  if (!why_not_run.empty()) report.verdict = Verdict::kNotRun;
  if (std::ranges::any_of(report.findings, &reports::FindingReport::fails_the_kernel)) report.verdict = Verdict::kFail;
  return report;
}

std::string file_stem(const std::string& kernel) {
  std::string stem = fs::path(kernel).stem().string().substr(0, 80);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return stem;
}

Examination examine(const std::string& name, const KernelOptions& options, const Opener& open, const Examiner& run) {
  const std::optional<BuiltIn> built_in = reports::find_built_in(name);
  Examination examination{.noted = {.name = name,
                                    .sanitizer = std::string(options.sanitizer ? name_of(*options.sanitizer) : ""),
                                    .mended = reports::Words()},
                          .device = built_in ? built_in->device : options.device.value_or(DeviceKind::kCuda)};
  if (options.sanitizer && examination.device == DeviceKind::kCpu)
    fail("--sanitize is for GPU kernels, and {} runs on the CPU", name);
  if (options.compile.emulated)
    examination.emulation = {options.compile.architecture.value_or(kDefaultEmulatedArchitecture)};
  StatusLine status(name, options.verbose || options.traced);
  try {
    const OpenKernel kernel = open(status);
    examination.device = kernel.contract.device;
    examination.contract = kernel.contract;
    examination.noted.contract_origin = kernel.contract_origin;
    examination.not_tried = kernel.not_asked;
    if (const std::optional<std::string>& architecture = kernel.runner->source().emulated)
      examination.emulation = {*architecture, kernel.runner->emulated_target(),
                               options.compile.emulated ? "" : find_gpu().why_none};
    Judge judge(*kernel.runner, kernel.contract);
    run(judge, kernel, status, examination);
    std::ranges::move(examination.result.not_tried, std::back_inserter(examination.not_tried));
    examination.noted.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
    examination.noted.stand_ins.assign(kernel.runner->stand_ins().begin(), kernel.runner->stand_ins().end());
    if (examination.result.cases == 0 && examination.why_not_run.empty())
      examination.why_not_run = "no case inside the contract gave any evidence";
    // After an early stop the worker is not asked what it reached, since an interrupt may have ended it too.
    // A Python kernel loads its code bit by bit, so no worker knows all of it.
    if (examination.emulation && !judge.convention().is_python && !examination.result.has_fault() &&
        examination.result.stopped_because.empty())
      examination.noted.reach = kernel.runner->reach();
  } catch (const CannotCheck& error) {
    examination.why_not_run = with_memory_limits(error);
  } catch (const std::bad_alloc& error) {
    examination.why_not_run = with_memory_limits(error);
  }
  return examination;
}

Examination examine_where_it_runs(const std::string& name, KernelOptions& options, const Opener& open,
                                  const Examiner& run) {
  Examination examination = examine(name, options, open, run);
  const std::optional<std::string> wanted = architecture_wanted_by(examination.why_not_run);
  if (!wanted || examination.emulation || options.device || options.sanitizer || !why_no_emulator().empty() ||
      !find_gpu().gpu)
    return examination;
  options.device = DeviceKind::kCuda;
  options.compile.emulated = true;
  options.compile.architecture = wanted;
  Examination emulated = examine(name, options, open, run);
  if (!emulated.contract || !emulated.emulation) return examination;  // It loads nowhere, and the first reason stands.
  emulated.emulation->reason = fmt::format("it is for {}, and {} cannot run it", *wanted, find_gpu().gpu->name);
  return emulated;
}

std::vector<const fuzz::StoredFinding*> runnable_findings(const std::vector<fuzz::StoredFinding>& findings,
                                                          Examination& examination) {
  std::vector<const fuzz::StoredFinding*> runnable;
  for (const fuzz::StoredFinding& finding : findings) {
    const auto is_inside = [&examination](const Call& call) { return breaches(call, *examination.contract).empty(); };
    const std::optional<Sanitizer> needed = finding.saved.sanitizer;
    const bool lacks_tool = needed && name_of(*needed) != examination.noted.sanitizer;
    if (std::ranges::all_of(finding.saved.calls.calls, is_inside) && !lacks_tool) {
      runnable.push_back(&finding);
    } else {
      ++examination.noted.corpus.left_out;
      examination.not_tried.push_back(
          {Omission::Kind::kCase, finding.path.string(),
           lacks_tool ? fmt::format("it needs --sanitize {}", name_of(*needed)) : "it is outside the contract", false});
    }
  }
  return runnable;
}

SavedFinding save_finding(const fs::path& folder, fuzz::EarlierCase earlier, const Finding& finding,
                          const Examination& examination, const KernelOptions& options) {
  const std::string& kernel = examination.noted.name;
  const std::string identity =
      fmt::format("{} {} {} {} {}", reports::lasting_name(kernel), options.seed, finding.diagnosis,
                  to_string(finding.failure.call().shape()), to_toml(*examination.contract));
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string>()(identity));
  const fs::path path = fuzz::free_path(
      folder / fmt::format("{}-{}-{:08x}.safetensors", file_stem(kernel), finding.property, hash), earlier);
  const bool needs_sanitizer = finding.failure.trial.observation.sanitizer.has_value();
  try {
    save_case(
        path,
        {finding.failure.calls, *examination.contract, reports::lasting_name(kernel), finding.property,
         finding.diagnosis, to_tokens(finding.identity.causes), needs_sanitizer ? options.sanitizer : std::nullopt,
         examination.emulation && !finding.emulated ? examination.emulation->architecture : finding.emulated,
         reports::path_in_tree(kernel)});
  } catch (const InputError& error) {
    return {"", printable(error.what())};
  }
  KernelOptions replayed = options;
  replayed.compile.emulated = examination.emulation || finding.emulated;
  return {path.string(), command_to_replay(path.string(), kernel, replayed)};
}

void settle(Examination& examination, reports::Baseline& baseline, const fs::path& case_folder,
            const VerdictOptions& options) {
  const std::size_t already_saved = examination.saved.size();
  examination.saved.resize(examination.result.findings.size());
  if (options.baseline.path && examination.why_not_run.empty()) apply_baseline(baseline, examination, options);
  for (std::size_t i = already_saved; i < examination.saved.size(); ++i) {
    SavedFinding saved =
        save_finding(case_folder, fuzz::EarlierCase::kReplaced, examination.result.findings[i], examination, options);
    saved.is_known = examination.saved[i].is_known;
    examination.saved[i] = std::move(saved);
  }
  if (examination.report().verdict == Verdict::kPass) examination.why_not_run = doubt_about(examination, options);
}

std::string command_to_replay(const std::string& path, const std::string& kernel, const KernelOptions& options) {
  const auto operand = [](const std::string& word) { return shell_quoted(word.starts_with('-') ? "./" + word : word); };
  std::string command = fmt::format("{} replay {} {}", invocation_for(kernel), operand(path), operand(kernel));
  for (const std::string& folder : options.compile.include_dirs) command += " -I " + operand(folder);
  for (const std::string& flag : options.compile.flags) command += " " + shell_quoted("--flag=" + flag);
  if (options.compile.emulated) command += " --device emulated";
  if (options.timeout) command += fmt::format(" --timeout {}", *options.timeout);
  return printable(command);
}

void print_report(const KernelReport& report, const VerdictOptions& options) {
  constexpr std::array kColours{Colour::kGreen, Colour::kYellow, Colour::kRed};
  const std::string_view word = word_for(report.verdict);
  const Colour colour = kColours[static_cast<std::size_t>(report.verdict)];
  const std::string rest = to_text(report, options.seed).substr(word.size());
  const std::string& why = report.device.why_emulated;
  const std::string lead = why.empty() ? "" : fmt::format("{} is emulated, since {}.\n", printable(report.name), why);
  print_section(lead + coloured(word, colour, text_stream(options.paths)) + rest, options.paths);
}

ExitStatus exit_status_for(const std::vector<KernelReport>& kernels) {
  constexpr std::array kStatuses{ExitStatus::kPassed, ExitStatus::kCouldNotCheck, ExitStatus::kFinding};
  Verdict worst = Verdict::kPass;
  for (const KernelReport& kernel : kernels) worst = std::max(worst, kernel.verdict);
  return kStatuses[static_cast<std::size_t>(worst)];
}

ExitStatus finish(const std::vector<KernelReport>& kernels, const VerdictOptions& options) {
  const ReportPaths& paths = options.paths;
  write_json(reports::to_json({kernels, options.seed}), paths);
  if (paths.junit) write_file_atomically(*paths.junit, to_junit(kernels, options.seed));
  if (paths.markdown) write_markdown(to_markdown(kernels, options.seed), paths);
  if (paths.html) write_file_atomically(*paths.html, to_html(kernels, options.seed));
  const ExitStatus status = exit_status_for(kernels);
  // A case that could not be saved must not go unnoticed behind a pass.
  for (const KernelReport& kernel : kernels) {
    for (const reports::FindingReport& finding : kernel.findings) {
      if (status == ExitStatus::kPassed && finding.saved.path.empty()) throw InputError(finding.saved.command);
    }
  }
  return status;
}

}  // namespace fp4check::cli
