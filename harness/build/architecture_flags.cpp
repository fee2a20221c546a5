#include "harness/build/architecture_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <tuple>

#include "base/errors.hpp"
#include "base/ranges.hpp"
#include "base/words.hpp"
#include "ptx/lowering/lowering.hpp"

namespace fp4check {
namespace {

// Lists may be bracketed or quoted, and the quotes may have survived the shell with their backslashes.
constexpr std::string_view kListPunctuation = ",=[]\"'\\ ";

struct NamedTarget {
  GpuTarget target;
  bool is_virtual = false;
};

NamedTarget parse_target(std::string_view name) {
  for (const std::string_view prefix : {"compute_", "sm_", "lto_"}) {
    if (!name.starts_with(prefix)) continue;
    int number = 0;
    const char* end = name.data() + name.size();
    const std::string suffix(std::from_chars(name.data() + prefix.size(), end, number).ptr, end);
    if (number > 0 && (suffix.empty() || suffix == "a" || suffix == "f")) return {{number, suffix}, prefix != "sm_"};
  }
  throw CannotCheck(fmt::format("'{}' is no GPU architecture; write one such as sm_100a or compute_90", name));
}

// With no code named, nvcc keeps the PTX.
void add_requests(std::string_view architecture, const std::vector<std::string>& codes,
                  std::vector<CodeRequest>& requests) {
  const GpuTarget front_end = parse_target(architecture).target;
  if (codes.empty()) requests.push_back({front_end, front_end, true});
  for (const std::string& code : codes) {
    const NamedTarget named = parse_target(code);
    requests.push_back({front_end, named.target, named.is_virtual});
  }
}

void add_gencode(std::string_view value, std::vector<CodeRequest>& requests) {
  std::vector<std::string> architectures;
  std::vector<std::string> codes;
  bool in_codes = false;
  for (const std::string& part : split_words(value, kListPunctuation)) {
    if (part == "arch" || part == "code") {
      in_codes = part == "code";
    } else {
      (in_codes ? codes : architectures).push_back(part);
    }
  }
  if (architectures.size() != 1) {
    throw CannotCheck(fmt::format("-gencode '{}' must name one arch, as in arch=compute_100a,code=sm_100a", value));
  }
  add_requests(architectures[0], codes, requests);
}

// An option that was left without its value would take the next word that is added to the line.
std::optional<std::string> take_whole_option(const std::vector<std::string>& words, std::size_t& at,
                                             std::initializer_list<std::string_view> names) {
  if (at + 1 == words.size() && contains(names, words[at])) {
    throw CannotCheck(fmt::format("the option {} needs a value after it", words[at]));
  }
  return take_option(words, at, names);
}

// Moves ptxas's own choice of chip out of a list of its options.
std::string without_gpu_name(std::string_view list, std::string& gpu_name) {
  const std::vector<std::string> options = split_words(list, ", ");
  std::string others;
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (const auto value = take_whole_option(options, i, {"--gpu-name", "-arch"})) {
      gpu_name = *value;
    } else {
      others.append(others.empty() ? "" : ",").append(options[i]);
    }
  }
  return others;
}

bool runs_on(const CodeRequest& request, int device) {
  const GpuTarget& code = request.code;
  if (code.suffix == "a") return code.number == device;
  const bool same_generation = code.number / 10 == device / 10;
  return code.number <= device && (same_generation || (request.is_ptx && code.suffix.empty()));
}

int feature_rank(const GpuTarget& target) { return target.suffix == "a" ? 2 : static_cast<int>(target.suffix.size()); }

}  // namespace

ArchitectureFlags parse_architecture_flags(const std::vector<std::string>& words) {
  ArchitectureFlags flags;
  std::string architecture;
  std::vector<std::string> codes;
  std::string ptxas_options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (const auto name = take_whole_option(words, i, {"-arch", "--gpu-architecture"})) {
      architecture = *name;
    } else if (const auto names = take_whole_option(words, i, {"-code", "--gpu-code"})) {
      for (const std::string& code : split_words(*names, kListPunctuation)) codes.push_back(code);
    } else if (const auto gencode = take_whole_option(words, i, {"-gencode", "--generate-code"})) {
      add_gencode(*gencode, flags.requests);
    } else if (const auto options = take_whole_option(words, i, {"-Xptxas", "--ptxas-options"})) {
      ptxas_options.append(",").append(*options);
    } else if (const auto host = take_whole_option(words, i, {"-Xcompiler", "--compiler-options"})) {
      flags.other_words.insert(flags.other_words.end(), {"-Xcompiler", *host});  // Its value is no flag of nvcc's.
    } else if (words[i] != "-dlto" && words[i] != "--dlink-time-opt") {  // Link-time code would pass by the rewriter.
      flags.other_words.push_back(words[i]);
    }
  }

  if (architecture == "native" || architecture == "all" || architecture == "all-major") {
    flags.requests.clear();
  } else if (!architecture.empty() || !codes.empty()) {
    add_requests(architecture.empty() ? codes.front() : architecture, codes, flags.requests);
  }

  std::string gpu_name;
  ptxas_options = without_gpu_name(ptxas_options, gpu_name);
  if (!ptxas_options.empty()) flags.other_words.push_back("-Xptxas=" + ptxas_options);
  if (!gpu_name.empty()) {  // ptxas has the last word on which chip the code is for.
    const GpuTarget target = parse_target(gpu_name).target;
    flags.requests = {{target, target, false}};
  }
  return flags;
}

GpuTarget choose_front_end(const std::vector<CodeRequest>& requests, int gpu_architecture) {
  const auto preference = [&](const CodeRequest& request) {
    const bool runs = runs_on(request, gpu_architecture);
    const int number = request.front_end.number;
    return std::tuple(runs, runs ? number : -number, feature_rank(request.front_end));
  };
  std::vector<CodeRequest> usable = requests;
  std::erase_if(usable, [&](const CodeRequest& request) {
    return !runs_on(request, gpu_architecture) && request.code.number < gpu_architecture;
  });
  if (usable.empty()) return parse_target("sm_" + ptx::full_target(gpu_architecture)).target;
  return std::ranges::max(usable, {}, preference).front_end;
}

}  // namespace fp4check
