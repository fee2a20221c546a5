// `fuzz`: starts the jobs of a hunt, and shows how they do.
#include <csignal>
#include <deque>
#include <future>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "cli/hunt_files.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"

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

// Runs the jobs of a hunt side by side, until its time is up or something goes wrong.
class HuntJobs {
 public:
  HuntJobs(const FuzzOptions& options, HuntFiles& files)
      : options_(options), kernel_(options.kernels.front()), files_(files) {}

  OpenKernel open(std::size_t job, StatusLine& status) const {
    KernelOptions options = options_;
    const std::vector<std::string>& gpus = find_gpu().alike;
    if (options_.jobs > 1 && !gpus.empty()) options.gpu = gpus[job % gpus.size()];
    return open_kernel(kernel_, options, status);
  }

  void run(Judge& judge, const OpenKernel& kernel, StatusLine& status, Examination& examination) {
    files_.choose_replays(examination);
    examination.noted.hunt = {.shards = {static_cast<std::int64_t>(options_.shard.index)},
                              .shard_count = static_cast<std::int64_t>(options_.shard.count),
                              .jobs = options_.jobs,
                              .launches_unseen = kernel.runner->launches_unseen()};
    examination.noted.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
    fuzz::Ledger ledger([&](const Finding& finding, std::optional<std::size_t> replayed) {
      keep(finding, replayed, examination);
      status.clear();
      fmt::print(stderr, "{}: found {}: {}\n", printable(kernel_), finding.property, finding.diagnosis);
    });
    clock_ = {};
    {
      const GentleInterrupts interrupts(ledger);
      std::deque<std::future<void>> jobs;
      for (std::int64_t job = 0; job < options_.jobs; ++job)
        jobs.push_back(std::async(std::launch::async, [&, job] { work(job, judge, ledger, status); }));
      watch(jobs, ledger, status, examination);
    }
    examination = snapshot(ledger, examination);
    examination.result.require_shapes(options_.shapes, judge.contract());
    save_report(examination);
    // A hunt that broke off is no pass, but what it has found stands.
    if (!trouble().empty() && examination.result.stopped_because.empty())
      examination.result.stopped_because = trouble();
    if (!trouble().empty() && !examination.result.has_fault()) examination.why_not_run = trouble();
  }

  void save_report(Examination examination) {
    if (!examination.result.has_fault() && examination.why_not_run.empty())
      examination.why_not_run = examination.result.cases == 0 ? "no case has run" : trouble();
    try {
      files_.save_report(examination);
    } catch (const InputError& error) {
      note_trouble(error.what());
    }
  }

  std::string trouble() const {
    const std::scoped_lock lock(mutex_);
    return trouble_;
  }

 private:
  void work(std::size_t job, Judge& first_judge, fuzz::Ledger& ledger, StatusLine& status) {
    try {
      if (job == 0) {
        fuzz::hunt(first_judge, ledger, hunt_options(job));
        return;
      }
      const OpenKernel kernel = open(job, status);
      Judge judge(*kernel.runner, kernel.contract);
      fuzz::hunt(judge, ledger, hunt_options(job));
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
                           .shapes = options_.shapes};
    if (options_.most_cases) hunt.most_cases = (*options_.most_cases + static_cast<std::int64_t>(job)) / options_.jobs;
    files_.equip(job, hunt);
    return hunt;
  }

