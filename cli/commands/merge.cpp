// `merge`: joins corpora, and the reports of their hunts.
#include "base/wording.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"
#include "reports/merge/merger.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::cli {
namespace {

struct MergeOptions {
  std::vector<std::string> sources;
  std::optional<std::string> corpus;
  ReportPaths paths;
};

std::string merged_text(const reports::MergedKernel& merged) {
  const reports::KernelReport& kernel = merged.joined;
  std::string text = fmt::format("{} {}: {} cases in {}\n", word_for(kernel.verdict), kernel.name,
                                 with_commas(kernel.counts.cases), counted(merged.reports, "report"));
  if (!kernel.reason.empty()) text += fmt::format("  not every run came to its end: {}\n", kernel.reason);
  if (kernel.hunt && std::ssize(kernel.hunt->shards) < kernel.hunt->shard_count)
    text += fmt::format("  only {} of {} shards are here\n", kernel.hunt->shards.size(), kernel.hunt->shard_count);
  if (merged.unreported > 0)
    text += fmt::format("  no report on this kernel lists or has replayed {} of its saved cases\n", merged.unreported);
  text += not_tried_text(kernel) + reports::left_out_text(kernel.counts);
  for (const reports::FindingReport& finding : kernel.findings) {
    text += fmt::format("\n  {}: {}\n    shape   {}\n",
                        finding.in_contract ? finding_label(finding) : "note, outside the contract", finding.diagnosis,
                        to_string(finding.shape));
    if (!finding.saved.path.empty())
      text += fmt::format("    replay  {}\n", command_to_replay(finding.saved.path, kernel.name, {}));
  }
  return printable(text) + (kernel.hunt ? reports::dispatch_text(kernel.hunt->dispatch) : "");
}

ExitStatus run_merge(const MergeOptions& options) {
  Preflight preflight;
  for (const std::string& source : options.sources) preflight.reads_source(source);
  preflight.uses_corpus(options.corpus).require_safe(options.paths, reports::ReportSubject::kMergedVerdicts);
  if (options.corpus) require_writable(*options.corpus, "--corpus", true);

  // Every source is read before any is copied, so that a bad one leaves the target as it was.
  reports::Merger merger(options.sources);
  if (options.corpus) merger.copy_into(fuzz::Corpus(*options.corpus));
  for (const reports::MergedKernel& merged : merger.kernels()) print_section(merged_text(merged), options.paths);
  if (options.corpus) {
    const fuzz::Corpus corpus(*options.corpus);
    print_section(fmt::format("{}: {} saved findings, {} files of inputs\n", printable(*options.corpus),
                              corpus.findings().size(), corpus.input_files().size()),
                  options.paths);
  }
  const reports::Report report = merger.report();
  write_json(to_json(report), options.paths);
  return exit_status_for(report.kernels);
}

}  // namespace

Command merge_command(CLI::App& app) {
  const auto options = std::make_shared<MergeOptions>();
  CLI::App& flags = *app.add_subcommand("merge", "Join the corpora and reports of several hunts");
  flags.add_option("SOURCE", options->sources, "A corpus folder or a JSON report; it is left as it is")->required();
  add_path(flags, "--corpus,--out", "DIR", "The corpus to copy them into", options->corpus);
  add_json(flags, options->paths);
  flags.footer("Example: fp4check merge shard0 shard1 --corpus corpus --json report.json");
  return {&flags, [options] { return run_merge(*options); }};
}

}  // namespace fp4check::cli
