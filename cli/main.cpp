// Flags in, exit status out.
#include <fmt/core.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "cli/options.hpp"
#include "harness/launcher.hpp"
#include "harness/shape_text.hpp"
#include "harness/text.hpp"
#include "reference/errors.hpp"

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

void add_kernel_flags(CLI::App& command, Options& options) {
  add_value(command, "--contract", "FILE|contest|full", "What the kernel accepts, in place of what it declares",
            [&](const std::string& text) { options.contract = text; });
  add_value(command, "--device", "cuda|cpu", "Where its pointers point", [&](const std::string& text) {
    for (const DeviceKind device : {DeviceKind::kCuda, DeviceKind::kCpu}) {
      if (to_lower(text) == name_of(device)) options.device = device;
    }
    if (!options.device) throw InputError(fmt::format("--device cannot be '{}'; give cuda or cpu", text));
  });
  add_value(command, "--timeout", "SECONDS",
            "When a call counts as hung (default: 5, or 60 for Python, more for large shapes)",
            [&](const std::string& text) {
              options.timeout = whole_text_as<double>(text);
              if (!options.timeout || !std::isfinite(*options.timeout) || *options.timeout <= 0) {
                throw InputError(fmt::format("--timeout cannot be '{}'; give seconds above zero, such as 2.5", text));
              }
            });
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
  add_value(command, "--json", "FILE", "Also write the report as JSON; - is standard output",
            [&](const std::string& path) { options.json_path = path; });
}

void add_report_flags(CLI::App& command, Options& options) {
  add_json(command, options);
  add_value(command, "--junit", "FILE", "Also write it as JUnit XML",
            [&](const std::string& path) { options.junit_path = path; });
}

void add_shapes(CLI::App& command, Options& options, const std::string& help) {
  add_repeated(command, "--shape", "MxKxL", help,
               [&](const std::string& text) { options.shapes.push_back(parse_shape(text, "--shape")); });
}

CLI::App* add_bench(CLI::App& app, Options& options) {
  CLI::App* bench = app.add_subcommand("bench", "Time kernels against one that only reads the same bytes");
  bench->add_option("KERNEL", options.kernels, kKernelHelp)->required();
  add_kernel_flags(*bench, options);
  add_seed(*bench, options);
  add_shapes(*bench, options, "May be repeated (default: the contest's three ranked shapes)");
  add_value(*bench, "--scales", "linear|128x4|8x4", "The layout of both scale tensors (default: the contract's first)",
            [&](const std::string& text) {
              for (const Tiling tiling : Contract().scale_layouts) {
                if (to_lower(text) == name_of(tiling)) options.scales = tiling;
              }
              if (!options.scales)
                throw InputError(fmt::format("--scales cannot be '{}'; give linear, 128x4 or 8x4", text));
            });
  add_value(*bench, "--runs", "N", fmt::format("Timed calls for each shape (default: {})", options.runs),
            [&](const std::string& text) {
              constexpr int kMostRuns = 10000;
              options.runs = whole_text_as<int>(text).value_or(0);
              if (options.runs < 1 || options.runs > kMostRuns)
                throw InputError(fmt::format("--runs cannot be '{}'; give 1 to {}", text, kMostRuns));
            });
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
  check->add_flag("--fail-fast", options.fail_fast, "Stop at the first finding");
  check->add_option("--out", options.out_dir, "Where failing cases are saved (default: fp4check-cases)")
      ->type_name("DIR");
  add_report_flags(*check, options);
  check->footer("Example: fp4check check my_kernel.cu --json report.json");
  return check;
}

ExitStatus run(int argc, char** argv) {
  Options options;
  CLI::App app("Tells whether an NVFP4 block-scaled GEMV kernel is right.", "fp4check");
  app.set_version_flag("--version", "fp4check " FP4CHECK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 passed, 1 a finding inside the contract, 2 bad usage or input, 3 could not check.\n"
      "Example: fp4check check examples/buggy_kernel.cpp");
  const CLI::App* check = add_check(app, options);

  CLI::App* replay = app.add_subcommand("replay", "Run a saved case again");
  replay->add_option("CASE", options.case_path, "A file that check saved")->required();
  replay->add_option("KERNEL", options.kernels, "Default: the kernel that it was saved from")->expected(0, 1);
  add_kernel_flags(*replay, options);
  add_report_flags(*replay, options);
  replay->footer("Example: fp4check replay fp4check-cases/my_kernel-padding-3f2a9c1e.safetensors my_kernel.cu");

  CLI::App* infer = app.add_subcommand("infer", "Print the widest contract that a kernel was seen to keep");
  infer->add_option("KERNEL", options.kernels, kKernelHelp)->required()->expected(1);
  add_kernel_flags(*infer, options);
  add_seed(*infer, options);
  infer->footer("Example: fp4check infer my_kernel.cu > my_kernel.toml");

  const CLI::App* bench = add_bench(app, options);
  CLI::App* list = app.add_subcommand("list", "List the built-in kernels and the properties");
  list->footer("Example: fp4check list");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::kPassed;
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    throw InputError(fmt::format("{}. See fp4check {}--help", error.what(), command));
  }
  if (check->parsed()) return run_check(options);
  if (replay->parsed()) return run_replay(options);
  if (infer->parsed()) return run_infer(options);
  if (bench->parsed()) return run_bench(options);
  if (list->parsed()) return run_list();
  throw InputError("give a command, as in fp4check check my_kernel.cu. See fp4check --help");
}

// Large cases come and go by the dozen, and fresh pages from the system cost more than filling them does.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

int complain(const std::exception& error, ExitStatus status) {
  std::fputs(("fp4check: " + printable(error.what()) + "\n").c_str(), stderr);
  return static_cast<int>(status);
}

}  // namespace
}  // namespace fp4check::cli

int main(int argc, char** argv) {
  using namespace fp4check;
  cli::keep_freed_memory();
  end_launchers_on_interrupt();
  try {
    return static_cast<int>(cli::run(argc, argv));
  } catch (const InputError& error) {
    return cli::complain(error, cli::ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::ExitStatus::kCouldNotCheck);
  }
}
