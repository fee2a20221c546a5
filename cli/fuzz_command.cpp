// `fuzz`: starts the jobs, shows how they do, and keeps the corpus.
#include <fmt/format.h>

#include <csignal>
#include <deque>
#include <future>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/examine.hpp"
#include "cli/kernel_location.hpp"
#include "fuzz/hunt.hpp"
#include "reports/baseline.hpp"
#include "reports/hunt_record.hpp"

namespace fp4check::cli {
namespace {

constexpr double kDefaultSeconds = 60;

std::atomic<fuzz::Ledger*> running_ledger = nullptr;

// While it lives, a first Ctrl-C or SIGTERM ends the hunt with its report. A second ends the process.
class GentleInterrupts {
 public:
  explicit GentleInterrupts(fuzz::Ledger& ledger) {
    running_ledger = &ledger;
    for (std::size_t i = 0; i < kSignals.size(); ++i) earlier[i] = std::signal(kSignals[i], on_signal);
  }
  GentleInterrupts(const GentleInterrupts&) = delete;
  GentleInterrupts& operator=(const GentleInterrupts&) = delete;
  ~GentleInterrupts() { restore(); }

 private:
  static void restore() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], earlier[i]);
  }

  static void on_signal(int /*number*/) {
    running_ledger.load()->interrupt();
    restore();
  }

  static constexpr std::array kSignals{SIGINT, SIGTERM};
  inline static std::array<void (*)(int), kSignals.size()> earlier{};
};

class Campaign {
 public:
  // Reads the corpus now, so that a damaged one costs no build.
  explicit Campaign(const Options& options)
      : options_(options), kernel_(options.kernels.front()), earlier_(options.jobs) {
    if (!options.corpus) return;
    require_writable(*options.corpus, "--corpus", true);
    corpus_.emplace(*options.corpus);
    name_ = hunt_name(options);
    lock_.emplace(*corpus_, name_);
    stored_ = corpus_->findings();
    for (std::size_t job = 0; job < earlier_.size(); ++job)
      earlier_[job] = corpus_->inputs_for(job_name(job), file_stem(kernel_) + "-");
  }

  OpenKernel open(std::size_t job, StatusLine& status) const {
    Options options = options_;
    const std::vector<std::string>& gpus = find_gpu().alike;
    if (options.jobs > 1 && !gpus.empty()) options.gpu = gpus[job % gpus.size()];
    return open_kernel(kernel_, options, status);
  }

  void run(Lab& lab, const OpenKernel& kernel, StatusLine& status, KernelReport& report) {
    replayed_ = runnable_findings(stored_, report);
    report.hunt = {options_.shard, options_.jobs, 0, {}, kernel.runner->launches_unseen()};
    report.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
    fuzz::Ledger ledger([&](const Finding& finding, std::optional<std::size_t> replayed) {
      keep(finding, replayed, report);
      status.clear();
      fmt::print(stderr, "{}: found {}: {}\n", printable(kernel_), finding.property, finding.diagnosis);
    });
    clock_ = {};
    {
      const GentleInterrupts interrupts(ledger);
      std::deque<std::future<void>> jobs;
      for (std::size_t job = 0; job < earlier_.size(); ++job)
        jobs.push_back(std::async(std::launch::async, [&, job] { work(job, lab, ledger, status); }));
      watch(jobs, ledger, status, report);
    }
    report = snapshot(ledger, report);
    report.result.require_shapes(options_.shapes, lab.contract());
    save_report(report);
    // A hunt that broke off is no pass, but what it has found stands.
    if (!trouble().empty() && report.result.stopped_because.empty()) report.result.stopped_because = trouble();
    if (!trouble().empty() && !report.result.has_fault()) report.why_not_run = trouble();
  }

  void save_report(KernelReport report) {
    if (!corpus_) return;
    if (!report.result.has_fault() && report.why_not_run.empty())
      report.why_not_run = report.result.cases == 0 ? "no case has run" : trouble();
    try {
      write_file_atomically(corpus_->report_path(name_),
                            with_hunt_record(to_json({&report, 1}, options_.seed), kernel_, cases_judged(report)));
    } catch (const InputError& error) {
      note_trouble(error.what());
    }
  }

  std::string trouble() const {
    const std::scoped_lock lock(mutex_);
    return trouble_;
  }

 private:
  // The fingerprints of the cases that this hunt has saved, and of the kernel's earlier ones that it has replayed. That
  // another kernel or device passes a case says nothing about the fault.
  std::set<std::string> cases_judged(const KernelReport& report) const {
    std::set<std::string> cases;
    const auto add = [&cases](const std::filesystem::path& path) {
      if (std::error_code removed; std::filesystem::exists(path, removed)) cases.insert(case_fingerprint(path));
    };
    for (const SavedFinding& saved : report.saved) {
      if (std::ranges::count(stored_, std::filesystem::path(saved.path), &fuzz::StoredFinding::path) == 0)
        add(saved.path);
    }
    for (const auto* finding :
         std::span(replayed_).first(std::min<std::size_t>(report.result.replayed, replayed_.size()))) {
      if (finding->saved.emulated.has_value() == report.emulation.has_value() &&
          is_same_kernel(location_of(finding->saved, finding->path), kernel_))
        add(finding->path);
    }
    return cases;
  }

  std::string job_name(std::size_t job) const { return fmt::format("{}-job{}", name_, job); }

