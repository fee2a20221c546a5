// Turns a hunt's failures into findings, in a bounded share of its work.
#pragma once

#include <memory>

#include "fuzz/ledger.hpp"
#include "properties/triage/triage.hpp"

namespace fp4check::fuzz {

class Investigator {
 public:
  Investigator(Judge& judge, Ledger& ledger) : judge_(judge), ledger_(ledger), triage_(judge) {}

  // `replayed` is the index of the saved case that failed, if it was one. Returns what Triage::examine does.
  bool examine(Failure seen, const History& history, std::optional<std::size_t> replayed, bool has_work_to_spare);
  Unexamined take_unexamined() { return triage_.take_unexamined(); }

  // A repair is learnt from few experiments, and may take away another fault's inputs too. So while there is work to
  // spare, some cases are not repaired.
  bool can_afford_known_faults(double work_lost) const { return work_spent_ + work_lost < judge_.work() / 5; }

  // Null until a fault is known.
  const std::shared_ptr<const KnownFaults>& known() const { return known_; }

 private:
  void report(std::span<const Finding> findings, std::optional<std::size_t> replayed, bool doubtful);

  Judge& judge_;
  Ledger& ledger_;
  Triage triage_;
  std::shared_ptr<const KnownFaults> known_;
  double work_spent_ = 0;
};

}  // namespace fp4check::fuzz
