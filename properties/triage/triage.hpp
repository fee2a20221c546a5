// From failures to findings. Each failure is predicted by a known fault's model, or examined, or counted as unexamined.
#pragma once

#include <vector>

#include "properties/triage/finding.hpp"

namespace fp4check {

// Failures that may be new faults, though no finding says so. With any of them, a check is no pass.
struct Unexamined {
  std::int64_t count = 0;
  Shape first;

  void add(const Unexamined& more) {
    if (count == 0) first = more.first;
    count += more.count;
  }
};

class Triage {
 public:
  explicit Triage(Judge& judge) : judge_(judge), features_(all_features(judge.contract())) {}

  // For a failure inside the contract. Returns false if it was a timeout that did not come again.
  bool examine(Failure seen, const History& history);
  // The same, with no regard to what is known and no second look for other faults in the case.
  void examine_once(const Failure& seen, const History& history);
  // For one outside the contract.
  void examine_outside(const Failure& seen);
  // For failures that were examined elsewhere, or that could not be.
  void add(Finding finding) { findings_.add(std::move(finding)); }
  void leave_unexamined(const Shape& shape) { unexamined_.add({1, shape}); }

  // Forgets the work that examinations have taken, so that a long hunt can afford more of them.
  void renew_budget() { spent_at_known_sizes_ = spent_on_others_ = {}; }

  const KnownFaults& known() const { return known_; }
  const Findings& findings() const { return findings_; }
  Unexamined take_unexamined() { return std::exchange(unexamined_, {}); }
  // Experiments at a larger shape may have met faults that were found only later, so these are made again.
  void revise_diagnoses();

 private:
  enum class Outcome : std::uint8_t { kFinding, kSeenOnce, kStall };

  struct Spending {
    int repeats = 0;  // Examinations that gave no new finding.
    double work = 0;
  };

  // What is left of the failure once every known fault's model has had its say.
  std::optional<Failure> without_known_faults(Failure seen);
  bool depends_on_known_state(const Failure& seen);
  bool can_afford(const Failure& seen);
  Spending& budget_for(const Failure& seen);
  Outcome investigate(const Failure& seen, const History& history, double work, Isolation fresh);
  Failure minimise(Failure failure, double work, Isolation fresh);
  Failure confirm_hang(Failure small, const Failure& seen, const History& history, Isolation fresh);
  Outcome account_for_one_off(const Failure& failure);
  void record(const Failure& failure, double work);

  Judge& judge_;
  std::vector<Feature> features_;
  KnownFaults known_;
  Findings findings_;
  std::vector<std::pair<std::size_t, Trigger>> first_triggers_;  // With the index of each one's finding.
  std::vector<Symptom> symptoms_;
  std::vector<std::pair<Dependence, Symptom>> dependences_;  // Of known faults that need more than the call.
  Unexamined unexamined_;
  int stalls_ = 0;
  // Apart, so that a fault which its model fits badly cannot use up the examinations of faults at other sizes.
  Spending spent_at_known_sizes_, spent_on_others_;
};

// The diagnosis of a case as it is, for a replay. Nothing for a timeout that does not come again.
[[nodiscard]] std::optional<Finding> describe_failure(Judge& judge, Failure failure);

}  // namespace fp4check
