// What check, replay and fuzz share: from a kernel's name to its report, its saved cases and the exit status.
#pragma once

#include <filesystem>
#include <functional>

#include "cli/open_kernel.hpp"
#include "cli/preflight.hpp"
#include "fuzz/corpus.hpp"
#include "reports/baseline.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {

[[nodiscard]] std::optional<BuiltIn> find_built_in(const std::string& name);

// A name that still means this kernel from another folder.
[[nodiscard]] std::string lasting_name(const std::string& kernel);

// Fit for a file's name: letters, digits and underscores.
[[nodiscard]] std::string file_stem(const std::string& kernel);

using Opener = std::function<OpenKernel(StatusLine&)>;
using Examiner = std::function<void(Lab&, const OpenKernel&, StatusLine&, KernelReport&)>;

// Trouble that keeps the kernel from being checked goes into the report.
[[nodiscard]] KernelReport examine(const std::string& name, const Options& options, const Opener& open,
                                   const Examiner& run);

// Those that can be run on this kernel. The others are counted in the report.
[[nodiscard]] std::vector<const fuzz::StoredFinding*> runnable_findings(
    const std::vector<fuzz::StoredFinding>& findings, KernelReport& report);

// Named by what was found, so that a second run names its own files again and no others.
[[nodiscard]] std::filesystem::path case_path(const std::filesystem::path& folder, const Finding& finding,
                                              const KernelReport& report, const Options& options);

// A case that cannot be written gives the reason in place of a path: the verdict matters more than its file.
[[nodiscard]] SavedFinding save_finding(const std::filesystem::path& wanted, const Finding& finding,
                                        const KernelReport& report, const Options& options);

// Applies the baseline, saves the cases that are not saved yet, and takes back a pass that was not earned.
void settle(KernelReport& report, Baseline& baseline, const std::filesystem::path& case_folder, const Options& options);
[[nodiscard]] std::string replay_command(const std::string& path, const std::string& kernel, const Options& options);

void print_report(const KernelReport& report, const Options& options, bool is_first);

// Writes the reports that flags ask for.
[[nodiscard]] ExitStatus finish(const std::vector<KernelReport>& reports, const Options& options);

}  // namespace fp4check::cli
