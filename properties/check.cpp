#include "properties/check.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "properties/cases/few_shapes.hpp"
#include "properties/cases/first_calls.hpp"
#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/cases/tunings.hpp"
#include "properties/large/large_run.hpp"
#include "properties/outside.hpp"
#include "properties/pace.hpp"
#include "properties/returned_types.hpp"
#include "properties/run_loop.hpp"

namespace fp4check {
namespace {

// Past this, a kernel that has failed anyway is not worth more restarts and timeouts.
constexpr double kMostWorkLost = 8;

const std::vector<Shape>& named_shapes(const Contract& contract, const CheckOptions& options) {
  return options.shapes.empty() ? contract.shapes : options.shapes;
}

// Those inside the contract that are held whole, or those that are not.
std::vector<Shape> shapes_held(std::vector<Shape> shapes, const Contract& contract, bool whole) {
  std::erase_if(shapes, [&](const Shape& shape) {
    return !contract.allows(shape) || needs_spreading(shape, contract.b_rows) == whole;
  });
  return shapes;
}

Contract without_huge_shapes(Contract contract) {
  contract.shapes = shapes_held(contract.shapes, contract, true);
  return contract;
}

// Enough to reach most of a kernel's code in a second or two. Races show in any case that runs their lines.
std::vector<Recipe> shortened(std::vector<Recipe> plan, const Shape& smallest) {
  constexpr std::size_t kOneIn = 8;
  const std::int64_t most_terms = std::max<std::int64_t>(1 << 20, 4 * smallest.terms());
  const std::int64_t most_outputs = std::max<std::int64_t>(1 << 12, 4 * smallest.outputs());
  std::size_t turn = 0;
  std::erase_if(plan, [&](const Recipe& recipe) {
    const bool has_a_turn = turn++ % (recipe.launch > Launch::kOwnStream ? 3 : kOneIn) == 0;
    return !has_a_turn || recipe.shape.terms() > most_terms || recipe.shape.outputs() > most_outputs;
  });
  for (Recipe& recipe : plan) recipe.is_named = false;
  return plan;
}

class Check {
 public:
  Check(Judge& judge, const CheckOptions& options)
      : judge_(judge),
        options_(options),
        triage_(judge),
        loop_(judge, std::bind_front(&Check::examine, this), named_shapes(judge.contract(), options)),
        large_(judge, triage_, loop_, named_shapes(judge.contract(), options)) {}

  void replay_saved() {
    for (const Case& calls : options_.saved) {
      if (goes_on()) stop_if_due(loop_.replay(calls, usable_cores()));
    }
  }

  void run_given() {
    judge_.set_unhurried(true);
    for (const GivenTensor& tensor : options_.given) {
      const std::int64_t judged_before = loop_.counts().cases;
      auto [cases, reason] = goes_on() ? tensor.make_cases() : GivenCases();
      if (!cases.empty()) reason = "no call on it could be judged";
      for (Case& calls : cases)
        run(prepare_case(judge_, std::move(calls), triage_.known(), usable_cores()), Isolation::kNewAddresses);
      if (!goes_on()) reason = "the check stopped early";
      if (loop_.counts().cases == judged_before)
        result_.not_tried.push_back({Omission::Kind::kTensor, tensor.name, reason});
    }
    judge_.set_unhurried(false);
  }

  // With `has_many_shapes`, it ends once the kernel turns out to compile for each.
  void run_plan(std::vector<Recipe> plan, bool has_many_shapes) {
    for (Recipe& recipe : plan) {
      ValueRecipe& values = recipe.values;
      values.output = judge_.convention().returned_type(*values.formats).value_or(values.output);
    }
    std::optional<Prefetcher> prefetcher;
    std::size_t known_then = 0;
    Pace pace(plan, options_.is_short ? 3 : 20);
    std::int64_t paced_work = 0;
    for (std::size_t i = 0; i < plan.size() && goes_on(); ++i) {
      if (has_many_shapes && judge_.compiles_for_each_shape()) {
        prefetcher.reset();
        run_on_few_shapes();
        return;
      }
      show_progress(i, plan.size());
      if (!prefetcher || triage_.known().size() != known_then) {
        prefetcher.emplace(judge_, std::span(plan).subspan(i), triage_.known());
        known_then = triage_.known().size();
      }
      const bool is_named = plan[i].is_named || (!options_.shapes.empty() && !options_.is_short);
      const bool has_time = pace.has_time_for(plan[i], paced_work) || is_named;
      if (!has_time) ++loop_.counts().skipped;
      const std::int64_t work_before = loop_.emulator_work();
      judge_.set_unhurried(is_named);
      for (PreparedCase& prepared : prefetcher->next()) {
        if (has_time) run(std::move(prepared), Isolation::kNone);
      }
      if (!is_named) paced_work += loop_.emulator_work() - work_before;
    }
    judge_.set_unhurried(false);
  }

