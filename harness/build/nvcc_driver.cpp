// nvcc stays in charge of its own steps, dependency files and linking. It is only made to find links to this program
// in place of its back-end tools. Its profile would put the real ones first in PATH, so it runs without the profile,
// in the environment that a dry run shows the profile to give.
#include "harness/build/nvcc_driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/ranges.hpp"
#include "base/scratch_directory.hpp"
#include "base/words.hpp"
#include "harness/build/architecture_flags.hpp"
#include "harness/build/compiler_errors.hpp"
#include "harness/build/lowering_log.hpp"
#include "harness/build/path_aliases.hpp"
#include "ptx/lowering/lowering.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> kBackEndTools{"ptxas", "fatbinary", "nvlink"};
constexpr const char* kToolFolderVariable = "FP4CHECK_TOOL_LINKS";
constexpr int kBlackwell = 100;

// A dry run lists each setting of the profile as `#$ NAME=value`.
std::map<std::string, std::string> profile_settings(std::string_view dry_run) {
  std::map<std::string, std::string> settings;
  for (const std::string& line : split_words(dry_run, "\n")) {
    const std::size_t end = line.find_first_of("= ", 3);
    if (line.starts_with("#$ ") && end != std::string::npos && line[end] == '=') {
      settings[line.substr(3, end - 3)] = line.substr(end + 1);
    }
  }
  return settings;
}

// The caller has read nvcc's flags from the environment, so they must not come in again.
Command nvcc_command(const std::string& chips, std::vector<std::string> words, const ScratchDirectory& scratch) {
  words.insert(words.begin(), {find_nvcc(), "-gencode=" + chips});
  return {.words = std::move(words),
          .environment = {{"TMPDIR", scratch.path()}, {"NVCC_PREPEND_FLAGS", ""}, {"NVCC_APPEND_FLAGS", ""}}};
}

CommandResult run_and_restore(const Command& command, const PathAliases& aliases) {
  CommandResult result = run_command(command);
  result.output = aliases.restore(std::move(result.output));
  return result;
}

CommandResult compile(const std::vector<std::string>& words, const GpuTarget& front_end, int gpu_architecture) {
  const ScratchDirectory scratch;
  const fs::path tools = scratch.path() / "tools";
  const fs::path log = scratch.path() / "lowered";
  fs::create_directory(tools);
  for (const std::string_view tool : kBackEndTools) fs::create_symlink(fs::canonical("/proc/self/exe"), tools / tool);

  PathAliases aliases(scratch.path());
  Command command =
      nvcc_command(fmt::format("arch=compute_{0},code=sm_{0}", front_end.name()), aliases.disguise(words), scratch);
  command.environment.insert({{kToolFolderVariable, tools},
                              {kLoweringLogVariable, log},
                              {kGpuArchitectureVariable, std::to_string(gpu_architecture)}});

  Command dry_run = command;
  dry_run.words.insert(dry_run.words.begin() + 1, "--dryrun");
  std::map<std::string, std::string> settings = profile_settings(run_command(dry_run).output);
  if (settings.contains("PATH")) {  // Else nvcc has no steps to run: it prints its version, or refuses a flag.
    settings["PATH"] = tools.string() + ":" + settings["PATH"];
    command.words.insert(command.words.begin() + 1,
                         {"--dont-use-profile", "--libdevice-directory", settings["NVVMIR_LIBRARY_DIR"]});
    command.environment.merge(settings);
  }

  CommandResult result = run_and_restore(command, aliases);
  if (result.status == 0) append_to_lowering_log(environment_variable(kLoweringLogVariable), read_lowering_log(log));
  return result;
}

ArchitectureFlags flags_with_environment(std::vector<std::string> words) {
  const std::vector<std::string> before = split_words(environment_variable("NVCC_PREPEND_FLAGS"), " \t\n");
  const std::vector<std::string> after = split_words(environment_variable("NVCC_APPEND_FLAGS"), " \t\n");
  words.insert(words.begin(), before.begin(), before.end());
  words.insert(words.end(), after.begin(), after.end());
  return parse_architecture_flags(words);
}

bool cannot_lower(const CommandResult& result) { return first_error(result.output).starts_with(ptx::kCannotLower); }

