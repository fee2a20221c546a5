#include "properties/large/size_finding.hpp"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "base/text.hpp"
#include "harness/contract/breaches.hpp"
#include "properties/diagnosis/probe.hpp"
#include "properties/large/spreading.hpp"

namespace fp4check {
namespace {

using diagnosis::diagnosed;
using Size = std::int64_t;
using Kind = Cause::Kind;

constexpr double kSearchWork = 4, kEffectWork = 1.5;  // In the units of Judge::work.

// What the sizes that fail have in common.
struct SizeCause {
  std::string text;
  Cause cause{Kind::kLargeSize};
  Conditions conditions;
  std::function<bool(const Call&)> covers = [](const Call&) { return false; };
  bool is_at_a_boundary = false;
};

class SizeSearch {
 public:
  SizeSearch(Judge& judge, Failure failure, const KnownFaults& known)
      : judge_(judge), known_(known), failure_(std::move(failure)), limit_(judge, kSearchWork) {}

  SizeCause find_cause() {
    if (std::optional<SizeCause> cause = from_wrong_outputs()) return *cause;
    if (boundaries_passed(call()).empty()) {
      if (std::optional<SizeCause> cause = from_neighbours()) return *cause;
    }
    return from_least_size();
  }

  Failure& failure() { return failure_; }

 private:
  const Call& call() const { return failure_.call(); }

  // The failure, with any earlier calls, at another size.
  std::optional<Failure> failure_at(const Dimension& axis, Size size) {
    Shape shape = call().shape();
    shape.*axis.size = size;
    Failure other = failure_;
    other.calls.calls.back() = spread_over(shape, call(), call().spread->work, judge_.contract());
    known_.steer(other.calls.calls.back());
    other.trial = judge_.run(other.calls, other.calls.calls.size() > 1 ? Isolation::kNewProcess : Isolation::kNone);
    return other.trial.failed() ? std::optional(std::move(other)) : std::nullopt;
  }

  static SizeCause past(const Boundary& boundary, std::string text) {
    return {std::move(text),
            {Kind::kLargeSize, boundary.role, "32 bits"},
            {},
            [boundary](const Call& other) { return boundary.is_passed(other, other.shape()); },
            true};
  }

  // One call tells, if its wrong outputs and its right ones lie on the two sides of a boundary.
  std::optional<SizeCause> from_wrong_outputs() const {
    const Trial& trial = failure_.trial;
    for (const Boundary& boundary : boundaries_passed(call()) | std::views::reverse) {
      std::optional<Size> first_wrong, last_right;
      for (Size i = 0; i < std::ssize(trial.observation.outputs); ++i) {
        if (!trial.has_judged(i)) continue;
        const auto [begin, end] =
            boundary.places_of(call(), call().shape(), call().spread->place_of(call().problem.shape.output_at(i)));
        if (contains(trial.wrong, i)) {
          first_wrong = std::min(first_wrong.value_or(end), end);
        } else if (!trial.allowances[i].accepts(0)) {
          last_right = std::max(last_right.value_or(begin), begin);
        }
      }
      const Size edge = Size{1} << boundary.bits;
      if (first_wrong > edge && last_right && last_right < edge && !trial.observation.sample.is_partial) {
        return past(boundary,
                    fmt::format("that happens past {} of {} and not before, as when an offset wraps in 32 bits",
                                boundary.describe(), name_of(boundary.role)));
      }
    }
    return std::nullopt;
  }

