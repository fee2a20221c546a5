// Turns a hunt's failures into findings, in a bounded share of its time.
#pragma once

#include <memory>

#include "fuzz/ledger.hpp"

namespace fp4check::fuzz {

class Investigator {
 public:
  Investigator(Lab& lab, Ledger& ledger) : lab_(lab), ledger_(ledger), triage_(lab) {}

  // `replayed` is the index of the saved case that failed, if it was one.
  void examine(Failure seen, const History& history, std::optional<std::size_t> replayed);

  // Time that went into a crash or a hang.
  void charge(double seconds) { seconds_lost_ += seconds; }

  // What a known fault needs is learnt from few experiments, and may take in another fault's inputs too. So while
  // there is time to spare, some cases are not steered around it.
  bool can_afford_known_faults() const { return seconds_lost_ < age_.seconds() / 5; }

  // Null until a fault is known.
  const std::shared_ptr<const KnownFaults>& known() const { return known_; }

 private:
  void report(const Finding& finding, std::optional<std::size_t> replayed, bool doubtful);

  Lab& lab_;
  Ledger& ledger_;
  Triage triage_;
  std::shared_ptr<const KnownFaults> known_;
  Stopwatch age_;
  double seconds_lost_ = 0;
};

}  // namespace fp4check::fuzz
