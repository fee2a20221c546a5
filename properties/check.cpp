#include "properties/check.hpp"

#include <fmt/core.h>

#include <deque>

#include "properties/outside.hpp"
#include "properties/plan.hpp"
#include "properties/prefetcher.hpp"

namespace fp4check {
namespace {

// Past this, a kernel that has failed anyway is not worth more restarts and timeouts.
constexpr double kMostSecondsLost = 8;

class Campaign {
 public:
  Campaign(Lab& lab, const CheckOptions& options) : lab_(lab), options_(options), triage_(lab) {}

  void run(const std::vector<Recipe>& plan) {
    Prefetcher prefetcher(lab_, plan);
    for (std::size_t i = 0; i < plan.size() && result_.stopped_because.empty(); ++i) {
      if (options_.progress) options_.progress(i, plan.size(), triage_.findings().size());
      for (PreparedCase& prepared : prefetcher.next()) {
        if (result_.stopped_because.empty()) run(std::move(prepared));
      }
    }
  }

  bool ran_to_the_end() const { return result_.stopped_because.empty(); }
  Triage& triage() { return triage_; }

  CheckResult finish() {
    result_.findings = triage_.take_findings();
    return std::move(result_);
  }

 private:
  // Spares the restart, or the timeout, that a known fault would cost. Returns whether the case is still worth running.
  bool avoid_known_deaths(PreparedCase& prepared) {
    const KnownFaults& known = triage_.known();
    if (!known.has_fatal()) return true;
    bool steered = false;
    bool hopeless = false;
    for (Call& call : prepared.calls.calls) {
      steered |= known.steer(call, true);
      hopeless |= known.explains(call, Symptom::kCrash) || known.explains(call, Symptom::kHang);
    }
    if (steered || hopeless) ++result_.avoided;
    if (hopeless) return false;
    if (steered) prepared = prepare_case(lab_, std::move(prepared.calls));
    return true;
  }

  void run(PreparedCase prepared) {
    if (!avoid_known_deaths(prepared)) return;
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
    ++result_.failed;
    triage_.examine({std::move(prepared.calls), std::move(trial)},
                    [this] { return std::vector(history_.begin(), history_.end()); });
    history_.clear();
    if (options_.fail_fast) {
      result_.stopped_because = "--fail-fast was given";
    } else if (seconds_lost_ > kMostSecondsLost) {
      result_.stopped_because = "too many calls crashed or hung";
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
  campaign.run(options.shapes.empty() ? make_plan(contract, effort, options.seed)
                                      : make_plan_for(inside, contract, effort, options.seed));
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
    result.failed = 1;
    result.findings.push_back(describe_failure(lab, {saved, std::move(trial)}));
  } else {
    result.coverage = prepared.coverage;
  }
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace fp4check
