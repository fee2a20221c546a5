// The nvcc stand-in:
//   nvcc-lowering NVCC_ARGUMENTS...         builds for the device in $FP4CHECK_GPU_ARCH
//   nvcc-lowering --only-ptx CHIP NVCC_ARGUMENTS...  builds for the emulator
//   nvcc-lowering --lower-ptx INPUT OUTPUT  rewrites one PTX file for that device
//   nvcc-lowering --record OWN_FOLDER LIST COMMAND...  runs a build and lists its inputs
//   nvcc-lowering --extension c++|cuda IDENTITY PRODUCT COMMAND...  makes PRODUCT by that command, or from the cache
#include <fmt/core.h>
#include <sys/prctl.h>

#include <charconv>
#include <csignal>
#include <exception>
#include <filesystem>
#include <iostream>

#include "base/errors.hpp"
#include "harness/build/build_cache.hpp"
#include "harness/build/build_recorder.hpp"
#include "harness/build/compilers.hpp"
#include "harness/build/lowering_log.hpp"
#include "harness/build/nvcc_driver.hpp"

namespace fp4check {
namespace {

int gpu_architecture() {
  const std::string text = environment_variable(kGpuArchitectureVariable);
  const char* end = text.data() + text.size();
  int number = 0;
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) {
    throw InputError(fmt::format("{} is '{}'; set it to a number such as 90", kGpuArchitectureVariable, text));
  }
  return number;
}

void build_extension(bool has_cuda, const std::string& identity, const std::filesystem::path& product,
                     const std::vector<std::string>& command) {
  const std::filesystem::path self = std::filesystem::canonical("/proc/self/exe");
  BuildJob job{command, product, {identity, describe_compiler(Language::kCxx, self)}, self, gpu_architecture()};
  if (has_cuda) job.identity.push_back(describe_compiler(Language::kCuda, self));
  const BuiltKernel built = reuse_or_build(job, "");
  std::filesystem::copy_file(built.library, product);
  append_to_lowering_log(environment_variable(kLoweringLogVariable), built.lowered);
}

CommandResult dispatch(const std::string& name, const std::vector<std::string>& words) {
  if (is_back_end_tool(name)) return run_back_end_tool(name, words, gpu_architecture());
  if (!words.empty() && words[0] == "--lower-ptx") {
    if (words.size() != 3 || gpu_architecture() == 0) {
      throw InputError(fmt::format("usage: {}=90 {} --lower-ptx INPUT OUTPUT", kGpuArchitectureVariable, name));
    }
    lower_ptx_file(words[1], words[2], gpu_architecture());
    return {};
  }
  if (words.size() > 1 && words[0] == "--only-ptx") return run_nvcc_for_ptx({words.begin() + 2, words.end()}, words[1]);
  if (words.size() > 3 && words[0] == "--record") {
    return {.status = record_build({words.begin() + 3, words.end()}, words[1], words[2])};
  }
  if (words.size() > 4 && words[0] == "--extension") {
    build_extension(words[1] == "cuda", words[2], words[3], {words.begin() + 4, words.end()});
    return {};
  }
  return run_nvcc(words, gpu_architecture());
}

}  // namespace
}  // namespace fp4check

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    const fp4check::CommandResult result =
        fp4check::dispatch(std::filesystem::path(argv[0]).filename(), {argv + 1, argv + argc});
    (result.status == 0 ? std::cout : std::cerr) << result.output;
    return result.status;
  } catch (const std::exception& error) {
    std::cerr << "nvcc-lowering: error: " << error.what() << '\n';
    return 1;
  }
}
