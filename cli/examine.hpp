// What check, replay and fuzz share: from a kernel's name to its report, its saved cases and the exit status.
#pragma once

#include <filesystem>
#include <functional>

#include "cli/open_kernel.hpp"
#include "cli/output.hpp"
#include "fuzz/corpus.hpp"
#include "reports/baseline/baseline.hpp"
#include "reports/kernel_location.hpp"

namespace fp4check::cli {

struct VerdictOptions : KernelOptions {
  reports::BaselineOptions baseline;
  bool fail_fast = false, allow_partial = false;
  std::string out_dir = reports::kDefaultCaseFolder;
  ReportPaths paths;

  // A known finding is no reason to stop.
  bool stops_at_first() const { return fail_fast && !baseline.path; }
};

struct EmulatedDevice {
  std::string architecture;
  std::string target;  // Of the PTX, which may be older. Empty if it did not load.
  std::string reason;  // Why it is emulated, unless the user asked for that.
};

// A run on one kernel while it is under way, with the whole cases that failed.
struct Examination {
  reports::KernelReport noted;  // The part of its report that does not follow from the members below.
  DeviceKind device = DeviceKind::kCuda;
  std::optional<EmulatedDevice> emulation;
  std::optional<Contract> contract;  // Missing if the kernel did not get that far.
  std::vector<Omission> not_tried;
  CheckResult result;
  std::vector<reports::SavedFinding> saved;  // One for each finding.
  std::string why_not_run;

  [[nodiscard]] reports::KernelReport report() const;
};

// Fit for a file's name: letters, digits and underscores.
[[nodiscard]] std::string file_stem(const std::string& kernel);

using Opener = std::function<OpenKernel(StatusLine&)>;
using Examiner = std::function<void(Judge&, const OpenKernel&, StatusLine&, Examination&)>;

// Trouble that keeps the kernel from being checked goes into `why_not_run`.
[[nodiscard]] Examination examine(const std::string& name, const KernelOptions& options, const Opener& open,
                                  const Examiner& run);

// The same, and then in the emulator if the kernel is for another GPU than this one. That changes `options`, which
// `open` has to follow.
[[nodiscard]] Examination examine_where_it_runs(const std::string& name, KernelOptions& options, const Opener& open,
                                                const Examiner& run);

// The saved findings that can be run on this kernel. The others are counted in the report.
[[nodiscard]] std::vector<const fuzz::StoredFinding*> runnable_findings(
    const std::vector<fuzz::StoredFinding>& findings, Examination& examination);

// The file is named by what was found, so that a second run replaces its own files and no others. A case that cannot
// be written gives the reason in place of a path: the verdict matters more than its file.
[[nodiscard]] reports::SavedFinding save_finding(const std::filesystem::path& folder, fuzz::EarlierCase earlier,
                                                 const Finding& finding, const Examination& examination,
                                                 const KernelOptions& options);

// Applies the baseline, saves the cases that are not saved yet, and takes back a pass that was not earned.
void settle(Examination& examination, reports::Baseline& baseline, const std::filesystem::path& case_folder,
            const VerdictOptions& options);
[[nodiscard]] std::string command_to_replay(const std::string& path, const std::string& kernel,
                                            const KernelOptions& options);

void print_report(const reports::KernelReport& report, const VerdictOptions& options);

[[nodiscard]] ExitStatus exit_status_for(const std::vector<reports::KernelReport>& kernels);

// Writes the reports that flags ask for.
[[nodiscard]] ExitStatus finish(const std::vector<reports::KernelReport>& kernels, const VerdictOptions& options);

}  // namespace fp4check::cli
