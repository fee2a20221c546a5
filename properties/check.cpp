#include "properties/check.hpp"

#include <fmt/core.h>

#include "properties/history.hpp"
#include "properties/outside.hpp"
#include "properties/pace.hpp"
#include "properties/plan.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

// Past this, a kernel that has failed anyway is not worth more restarts and timeouts.
constexpr double kMostSecondsLost = 8;

class Campaign {
 public:
  Campaign(Lab& lab, const CheckOptions& options) : lab_(lab), options_(options), triage_(lab) {}

  void replay(const std::vector<Case>& saved) {
    for (const Case& calls : saved) {
      if (!ran_to_the_end()) return;
      PreparedCase prepared = prepare_case(lab_, calls, {}, usable_cores());
      Trial trial = make_calls(prepared, Isolation::kNewProcess);
      result_.count_replay(trial);
      follow_up(std::move(prepared.calls), std::move(trial));
    }
  }

  void run_given() {
    for (const auto& make : options_.given) {
      if (!ran_to_the_end()) return;
      for (Case& calls : make())
        run(prepare_case(lab_, std::move(calls), triage_.known(), usable_cores()), Isolation::kNewAddresses);
    }
  }

  void run(const std::vector<Recipe>& plan) {
    std::optional<Prefetcher> prefetcher;
    std::size_t known_then = 0;
    Pace pace(plan);
    work_ = 0;
    for (std::size_t i = 0; i < plan.size() && result_.stopped_because.empty(); ++i) {
      if (options_.progress) options_.progress(i, plan.size(), triage_.findings().size());
      if (!prefetcher || triage_.known().size() != known_then) {
        prefetcher.emplace(lab_, std::span(plan).subspan(i), triage_.known());
        known_then = triage_.known().size();
      }
      const bool has_time = pace.has_time_for(plan[i], work_) || !options_.shapes.empty();
      if (!has_time) ++result_.skipped;
      for (PreparedCase& prepared : prefetcher->next()) {
        if (has_time && result_.stopped_because.empty()) run(std::move(prepared), Isolation::kNone);
      }
    }
    if (options_.progress) options_.progress(plan.size(), plan.size(), triage_.findings().size());
  }

  void stop(std::string reason) { result_.stopped_because = std::move(reason); }
  bool ran_to_the_end() const { return result_.stopped_because.empty(); }
  Triage& triage() { return triage_; }

  CheckResult finish() {
    result_.findings = triage_.take_findings();
    return std::move(result_);
  }

 private:
  void run(PreparedCase prepared, Isolation isolation) {
    if (prepared.steered || prepared.doomed) ++result_.avoided;
    if (prepared.doomed) return;
    Trial trial = make_calls(prepared, isolation);
    follow_up(std::move(prepared.calls), std::move(trial));
  }

  Trial make_calls(const PreparedCase& prepared, Isolation isolation) {
    const Stopwatch stopwatch;
    Trial trial = lab_.run(prepared.prepared, prepared.calls.repeats, isolation);
    work_ += trial.work;
    if (last_was_fatal_ || is_fatal(trial.symptom)) seconds_lost_ += stopwatch.seconds();
    last_was_fatal_ = is_fatal(trial.symptom);
    result_.add(prepared, trial);
    return trial;
  }

  void follow_up(Case calls, Trial trial) {
    if (!trial.failed()) {
      recent_.add(std::move(calls));
      if (trial.was_given_up()) recent_.clear();  // Its worker is gone.
      return;
    }

    calls.repeats = 1;  // Reproducing finds out anew how many it takes.
    triage_.examine({std::move(calls), std::move(trial)}, recent_.history());
    recent_.clear();
    if (options_.fail_fast) {
      stop("--fail-fast was given");
    } else if (seconds_lost_ > kMostSecondsLost) {
      stop("too many calls crashed or hung");
    }
  }

  Lab& lab_;
  const CheckOptions& options_;
  Triage triage_;
  CheckResult result_;
  RecentCalls recent_;
  double seconds_lost_ = 0;
  std::int64_t work_ = 0;  // Of the emulator on the plan, without the experiments on its failures.
  bool last_was_fatal_ = false;
};

Effort effort_for(const Lab& lab) {
  if (lab.is_emulated()) return kEmulatedEffort;
  return lab.sanitizer() ? kSanitizedEffort : default_effort(lab.contract().device, lab.protocol());
}

}  // namespace

void CheckResult::leave_out(const Shape& shape) {
  constexpr std::size_t kMostListed = 8;
  if (shapes_left_out.size() < kMostListed && !contains(shapes_left_out, shape)) {
    shapes_left_out.push_back(shape);
  } else {
    ++skipped;
  }
}

void CheckResult::count_replay(const Trial& trial) {
  if (!trial.was_given_up()) ++replayed;
  if (trial.failed()) ++still_failing;
}

void CheckResult::add(const PreparedCase& prepared, const Trial& trial) {
  if (trial.was_given_up()) {
    leave_out(prepared.prepared[trial.call].image.shape);
    return;
  }
  for (std::size_t i = 0; i < prepared.prepared.size(); ++i) {
    const bool failed = trial.failed() && i == trial.call;
    const std::int64_t calls = trial.lap + (i <= trial.call ? 1 : 0);
    (failed || prepared.prepared[i].is_evidence ? cases : inconclusive) += calls;
  }
  if (!trial.failed()) coverage.merge(prepared.coverage);
}

CheckResult check(Lab& lab, const CheckOptions& options) {
  const Stopwatch stopwatch;
  const Contract& contract = lab.contract();
  std::vector<Shape> inside;
  std::vector<Shape> outside;
  for (const Shape& shape : options.shapes) (contract.allows(shape) ? inside : outside).push_back(shape);

  const Effort effort = effort_for(lab);
  Campaign campaign(lab, options);
  try {
    campaign.replay(options.saved);
    campaign.run_given();
    campaign.run(options.shapes.empty() ? make_plan(contract, effort, options.seed)
                                        : make_plan_for(inside, contract, effort, options.seed));
  } catch (const CannotCheck& error) {
    // A path that cannot run here undoes a pass, but not a fault that is already known.
    if (campaign.triage().findings().empty()) throw;
    campaign.stop(error.what());
  }
  // Last, since an input that the kernel never promised to take may leave it in any state.
  if (campaign.ran_to_the_end()) {
    if (options.shapes.empty() && !lab.sanitizer()) probe_outside(lab, campaign.triage(), options.seed);
    probe_outside_shapes(lab, campaign.triage(), outside, options.seed);
  }
  CheckResult result = campaign.finish();
  for (const Shape& shape : contract.shapes) {
    if (options.shapes.empty() && shape.elements() > effort.most_elements) result.shapes_left_out.push_back(shape);
  }
  result.seconds = stopwatch.seconds();
  return result;
}

CheckResult replay(Lab& lab, const Case& saved) {
  const Stopwatch stopwatch;
  CheckResult result;
  const PreparedCase prepared = prepare_case(lab, saved);
  Trial trial = lab.run(prepared.prepared, saved.repeats, Isolation::kNewProcess);
  result.add(prepared, trial);
  if (trial.failed()) result.findings.push_back(describe_failure(lab, {saved, std::move(trial)}));
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace fp4check
