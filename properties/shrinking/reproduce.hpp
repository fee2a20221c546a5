// Finds out what a failure needs besides its own call: nothing, earlier calls, a new process, or luck.
#pragma once

#include <functional>
#include <vector>

#include "properties/judge.hpp"

namespace fp4check {

enum class Dependence : std::uint8_t {
  kNone,
  kEarlierCalls,
  kFirstCall,  // It fails only as a process's first call.
  kChance,     // Equal calls give different results.
  kUnknown,    // It was seen once and could not be made to happen again.
};

struct Failure {
  Case calls;
  Trial trial;
  Dependence dependence = Dependence::kNone;

  const Call& call() const { return calls.calls[trial.call]; }
};

// The calls that passed just before, the oldest first. Made only when asked for.
using History = std::function<std::vector<Call>()>;
inline std::vector<Call> no_history() { return {}; }

// The least that shows the failure again after the isolation `fresh`.
[[nodiscard]] Failure reproduce(Judge& judge, Failure seen, const History& history,
                                Isolation fresh = Isolation::kNewProcess);

// How often the failing call can be made in some seconds.
[[nodiscard]] std::int64_t affordable_repeats(const Failure& failure);

// For a read of shared memory that nothing wrote: its call alone, under a poison that shows it, with enough repeats.
[[nodiscard]] Failure secure_shared_poison(Judge& judge, Failure failure);

}  // namespace fp4check
