// What a run on one kernel showed, and what it left untried.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "properties/coverage.hpp"
#include "properties/triage/triage.hpp"

namespace fp4check {

// Something that was asked for and not tried.
struct Omission {
  enum class Kind : std::uint8_t { kShape, kTensor, kCase, kFeature };

  Kind kind = Kind::kShape;
  std::string name, reason;
  bool is_required = true;  // The user named it, so the check is no pass without it.
};

constexpr std::string_view name_of(Omission::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames{"shape", "tensor", "case", "feature"};
  return kNames[static_cast<std::size_t>(kind)];
}

// The part that the jobs of a hunt add up.
struct Counts {
  std::int64_t cases = 0;         // Calls inside the contract that failed, or passed as evidence.
  std::int64_t inconclusive = 0;  // Calls that passed under bounds too wide to prove anything.
  std::int64_t avoided = 0;       // Cases that were changed or left out, since they would meet a known fault.
  std::int64_t stalls = 0;        // Timeouts that did not come again.
  std::int64_t replayed = 0, still_failing = 0;  // Of the saved cases.
  bool has_passed = false;                       // Some call did, on a sum other than zero.
  Unexamined unexamined;
  Coverage coverage;
  std::vector<Shape> shapes_left_out;  // The first few that the emulator gave up, or that did not fit the memory.
  std::int64_t skipped = 0;            // Further cases that the emulator had no time for.
  std::int64_t large = 0;              // Of the cases, those that were spread over a large shape.
  std::int64_t skipped_large = 0;      // Such calls that the emulator had no time to make, or to get an output from.
  std::int64_t tunings = 0;            // The most configurations that a kernel chose from.
  SharedUse most_shared;               // Of the call that wanted the most shared memory, in the emulator.
  Case hungriest;                      // That call.
  // The named shapes that were judged, each with whether a call that no model repaired has passed there.
  std::map<Shape, bool> judged_shapes;

  void leave_out(const Shape& shape);
  void add(const Counts& more);
};

struct CheckResult : Counts {
  std::vector<Finding> findings, variants;  // See Findings.
  std::vector<Omission> not_tried;
  std::string stopped_because;    // Why the plan was not run to its end, if so.
  bool leaves_out_large = false;  // The user asked for that.
  double seconds = 0;

  bool has_fault() const { return std::ranges::any_of(findings, &Finding::in_contract); }
  // Lists as not tried each of these that was not judged.
  void require_shapes(const std::vector<Shape>& shapes, const Contract& contract);
};

}  // namespace fp4check
