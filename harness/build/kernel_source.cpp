#include "harness/build/kernel_source.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "base/content_hash.hpp"
#include "base/errors.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "harness/build/architecture_flags.hpp"
#include "harness/build/cache_entries.hpp"
#include "harness/build/kernel_build.hpp"
#include "harness/process/emulation.hpp"
#include "harness/process/gpu_search.hpp"
#include "harness/support_directory.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

enum class FileKind : std::uint8_t { kBuiltIn, kLibrary, kSource, kSubmission };

bool is_elf(const fs::path& path) {
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == "\177ELF";
}

FileKind kind_of(const std::string& name) {
  std::vector<std::string> names;
  for (const BuiltIn& kernel : built_in_kernels()) names.push_back(kernel.name);
  if (contains(names, name)) return FileKind::kBuiltIn;
  if (access(name.c_str(), R_OK) != 0) {
    throw InputError(fmt::format("cannot read the kernel '{}': {}. Give a .cu, .cpp, .so or .py file, or one of: {}",
                                 name, std::strerror(errno), fmt::join(names, ", ")));
  }
  if (fs::is_directory(name)) throw InputError(fmt::format("'{}' is a folder; give the kernel's file", name));
  const std::string ending = to_lower(fs::path(name).extension().string());
  if (ending == ".py") return FileKind::kSubmission;
  if (contains(std::array{".cu", ".cpp", ".cc", ".cxx", ".c"}, ending)) return FileKind::kSource;
  if (is_elf(name)) return FileKind::kLibrary;
  throw InputError(fmt::format("'{}' is neither a shared library nor a .cu, .cpp or .py file", name));
}

int gpu_architecture() { return find_gpu().gpu ? find_gpu().gpu->architecture : 0; }

BuiltKernel build_source(const fs::path& file, const CompileOptions& options, const std::string& emulated = "") {
  const BuildOptions plain{support_directory(), options.include_dirs, options.flags,
                           emulated.empty() ? gpu_architecture() : 0, emulated};
  if (!options.with_coverage) return build_kernel(file, plain);
  BuildOptions covered = plain;
  for (const char* kind : {"trace-pc", "trace-cmp"})
    covered.flags.push_back(
        fmt::format("{}-fsanitize-coverage={}", file.extension() == ".cu" ? "-Xcompiler=" : "", kind));
  try {
    return build_kernel(file, covered);
  } catch (const CannotCheck&) {
    return build_kernel(file, plain);
  }
}

std::vector<std::string> submission_command(const fs::path& file, const CompileOptions& options,
                                            const std::string& emulated_chip = "") {
  const std::string chosen = environment_variable("FP4CHECK_PYTHON");
  const fs::path support = support_directory();
  // Triton decides what in its cache is current, but does not know that its PTX is lowered.
  const fs::path triton =
      hold_cache_entry("triton-" + content_hash({file_hash(file), file_hash(support / "lowering-version"),
                                                 std::to_string(gpu_architecture()), emulated_chip}));
  trim_cache();
  std::vector<std::string> command{chosen.empty() ? "python3" : chosen,
                                   support / "python" / "run_worker.py",
                                   "--support-dir=" + support.string(),
                                   "--cache-dir=" + cache_directory().string(),
                                   "--run-dir=" + hold_temporary_cache_entry().string(),
                                   "--triton-dir=" + triton.string(),
                                   fmt::format("--architecture={}", gpu_architecture()),
                                   "--submission=" + fs::absolute(file).string()};
  if (!emulated_chip.empty()) command.push_back("--emulate=" + emulated_chip);
  for (const std::string& folder : options.include_dirs)
    command.push_back("--include=" + fs::absolute(folder).string());
  for (const std::string& flag : options.flags) command.push_back("--flag=" + flag);
  return command;
}

std::string emulated_architecture(const CompileOptions& options) {
  if (options.architecture) return *options.architecture;
  const std::vector<CodeRequest> requests = parse_architecture_flags(options.flags).requests;
  if (requests.empty()) return kDefaultEmulatedArchitecture;
  const auto newest =
      std::ranges::max_element(requests, {}, [](const CodeRequest& request) { return request.front_end.number; });
  return parse_architecture("sm_" + newest->front_end.name(), "the emulated architecture");
}

KernelSource prepare_emulated(const std::string& name, FileKind kind, const CompileOptions& options) {
  if (const std::string why = why_no_emulator(); !why.empty()) throw CannotCheck(why);
  const std::string architecture = emulated_architecture(options);
  const std::string chip = architecture.substr(std::strlen("sm_"));
  if (kind == FileKind::kSubmission)
    return {name, kContestConvention, submission_command(name, options, chip), {}, architecture};
  fs::path library = fs::absolute(name);
  if (kind == FileKind::kBuiltIn) {
    library = support_directory() / "kernels" / "emulated" / (name + ".so");
    if (!fs::exists(library)) throw InputError(fmt::format("{} runs on the CPU, so it cannot be emulated", name));
  }
  if (kind == FileKind::kSource) library = build_source(name, options, chip).library;
  return {name, kNativeConvention, {support_directory() / "worker-emulated", library, chip}, {}, architecture};
}

}  // namespace

std::vector<BuiltIn> built_in_kernels() {
  std::vector<BuiltIn> kernels;
  std::ifstream index(support_directory() / "kernels" / "index.tsv");
  std::string name;
  std::string device;
  std::string summary;
  while (std::getline(index, name, '\t') && std::getline(index, device, '\t') && std::getline(index, summary)) {
    kernels.push_back({name, device == name_of(DeviceKind::kCpu) ? DeviceKind::kCpu : DeviceKind::kCuda, summary});
  }
  return kernels;
}

bool is_source_file(const std::string& name) { return kind_of(name) == FileKind::kSource; }

bool may_hold_ptx(const std::string& name) {
  if (kind_of(name) == FileKind::kBuiltIn)
    return fs::exists(support_directory() / "kernels" / "emulated" / (name + ".so"));
  return kind_of(name) != FileKind::kSource || name.ends_with(".cu");
}

void require_kernel_exists(const std::string& name) { kind_of(name); }

KernelSource prepare_kernel(const std::string& name, const CompileOptions& options) {
  const FileKind kind = kind_of(name);
  if (options.emulated) return prepare_emulated(name, kind, options);
  // Once a Python file is loaded, its worker may tell of another convention.
  if (kind == FileKind::kSubmission) return {name, kContestConvention, submission_command(name, options), {}};
  BuiltKernel built{kind == FileKind::kBuiltIn ? support_directory() / "kernels" / (name + ".so") : fs::absolute(name)};
  if (kind == FileKind::kSource) built = build_source(name, options);
  return {name, kNativeConvention, {support_directory() / "worker", built.library}, built.lowered};
}

}  // namespace fp4check
