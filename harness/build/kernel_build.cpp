#include "harness/build/kernel_build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "harness/build/build_cache.hpp"
#include "harness/build/cache_entries.hpp"
#include "harness/build/compilers.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::size_t kLargestText = std::size_t{256} << 20;

Language language_of(const fs::path& source) {
  const std::string extension = source.extension();
  if (extension == ".cu") return Language::kCuda;
  if (extension == ".cpp" || extension == ".cc" || extension == ".cxx") return Language::kCxx;
  if (extension == ".c") return Language::kC;
  throw InputError(fmt::format("cannot build {}: a source's name ends in .cu, .cpp, .cc, .cxx or .c", source.string()));
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

fs::path stand_in_of(const BuildOptions& options) { return fs::absolute(options.support_dir) / "nvcc-lowering"; }

Words compiler_of(Language language, const BuildOptions& options) {
  if (language == Language::kCuda) return {stand_in_of(options)};
  return host_compiler(language);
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

BuildJob job_for(const fs::path& source, Language language, const BuildOptions& options) {
  Words command = compiler_of(language, options);
  if (language == Language::kCuda && !options.emulated_chip.empty())
    append(command, {"--only-ptx", options.emulated_chip});
  append(command, default_flags(language, options));
  command.push_back(fs::absolute(source));
  append(command, options.flags);  // After the source, so that -l works.
  for (const fs::path& dir : include_dirs(options)) command.push_back("-I" + dir.string());
  if (language == Language::kC) command.emplace_back("-lm");

  Words identity = command;
  identity.push_back(describe_compiler(language, stand_in_of(options)));
  const fs::path product = hold_temporary_cache_entry() / "kernel.so";
  append(command, {"-o", product});
  return {command, product, identity, stand_in_of(options), options.gpu_architecture};
}

}  // namespace

BuiltKernel build_kernel(const fs::path& source, const BuildOptions& options) {
  const Language language = language_of(source);
  static_cast<void>(read_file(source, kLargestText));  // A file that cannot be read is bad input, not a failed build.
  try {
    return reuse_or_build(job_for(source, language, options), source.string() + " did not build: ");
  } catch (const fs::filesystem_error& error) {
    throw CannotCheck(fmt::format("cannot build {}: {}", source.string(), error.what()));
  }
}

}  // namespace fp4check
