#include "cli/shared_flags.hpp"

#include "base/files.hpp"
#include "harness/contract/shape_text.hpp"

namespace fp4check::cli {
namespace {

void add_device_flags(CLI::App& command, KernelOptions& options, bool can_emulate) {
  const std::string name = command.get_name();
  options.may_emulate = can_emulate;
  add_value(command, "--device", can_emulate ? "cuda|cpu|emulated" : "cuda|cpu",
            can_emulate ? "Where it runs; emulated is a CUDA kernel's PTX on the CPU" : "Where it runs",
            [&options, can_emulate, name](const std::string& text) {
              const std::string device = to_lower(text);
              options.compile.emulated = device == "emulated";
              if (options.compile.emulated && !can_emulate) fail("{} needs a real device", name);
              if (!options.compile.emulated && device != "cuda" && device != "cpu")
                fail("--device cannot be '{}'; give cuda{}", text, can_emulate ? ", cpu or emulated" : " or cpu");
              options.device = device == "cpu" ? DeviceKind::kCpu : DeviceKind::kCuda;
            });
  if (!can_emulate) return;
  add_value(command, "--arch", "sm_NN", fmt::format("The GPU to emulate (default: {})", kDefaultEmulatedArchitecture),
            [&options](const std::string& text) { options.compile.architecture = parse_architecture(text, "--arch"); });
}

}  // namespace

void add_kernel_flags(CLI::App& command, KernelOptions& options, Emulation emulation) {
  add_path(command, "--contract", "FILE|contest|contest-gemm|full",
           "What the kernel accepts, in place of what it declares", options.contract);
  add_repeated(command, "--operands", "A,B", "Keep to this pair of the contract's formats; may be repeated",
               [&](const std::string& text) {
                 const std::string names = to_lower(text);
                 const std::size_t comma = std::min(names.find(','), names.size());
                 const Formats pair{format_named(trim(names.substr(0, comma))),
                                    format_named(trim(names.substr(std::min(comma + 1, names.size()))))};
                 if (!contains(all_pairs(), pair))
                   fail("--operands cannot be '{}'; give the formats of the weights and the tokens, such as nvfp4,bf16",
                        text);
                 options.operands.push_back(pair);
               });
  add_device_flags(command, options, emulation == Emulation::kOffered);
  add_seconds(command, "--timeout",
              "When a call counts as hung (default: 5, or 60 for Python and emulation, more for large shapes)",
              options.timeout);
  add_repeated(command, "-I,--include", "DIR", "A folder of headers for the kernel's build",
               [&](const std::string& folder) {
                 if (!std::filesystem::is_directory(folder)) fail("-I {}: there is no such folder", folder);
                 options.compile.include_dirs.push_back(folder);
               });
  add_repeated(command, "--flag", "FLAG", "One more word for its compiler, as in --flag=-DTILE=64",
               [&](const std::string& flag) { options.compile.flags.push_back(flag); });
  command.add_flag("-v,--verbose", options.verbose, "Log progress, and what the kernel prints, to standard error");
}

void add_skip_large(CLI::App& command, KernelOptions& options) {
  command.add_flag("--skip-large", options.skips_large, "Leave out the large sizes that end a check")
      ->envname("FP4CHECK_SKIP_LARGE");
}

void add_seed(CLI::App& command, KernelOptions& options) {
  add_value(command, "--seed", "N", fmt::format("Chooses the cases (default: {})", kDefaultSeed),
            [&](const std::string& text) {
              const auto seed = whole_text_as<std::uint64_t>(text);
              if (!seed) fail("--seed cannot be '{}'; give a whole number from 0 to 2^64 - 1", text);
              options.seed = *seed;
            });
}

void add_json(CLI::App& command, ReportPaths& paths) {
  add_path(command, "--json", "FILE", "Also write the report as JSON; - is standard output", paths.json);
}

void add_report_flags(CLI::App& command, VerdictOptions& options) {
  add_choice(command, "--sanitize", "Run it under this tool of compute-sanitizer", kSanitizers, options.sanitizer);
  add_json(command, options.paths);
  add_path(command, "--junit", "FILE", "Also write it as JUnit XML", options.paths.junit);
  add_path(command, "--markdown", "FILE", "Also write a summary for a CI job's page", options.paths.markdown);
  add_path(command, "--html", "FILE", "Also write a self-contained page", options.paths.html);
}

void add_allow_partial(CLI::App& command, bool& allow_partial) {
  command.add_flag("--allow-partial", allow_partial,
                   "List a named shape or tensor that could not be tried, instead of exiting 3");
}

void add_finding_flags(CLI::App& command, VerdictOptions& options) {
  CLI::Option* baseline =
      add_path(command, "--baseline", "FILE", "Known findings, which do not fail it", options.baseline.path);
  command.add_flag("--update-baseline", options.baseline.update, "Make that file hold what is found now")
      ->needs(baseline);
  command.add_flag("--fail-fast", options.fail_fast, "Stop at the first finding");
  add_allow_partial(command, options.allow_partial);
  command.add_option("--out", options.out_dir, "Where failing cases are saved (default: fp4check-cases)")
      ->type_name("DIR");
}

void add_shapes(CLI::App& command, KernelOptions& options, const std::string& help) {
  add_repeated(command, "--shape", "MxKxL[xN]", help,
               [&](const std::string& text) { options.shapes.push_back(parse_shape(text, "--shape")); });
  add_repeated(command, "--shapes", "FILE", "The same for a list: CSV, or lines such as m: 128; k: 256; l: 1",
               [&](const std::string& path) {
                 constexpr std::size_t kLargestList = 1 << 20;
                 options.shape_lists.push_back(path);
                 std::ranges::copy(parse_shape_list(read_file(path, kLargestList), path),
                                   std::back_inserter(options.shapes));
               });
}

void add_weight_flags(CLI::App& command, RealDataOptions& options) {
  CLI::Option* weights =
      add_path(command, "--weights", "PATH",
               "Also try a model's matrices: a safetensors, GGUF or .npy file, or a model's folder", options.weights);
  add_value(command, "--tensor", "PATTERN", "Only the tensors with such names, as in '*.mlp.*'",
            [&](const std::string& text) { options.pattern = text; })
      ->needs(weights);
  add_path(command, "--vector", "FILE", "What to multiply them by (default: Gaussian values)", options.vector_path)
      ->needs(weights);
  command.add_flag("--transpose", options.transposed, "The matrices of floats are stored with K first")->needs(weights);
  add_choice(command, "--global-scale", "How an NVFP4 checkpoint's global scale acts, where its names do not tell",
             std::array{GlobalScale::kMultiplies, GlobalScale::kDivides}, options.global_scale)
      ->needs(weights);
  add_choice(command, "--scales", "How its block scales are stored, where their shape does not tell",
             Contract().scale_layouts, options.scales)
      ->needs(weights);
  add_choice(command, "--mx-recipe", "How floats get their MXFP4 and MXFP8 scales (default: floor)", kMxRecipes,
             options.recipe);
}

}  // namespace fp4check::cli
