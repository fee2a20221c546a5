#include "fuzz/hunt.hpp"

#include <set>

#include "fuzz/budget.hpp"
#include "fuzz/dispatch.hpp"
#include "fuzz/investigator.hpp"
#include "fuzz/mutator.hpp"
#include "properties/run_loop.hpp"

namespace fp4check::fuzz {
namespace {

using Size = std::int64_t;

// Inputs are drawn a fixed number ahead of the one that runs, so that the threads' timing changes nothing.
constexpr std::size_t kBatch = 32;
constexpr std::size_t kMostPaths = 32;

std::vector<Shape> listed_shapes(const Contract& contract, const HuntOptions& options) {
  std::vector<Shape> shapes = contract.shapes;
  std::ranges::copy_if(options.shapes, std::back_inserter(shapes),
                       [&contract](const Shape& shape) { return contract.allows(shape); });
  return shapes;
}

Budget budget_for(const Judge& judge, const HuntOptions& options) {
  const Contract& contract = judge.contract();
  const auto cost = [&contract](const Shape& shape) {
    return cost_of({{Step{{.shape = shape, .placement = plain_placement(contract)}}}});
  };
  const Size smallest = cost(Dimensions(contract).snap({}));
  const Device::HuntSizes& sizes = judge.device().hunt;
  const Size unit = std::max(sizes.small_elements, 4 * smallest);
  Size most = std::max(sizes.most_elements, sizes.most_times_smallest * smallest);
  if (!sizes.outgrows_listed_shapes) return {unit, most};
  for (const Shape& shape : listed_shapes(contract, options)) most = std::max(most, cost(shape) * 9 / 4);
  return {unit, most};
}

class Hunt {
 public:
  Hunt(Judge& judge, Ledger& ledger, const HuntOptions& options)
      : judge_(judge),
        ledger_(ledger),
        options_(options),
        budget_(budget_for(judge, options)),
        mutator_(judge.contract(), options.stream, options.earlier.drawn, 16 * budget_.unit()),
        pool_(mutator_.rng().next()),
        investigator_(judge, ledger),
        loop_(judge, std::bind_front(&Hunt::examine, this), options.shapes),
        drawn_(options.earlier.drawn),
        prefetcher_(judge, options.cores) {}

  void run() {
    keep();  // A corpus that cannot be written should not cost an hour to find out.
    replay();
    run_given_shapes();
    choose_first_inputs();
    while (!is_over()) {
      while (ahead_.size() < judge_.device().hunt.batches_ahead * kBatch) order_batch();
      const Input input = std::move(ahead_.front());
      ahead_.pop_front();
      for (PreparedCase& prepared : prefetcher_.next()) {
        if (!is_over()) explore_if_new(input, run(input, std::move(prepared)));
      }
      if (unresumed_ > 0) --unresumed_;
      if (since_flush_.seconds() > 0.05) flush();
      if (since_keep_.seconds() > std::clamp(age_.seconds() / 2, 1.0, 30.0)) keep();
    }
    flush();
    keep();
  }

  void flush() {
    total_cases_ += loop_.counts().cases;
    loop_.counts().unexamined.add(investigator_.take_unexamined());
    ledger_.add(std::exchange(loop_.counts(), {}), std::exchange(dispatch_, {}), std::exchange(new_marks_, {}));
    since_flush_ = {};
  }

 private:
  bool is_over() {
    return ledger_.stopped() || (options_.most_cases && total_cases_ + loop_.counts().cases >= *options_.most_cases);
  }

  void keep() {
    if (!options_.keep) return;
    InputFile file{drawn_ + 1, pool_.inputs()};
    file.inputs.insert(file.inputs.end(), set_aside_.begin(), set_aside_.end());
    // The last run's inputs are not in the pool until they have run again, so until then they are saved as they were.
    if (unresumed_ > 0 || drawn_ == options_.earlier.drawn) file.inputs = options_.earlier.inputs;
    options_.keep(file);
    since_keep_ = {};
  }

  void replay() {
    for (std::size_t i = 0; i < options_.saved.size() && !ledger_.was_interrupted(); ++i) {
      replaying_ = i;
      loop_.replay(options_.saved[i], options_.cores);
    }
    replaying_.reset();
  }

  // These run whatever the budget, since the user asked for them.
  void run_given_shapes() {
    judge_.set_unhurried(true);
    for (const Shape& shape : options_.shapes) {
      if (judge_.contract().allows(shape) && !ledger_.stopped()) run_now(mutator_.plain(shape));
    }
    judge_.set_unhurried(false);
  }

  // A few small inputs find the broad faults cheaply. Then come the last run's inputs, and the listed shapes, which
  // often have code of their own.
  void choose_first_inputs() {
    const Contract& contract = judge_.contract();
    for (std::size_t i = 0; i < 2 * kBatch; ++i) first_.push_back(mutator_.fresh());
    for (const Input& input : options_.earlier.inputs) {
      if (is_inside(input, contract) && cost_of(input) <= budget_.most()) {
        first_.push_back(mutator_.adopt(input));
      } else {
        set_aside_.push_back(input);
      }
    }
    unresumed_ = first_.size();
    std::vector<Shape> listed = listed_shapes(contract, options_);
    std::ranges::sort(listed, {}, [](const Shape& shape) { return std::pair(shape.elements(), shape); });
    for (const Shape& shape : listed) {
      Input input = mutator_.plain(shape);
      if (cost_of(input) <= budget_.most()) first_.push_back(std::move(input));
    }
  }