  // Calls that were made to learn about the kernel may have failed, unlike any of the plan.
  void run_unplanned() {
    std::vector<Call> calls = judge_.shapes().take_failures();
    if (options_.shapes.empty() && !judge_.compiles_for_each_shape())
      calls = joined({calls, calls_for_returned_types(judge_.convention(), judge_.contract())});
    for (Call& call : calls) run(prepare_case(judge_, {{std::move(call)}}, triage_.known()), Isolation::kNone);
  }

  // Where only repaired calls passed, some are made as they were drawn, to see whether the kernel ever works there.
  void look_for_a_plain_pass(const std::vector<Recipe>& plan) {
    constexpr double kMostWorkForAShape = 1;
    for (const Shape& shape : options_.shapes) {
      const auto judged = loop_.counts().judged_shapes.find(shape);
      if (judged == loop_.counts().judged_shapes.end() || triage_.known().size() == 0) continue;
      const WorkLimit limit(judge_, kMostWorkForAShape);
      for (const Recipe& recipe : plan) {
        if (judged->second || limit.is_reached() || !goes_on()) break;
        if (recipe.shape != shape) continue;
        loop_.run(prepare_case(judge_, {{make_call(recipe, judge_.contract())}}, {}, usable_cores()), Isolation::kNone);
      }
    }
  }

  void run_other_tunings(const std::vector<Shape>& given) {
    const std::int64_t configurations = loop_.counts().tunings;
    if (configurations <= 1 || judge_.device().can_time || !goes_on()) return;
    constexpr std::int64_t kMostBuilds = 72;
    const std::int64_t most_builds = judge_.compiles_for_each_shape() ? kMostBuilds / 3 : kMostBuilds;
    TuningPlan plan = plan_tunings(configurations, most_builds, judge_.contract(), given, options_.seed);
    if (!plan.is_whole) {
      const std::string reason =
          fmt::format("its autotuner's {} share {} builds; --shape tries each of them", configurations, most_builds);
      result_.not_tried.push_back({Omission::Kind::kFeature, "some configurations", reason, false});
    }
    run_plan(std::move(plan.recipes), false);
  }

  void run_first_calls() {
    if (!options_.shapes.empty() || judge_.sanitizer()) return;
    std::vector<Case> cases = overlapped_first_calls(judge_.contract(), options_.seed);
    // PyTorch protects a graph's memory only if it made the graph.
    if (!judge_.convention().is_python) cases = joined({cases, outgrown_graphs(judge_.contract(), options_.seed)});
    for (Case& calls : cases) run(prepare_case(judge_, std::move(calls), triage_.known()), Isolation::kNewProcess);
  }

  void run_large_sizes(const Effort& effort) {
    const Contract& contract = judge_.contract();
    std::vector<LargeRecipe> plan =
        plan_named_large_sizes(contract, shapes_held(named_shapes(contract, options_), contract, false), options_.seed);
    if (options_.tries_large_sizes && options_.shapes.empty() && goes_on() && !judge_.compiles_for_each_shape()) {
      const std::vector<Shape> compared = options_.compared_shapes ? options_.compared_shapes() : std::vector<Shape>();
      plan = joined({plan, plan_large_sizes(contract, effort.large,
                                            joined({large_neighbours(contract, effort.most_elements), compared}),
                                            options_.seed)});
    }
    for (std::size_t i = 0; i < plan.size() && goes_on(); ++i) {
      if (options_.progress) options_.progress(fmt::format("large sizes, now {}", to_string(plan[i].shape)));
      if (large_.run(plan[i])) stop_if_due(Symptom::kWrongOutput);
    }
  }

  // Last, since an input that the kernel never promised to take may leave it in any state.
  void probe_outside_the_contract() {
    if (!goes_on() || options_.is_short) return;
    if (options_.progress) options_.progress("trying inputs outside the contract");
    probe_outside(judge_, triage_, options_.shapes, options_.seed);
    triage_.revise_diagnoses();
  }

  // A path that cannot run here, or a GPU that is gone, undoes a pass but not a fault that is already known.
  bool survives(const CannotCheck& error) {
    result_.stopped_because = error.what();
    return std::ranges::any_of(triage_.findings().distinct, &Finding::in_contract);
  }

