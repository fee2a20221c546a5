#include "harness/build/compilers.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "base/subprocess.hpp"
#include "base/words.hpp"

namespace fp4check {
namespace {

// -march=native asks the processor, and machines may share a cache.
std::string processor_features() {
  std::ifstream processors("/proc/cpuinfo");
  std::string line;
  while (std::getline(processors, line) && !line.starts_with("flags") && !line.starts_with("Features")) {
  }
  return line;
}

}  // namespace

std::vector<std::string> host_compiler(Language language) {
  const std::string value = environment_variable(language == Language::kC ? "CC" : "CXX");
  if (!find_program(value).empty()) return {value};
  std::vector<std::string> words = split_words(value, " \t");
  if (words.empty()) words.emplace_back(language == Language::kC ? "cc" : "c++");
  return words;
}

std::string describe_compiler(Language language, const std::string& stand_in) {
  Command query{.words = {stand_in, "--only-ptx", "90", "-Xcompiler=-v"}, .environment = {{"LC_ALL", "C"}}};
  if (language != Language::kCuda) query.words = host_compiler(language);
  query.words.insert(query.words.end(), {"-v", "-E", "-x", language == Language::kC ? "c" : "c++", "/dev/null"});
  const CommandResult account = run_command(query);
  // Clang names the working folder, which counts only for a build that finds a file through it.
  std::string text = processor_features();
  for (const std::string& word : split_words(account.output, " \n")) {
    if (word.find("-compilation-dir=") == std::string::npos) text.append(" ").append(word);
  }
  // The readers of these are the shell, the loader, the linker and the nvcc stand-in, which give no such account.
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    text += fmt::format("\n{}={}", name, environment_variable(name));
  }
  // With no account, any variable may matter.
  for (char** variable = environ; account.status != 0 && *variable != nullptr; ++variable) text.append(*variable);
  return text;
}

}  // namespace fp4check
