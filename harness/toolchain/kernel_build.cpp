#include "harness/toolchain/kernel_build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "harness/toolchain/build_cache.hpp"
#include "harness/toolchain/lowering_log.hpp"
#include "harness/toolchain/nvcc_driver.hpp"
#include "harness/toolchain/subprocess.hpp"
#include "harness/toolchain/words.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::size_t kLargestText = std::size_t{256} << 20;

enum class Language { kCuda, kCxx, kC };

Language language_of(const fs::path& source) {
  const std::string extension = source.extension();
  if (extension == ".cu") return Language::kCuda;
  if (extension == ".cpp" || extension == ".cc" || extension == ".cxx") return Language::kCxx;
  if (extension == ".c") return Language::kC;
  throw InputError(fmt::format("cannot build {}: a source's name ends in .cu, .cpp, .cc, .cxx or .c", source.string()));
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// The variable may hold a launcher or flags too, as in "ccache g++".
Words host_compiler(const char* variable, const char* fallback) {
  const std::string value = environment_variable(variable);
  if (!find_program(value).empty()) return {value};
  const Words words = split_words(value, " \t");
  return words.empty() ? Words{fallback} : words;
}

Words compiler_of(Language language, const BuildOptions& options) {
  if (language == Language::kCuda) return {fs::absolute(options.support_dir) / "nvcc-lowering"};
  return language == Language::kC ? host_compiler("CC", "cc") : host_compiler("CXX", "c++");
}

// nvcc refuses or warns of an option that is given twice, so the user's flags replace a default and do not follow it.
Words default_flags(Language language, const BuildOptions& options) {
  const Words& flags = options.flags;
  const auto given = [&](std::string_view short_name, std::string_view long_name) {
    return std::ranges::any_of(
        flags, [&](const std::string& flag) { return flag.starts_with(short_name) || flag.starts_with(long_name); });
  };
  Words words{"-shared"};
  if (!given("-O", "--optimize")) words.emplace_back("-O2");
  if (language != Language::kC && !given("-std", "--std")) words.emplace_back("-std=c++20");
  if (language != Language::kCuda) {
    append(words, {"-fPIC", "-pthread"});
    return words;
  }
  append(words, {"-Xcompiler", "-fPIC"});
  const bool emulated = !options.emulated_chip.empty();
  if (!given("-cudart", "--cudart")) words.emplace_back(emulated ? "-cudart=none" : "-cudart=static");
  if (emulated && !given("-no-compress", "--no-compress")) words.emplace_back("--no-compress");
  if (!given("-G", "--device-debug")) words.emplace_back("-lineinfo");
  return words;
}

std::vector<fs::path> include_dirs(const BuildOptions& options) {
  std::vector<fs::path> dirs;
  for (const std::string& dir : options.include_dirs) {
    if (!dir.empty()) dirs.push_back(fs::absolute(dir));
  }
  dirs.push_back(fs::absolute(options.support_dir) / "include");
  dirs.push_back(fs::absolute(options.support_dir) / "include" / "fp4check");
  return dirs;
}

// Everything that decides the library, but for the content of the files that the compiler reads.
std::string cache_key(Language language, const Words& command, const BuildOptions& options) {
  Words parts = command;
  Words version = language == Language::kCuda ? Words{find_nvcc()} : compiler_of(language, options);
  version.emplace_back("--version");
  parts.push_back(run_command({.words = version}).output);
  if (language == Language::kCuda) {
    parts.push_back(std::to_string(options.gpu_architecture));
    parts.push_back(read_file(options.support_dir / "lowering-version", kLargestText));
  }
  for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "NVCC_CCBIN",
                               "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    parts.push_back(environment_variable(variable));
  }
  if (!options.flags.empty()) parts.push_back(fs::current_path());  // A flag may hold a relative path.
  return content_hash(parts);
}

// None when the list is not the source's own, as happens when the flags name more sources.
Words inputs_of(const fs::path& source, const fs::path& dependency_file, const Words& flags) {
  std::error_code ignored;
  if (!fs::exists(dependency_file, ignored)) return {};
  Words inputs = parse_dependencies(read_file(dependency_file, kLargestText));
  if (inputs.empty() || !fs::equivalent(inputs.front(), source, ignored)) return {};
  for (const std::string& flag : flags) {  // Objects and libraries to link.
    if (fs::is_regular_file(flag, ignored)) inputs.push_back(flag);
  }
  return inputs;
}

BuiltKernel build_or_reuse(const fs::path& source, Language language, const BuildOptions& options) {
  const fs::path path = fs::absolute(source);
  std::vector<fs::path> search_dirs = include_dirs(options);
  Words command = compiler_of(language, options);
  if (language == Language::kCuda && !options.emulated_chip.empty())
    append(command, {"--only-ptx", options.emulated_chip});
  append(command, default_flags(language, options));
  command.push_back(path);
  append(command, options.flags);  // After the source, so that -l works.
  for (const fs::path& dir : search_dirs) command.push_back("-I" + dir.string());
  if (language == Language::kC) command.emplace_back("-lm");
  search_dirs.push_back(path.parent_path());

  CacheEntry entry(cache_directory() / "kernels" / cache_key(language, command, options), search_dirs);
  if (std::optional<BuiltKernel> cached = entry.find()) return *std::move(cached);

  const fs::path work = entry.begin_build();
  append(command, {"-MD", "-MF", work / "kernel.d", "-o", work / "kernel.so"});
  Command build{.words = command,
                .environment = {{kGpuArchitectureVariable, std::to_string(options.gpu_architecture)},
                                {kLoweringLogVariable, work / "lowered"},
                                {"LC_ALL", "C"}}};  // first_error reads English.
  const CommandResult result = run_command(build);
  if (result.status != 0) {
    throw CannotCheck(fmt::format("{} did not build: {}", source.string(), first_error(result.output)));
  }
  if (!fs::exists(work / "kernel.so")) {
    throw CannotCheck(fmt::format("the compiler made no library of {}; check the flags", source.string()));
  }
  return entry.store({.library = work / "kernel.so", .lowered = read_lowering_log(work / "lowered")},
                     inputs_of(path, work / "kernel.d", options.flags));
}

}  // namespace

BuiltKernel build_kernel(const fs::path& source, const BuildOptions& options) {
  const Language language = language_of(source);
  static_cast<void>(read_file(source, kLargestText));  // A file that cannot be read is bad input, not a failed build.
  try {
    return build_or_reuse(source, language, options);
  } catch (const fs::filesystem_error& error) {
    throw CannotCheck(fmt::format("cannot build {}: {}", source.string(), error.what()));
  }
}

fs::path cache_directory() {
  if (const fs::path own = environment_variable("FP4CHECK_CACHE"); !own.empty()) return fs::absolute(own);
  if (const fs::path all = environment_variable("XDG_CACHE_HOME"); all.is_absolute()) return all / "fp4check";
  if (const fs::path home = environment_variable("HOME"); !home.empty()) return home / ".cache" / "fp4check";
  throw CannotCheck("there is no folder for built kernels, since HOME is not set; set FP4CHECK_CACHE");
}

}  // namespace fp4check
