// The command line: every flag, its help and its limits.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/options.hpp"
#include "harness/contract/shape_text.hpp"

namespace fp4check::cli {
namespace {

constexpr const char* kKernelHelp =
    "A built-in name, a .cu, .cpp or shared library that exports kernel.h, or a contest .py";

// CLI11's own conversions would take "-1" as a seed and "nan" as a time.
template <typename Number>
std::optional<Number> whole_text_as(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                       const std::function<void(const std::string&)>& take) {
  return command.add_option_function<std::string>(name, take, help)->type_name(type);
}

CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                          const std::function<void(const std::string&)>& take) {
  const auto take_all = [take](const std::vector<std::string>& words) { std::ranges::for_each(words, take); };
  return command.add_option_function<std::vector<std::string>>(name, take_all, help)
      ->type_name(type)
      ->allow_extra_args(false);
}

void add_seconds(CLI::App& command, const std::string& name, const std::string& help, std::optional<double>& seconds) {
  add_value(command, name, "SECONDS", help, [&seconds, name](const std::string& text) {
    seconds = whole_text_as<double>(text);
    if (!seconds || !std::isfinite(*seconds) || *seconds <= 0)
      throw InputError(fmt::format("{} cannot be '{}'; give seconds above zero, such as 2.5", name, text));
  });
}

template <typename Target>
void add_count(CLI::App& command, const std::string& name, const std::string& help, std::int64_t most, Target& target) {
  add_value(command, name, "N", help, [&target, name, most](const std::string& text) {
    const std::int64_t count = whole_text_as<std::int64_t>(text).value_or(0);
    if (count < 1 || count > most) throw InputError(fmt::format("{} cannot be '{}'; give 1 to {}", name, text, most));
    target = count;
  });
}

// One of `choices`, by its name in any letter case.
template <typename Choices, typename Choice>
CLI::Option* add_choice(CLI::App& command, const std::string& name, const std::string& help, const Choices& choices,
                        std::optional<Choice>& target) {
  std::vector<std::string_view> names;
  std::ranges::transform(choices, std::back_inserter(names), [](Choice choice) { return name_of(choice); });
  return add_value(command, name, fmt::format("{}", fmt::join(names, "|")), help,
                   [&target, name, names, choices](const std::string& text) {
                     const auto found = std::ranges::find(names, to_lower(text));
                     if (found == names.end()) {
                       throw InputError(fmt::format("{} cannot be '{}'; give {} or {}", name, text,
                                                    fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
                     }
                     target = choices[found - names.begin()];
                   });
}

CLI::Option* add_path(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                      std::optional<std::string>& path) {
  return add_value(command, name, type, help, [&path](const std::string& text) { path = text; });
}

void add_device_flags(CLI::App& command, Options& options) {
  const std::string name = command.get_name();
  const bool can_emulate = name == "check" || name == "replay" || name == "fuzz";
  add_value(command, "--device", can_emulate ? "cuda|cpu|emulated" : "cuda|cpu",
            can_emulate ? "Where it runs; emulated is a CUDA kernel's PTX on the CPU" : "Where it runs",
            [&options, can_emulate, name](const std::string& text) {
              const std::string device = to_lower(text);
              options.compile.emulated = device == "emulated";
              if (options.compile.emulated && !can_emulate)
                throw InputError(fmt::format("{} needs a real device; only check, replay and fuzz can emulate", name));
              if (!options.compile.emulated && device != "cuda" && device != "cpu")
                throw InputError(fmt::format("--device cannot be '{}'; give cuda{}", text,
                                             can_emulate ? ", cpu or emulated" : " or cpu"));
              options.device = device == "cpu" ? DeviceKind::kCpu : DeviceKind::kCuda;
            });
  if (!can_emulate) return;
  add_value(command, "--arch", "sm_NN", fmt::format("The GPU to emulate (default: {})", kDefaultEmulatedArchitecture),
            [&options](const std::string& text) { options.compile.architecture = parse_architecture(text, "--arch"); });
}

void add_kernel_flags(CLI::App& command, Options& options) {
  add_path(command, "--contract", "FILE|contest|full", "What the kernel accepts, in place of what it declares",
           options.contract);
  add_device_flags(command, options);
  add_seconds(command, "--timeout",
              "When a call counts as hung (default: 5, or 60 for Python and emulation, more for large shapes)",
              options.timeout);
  add_repeated(command, "-I,--include", "DIR", "A folder of headers for the kernel's build",
               [&](const std::string& folder) {
                 if (!std::filesystem::is_directory(folder))
                   throw InputError(fmt::format("-I {}: there is no such folder", folder));
                 options.compile.include_dirs.push_back(folder);
               });
  add_repeated(command, "--flag", "FLAG", "One more word for its compiler, as in --flag=-DTILE=64",
               [&](const std::string& flag) { options.compile.flags.push_back(flag); });
  command.add_flag("-v,--verbose", options.verbose, "Log progress, and what the kernel prints, to standard error");
}

void add_seed(CLI::App& command, Options& options) {
  add_value(command, "--seed", "N", fmt::format("Chooses the cases (default: {})", kDefaultSeed),
            [&](const std::string& text) {
              const auto seed = whole_text_as<std::uint64_t>(text);
              if (!seed)
                throw InputError(fmt::format("--seed cannot be '{}'; give a whole number from 0 to 2^64 - 1", text));
              options.seed = *seed;
            });
}

void add_json(CLI::App& command, Options& options) {
  add_path(command, "--json", "FILE", "Also write the report as JSON; - is standard output", options.json_path);
}

// For the commands that give a verdict.
void add_report_flags(CLI::App& command, Options& options) {
  add_choice(command, "--sanitize", "Run it under this tool of compute-sanitizer", kSanitizers, options.sanitizer);
  add_json(command, options);
  add_path(command, "--junit", "FILE", "Also write it as JUnit XML", options.junit_path);
  add_path(command, "--markdown", "FILE", "Also write a summary for a CI job's page", options.markdown_path);
  add_path(command, "--html", "FILE", "Also write a self-contained page", options.html_path);
}

void add_allow_partial(CLI::App& command, Options& options) {
  command.add_flag("--allow-partial", options.allow_partial,
                   "List a named shape or tensor that could not be tried, instead of exiting 3");
}

void add_finding_flags(CLI::App& command, Options& options) {
  CLI::Option* baseline =
      add_path(command, "--baseline", "FILE", "Known findings, which do not fail it", options.baseline);
  command.add_flag("--update-baseline", options.update_baseline, "Make that file hold what is found now")
      ->needs(baseline);
  command.add_flag("--fail-fast", options.fail_fast, "Stop at the first finding");
  add_allow_partial(command, options);
  command.add_option("--out", options.out_dir, "Where failing cases are saved (default: fp4check-cases)")
      ->type_name("DIR");
}

void add_shapes(CLI::App& command, Options& options, const std::string& help) {
  add_repeated(command, "--shape", "MxKxL", help,
               [&](const std::string& text) { options.shapes.push_back(parse_shape(text, "--shape")); });
  add_repeated(command, "--shapes", "FILE", "The same for a list: CSV, or lines such as m: 128; k: 256; l: 1",
               [&](const std::string& path) {
                 constexpr std::size_t kLargestList = 1 << 20;
                 options.shape_lists.push_back(path);
                 std::ranges::copy(parse_shape_list(read_file(path, kLargestList), path),
                                   std::back_inserter(options.shapes));
               });
}

void add_weight_flags(CLI::App& command, Options& options) {
  CLI::Option* weights =
      add_path(command, "--weights", "PATH",
               "Also try a model's matrices: a safetensors or .npy file, or a model's folder", options.weights);
  add_path(command, "--tensor", "PATTERN", "Only the tensors with such names, as in '*.mlp.*'", options.tensor_pattern)
      ->needs(weights);
  add_path(command, "--vector", "FILE", "What to multiply them by (default: Gaussian values)", options.vector_path)
      ->needs(weights);
  command.add_flag("--transpose", options.transposed, "The matrices are stored with K first")->needs(weights);
  add_choice(command, "--global-scale", "How an NVFP4 checkpoint's global scale acts, where its names do not tell",
             std::array{GlobalScale::kMultiplies, GlobalScale::kDivides}, options.global_scale)
      ->needs(weights);
  add_choice(command, "--scales", "How its block scales are stored, where their shape does not tell",
             Contract().scale_layouts, options.scales)
      ->needs(weights);
}

CLI::App* add_study(CLI::App& app, Options& options) {
  CLI::App* study =
      app.add_subcommand("study", "Show where kernels lose digits, beside models of the usual ways to add");
  study->add_option("KERNEL", options.kernels, std::string(kKernelHelp) + " (default: the models alone)");
  add_kernel_flags(*study, options);
  add_seed(*study, options);
  add_weight_flags(*study, options);
  add_allow_partial(*study, options);
  add_json(*study, options);
  add_path(*study, "--csv", "FILE", "Also write every figure as CSV", options.csv_path);
  add_path(*study, "--html", "FILE", "Also write a page with plots", options.html_path);
  study->footer("Example: fp4check study exact my_kernel.cu --weights model.safetensors --html study.html");
  return study;
}

CLI::App* add_bench(CLI::App& app, Options& options) {
  CLI::App* bench = app.add_subcommand("bench", "Time kernels against one that only reads the same bytes");
  bench->add_option("KERNEL", options.kernels, kKernelHelp)->required();
  add_kernel_flags(*bench, options);
  add_seed(*bench, options);
  add_shapes(*bench, options, "May be repeated (default: the contest's three ranked shapes)");
  add_choice(*bench, "--scales", "The layout of both scale tensors (default: the contract's first)",
             Contract().scale_layouts, options.scales);
  add_count(*bench, "--runs", fmt::format("Timed calls for each shape (default: {})", options.runs), 10000,
            options.runs);
  add_json(*bench, options);
  bench->footer("Example: fp4check bench exact my_kernel.cu --shape 4096x14336x1");
  return bench;
}

CLI::App* add_check(CLI::App& app, Options& options) {
  CLI::App* check = app.add_subcommand("check", "Tell whether kernels are right");
  check->add_option("KERNEL", options.kernels, std::string(kKernelHelp) + " (default: the built-in ones)");
  add_kernel_flags(*check, options);
  add_seed(*check, options);
  add_shapes(*check, options, "Try this shape alone; may be repeated");
  add_path(*check, "--corpus", "DIR", "First replay the findings that are saved there", options.corpus);
  add_weight_flags(*check, options);
  add_finding_flags(*check, options);
  add_report_flags(*check, options);
  check->footer("Example: fp4check check my_kernel.cu --json report.json");
  return check;
}

CLI::App* add_replay(CLI::App& app, Options& options) {
  CLI::App* replay = app.add_subcommand("replay", "Run a saved case again");
  replay->add_option("CASE", options.case_path, "A file that check or fuzz saved")->required();
  replay->add_option("KERNEL", options.kernels, "Default: the kernel that it was saved from")->expected(0, 1);
  add_kernel_flags(*replay, options);
  add_report_flags(*replay, options);
  replay->footer("Example: fp4check replay fp4check-cases/my_kernel-padding-3f2a9c1e.safetensors my_kernel.cu");
  return replay;
}

CLI::App* add_infer(CLI::App& app, Options& options) {
  CLI::App* infer = app.add_subcommand("infer", "Print the widest contract that a kernel was seen to keep");
  infer->add_option("KERNEL", options.kernels, kKernelHelp)->required()->expected(1);
  add_kernel_flags(*infer, options);
  add_seed(*infer, options);
  infer->footer("Example: fp4check infer my_kernel.cu > my_kernel.toml");
  return infer;
}

// Shard N is shard 0, so that counting from 0 and counting from 1 both give every shard once.
fuzz::Shard parse_shard(const std::string& text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const auto index = whole_text_as<std::uint64_t>(text.substr(0, slash));
  const auto count = whole_text_as<std::uint64_t>(text.substr(std::min(slash + 1, text.size()))).value_or(0);
  if (!index || count < 1 || count > fuzz::kMostShards || *index > count) {
    throw InputError(fmt::format("--shard cannot be '{}'; give I/N, such as 0/8, with I up to N and N from 1 to {}",
                                 text, fuzz::kMostShards));
  }
  return {*index % count, count};
}

CLI::App* add_fuzz(CLI::App& app, Options& options) {
  CLI::App* fuzz = app.add_subcommand("fuzz", "Hunt for the faults that are too rare for check");
  fuzz->add_option("KERNEL", options.kernels, kKernelHelp)->required()->expected(1);
  add_seconds(*fuzz, "--time", "How long to hunt (default: 60, or no limit with --cases)", options.seconds);
  add_count(*fuzz, "--cases", "Stop after this many cases", std::int64_t{1} << 60, options.most_cases);
  add_path(*fuzz, "--corpus", "DIR", "Keep inputs and findings there, and go on from what it holds", options.corpus);
  add_count(*fuzz, "--jobs", "Hunts side by side, dealt out over the GPUs (default: 1)", fuzz::kMostJobs, options.jobs);
  add_value(*fuzz, "--shard", "I/N", "Be one of N hunts that share no case",
            [&](const std::string& text) { options.shard = parse_shard(text); });
  add_kernel_flags(*fuzz, options);
  add_seed(*fuzz, options);
  add_shapes(*fuzz, options, "Also start from this shape; may be repeated");
  add_finding_flags(*fuzz, options);
  add_report_flags(*fuzz, options);
  fuzz->footer("Example: fp4check fuzz my_kernel.cu --time 3600 --corpus corpus");
  return fuzz;
}

CLI::App* add_merge(CLI::App& app, Options& options) {
  CLI::App* merge = app.add_subcommand("merge", "Join the corpora and reports of several hunts");
  merge->add_option("SOURCE", options.sources, "A corpus folder or a JSON report; it is left as it is")->required();
  add_path(*merge, "--corpus,--out", "DIR", "The corpus to copy them into", options.corpus);
  add_json(*merge, options);
  merge->footer("Example: fp4check merge shard0 shard1 --corpus corpus --json report.json");
  return merge;
}

CLI::App* add_list(CLI::App& app) {
  return app.add_subcommand("list", "List the built-in kernels and the properties")->footer("Example: fp4check list");
}

}  // namespace

Subcommand parse_flags(int argc, char** argv, Options& options) {
  CLI::App app("Tells whether an NVFP4 block-scaled GEMV kernel is right.", "fp4check");
  app.set_version_flag("--version", "fp4check " FP4CHECK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 passed, 1 a finding inside the contract, 2 bad usage or input, 3 could not check.\n"
      "Example: fp4check check examples/buggy_kernel.cpp");
  const std::vector<std::pair<const CLI::App*, Subcommand>> commands{
      {add_check(app, options), run_check}, {add_replay(app, options), run_replay},
      {add_infer(app, options), run_infer}, {add_fuzz(app, options), run_fuzz},
      {add_merge(app, options), run_merge}, {add_study(app, options), run_study},
      {add_bench(app, options), run_bench}, {add_list(app), run_list}};
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    throw InputError(fmt::format("{}. See fp4check {}--help", error.what(), command));
  }
  for (const auto& [flags, command] : commands) {
    if (flags->parsed()) return command;
  }
  throw InputError("give a command, as in fp4check check my_kernel.cu. See fp4check --help");
}

}  // namespace fp4check::cli
