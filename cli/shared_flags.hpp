// The flags that several commands have.
#pragma once

#include "cli/command.hpp"
#include "cli/examine.hpp"
#include "cli/flag_values.hpp"
#include "cli/real_data.hpp"

namespace fp4check::cli {

inline constexpr const char* kKernelHelp =
    "A built-in name, a .cu, .cpp or shared library that exports kernel.h, or a contest .py";

enum class Emulation : bool { kRefused, kOffered };

void add_kernel_flags(CLI::App& command, KernelOptions& options, Emulation emulation);
void add_skip_large(CLI::App& command, KernelOptions& options);
void add_seed(CLI::App& command, KernelOptions& options);
void add_shapes(CLI::App& command, KernelOptions& options, const std::string& help);
void add_weight_flags(CLI::App& command, RealDataOptions& options);
void add_allow_partial(CLI::App& command, bool& allow_partial);
void add_json(CLI::App& command, ReportPaths& paths);

// For the commands that give a verdict.
void add_finding_flags(CLI::App& command, VerdictOptions& options);
void add_report_flags(CLI::App& command, VerdictOptions& options);

}  // namespace fp4check::cli
