#include "harness/process/emulation.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/support_directory.hpp"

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

}  // namespace fp4check
