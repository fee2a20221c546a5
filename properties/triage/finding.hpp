// One fault of a kernel: its cause, what it needs, and the smallest case that shows it.
#pragma once

#include <string>
#include <vector>

#include "properties/shrinking/reproduce.hpp"
#include "properties/triage/cause.hpp"
#include "properties/triage/known_faults.hpp"

namespace fp4check {

// What tells one fault from another, within a run and against a baseline.
struct FaultIdentity {
  Causes causes;
  Conditions conditions;
  Conditions unconfirmed;  // Seen on the shrunk case alone, so not stated.
  FaultModel::Kind model = FaultModel::Kind::kNone;

  // Whether `found` is this fault again. The same cause under other conditions, or with a wider effect, is not.
  bool covers(const FaultIdentity& found) const;
  // Whether this was seen to need them all, and perhaps more.
  bool needs(const Conditions& others) const;
  friend bool operator==(const FaultIdentity&, const FaultIdentity&) = default;
};

struct Finding {
  std::string property;
  std::string diagnosis;
  FaultIdentity identity;
  std::vector<std::string_view> breaches;  // The contract's keys that the case goes beyond.
  Failure failure;
  std::optional<std::string> emulated;  // The architecture, if a further pass in the emulator found it.

  bool in_contract() const { return breaches.empty(); }
};

// Findings with each cause once. A later one that shares a cause and is not the same fault again is kept as a variant:
// it is not worth a report of its own, unless a baseline knows the first and not this one.
struct Findings {
  std::vector<Finding> distinct, variants;

  // Returns the index of the distinct finding that it is, or that it shares a cause with.
  std::size_t add(Finding finding);
};

}  // namespace fp4check