  // A path for one shape leaves the sizes on both sides alone.
  std::optional<SizeCause> from_neighbours() {
    const Dimensions axes(judge_.contract());
    const Shape shape = call().shape();
    SizeCause cause{.cause = {Kind::kLargeSize, {}, "one shape"}};
    std::vector<std::string> sizes;
    bool is_a_wrap = false;
    for (const auto& [axis, subject] : {std::pair(axes.m, Condition::Subject::kM),
                                        {axes.k, Condition::Subject::kK},
                                        {axes.l, Condition::Subject::kL},
                                        {axes.n, Condition::Subject::kN}}) {
      const Size size = shape.*axis.size;
      const Size step = axis.size == &Shape::k ? std::lcm(axis.multiple, call().problem.block_size()) : axis.multiple;
      const bool is_last = size + step > axis.most;
      if (size <= step || limit_.is_reached() || (is_last && size % (1 << 16) != 0)) continue;
      if ((!is_last && failure_at(axis, size + step)) || failure_at(axis, size - step)) continue;
      sizes.push_back(fmt::format("{} = {}", axis.name, size));
      cause.conditions.push_back({Condition::Kind::kAtLeast, subject, size, size + step});
      is_a_wrap |= size % (1 << 16) == 0;
    }
    if (sizes.empty()) return std::nullopt;
    cause.text = fmt::format("that happens at {} and not at the sizes beside, {}", joined_with_and(sizes),
                             is_a_wrap ? "as when a multiple of 65,536 is 0 in 16 bits" : "as on a path of their own");
    cause.covers = [shape](const Call& other) { return other.shape() == shape; };
    return cause;
  }

  // The axis whose least size passes, the longest first.
  Dimension telling_axis() {
    const Dimensions axes(judge_.contract());
    const Dimension longest = longest_axis(call().shape(), judge_.contract());
    if (!boundaries_passed(call()).empty()) return call().shape().l > 1 ? axes.l : longest;
    for (const Dimension& axis : {longest, axes.m, axes.n, axes.l}) {
      if (call().shape().*axis.size <= axis.least || limit_.is_reached()) continue;
      std::optional<Failure> smaller = failure_at(axis, axis.least);
      if (!smaller) return axis;
      failure_ = std::move(*smaller);
    }
    return axes.k;
  }

  SizeCause from_least_size() {
    const Dimension axis = telling_axis();
    const std::vector<Boundary> boundaries = boundaries_passed(call());
    Size passes = 0;
    const auto fails = [&] { return call().shape().*axis.size; };
    const auto narrow = [&](Size size) {
      size = axis.at_or_below(size);
      if (size <= passes || size >= fails() || limit_.is_reached()) return false;
      std::optional<Failure> smaller = failure_at(axis, size);
      passes = smaller ? passes : size;
      if (smaller) failure_ = std::move(*smaller);
      return true;
    };
    // The likely edges come first, since a CPU kernel has time for only one or two calls.
    for (const Boundary& boundary : boundaries | std::views::reverse)
      narrow(boundary.last_size_before(call(), call().shape(), axis.size) - 1);
    while (narrow(std::max(axis.least, round_up((passes + fails()) / 2, axis.multiple)))) {
    }
    return describe_edge(axis, passes, fails());
  }

  SizeCause describe_edge(const Dimension& axis, Size passes, Size fails) const {
    if (passes == 0) return {"no smaller shape was found to pass"};
    const std::string edge = fmt::format("it passes at {0} = {1} and fails at {0} = {2}", axis.name, passes, fails);
    const auto is_at = [&](Size size) {
      return passes >= size - size / 16 - axis.multiple && fails <= size + size / 8 + 2 * axis.multiple;
    };
    Call further = call();
    further.spread->shape.*axis.size += fails / 16 + axis.multiple;
    // The two kinds of edge often lie close together.
    const bool names_the_grid = failure_.trial.observation.message.find("cannot have a grid") != std::string::npos;
    for (const Boundary& boundary : boundaries_passed(further) | std::views::reverse) {
      if (names_the_grid || !is_at(boundary.last_size_before(call(), further.shape(), axis.size))) continue;
      return past(boundary, fmt::format("{}, where {} reaches {}, as when a size or an offset overflows 32 bits", edge,
                                        name_of(boundary.role), boundary.describe()));
    }
    SizeCause cause{edge};
    constexpr Size kLargestCluster = 16;  // A grid is rounded up to whole ones.
    const Size rows = ceil_div(passes, 65536);
    if (axis.size != &Shape::k && passes / rows >= 65535 - std::max(axis.multiple, kLargestCluster) &&
        fails <= 65536 * rows + axis.multiple) {
      cause.text += fmt::format(", where blocks of {} reach a grid's limit of 65,535", rows);
      cause.cause.detail = "grid";
    }
    cause.covers = [least = call().shape()](const Call& other) {
      const Shape& shape = other.shape();
      return shape.m >= least.m && shape.k >= least.k && shape.l >= least.l && shape.n >= least.n;
    };
    return cause;
  }

