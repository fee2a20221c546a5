// `check`: runs the whole plan on each kernel.
#include "cli/further_passes.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"
#include "properties/large/scouting.hpp"
#include "studies/judged_layers.hpp"

namespace fp4check::cli {
namespace {

struct CheckCommandOptions : VerdictOptions {
  std::optional<std::string> corpus;
  RealDataOptions data;
};

std::vector<fuzz::StoredFinding> saved_findings(const CheckCommandOptions& options) {
  if (!options.corpus) return {};
  if (!std::filesystem::is_directory(*options.corpus)) fail("--corpus {}: there is no such folder", *options.corpus);
  return fuzz::Corpus(*options.corpus).findings();
}

CheckResult check_with_weights(Judge& judge, CheckOptions wanted, const RealData& data, bool has_vectors,
                               StatusLine& status, Examination& examination) {
  JudgedLayers layers(data.layers, has_vectors, judge.contract(), wanted.seed);
  wanted.given = layers.tensors([&status](const std::string& layer) { status.show(layer); });
  for (const auto& [tensor, reason] : data.unread)
    examination.not_tried.push_back({Omission::Kind::kTensor, tensor, reason});
  CheckResult result = check(judge, wanted);
  // A layer has a turn for each pair.
  const auto repeats = std::ranges::unique(
      result.not_tried, {}, [](const Omission& one) { return std::tie(one.kind, one.name, one.reason); });
  result.not_tried.erase(repeats.begin(), repeats.end());
  if (std::optional<Omission> omission = layers.requantised()) result.not_tried.push_back(std::move(*omission));
  examination.noted.weights = {layers.called(), layers.left_out() + std::ssize(data.unread)};
  return result;
}

std::vector<std::string> runnable_built_ins(const CheckCommandOptions& options) {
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
  if (!left_out.empty())
    fmt::print(text_stream(options.paths), "Left out, since {}: {}\n\n", find_gpu().why_none,
               fmt::join(left_out, ", "));
  if (names.empty())
    throw CannotCheck("this build has no kernel for that device; install the CUDA Toolkit and build again");
  return names;
}

// Coverage costs a CUDA kernel's host code nothing, but would slow a CPU kernel, which is therefore built twice.
std::vector<Shape> scout(const std::string& name, KernelOptions options, Judge& judge, StatusLine& status) {
  if (options.compile.with_coverage) return compared_shapes(judge);
  if (!is_source_file(name)) return {};
  options.compile.with_coverage = true;
  const OpenKernel kernel = open_kernel(name, options, status);
  Judge own(*kernel.runner, kernel.contract);
  return compared_shapes(own);
}

ExitStatus run_check(const CheckCommandOptions& options) {
  Preflight().reads(options).reads(options.data).uses_corpus(options.corpus).require_safe(options);
  const std::vector<fuzz::StoredFinding> corpus = saved_findings(options);
  const RealData data = open_real_data(options.data, kMostTokens, options.seed);
  reports::Baseline baseline(options.baseline);
  std::vector<reports::KernelReport> kernels;
  for (const std::string& name : options.kernels.empty() ? runnable_built_ins(options) : options.kernels) {
    VerdictOptions own = options;
    const bool tries_large_sizes = !options.skips_large && !options.sanitizer && options.shapes.empty();
    own.spreads = true;
    own.compile.with_coverage = tries_large_sizes && name.ends_with(".cu") && own.device != DeviceKind::kCpu;
    const auto open = [&](StatusLine& status) { return open_kernel(name, own, status); };
    const auto run = [&](Judge& judge, const OpenKernel&, StatusLine& status, Examination& examination) {
      const auto progress = [&status](const std::string& stage) {
        if (status.is_due()) status.show(stage);
      };
      CheckOptions wanted{options.seed, options.shapes, options.stops_at_first(), progress};
      wanted.tries_large_sizes = tries_large_sizes;
      wanted.compared_shapes = [&] { return scout(name, own, judge, status); };
      for (const fuzz::StoredFinding* finding : runnable_findings(corpus, examination))
        wanted.saved.push_back(finding->saved.calls);
      examination.result =
          check_with_weights(judge, std::move(wanted), data, options.data.vector_path.has_value(), status, examination);
      examination.result.leaves_out_large = options.skips_large && options.shapes.empty();
    };
    Examination examination = examine_where_it_runs(name, own, open, run);
    add_further_passes(examination, own);
    settle(examination, baseline, options.out_dir, own);
    print_report(kernels.emplace_back(examination.report()), options);
    if (options.fail_fast && kernels.back().verdict == reports::Verdict::kFail) break;
  }
  baseline.save();
  return finish(kernels, options);
}

}  // namespace

Command check_command(CLI::App& app) {
  const auto options = std::make_shared<CheckCommandOptions>();
  CLI::App& flags = *app.add_subcommand("check", "Tell whether kernels are right");
  flags.add_option("KERNEL", options->kernels, std::string(kKernelHelp) + " (default: the built-in ones)");
  add_kernel_flags(flags, *options, Emulation::kOffered);
  add_seed(flags, *options);
  add_shapes(flags, *options, "Try this shape alone; may be repeated");
  add_path(flags, "--corpus", "DIR", "First replay the findings that are saved there", options->corpus);
  add_skip_large(flags, *options);
  add_weight_flags(flags, options->data);
  add_finding_flags(flags, *options);
  add_report_flags(flags, *options);
  flags.footer("Example: fp4check check my_kernel.cu --json report.json");
  return {&flags, [options] { return run_check(*options); }};
}

}  // namespace fp4check::cli
