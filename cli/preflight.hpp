// Refuses a run before any work is done, if an input is bad or an output would cost the user a file.
#pragma once

#include <string>
#include <vector>

#include "cli/examine.hpp"
#include "cli/real_data.hpp"
#include "reports/report_forms.hpp"

namespace fp4check::cli {

struct NamedPath {
  std::string path;
  std::string role;  // "--json", or "the kernel"
};

void require_writable(const std::string& path, std::string_view flag, bool is_folder);

// Is told all that a run reads, and then asked about its outputs.
class Preflight {
 public:
  // Refuses a kernel that is missing and a contract that is bad.
  Preflight& reads(const KernelOptions& options);
  Preflight& reads(const RealDataOptions& options);
  Preflight& reads(const std::string& path, const std::string& role);
  // A corpus folder or a report, for merge.
  Preflight& reads_source(const std::string& source);
  Preflight& uses_corpus(const std::optional<std::string>& folder);

  // `subject` is what the command's own reports are about.
  void require_safe(const ReportPaths& paths, reports::ReportSubject subject);
  void require_safe(const VerdictOptions& options);

 private:
  void add_corpus(const std::string& folder);
  void require_no_input(const NamedPath& output) const;
  void require_own_places() const;

  std::vector<NamedPath> inputs_, output_files_, output_folders_;
  std::vector<fuzz::Corpus> corpora_;
  std::optional<std::string> weights_;
};

}  // namespace fp4check::cli
