// From failures to findings: each new cause is reproduced, shrunk and diagnosed, and reported once.
#pragma once

#include <string>
#include <vector>

#include "properties/features.hpp"
#include "properties/reproduce.hpp"
#include "properties/triggers.hpp"

namespace fp4check {

struct Finding {
  std::string property;
  std::string diagnosis;
  std::vector<std::string> causes;         // Equal for findings of one cause, whatever case showed it.
  std::vector<std::string_view> breaches;  // The contract's keys that the case goes beyond.
  Failure failure;
  std::string conditions;  // The end of the diagnosis: the sizes and settings that it needs.

  bool in_contract() const { return breaches.empty(); }
};

[[nodiscard]] bool share_a_cause(const std::vector<std::string>& first, const std::vector<std::string>& second);

class Triage {
 public:
  explicit Triage(Lab& lab) : lab_(lab), features_(all_features(lab.contract())) {}

  // For a failure inside the contract. Time goes first to those that look least like what is known.
  void examine(Failure seen, const History& history);

  // The same, without a second look for other faults in the case.
  void examine_once(const Failure& seen, const History& history) {
    investigate(seen, history, 3, Isolation::kNewProcess);
  }

  // For one outside it, which is never taken for a known fault.
  void examine_outside(const Failure& seen);

  // Forgets the time that investigations have taken, so that a long hunt can afford more of them.
  void renew_budget() {
    repeats_ = 0;
    seconds_spent_ = 0;
  }

  const KnownFaults& known() const { return known_; }
  const std::vector<Finding>& findings() const { return findings_; }
  std::vector<Finding> take_findings();

 private:
  // The failure that is left once known faults are steered around, if any.
  std::optional<Failure> without_known_faults(Failure seen);
  bool is_worth_time(const Failure& seen) const;
  void investigate(const Failure& seen, const History& history, double seconds, Isolation fresh);
  Failure minimise(Failure failure, double seconds, Isolation fresh);
  void record(Finding finding);

  Lab& lab_;
  std::vector<Feature> features_;
  KnownFaults known_;
  std::vector<Finding> findings_;
  std::vector<std::pair<std::size_t, std::size_t>> triggers_of_;  // Indices into findings_ and known_.
  std::vector<Symptom> symptoms_;
  bool results_vary_ = false;  // A known fault makes a call's result depend on more than its arguments.
  int repeats_ = 0;            // Investigations that ended at a known cause.
  double seconds_spent_ = 0;
};

// The diagnosis of a case as it is, for a replay.
[[nodiscard]] Finding describe_failure(Lab& lab, Failure failure);

}  // namespace fp4check
