// The nvcc stand-in:
//   nvcc-lowering NVCC_ARGUMENTS...         builds for the device in $FP4CHECK_GPU_ARCH
//   nvcc-lowering --only-ptx CHIP NVCC_ARGUMENTS...  builds for the emulator
//   nvcc-lowering --lower-ptx INPUT OUTPUT  rewrites one PTX file for that device
//   nvcc-lowering --first-error COMMAND...  runs a build that ends with its caller, and prints only its first error
//   nvcc-lowering --inputs FILE.d...        prints the files that a build read, one a line
#include <fmt/core.h>
#include <sys/prctl.h>

#include <charconv>
#include <csignal>
#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>

#include "harness/toolchain/lowering_log.hpp"
#include "harness/toolchain/nvcc_driver.hpp"
#include "harness/toolchain/words.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"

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
  if (words.size() > 1 && words[0] == "--first-error") {
    const CommandResult result = run_command({.words = {words.begin() + 1, words.end()}});
    return {.status = result.status, .output = result.status == 0 ? "" : first_error(result.output) + '\n'};
  }
  if (!words.empty() && words[0] == "--inputs") {
    CommandResult result;
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string rule = read_file(words[i], std::numeric_limits<int>::max());
      for (const std::string& input : parse_dependencies(rule)) result.output.append(input).append("\n");
    }
    return result;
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
