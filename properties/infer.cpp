#include "properties/infer.hpp"

#include "harness/contract/breaches.hpp"
#include "harness/contract/keys.hpp"
#include "properties/cases/plan.hpp"
#include "properties/judge.hpp"
#include "properties/large/large_plan.hpp"
#include "properties/large/spreading.hpp"
#include "properties/prefetcher.hpp"
#include "properties/returned_types.hpp"
#include "properties/run_loop.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

// Sizes are capped at one tile too, since a fault at a large size must not block the other keys.
Contract narrowest(const Contract& known, const Shape& tile, const Formats& pair) {
  Contract contract{.device = known.device,
                    .m_multiple = tile.m,
                    .k_multiple = tile.k,
                    .b_rows = known.b_rows,
                    .operands = {pair},
                    .n_multiple = tile.n};
  for (const ContractKey& key : contract_keys()) {
    if (key.narrow) key.narrow(contract);
  }
  return contract;
}

// There are several, since a kernel may take no linear scales, no fp16 output, or only whole tiles of another size.
// The formats that the kernel names come first.
std::vector<Contract> starting_points(const Contract& known) {
  std::vector<Contract> starts;
  const auto add = [&](const Shape& tile, const Formats& pair, Accumulator accumulator) {
    for (const OutputType output : Contract().outputs) {
      for (const Tiling tiling : Contract().scale_layouts) {
        Contract& contract = starts.emplace_back(narrowest(known, tile, pair));
        contract.accumulate = accumulator;
        contract.outputs = {output};
        contract.scale_layouts = {tiling};
        // Its two scale tensors may have no layout in common.
        if (!pair.b->has_scales || tiling == Tiling::k8x4) continue;
        starts.push_back(contract);
        starts.back().sfb_layouts = {tiling == Tiling::kLinear ? Tiling::k128x4 : Tiling::kLinear};
      }
    }
  };
  const Shape usual{128, 256, 1, known.n_multiple};
  for (Shape tile : {usual, known.smallest_shape(), Shape{256, 1024, 1}, Shape{384, 768, 1}, Shape{16, 64, 1}}) {
    tile.n = known.n_multiple;
    add(tile, known.operands.front(), Accumulator::kFp16);
  }
  add(usual, known.operands.front(), Accumulator::kBf16);
  for (const Formats& pair : all_pairs()) {
    if (pair != known.operands.front()) add(usual, pair, Accumulator::kFp16);
  }
  return starts;
}

class Search {
 public:
  Search(Runner& runner, std::uint64_t seed, const std::function<void(std::string_view)>& on_key)
      : runner_(runner), seed_(seed), on_key_(on_key) {}

  bool start(const Contract& known) {
    on_key_("a first contract");
    for (const Contract& contract : starting_points(known)) {
      best_ = askable(contract);
      if (!first_failure(best_, nullptr)) return true;
    }
    return false;
  }

  void widen_all(const Contract& known) {
    // Spare rows of b show only in the batch stride, so b_rows is settled together with the first step of L.
    if (!try_step(contract_key("max_l"), [](Contract& c) { c.max_l = 2; }))
      try_step(contract_key("b_rows"), [](Contract& c) { c.max_l = 2, c.b_rows = c.b_rows == 1 ? 128 : 1; });
    // A fault that needs two keys at once costs the later one, so those that matter most come first. The limits come
    // twice, since smaller multiples let them end closer to the size that fails.
    for (const ContractKey* key :
         keys_starting_with({"max_k", "max_m", "max_l", "max_n", "k_multiple", "m_multiple", "n_multiple", "max_k",
                             "max_m", "max_scale", "min_scale", "outputs", "scale_layouts", "layouts", "alignment",
                             "alpha", "output_roundings", "operands", "scale_exponents"})) {
      std::visit([&](const auto& how) { this->widen(*key, how); }, key->widening);
    }
    for (const Shape& shape : known.shapes)
      try_step(contract_key("shapes"), [shape](Contract& c) { c.shapes.push_back(shape); });
  }

  // The short plans can miss what the whole one finds, so steps are taken back until that passes.
  std::optional<Contract> confirmed() {
    on_key_("the whole check");
    thorough_ = true;
    while (const std::optional<Case> failing = first_failure(best_, nullptr)) {
      const auto leaves_it_out = [&](const Contract& earlier) {
        return !breaches(failing->calls.back(), earlier).empty() ||
               !Judge(runner_, earlier).run(*failing, Isolation::kNewProcess).failed();
      };
      while (!steps_.empty() && !leaves_it_out(steps_.back())) steps_.pop_back();
      if (steps_.empty()) return std::nullopt;
      best_ = steps_.back();
      steps_.pop_back();
    }
    return best_;
  }

  // Each large shape that fails halves the limit of its longest axis.
  Contract within_large_sizes() {
    on_key_("large sizes");
    while (const std::optional<Shape> shape = first_large_failure()) {
      const Dimension axis = longest_axis(*shape, best_);
      Size& most = axis.size == &Shape::m ? best_.max_m : (axis.size == &Shape::l ? best_.max_l : best_.max_n);
      if (std::exchange(most, axis.at_or_below((*shape).*axis.size / 2)) <= axis.least) break;
    }
    return best_;
  }

