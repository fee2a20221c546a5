#include "properties/triage.hpp"

#include <fmt/core.h>

#include "properties/breaches.hpp"
#include "properties/diagnosis/diagnose.hpp"
#include "properties/shrink.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kMostFindings = 12;
constexpr std::size_t kMostTriggers = 64;
constexpr double kDiagnosisSeconds = 2;

Experiments experiments_on(Lab& lab, const Failure& failure) { return {lab, failure.trial.symptom == Symptom::kHang}; }

// Each experiment on a large case takes a good part of a second.
double stretched(double seconds, const Failure& failure) {
  constexpr double kElementsPerStretch = 4e8;
  return seconds *
         std::min(3.0, 1 + static_cast<double>(failure.call().problem.shape.elements()) / kElementsPerStretch);
}

// A case that was kept because it failed soon was lucky, so a replay gets many more tries: some seconds' worth at
// least.
void add_repeats(Failure& failure) {
  const std::int64_t wanted = std::max(failure.calls.repeats * 16, affordable_repeats(failure));
  failure.calls.repeats = std::min<std::int64_t>(wanted, 1 << 20);
}

// A new CUDA context for each of hundreds of experiments would take minutes.
Isolation strong_isolation(const Lab& lab) {
  return (lab.on_gpu() && !lab.is_emulated()) || lab.protocol() == Protocol::kContest ? Isolation::kNewAddresses
                                                                                      : Isolation::kNewProcess;
}

// Where a tile's edge matters, the smallest case is often all tail. One more tile shows where the trouble starts.
std::optional<Shape> telling_shape(const Trigger& trigger, Shape shape) {
  const Shape smallest = shape;
  for (const SizeRule& rule : trigger.sizes) {
    if (shape.*rule.dimension.size < rule.divisor) shape.*rule.dimension.size += rule.divisor;
  }
  return shape == smallest ? std::nullopt : std::optional(shape);
}

Finding make_finding(Lab& lab, Failure failure, const Trigger& trigger, const KnownFaults& known) {
  const Deadline deadline(stretched(kDiagnosisSeconds, failure));
  Diagnosis diagnosis = diagnose({lab, failure, known, deadline, telling_shape(trigger, failure.call().problem.shape)});
  if (contains(diagnosis.causes, kSharedMemoryCause)) failure = secure_shared_poison(lab, std::move(failure));
  const bool varies = contains(diagnosis.causes, kChanceCause) && failure.dependence == Dependence::kNone;
  if (varies) {
    failure.dependence = Dependence::kChance;
    add_repeats(failure);
  }
  const std::string conditions = varies ? "" : trigger.conditions();  // Those of a race were luck.
  if (!conditions.empty()) diagnosis.text += fmt::format(" ({})", conditions);
  std::vector<std::string_view> keys = breaches(failure.call(), lab.contract());
  return {diagnosis.property, diagnosis.text, diagnosis.causes, std::move(keys), std::move(failure), conditions};
}

}  // namespace

bool share_a_cause(const std::vector<std::string>& first, const std::vector<std::string>& second) {
  return std::ranges::find_first_of(first, second) != first.end();
}

std::optional<Failure> Triage::without_known_faults(Failure seen) {
  bool steered = false;
  for (Call& call : seen.calls.calls) steered |= known_.steer(call);
  if (results_vary_) seen.calls = {{seen.call()}};
  if (steered || results_vary_) seen.trial = lab_.run(seen.calls);
  if (!seen.trial.failed() || known_.explains(seen.call(), seen.trial.symptom)) return std::nullopt;
  return seen;
}

bool Triage::is_worth_time(const Failure& seen) const {
  if (findings_.size() >= kMostFindings) return false;
  if (!contains(symptoms_, seen.trial.symptom)) return true;
  // Special paths hide at the listed shapes and beside them, and these come late.
  const Shape& shape = seen.call().problem.shape;
  const bool special = std::ranges::any_of(lab_.contract().shapes, [&shape](const Shape& listed) {
    return (listed.m == shape.m ? 1 : 0) + (listed.k == shape.k ? 1 : 0) + (listed.l == shape.l ? 1 : 0) >= 2;
  });
  return repeats_ < (special ? 16 : 8) && seconds_spent_ < (special ? 24 : 12);
}

void Triage::examine(Failure seen, const History& history) {
  constexpr int kMostCausesInOneCase = 3;
  for (int round = 0; round < kMostCausesInOneCase && is_worth_time(seen); ++round) {
    std::optional<Failure> left = without_known_faults(std::move(seen));
    if (!left || !is_worth_time(*left)) return;
    seen = std::move(*left);
    const std::size_t before = findings_.size();
    examine_once(seen, history);
    // Shrinking may have slipped to another fault, so the case gets a second look once that one is known.
    if (findings_.size() == before || is_fatal(seen.trial.symptom)) return;
  }
}