  Judge& judge_;
  const KnownFaults& known_;
  Failure failure_;
  WorkLimit limit_;
};

Diagnosis describe_effect(Judge& judge, const Failure& failure, const KnownFaults& known) {
  const WorkLimit limit(judge, kEffectWork);
  const DiagnosisContext context{judge, failure, known, limit};
  const Observation& seen = failure.trial.observation;
  if (seen.message.find(kUnwrittenAllocationNote) != std::string::npos &&
      !judge.run_with_cleared_allocations(failure.calls).failed())
    return diagnose(context);
  if (seen.detection) return {seen.detection->property, {}, seen.detection->text};
  if (failure.trial.symptom != Symptom::kWrongOutput) return diagnosis::explain_ending(context);
  const Call& call = failure.call();
  if (seen.outputs[failure.trial.wrong.front()] == output_poison(call.placement[Role::kC].poison, call.problem.output))
    return diagnosed("memory", {Kind::kUnwritten}, "outputs are never written");
  // The other explanations name rows, or try other shapes.
  const diagnosis::Probe probe(context, call, failure.trial);
  for (diagnosis::Explainer* explain : {diagnosis::explain_alpha_or_rounding, diagnosis::explain_weights}) {
    if (call.shape().terms() > Size{1} << 28 || limit.is_reached()) break;
    if (diagnosis::Explanation explanation = explain(probe)) return *explanation;
  }
  return diagnosed("equivalence", {Kind::kUnexplained}, "outputs are wrong");
}

// In a new process, alone or else after a small call, which may have sized a workspace.
std::optional<Failure> reproduce_large(Judge& judge, const Call& call) {
  const Call small = gathered(call, judge.contract());
  for (const Case& calls : {Case{{call}}, Case{{small, call}}}) {
    Trial trial = judge.run(calls, Isolation::kNewProcess);
    if (trial.failed() && trial.call + 1 == calls.calls.size())
      return Failure{calls, std::move(trial), calls.calls.size() > 1 ? Dependence::kEarlierCalls : Dependence::kNone};
  }
  return std::nullopt;
}

}  // namespace

std::optional<SizeFinding> explain_size(Judge& judge, Failure failure, const KnownFaults& known) {
  const Experiments experiments(judge, false,
                                [&](const Call& call) { return known.excuse_for(call, judge.contract()); });
  std::optional<Failure> again = reproduce_large(judge, failure.call());
  if (!again) return std::nullopt;
  SizeSearch search(judge, std::move(*again), known);
  SizeCause cause = search.find_cause();
  failure = std::move(search.failure());
  const Diagnosis effect = describe_effect(judge, failure, known);
  judge.require_working_device();

  const std::string text =
      fmt::format("at {}{}, {}; {}", to_string(failure.call().shape()),
                  failure.dependence == Dependence::kNone ? "" : " after a smaller call", effect.text, cause.text);
  std::vector<std::string_view> keys = breaches(failure.call(), judge.contract());
  // The size then only decides whether a workspace grows.
  if (find_cause(effect.causes, Kind::kUnwrittenAllocation)) cause.cause = effect.causes.front(), cause.conditions = {};
  return SizeFinding{{effect.property, text, {{cause.cause}, cause.conditions}, std::move(keys), std::move(failure)},
                     std::move(cause.covers),
                     cause.is_at_a_boundary};
}

}  // namespace fp4check