 private:
  std::optional<Shape> first_large_failure() {
    Judge judge(runner_, best_);
    const Experiments experiments(judge, false, {});
    for (const LargeRecipe& recipe :
         plan_large_sizes(best_, judge.device().effort_for(judge.convention()).large, {}, seed_)) {
      if (judge.run(spread_over(recipe.shape, recipe.settings, recipe.work, best_)).failed()) return recipe.shape;
    }
    return std::nullopt;
  }

  // A function that picks its own output type has whichever it picks.
  Contract askable(Contract contract) {
    if (!runner_.source().convention.takes_output_type) contract.outputs = Contract().outputs;
    return learn_returned_types(runner_, runner_.source().convention.expressible_part(contract));
  }

  // With `passed` given, calls that it already covers are left out.
  std::optional<Case> first_failure(const Contract& contract, const Contract* passed) {
    Effort effort = runner_.device().effort_for(runner_.source().convention);
    if (!thorough_)
      effort = {effort.suite_elements / 16, effort.random_cases / 16, effort.typical_elements / 2, 1, false};
    // The pairs that have passed need no second look when another is added.
    Contract planned = contract;
    if (passed != nullptr && passed->operands != contract.operands)
      std::erase_if(planned.operands, [passed](const Formats& pair) { return contains(passed->operands, pair); });
    const std::vector<Recipe> plan = make_plan(planned, effort, seed_);
    Judge judge(runner_, contract);
    judge.set_impatient(!thorough_);
    std::optional<Case> failing;
    RunLoop loop(judge, [&](Failure failure, const History&) {
      judge.require_working_device();
      // A timeout that does not come again must not narrow the contract.
      if (failure.trial.symptom == Symptom::kHang && !judge.run(failure.calls).failed()) return false;
      failure.calls.calls.resize(failure.trial.call + 1);
      failing = std::move(failure.calls);
      return true;
    });
    Prefetcher prefetcher(judge, plan);
    for (std::size_t i = 0; i < plan.size(); ++i) {
      for (PreparedCase& prepared : prefetcher.next()) {
        const auto is_covered = [passed](const Call& call) { return breaches(call, *passed).empty(); };
        if (passed != nullptr && std::ranges::all_of(prepared.calls.calls, is_covered)) continue;
        loop.run(std::move(prepared), Isolation::kNone);
        if (failing) return failing;
      }
    }
    return std::nullopt;
  }

  // Keeps the step if it changes the contract and the kernel still passes.
  bool try_step(const ContractKey& key, const ContractEdit& step) {
    Contract wider = best_;
    step(wider);
    wider = askable(wider);
    if (wider == best_) return false;
    on_key_(key.name);
    last_failure_ = first_failure(wider, key.is_breached ? &best_ : nullptr);
    if (last_failure_) return false;
    steps_.push_back(std::exchange(best_, wider));
    return true;
  }

  void widen(const ContractKey& key, const EachStep& how) {
    for (const ContractEdit& step : how.steps) try_step(key, step);
  }

  void widen(const ContractKey& key, const StepsInOrder& how) {
    for (const ContractEdit& step : how.steps) {
      if (!try_step(key, step)) return;
    }
  }

  // The widest comes first, since most kernels pass it.
  void widen(const ContractKey& key, const Bisection& how) {
    std::size_t passes = 0;
    for (std::size_t fails = how.steps.size(), next = fails - 1; next > passes; next = (passes + fails) / 2)
      (try_step(key, how.steps[next]) ? passes : fails) = next;
  }

  void widen(const ContractKey& key, const Bisections& how) {
    for (const Bisection& bisection : how.each) widen(key, bisection);
  }

  void widen(const ContractKey& key, const Division& how) {
    if (try_step(key, [&](Contract& c) { c.*how.field = 1; })) return;
    for (const Size factor : {2, 3}) {
      while (best_.*how.field % factor == 0 && try_step(key, [&](Contract& c) { c.*how.field /= factor; })) {
      }
    }
  }

  // Each failure gives a size that the limit must stay under. Tries alternate between that size and a bisection.
  void widen(const ContractKey& key, const SizeLimit& how) {
    constexpr int kMostTries = 12;
    const Size multiple = best_.smallest_shape().*how.size;
    Size most = how.most;
    Size wanted = most;
    for (int t = 0; t < kMostTries && wanted > best_.*how.field; ++t) {
      if (try_step(key, [&](Contract& c) { c.*how.field = wanted; })) {
        if (wanted >= most) return;
      } else if (last_failure_) {
        most = (std::min(wanted, last_failure_->calls.back().problem.shape.*how.size) - 1) / multiple * multiple;
      }
      wanted = t % 2 == 0 ? most : std::min(most, round_up((best_.*how.field + most) / 2, multiple));
    }
  }

  Runner& runner_;
  std::uint64_t seed_;
  const std::function<void(std::string_view)>& on_key_;
  Contract best_;
  std::vector<Contract> steps_;  // Each earlier best.
  std::optional<Case> last_failure_;
  bool thorough_ = false;
};

}  // namespace

std::optional<Contract> infer_contract(Runner& runner, const Contract& known, std::uint64_t seed,
                                       bool tries_large_sizes,
                                       const std::function<void(std::string_view key)>& on_key) {
  Search search(runner, seed, on_key);
  if (!search.start(known)) return std::nullopt;
  search.widen_all(known);
  const std::optional<Contract> confirmed = search.confirmed();
  return confirmed && tries_large_sizes ? search.within_large_sizes() : confirmed;
}

}  // namespace fp4check