  CheckResult finish() {
    result_.add(loop_.counts());
    result_.add(large_.counts());
    result_.unexamined = triage_.take_unexamined();
    result_.findings = triage_.findings().distinct;
    result_.variants = triage_.findings().variants;
    if (!options_.is_short) result_.require_shapes(named_shapes(judge_.contract(), options_), judge_.contract());
    return std::move(result_);
  }

 private:
  bool goes_on() const { return result_.stopped_because.empty(); }

  bool examine(Failure failure, const History& history) {
    return failure.call().spread ? large_.examine(std::move(failure)) : triage_.examine(std::move(failure), history);
  }

  void run_on_few_shapes() {
    const Effort effort = judge_.device().effort_for(judge_.convention());
    std::vector<Recipe> plan = make_plan_on_few_shapes(without_huge_shapes(judge_.contract()), effort, options_.seed,
                                                       judge_.shapes().tokens_are_free());
    deal_tunings(plan, loop_.counts().tunings, joined({{common_shape(judge_.contract())}, judge_.contract().shapes}));
    const std::string reason =
        fmt::format("it compiles or tunes itself for each shape, so the plan kept to {} shapes{}; --shape tries others",
                    judge_.shapes().set_ups_of(plan), judge_.shapes().tokens_are_free() ? ", with many N at each" : "");
    result_.not_tried.push_back({Omission::Kind::kFeature, "sweeps of sizes", reason, false});
    run_plan(std::move(plan), false);
  }

  void show_progress(std::size_t done, std::size_t total) const {
    constexpr std::size_t kOneIn = 16;
    if (options_.progress && done % kOneIn == 0)
      options_.progress(
          fmt::format("{}% of the plan, {} found", 100 * done / total, triage_.findings().distinct.size()));
  }

  void run(PreparedCase prepared, Isolation isolation) {
    if (goes_on()) stop_if_due(loop_.run(std::move(prepared), isolation).value_or(Symptom::kNone));
  }

  void stop_if_due(Symptom symptom) {
    if (symptom == Symptom::kNone || triage_.findings().distinct.empty()) return;
    if (loop_.work_lost() > kMostWorkLost) result_.stopped_because = "too many calls crashed or hung";
    if (judge_.shapes().is_overdrawn())
      result_.stopped_because = "it has failed, and compiles or tunes itself for each shape";
    if (options_.fail_fast) result_.stopped_because = "--fail-fast was given";
  }

  Judge& judge_;
  const CheckOptions& options_;
  Triage triage_;
  RunLoop loop_;
  LargeRun large_;
  CheckResult result_;
};

}  // namespace

CheckResult check(Judge& judge, const CheckOptions& options) {
  const Stopwatch stopwatch;
  const Contract contract = without_huge_shapes(judge.contract());
  const std::vector<Shape> inside = shapes_held(options.shapes, judge.contract(), true);

  const Effort effort = judge.device().effort_for(judge.convention());

  Check check(judge, options);
  try {
    check.replay_saved();
    check.run_given();
    std::vector<Recipe> plan = options.shapes.empty() ? make_plan(contract, effort, options.seed)
                                                      : make_plan_for(inside, contract, effort, options.seed);
    if (options.is_short) plan = shortened(std::move(plan), contract.smallest_shape());
    check.run_plan(plan, options.shapes.empty());
    check.run_unplanned();
    check.run_other_tunings(inside);
    check.look_for_a_plain_pass(plan);
    check.run_first_calls();
    if (!options.is_short) check.run_large_sizes(effort);
    check.probe_outside_the_contract();
  } catch (const CannotCheck& error) {
    if (!check.survives(error)) throw;
  }
  CheckResult result = check.finish();
  result.seconds = stopwatch.seconds();
  return result;
}

CheckResult replay(Judge& judge, const Case& saved) {
  const Stopwatch stopwatch;
  CheckResult result;
  RunLoop loop(judge, [&](Failure failure, const History&) {
    failure.calls = saved;
    std::optional<Finding> finding;
    if (!failure.call().spread) {
      finding = describe_failure(judge, std::move(failure));
    } else if (std::optional<SizeFinding> found = explain_size(judge, failure, {})) {
      finding = std::move(found->finding);
    } else {
      result.unexamined.add({1, failure.call().shape()});
    }
    if (finding) result.findings.push_back(std::move(*finding));
    return finding.has_value();
  });
  loop.run(prepare_case(judge, saved), Isolation::kNewProcess);
  result.add(loop.counts());
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace fp4check
