// `check` and `replay`.
#include <fmt/format.h>

#include "base/errors.hpp"
#include "cli/examine.hpp"
#include "cli/kernel_location.hpp"
#include "cli/output.hpp"
#include "cli/real_data.hpp"
#include "reports/baseline.hpp"
#include "studies/feeding.hpp"

namespace fp4check::cli {
namespace {

std::vector<fuzz::StoredFinding> saved_findings(const Options& options) {
  if (!options.corpus) return {};
  if (!std::filesystem::is_directory(*options.corpus))
    throw InputError(fmt::format("--corpus {}: there is no such folder", *options.corpus));
  return fuzz::Corpus(*options.corpus).findings();
}

std::vector<Case> layer_cases(const Setting& layer, std::uint64_t seed, KernelReport& report) {
  std::vector<Case> cases;
  for (const Sample& sample : layer.make()) {
    if (std::optional<Fed> fed = feed(sample.problem, *report.contract))
      std::ranges::move(judging_cases(std::move(fed->problem), *report.contract, seed++), std::back_inserter(cases));
  }
  ++(cases.empty() ? report.layers_left_out : report.layers);
  return cases;
}

// With no kernel named and no GPU, the built-in GPU kernels are emulated.
bool falls_back_on_emulation(const Options& options) {
  return options.kernels.empty() && !options.device && !options.sanitizer && !find_gpu().gpu &&
         why_no_emulator().empty();
}

Options options_for(const std::string& kernel, Options options) {
  if (!falls_back_on_emulation(options)) return options;
  options.device = find_built_in(kernel)->device;
  options.compile.emulated = options.device == DeviceKind::kCuda;
  if (!options.compile.emulated) options.compile.architecture.reset();
  return options;
}

std::vector<std::string> runnable_built_ins(const Options& options) {
  std::vector<std::string> names;
  std::vector<std::string> left_out;
  for (const BuiltIn& kernel : built_in_kernels()) {
    if (options.device && kernel.device != options.device) continue;
    if (options.sanitizer && kernel.device == DeviceKind::kCpu) continue;
    // Asked for by --device, a missing GPU is an outcome and not a reason to skip.
    const bool runnable =
        kernel.device == DeviceKind::kCpu || options.device || find_gpu().gpu || falls_back_on_emulation(options);
    (runnable ? names : left_out).push_back(kernel.name);
  }
  if (falls_back_on_emulation(options))
    fmt::print(text_stream(options), "GPU kernels are emulated, since {}.\n\n", find_gpu().why_none);
  if (!left_out.empty())
    fmt::print(text_stream(options), "Left out, since {}: {}\n\n", find_gpu().why_none, fmt::join(left_out, ", "));
  if (names.empty())
    throw CannotCheck("this build has no kernel for that device; install the CUDA Toolkit and build again");
  return names;
}

// Whoever made a case chose the path in it, so that path alone is no reason to run a file.
std::string kernel_of_case(const SavedCase& saved, const std::string& path) {
  const std::vector<std::string> kernels = kernels_at(location_of(saved, path));
  if (kernels.size() == 1) return kernels.front();
  throw InputError(fmt::format("{} was saved from {}, which {}; name the kernel: fp4check replay CASE KERNEL", path,
                               saved.kernel,
                               kernels.empty() ? "is neither built in nor found in the working folder"
                                               : fmt::format("could be {} here", fmt::join(kernels, " or "))));
}

}  // namespace

ExitStatus run_check(const Options& options) {
  require_sound_options(options);
  const std::vector<fuzz::StoredFinding> corpus = saved_findings(options);
  const RealData data(options);
  Baseline baseline(options);
  std::vector<KernelReport> reports;
  for (const std::string& name : options.kernels.empty() ? runnable_built_ins(options) : options.kernels) {
    const Options own = options_for(name, options);
    const auto open = [&](StatusLine& status) { return open_kernel(name, own, status); };
    const auto run = [&](Lab& lab, const OpenKernel&, StatusLine& status, KernelReport& report) {
      const auto progress = [&status](std::size_t done, std::size_t total, std::size_t findings) {
        if (done == total) {
          status.show("trying inputs outside the contract");
        } else if (status.is_due()) {
          status.show(fmt::format("{}% of the plan, {} found", 100 * done / total, findings));
        }
      };
      CheckOptions wanted{options.seed, options.shapes, options.stops_at_first(), progress};
      for (const fuzz::StoredFinding* finding : runnable_findings(corpus, report))
        wanted.saved.push_back(finding->saved.calls);
      for (const Setting& layer : data.layers()) {
        wanted.given.push_back({layer.point.setting, [&] {
                                  status.show(layer.point.setting);
                                  return layer_cases(layer, options.seed, report);
                                }});
      }
      for (const auto& [tensor, reason] : data.unread())
        report.not_tried.push_back({Omission::Kind::kTensor, tensor, reason});
      report.layers_left_out += std::ssize(data.unread());
      report.result = check(lab, wanted);
    };
    KernelReport& report = reports.emplace_back(examine(name, own, open, run));
    settle(report, baseline, options.out_dir, own);
    print_report(report, options, reports.size() == 1);
    if (options.fail_fast && report.verdict() == Verdict::kFail) break;
  }
  baseline.save();
  return finish(reports, options);
}

ExitStatus run_replay(const Options& given) {
  const SavedCase saved = load_case(given.case_path);
  Options options = given;
  if (options.kernels.empty()) options.kernels = {kernel_of_case(saved, given.case_path)};
  require_sound_options(options);
  const std::string name = options.kernels.front();
  const bool is_its_kernel = given.kernels.empty() || is_same_kernel(location_of(saved, given.case_path), name);
  const bool can_be_emulated = is_its_kernel || name.ends_with(".cu");
  if (saved.emulated && can_be_emulated && !options.device && !options.sanitizer) {
    options.device = DeviceKind::kCuda;
    options.compile.emulated = true;
  }
  if (options.compile.emulated && !options.compile.architecture) options.compile.architecture = saved.emulated;
  if (!options.sanitizer && !options.compile.emulated) options.sanitizer = saved.sanitizer;
  // Another kernel is held to its own word, if it gives one.
  const auto open = [&](StatusLine& status) {
    return open_kernel(name, options, status, saved.contract, is_its_kernel);
  };
  KernelReport report =
      examine(name, options, open, [&saved](Lab& lab, const OpenKernel&, StatusLine&, KernelReport& seen) {
        seen.result = replay(lab, saved.calls);
      });
  report.saved.resize(report.result.findings.size(), {options.case_path, ""});
  print_report(report, options, true);
  return finish({std::move(report)}, options);
}

}  // namespace fp4check::cli