  void watch(std::deque<std::future<void>>& jobs, fuzz::Ledger& ledger, StatusLine& status,
             const Examination& examination) {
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
      if (options_.corpus &&
          (found != found_then || since_saved.seconds() > std::clamp(clock_.seconds() / 2, 1.0, 60.0))) {
        Examination so_far = snapshot(ledger, examination);
        if (so_far.result.stopped_because.empty())
          so_far.result.stopped_because = "it was still running, or was killed";
        save_report(so_far);
        since_saved = {};
        found_then = found;
      }
    }
  }

  void keep(const Finding& finding, std::optional<std::size_t> replayed, const Examination& examination) {
    reports::SavedFinding saved = files_.save(finding, replayed, examination);
    if (saved.path.empty()) note_trouble(saved.command);
    const std::scoped_lock lock(mutex_);
    saved_.push_back(std::move(saved));
  }

  Examination snapshot(const fuzz::Ledger& ledger, Examination examination) const {
    fuzz::Summary summary = ledger.summary();
    examination.result = std::move(summary.result);
    examination.result.seconds = clock_.seconds();
    examination.noted.hunt->coverage = summary.marks;
    examination.noted.hunt->dispatch = std::move(summary.dispatch);
    const std::scoped_lock lock(mutex_);
    examination.saved = saved_;
    return examination;
  }

  void note_trouble(const std::string& what) {
    const std::scoped_lock lock(mutex_);
    if (trouble_.empty()) trouble_ = what;
  }

  const FuzzOptions& options_;
  std::string kernel_;
  HuntFiles& files_;
  Stopwatch clock_;

  mutable std::mutex mutex_;
  std::vector<reports::SavedFinding> saved_;
  std::string trouble_;
};

// Shard N is shard 0, so that counting from 0 and counting from 1 both give every shard once.
fuzz::Shard parse_shard(const std::string& text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const auto index = whole_text_as<std::uint64_t>(text.substr(0, slash));
  const auto count = whole_text_as<std::uint64_t>(text.substr(std::min(slash + 1, text.size()))).value_or(0);
  if (!index || count < 1 || count > fuzz::kMostShards || *index > count) {
    fail("--shard cannot be '{}'; give I/N, such as 0/8, with I up to N and N from 1 to {}", text, fuzz::kMostShards);
  }
  return {*index % count, count};
}

ExitStatus run_fuzz(FuzzOptions options) {
  options.traced = options.compile.with_coverage = true;
  Preflight().reads(options).uses_corpus(options.corpus).require_safe(options);
  reports::Baseline baseline(options.baseline);
  HuntFiles files(options);
  HuntJobs jobs(options, files);
  const auto open = [&jobs](StatusLine& status) { return jobs.open(0, status); };
  Examination examination = examine(options.kernels.front(), options, open, std::bind_front(&HuntJobs::run, &jobs));
  settle(examination, baseline, files.case_folder(), options);
  baseline.save();
  if (examination.noted.hunt) jobs.save_report(examination);
  // Findings that the baseline knows do not excuse a hunt that broke off.
  if (examination.report().verdict == reports::Verdict::kPass) examination.why_not_run = jobs.trouble();
  print_report(examination.report(), options);
  return finish({examination.report()}, options);
}

}  // namespace

Command fuzz_command(CLI::App& app) {
  const auto options = std::make_shared<FuzzOptions>();
  CLI::App& flags = *app.add_subcommand("fuzz", "Hunt for the faults that are too rare for check");
  flags.add_option("KERNEL", options->kernels, kKernelHelp)->required()->expected(1);
  add_seconds(flags, "--time", "How long to hunt (default: 60, or no limit with --cases)", options->seconds);
  add_count(flags, "--cases", "Stop after this many cases", std::int64_t{1} << 60, options->most_cases);
  add_path(flags, "--corpus", "DIR", "Keep inputs and findings there, and go on from what it holds", options->corpus);
  add_count(flags, "--jobs", "Hunts side by side, dealt out over the GPUs (default: 1)", fuzz::kMostJobs,
            options->jobs);
  add_value(flags, "--shard", "I/N", "Be one of N hunts that share no case",
            [options](const std::string& text) { options->shard = parse_shard(text); });
  add_kernel_flags(flags, *options, Emulation::kOffered);
  add_seed(flags, *options);
  add_shapes(flags, *options, "Also start from this shape; may be repeated");
  add_finding_flags(flags, *options);
  add_report_flags(flags, *options);
  flags.footer("Example: fp4check fuzz my_kernel.cu --time 3600 --corpus corpus");
  return {&flags, [options] { return run_fuzz(*options); }};
}

}  // namespace fp4check::cli