  void work(std::size_t job, Lab& first_lab, fuzz::Ledger& ledger, StatusLine& status) {
    try {
      if (job == 0) {
        fuzz::hunt(first_lab, ledger, hunt_options(job));
        return;
      }
      const OpenKernel kernel = open(job, status);
      Lab lab(*kernel.runner, kernel.contract);
      fuzz::hunt(lab, ledger, hunt_options(job));
    } catch (const std::exception& error) {
      if (ledger.was_interrupted()) return;  // The signal may have reached the launcher.
      note_trouble(with_memory_limits(error));
      ledger.stop(with_memory_limits(error));
    }
  }

  fuzz::HuntOptions hunt_options(std::size_t job) {
    fuzz::HuntOptions hunt{.stream = {options_.seed, options_.shard, job},
                           .fail_fast = options_.stops_at_first(),
                           .cores = std::max(1, usable_cores() / static_cast<int>(options_.jobs)),
                           .shapes = options_.shapes,
                           .earlier = std::move(earlier_[job])};
    if (options_.most_cases) hunt.most_cases = (*options_.most_cases + static_cast<std::int64_t>(job)) / options_.jobs;
    if (job == 0) {
      for (const fuzz::StoredFinding* finding : replayed_) hunt.saved.push_back(finding->saved.calls);
    }
    if (corpus_) {
      hunt.keep = [path = corpus_->inputs_path(job_name(job))](const fuzz::InputFile& file) {
        write_file_atomically(path, to_text(file));
      };
    }
    return hunt;
  }

  void watch(std::deque<std::future<void>>& jobs, fuzz::Ledger& ledger, StatusLine& status,
             const KernelReport& report) {
    const double seconds = options_.seconds.value_or(options_.most_cases ? HUGE_VAL : kDefaultSeconds);
    Stopwatch since_saved;
    std::size_t found_then = 0;
    while (!jobs.empty()) {
      if (jobs.front().wait_for(std::chrono::milliseconds(20)) == std::future_status::ready) jobs.pop_front();
      if (clock_.seconds() > seconds) ledger.stop("");
      if (!trouble().empty()) ledger.stop(trouble());
      const std::size_t found = ledger.finding_count();
      if (status.is_due()) {
        const fuzz::Summary now = ledger.counts();
        status.show(fmt::format("{} cases, {} a second; coverage {}; {} found", with_commas(now.result.cases),
                                with_commas(std::llround(static_cast<double>(now.result.cases) / clock_.seconds())),
                                with_commas(now.marks), found));
      }
      if (corpus_ && (found != found_then || since_saved.seconds() > std::clamp(clock_.seconds() / 2, 1.0, 60.0))) {
        KernelReport so_far = snapshot(ledger, report);
        if (so_far.result.stopped_because.empty())
          so_far.result.stopped_because = "it was still running, or was killed";
        save_report(so_far);
        since_saved = {};
        found_then = found;
      }
    }
  }

  void keep(const Finding& finding, std::optional<std::size_t> replayed, const KernelReport& report) {
    SavedFinding saved;
    if (replayed) {
      saved.path = replayed_[*replayed]->path.string();
      saved.command = replay_command(saved.path, kernel_, options_);
    } else {
      const auto path = corpus_ ? fuzz::unused_path(case_path(corpus_->findings_folder(), finding, report, options_))
                                : case_path(options_.out_dir, finding, report, options_);
      saved = save_finding(path, finding, report, options_);
    }
    if (saved.path.empty()) note_trouble(saved.command);
    const std::scoped_lock lock(mutex_);
    saved_.push_back(std::move(saved));
  }

  KernelReport snapshot(const fuzz::Ledger& ledger, KernelReport report) const {
    fuzz::Summary summary = ledger.summary();
    report.result = std::move(summary.result);
    report.result.seconds = clock_.seconds();
    report.hunt->marks = summary.marks;
    report.hunt->dispatch = std::move(summary.dispatch);
    const std::scoped_lock lock(mutex_);
    report.saved = saved_;
    return report;
  }

  void note_trouble(const std::string& what) {
    const std::scoped_lock lock(mutex_);
    if (trouble_.empty()) trouble_ = what;
  }

  const Options& options_;
  std::string kernel_, name_;
  std::optional<fuzz::Corpus> corpus_;
  std::optional<fuzz::CorpusLock> lock_;
  std::vector<fuzz::StoredFinding> stored_;
  std::vector<const fuzz::StoredFinding*> replayed_;
  std::vector<fuzz::InputFile> earlier_;  // For each job.
  Stopwatch clock_;

  mutable std::mutex mutex_;
  std::vector<SavedFinding> saved_;
  std::string trouble_;
};

}  // namespace

ExitStatus run_fuzz(const Options& given) {
  Options options = given;
  options.traced = options.compile.with_coverage = true;
  require_sound_options(options);
  Baseline baseline(options);
  Campaign campaign(options);
  KernelReport report = examine(
      options.kernels.front(), options, [&campaign](StatusLine& status) { return campaign.open(0, status); },
      std::bind_front(&Campaign::run, &campaign));
  settle(report, baseline,
         options.corpus ? fuzz::Corpus(*options.corpus).findings_folder() : std::filesystem::path(options.out_dir),
         options);
  baseline.save();
  if (report.hunt) campaign.save_report(report);
  // Findings that the baseline knows do not excuse a hunt that broke off.
  if (report.verdict() == Verdict::kPass) report.why_not_run = campaign.trouble();
  print_report(report, options, true);
  return finish({std::move(report)}, options);
}

}  // namespace fp4check::cli
