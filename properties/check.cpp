#include "properties/check.hpp"

#include <fmt/core.h>

#include <deque>

#include "properties/outside.hpp"
#include "properties/plan.hpp"
#include "properties/prefetcher.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

// Past this, a kernel that has failed anyway is not worth more restarts and timeouts.
constexpr double kMostSecondsLost = 8;

class Campaign {
 public:
  Campaign(Lab& lab, const CheckOptions& options) : lab_(lab), options_(options), triage_(lab) {}

  void run(const std::vector<Recipe>& plan) {
    std::optional<Prefetcher> prefetcher;
    std::size_t known_then = 0;
    for (std::size_t i = 0; i < plan.size() && result_.stopped_because.empty(); ++i) {
      if (options_.progress) options_.progress(i, plan.size(), triage_.findings().size());
      if (!prefetcher || triage_.known().size() != known_then) {
        prefetcher.emplace(lab_, std::span(plan).subspan(i), triage_.known());
        known_then = triage_.known().size();
      }
      for (PreparedCase& prepared : prefetcher->next()) {
        if (result_.stopped_because.empty()) run(std::move(prepared));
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
  void run(PreparedCase prepared) {
    if (prepared.steered || prepared.doomed) ++result_.avoided;
    if (prepared.doomed) return;
    const Stopwatch stopwatch;
    Trial trial = lab_.run(prepared.prepared, 1, Isolation::kNone);
    if (last_was_fatal_ || is_fatal(trial.symptom)) seconds_lost_ += stopwatch.seconds();
    last_was_fatal_ = is_fatal(trial.symptom);
    for (std::size_t i = 0; i <= trial.call; ++i) {
      const auto is_evidence = [](const Allowance& allowance) { return allowance.evidence != Evidence::kNone; };
      const bool counts =
          (trial.failed() && i == trial.call) || std::ranges::any_of(prepared.prepared[i].allowances, is_evidence);
      ++(counts ? result_.cases : result_.inconclusive);
    }
    if (!trial.failed()) {
      result_.coverage.merge(prepared.coverage);
      remember(std::move(prepared.calls));
      return;
    }

    triage_.examine({std::move(prepared.calls), std::move(trial)},
                    [this] { return std::vector(history_.begin(), history_.end()); });
    history_.clear();
    if (options_.fail_fast) {
      stop("--fail-fast was given");
    } else if (seconds_lost_ > kMostSecondsLost) {
      stop("too many calls crashed or hung");
    }
  }

  void remember(Case calls) {
    constexpr std::size_t kMostCalls = 64;
    constexpr std::int64_t kMostElements = 1 << 22;
    for (Call& call : calls.calls) {
      if (call.problem.shape.elements() <= kMostElements) history_.push_back(std::move(call));
      if (history_.size() > kMostCalls) history_.pop_front();
    }
  }

  Lab& lab_;
  const CheckOptions& options_;
  Triage triage_;
  CheckResult result_;
  std::deque<Call> history_;
  double seconds_lost_ = 0;
  bool last_was_fatal_ = false;
};

}  // namespace

CheckResult check(Lab& lab, const CheckOptions& options) {
  const Stopwatch stopwatch;
  const Contract& contract = lab.contract();
  const Effort effort = default_effort(contract.device, lab.protocol());
  std::vector<Shape> inside;
  std::vector<Shape> outside;
  for (const Shape& shape : options.shapes) (contract.allows(shape) ? inside : outside).push_back(shape);

  Campaign campaign(lab, options);
  try {
    campaign.run(options.shapes.empty() ? make_plan(contract, effort, options.seed)
                                        : make_plan_for(inside, contract, effort, options.seed));
  } catch (const CannotCheck& error) {
    // A path that cannot run here undoes a pass, but not a fault that is already known.
    if (campaign.triage().findings().empty()) throw;
    campaign.stop(error.what());
  }
  // Last, since an input that the kernel never promised to take may leave it in any state.
  if (campaign.ran_to_the_end()) {
    if (options.shapes.empty()) probe_outside(lab, campaign.triage(), options.seed);
    probe_outside_shapes(lab, campaign.triage(), outside, options.seed);
  }
  CheckResult result = campaign.finish();
  result.seconds = stopwatch.seconds();
  return result;
}

CheckResult replay(Lab& lab, const Case& saved) {
  const Stopwatch stopwatch;
  CheckResult result;
  const PreparedCase prepared = prepare_case(lab, saved);
  Trial trial = lab.run(prepared.prepared, saved.repeats, Isolation::kNewProcess);
  const auto calls = static_cast<std::int64_t>(trial.lap * saved.calls.size() + trial.call + 1);
  (trial.failed() || trial.is_evidence ? result.cases : result.inconclusive) = calls;
  if (trial.failed()) {
    result.findings.push_back(describe_failure(lab, {saved, std::move(trial)}));
  } else {
    result.coverage = prepared.coverage;
  }
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace fp4check