// Which of the two errors is the real one depends on the chip that the author had in mind, so both are given.
CommandResult both_failures(CommandResult for_device, const CommandResult& for_blackwell) {
  const std::string first = first_error(for_device.output);
  const std::string second = first_error(for_blackwell.output);
  if (first != second) {
    for_device.output = fmt::format("{} (and as compute_100a: {})\n{}", first, second, for_device.output);
  }
  return for_device;
}

// Replaces the chip after `key`, as in `--arch=sm_100a` or `--image3=kind=elf,sm=100a,file=...`.
void retarget(std::string& word, std::string_view key, const std::string& target) {
  const std::size_t found = word.find(key);
  if (found == std::string::npos) return;
  const std::size_t start = found + key.size();
  word.replace(start, word.find(',', start) - start, target);
}

}  // namespace

std::string find_nvcc() {
  std::vector<std::string> candidates;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string home = environment_variable(variable);
    if (!home.empty()) candidates.push_back(home + "/bin/nvcc");
  }
  candidates.insert(candidates.end(), {"nvcc", "/usr/local/cuda/bin/nvcc"});
  for (const std::string& candidate : candidates) {
    const std::string path = find_program(candidate);
    if (path.empty()) continue;
    // nvcc looks for its profile beside the name it was called by. A link to another program, such as ccache, stays.
    const fs::path real = fs::canonical(path);
    return real.filename() == "nvcc" ? real.string() : path;
  }
  throw CannotCheck("there is no nvcc in $CUDA_HOME/bin, PATH or /usr/local/cuda/bin; install the CUDA Toolkit");
}

CommandResult run_nvcc(std::vector<std::string> words, int gpu_architecture) {
  const ArchitectureFlags flags = flags_with_environment(std::move(words));
  if (gpu_architecture == 0) {
    for (const CodeRequest& request : flags.requests)
      gpu_architecture = std::max(gpu_architecture, request.code.number);
    if (flags.requests.empty()) gpu_architecture = kBlackwell;
  }

  const GpuTarget front_end = choose_front_end(flags.requests, gpu_architecture);
  CommandResult result = compile(flags.other_words, front_end, gpu_architecture);
  if (result.status == 0 || front_end.number >= kBlackwell || cannot_lower(result)) return result;

  // The source may use what the toolkit's headers declare for Blackwell alone.
  CommandResult retried = compile(flags.other_words, {kBlackwell, "a"}, gpu_architecture);
  return retried.status == 0 || cannot_lower(retried) ? retried : both_failures(std::move(result), retried);
}

CommandResult run_nvcc_for_ptx(std::vector<std::string> words, const std::string& chip) {
  const ScratchDirectory scratch;
  PathAliases aliases(scratch.path());
  words = aliases.disguise(flags_with_environment(std::move(words)).other_words);
  return run_and_restore(
      nvcc_command(fmt::format("arch=compute_{0},code=compute_{0}", chip), std::move(words), scratch), aliases);
}

bool is_back_end_tool(std::string_view name) { return contains(kBackEndTools, name); }

CommandResult run_back_end_tool(const std::string& name, std::vector<std::string> words, int gpu_architecture) {
  const std::string target = ptx::full_target(gpu_architecture);
  const fs::path tools = environment_variable(kToolFolderVariable);
  for (std::string& word : words) {
    if (name == "ptxas" && word.ends_with(".ptx")) {  // It may be the user's own file, so a copy is lowered.
      const std::string copy = tools / fs::path(word).filename();
      lower_ptx_file(word, copy, gpu_architecture);
      word = copy;
    }
    if (word.starts_with("-arch=") || word.starts_with("--arch=")) retarget(word, "=sm_", target);
    if (word.starts_with("--image3=")) retarget(word, ",sm=", target);
    if (word.starts_with("--image=")) retarget(word, "=profile=sm_", target);
  }
  for (const std::string& folder : split_words(environment_variable("PATH"), ":")) {
    const std::string tool = find_program(fs::path(folder) / name);
    if (tool.empty() || folder == tools.native()) continue;
    words.insert(words.begin(), tool);
    return run_command({.words = std::move(words)});
  }
  throw CannotCheck(fmt::format("the CUDA Toolkit has no {}; install it again", name));
}

void lower_ptx_file(const std::string& input, const std::string& output, int gpu_architecture) {
  const ptx::LoweredPtx result = ptx::lower_ptx(read_file(input, std::numeric_limits<int>::max()), gpu_architecture);
  write_file_atomically(output, result.text);
  append_to_lowering_log(environment_variable(kLoweringLogVariable), result.lowered);
}

}  // namespace fp4check