void Triage::examine_outside(const Failure& seen) {
  // A kernel may have ten notes, and none of them decides anything.
  investigate(seen, [] { return std::vector<Call>(); }, 0.6, strong_isolation(lab_));
}

Failure Triage::minimise(Failure failure, double seconds, Isolation fresh) {
  if (failure.dependence == Dependence::kUnknown) return failure;
  if (failure.dependence == Dependence::kEarlierCalls) lab_.set_isolation(strong_isolation(lab_));
  if (failure.dependence == Dependence::kFirstCall) lab_.set_isolation(Isolation::kNewProcess);
  Failure small = shrink(lab_, failure, features_, known_, Deadline(seconds));
  if (small.trial.observation.outputs.empty() && small.dependence == Dependence::kNone) return small;
  // What is saved has to fail by itself, not thanks to the experiments before it.
  if (small.dependence == Dependence::kChance) {
    add_repeats(small);
    add_repeats(failure);
  }
  Trial again = lab_.run(small.calls, fresh);
  if (again.symptom != small.trial.symptom) return failure;
  small.trial = std::move(again);
  if (small.dependence == Dependence::kEarlierCalls && small.calls.calls.size() == 1)
    small.dependence = Dependence::kNone;
  return small;
}

void Triage::investigate(const Failure& seen, const History& history, double seconds, Isolation fresh) {
  const Stopwatch stopwatch;
  Dependence dependence = Dependence::kNone;
  {
    const Experiments experiments = experiments_on(lab_, seen);
    Failure failure = minimise(reproduce(lab_, seen, history, fresh), seconds, fresh);
    dependence = failure.dependence;
    if (failure.trial.symptom == Symptom::kHang) failure.trial.observation.message = seen.trial.observation.message;
    Trigger trigger;
    if (dependence == Dependence::kNone) {
      trigger = learn_trigger(lab_, failure.call(), failure.trial.symptom, features_, known_, Deadline(seconds / 2));
    }
    Finding finding = make_finding(lab_, std::move(failure), trigger, known_);
    const bool in_contract = finding.in_contract();
    const std::size_t index = findings_.size();
    record(std::move(finding));
    if (!in_contract) return;
    const bool is_new = findings_.size() > index;
    if (dependence == Dependence::kNone && is_new) triggers_of_.emplace_back(index, known_.size());
    if (dependence == Dependence::kNone && (is_new || known_.size() < kMostTriggers)) known_.add(std::move(trigger));
  }
  if (!contains(symptoms_, seen.trial.symptom)) symptoms_.push_back(seen.trial.symptom);
  results_vary_ |= dependence != Dependence::kNone;
  if (dependence == Dependence::kEarlierCalls) lab_.set_isolation(strong_isolation(lab_));
  seconds_spent_ += stopwatch.seconds();
}

void Triage::record(Finding finding) {
  const auto twin = std::ranges::find_if(findings_, [&finding](const Finding& other) {
    return other.breaches == finding.breaches && share_a_cause(other.causes, finding.causes);
  });
  // What a known fault reads from stray memory need not come again.
  if (finding.failure.dependence == Dependence::kUnknown && finding.in_contract() && !findings_.empty()) {
    ++repeats_;
    return;
  }
  if (twin == findings_.end()) {
    findings_.push_back(std::move(finding));
    return;
  }
  ++repeats_;
  for (std::string& cause : finding.causes) {
    if (!contains(twin->causes, cause)) twin->causes.push_back(std::move(cause));
  }
}

std::vector<Finding> Triage::take_findings() {
  // Experiments at a larger shape may have met faults that were found only later.
  for (const auto& [index, trigger] : triggers_of_) {
    Finding& finding = findings_[index];
    const bool went_wider = telling_shape(known_[trigger], finding.failure.call().problem.shape).has_value();
    if (!went_wider || trigger + 1 == known_.size() || finding.failure.trial.symptom != Symptom::kWrongOutput) continue;
    const Experiments experiments = experiments_on(lab_, finding.failure);
    finding = make_finding(lab_, finding.failure, known_[trigger], known_.without(trigger));
  }
  return std::move(findings_);
}

Finding describe_failure(Lab& lab, Failure failure) {
  const Experiments experiments = experiments_on(lab, failure);
  if (failure.calls.repeats > 1) failure.dependence = Dependence::kChance;
  if (failure.trial.call > 0) {
    failure.dependence = Dependence::kEarlierCalls;
    lab.set_isolation(strong_isolation(lab));
  }
  const KnownFaults none;
  const std::vector<Feature> features = all_features(lab.contract());
  Trigger trigger;
  if (failure.dependence == Dependence::kNone) failure = reproduce(lab, failure, [] { return std::vector<Call>(); });
  if (failure.dependence == Dependence::kNone) {
    trigger = learn_trigger(lab, failure.call(), failure.trial.symptom, features, none, Deadline(kDiagnosisSeconds));
  }
  return make_finding(lab, std::move(failure), trigger, none);
}

}  // namespace fp4check
