// `list`: the built-in kernels and the properties.
#include <fmt/core.h>

#include "cli/command.hpp"
#include "harness/build/kernel_source.hpp"
#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::cli {
namespace {

ExitStatus run_list() {
  fmt::print("Kernels\n");
  for (const BuiltIn& kernel : built_in_kernels())
    fmt::print("  {:<13}{:<6}{}\n", kernel.name, name_of(kernel.device), kernel.summary);
  fmt::print("\nProperties\n");
  for (const Property& property : kProperties) fmt::print("  {:<13}{}\n", property.name, property.claim);
  return ExitStatus::kPassed;
}

}  // namespace

Command list_command(CLI::App& app) {
  CLI::App& flags = *app.add_subcommand("list", "List the built-in kernels and the properties");
  flags.footer("Example: fp4check list");
  return {&flags, run_list};
}

}  // namespace fp4check::cli
