#include "harness/process/emulation.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/support_directory.hpp"
#include "ptx/lowering/lowering.hpp"

namespace fp4check {

std::string why_no_emulator() {
  if (!std::filesystem::exists(support_directory() / "worker-emulated")) {
    return "this fp4check was built without the CUDA Toolkit; install the toolkit and build it again";
  }
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return "the emulator needs a processor with AVX2";
  }
#endif
  return "";
}

std::string parse_architecture(const std::string& text, const std::string& origin) {
  const std::string whole = to_lower(text);
  std::string_view name = whole;
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  int number = 0;
  const std::string_view suffix(std::from_chars(name.begin(), name.end(), number).ptr, name.end());
  if (number < 80 || number > 999 || !(suffix.empty() || suffix == "a" || suffix == "f")) {
    throw InputError(
        fmt::format("{} cannot be '{}'; give sm_80 or a later one, such as sm_90 or sm_100a", origin, printable(text)));
  }
  return fmt::format("sm_{}{}", number, suffix);
}

// The reason comes from a compiler or a library in another process, so it is text.
std::optional<std::string> architecture_wanted_by(const std::string& reason) {
  const auto is_unlowered = [&reason](std::string_view opcode) {
    return reason.find(fmt::format("{}{}", ptx::kCannotLower, opcode)) != std::string::npos;
  };
  if (is_unlowered("wgmma")) return "sm_90a";
  if (is_unlowered("mma") || is_unlowered("ldmatrix")) return "sm_120a";
  if (is_unlowered("")) return kDefaultEmulatedArchitecture;
  for (const char* architecture : {"sm_100a", "sm_103a", "sm_120a"}) {
    if (reason.find(architecture) != std::string::npos) return architecture;
  }
  return std::nullopt;
}

}  // namespace fp4check
