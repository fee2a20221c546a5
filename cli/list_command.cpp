#include <fmt/core.h>

#include "cli/options.hpp"
#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::cli {

ExitStatus run_list(const Options& /*options*/) {
  fmt::print("Kernels\n");
  for (const BuiltIn& kernel : built_in_kernels())
    fmt::print("  {:<13}{:<6}{}\n", kernel.name, name_of(kernel.device), kernel.summary);
  fmt::print("\nProperties\n");
  for (const Property& property : kProperties) fmt::print("  {:<13}{}\n", property.name, property.claim);
  return ExitStatus::kPassed;
}

}  // namespace fp4check::cli