  Input draw() {
    ++drawn_;
    budget_.earn();
    if (!first_.empty()) {
      Input input = std::move(first_.front());
      first_.pop_front();
      return input;
    }
    while (true) {
      const std::shared_ptr<const Entry> parent =
          options_.guided && !mutator_.rng().one_in(4) ? pool_.choose() : nullptr;
      const Comparison* hint = parent && mutator_.rng().one_in(2) ? pool_.choose_hint(*parent) : nullptr;
      Input input = parent ? mutator_.mutate(parent->input, hint) : mutator_.fresh();
      if (budget_.spend(cost_of(input))) return input;
    }
  }

  void order_batch() {
    std::vector<Order> orders;
    const bool may_risk = can_afford_known_faults();
    for (std::size_t i = 0; i < kBatch; ++i) {
      const Input& input = ahead_.emplace_back(draw());
      orders.push_back({cost_of(input), [input, this] { return make_cases(input, judge_.contract()); },
                        may_risk && i % 2 == 0 ? nullptr : investigator_.known()});
    }
    prefetcher_.order(std::move(orders));
  }

  // Returns the shape of the last call and the kernels that it launched, unless it was not made.
  std::optional<Side> run(const Input& input, PreparedCase prepared) {
    // The case was prepared earlier, when there may have been more work to spare or fewer known faults.
    prepared.would_crash |= investigator_.known() && !can_afford_known_faults() &&
                            investigator_.known()->would_crash(prepared.calls.calls.back());
    std::optional<Side> side;
    loop_.run(std::move(prepared), Isolation::kNone, [&](const PreparedCase& made, const Trial& trial) {
      const Call& call = made.calls.calls[trial.call];
      const Trace& trace = trial.observation.trace;
      side = {call.problem.shape, names_.of(trace)};
      dispatch_.add(side->shape, side->kernels);
      if (!options_.guided) return;
      const Marks marks =
          marks_of(call, input.steps.back().recipe.values.pattern, made.prepared[trial.call], trial.observation);
      const bool passed = !trial.failed() && !trial.was_excused;
      std::ranges::copy(pool_.add(input, marks, trace.comparisons, passed), std::back_inserter(new_marks_));
    });
    return side;
  }

  std::optional<Side> run_now(const Input& input) {
    const KnownFaults known = investigator_.known() ? *investigator_.known() : KnownFaults();
    Case calls = std::move(make_cases(input, judge_.contract()).front());
    return run(input, prepare_case(judge_, std::move(calls), known, options_.cores));
  }

  bool can_afford_known_faults() const { return investigator_.can_afford_known_faults(loop_.work_lost()); }

  bool examine(Failure failure, const History& history) {
    if (ledger_.was_interrupted() && !replaying_) return true;  // The signal may have reached the worker.
    flush();
    const bool was_real = investigator_.examine(std::move(failure), history, replaying_, can_afford_known_faults());
    if (options_.fail_fast && ledger_.finding_count() > 0) ledger_.stop("--fail-fast was given");
    return was_real;
  }

  void explore_if_new(const Input& input, const std::optional<Side>& side) {
    const Recipe& last = input.steps.back().recipe;
    if (!options_.guided || !side || side->kernels.empty() || paths_.size() == kMostPaths) return;
    if (last.relation != Relation::kNone || last.shape != side->shape || !paths_.insert(side->kernels).second) return;
    const Size most = std::min(budget_.most(), std::max(256 * budget_.unit(), cost_of(input) * 9 / 4));
    const auto probe = [&](const Shape& shape) -> std::optional<std::vector<std::string>> {
      Input other{{input.steps.back()}};
      Recipe& recipe = other.steps.front().recipe;
      recipe.shape = shape;
      if (is_over() || !within_limits(shape, judge_.contract().b_rows) || cost_of(other) > most) return std::nullopt;
      fit_placement(recipe.placement, shape, judge_.contract());
      const std::optional<Side> seen = run_now(other);
      return seen ? std::optional(seen->kernels) : std::nullopt;
    };
    for (const Edge& edge : find_edges(*side, judge_.contract(), probe)) dispatch_.add(edge);
  }

  Judge& judge_;
  Ledger& ledger_;
  const HuntOptions& options_;
  Budget budget_;
  Mutator mutator_;
  Pool pool_;
  Investigator investigator_;
  RunLoop loop_;
  std::optional<std::size_t> replaying_;  // The index of the saved case.
  KernelNames names_;
  std::set<std::vector<std::string>> paths_;
  std::deque<Input> first_, ahead_;
  std::vector<Input> set_aside_;  // Earlier inputs that only another contract or a faster device can run.
  std::size_t unresumed_ = 0;
  Size drawn_, total_cases_ = 0;

  Stopwatch age_, since_flush_, since_keep_;

  // Not yet in the ledger.

  Dispatch dispatch_;
  std::vector<Mark> new_marks_;

  Prefetcher prefetcher_;  // Last, since its threads use the rest.
};

}  // namespace

void hunt(Judge& judge, Ledger& ledger, const HuntOptions& options) {
  Hunt job(judge, ledger, options);
  try {
    job.run();
  } catch (...) {
    job.flush();
    throw;
  }
}

}  // namespace fp4check::fuzz
