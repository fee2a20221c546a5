#include "properties/infer.hpp"

#include <bit>

#include "harness/contract/breaches.hpp"
#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/lab.hpp"
#include "properties/prefetcher.hpp"
#include "properties/run_loop.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;
using Edit = std::function<void(Contract&)>;

// What a contract can least ask. Sizes are capped too, since a fault at a large one must not block the other keys.
Contract narrowest(const Contract& known) {
  Contract contract;
  contract.device = known.device;
  contract.accumulate = Accumulator::kFp16;
  contract.m_multiple = contract.max_m = 128;
  contract.k_multiple = contract.max_k = 256;
  contract.max_l = 1;
  contract.alignment = kRoomyAlignment;
  contract.layouts = {LayoutKind::kDense};
  contract.scale_layouts = {Tiling::kLinear};
  contract.zero_scale_padding = true;
  contract.outputs = {OutputType::kF16};
  contract.alpha = contract.streams = false;
  contract.max_scale = 1;
  return contract;
}

// Where to begin: a kernel may take no linear scales, no fp16, only whole tiles of another size, or a tall b.
std::vector<Contract> starting_points(const Contract& known) {
  std::vector<Contract> starts;
  const Shape own{known.m_multiple, known.k_multiple, 1};
  for (const Shape& tile : {Shape{128, 256, 1}, own, Shape{256, 1024, 1}, Shape{384, 768, 1}, Shape{16, 64, 1}}) {
    for (const OutputType output : Contract().outputs) {
      for (const Tiling tiling : Contract().scale_layouts) {
        Contract contract = narrowest(known);
        contract.m_multiple = contract.max_m = tile.m;
        contract.k_multiple = contract.max_k = tile.k;
        contract.outputs = {output};
        contract.scale_layouts = {tiling};
        contract.b_rows = known.b_rows;
        starts.push_back(contract);
      }
    }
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
      best_ = expressible_part(contract, runner_.source().protocol);
      if (!first_failure(best_, nullptr)) return true;
    }
    return false;
  }

  void widen_all(const Contract& known) {
    // A tall b shows only in the batch stride, so it is settled together with L.
    const bool batches = widen("max_l", [](Contract& c) { c.max_l = 2; });
    if (!batches) widen("b_rows", [](Contract& c) { c.max_l = 2, c.b_rows = c.b_rows == 1 ? 128 : 1; });
    widen_limit("max_k", &Contract::max_k, &Shape::k, best_.k_multiple, kMaxK);
    widen_limit("max_m", &Contract::max_m, &Shape::m, best_.m_multiple, kMaxM);
    widen_limit("max_l", &Contract::max_l, &Shape::l, 1, kMaxL);
    widen_divisor("k_multiple", &Contract::k_multiple);
    widen_divisor("m_multiple", &Contract::m_multiple);
    widen_limit("max_k", &Contract::max_k, &Shape::k, best_.k_multiple, kMaxK);
    widen_limit("max_m", &Contract::max_m, &Shape::m, best_.m_multiple, kMaxM);
    widen_scale();
    const Contract full;
    widen_list("outputs", &Contract::outputs, full.outputs);
    widen_list("scale_layouts", &Contract::scale_layouts, full.scale_layouts);
    widen_list("layouts", &Contract::layouts, full.layouts);
    widen_divisor("alignment", &Contract::alignment);
    widen("alpha", [](Contract& c) { c.alpha = true; });
    for (const Accumulator next : {Accumulator::kFp32, Accumulator::kExact}) {
      if (!widen("accumulate", [next](Contract& c) { c.accumulate = next; })) break;
    }
    widen("scale_padding", [](Contract& c) { c.zero_scale_padding = false; });
    widen("b_rows", [](Contract& c) { c.b_rows = 1; });
    widen("streams", [](Contract& c) { c.streams = true; });
    widen("nan_scales", [](Contract& c) { c.nan_scales = true; });
    widen("signed_scales", [](Contract& c) { c.signed_scales = true; });
    for (const Shape& shape : known.shapes) widen("shapes", [shape](Contract& c) { c.shapes.push_back(shape); });
  }

  // The short plans can miss what the whole one finds, so steps are taken back until that passes.
  std::optional<Contract> confirmed() {
    on_key_("the whole check");
    thorough_ = true;
    while (const std::optional<Case> failing = first_failure(best_, nullptr)) {
      const auto leaves_it_out = [&](const Contract& earlier) {
        return !breaches(failing->calls.back(), earlier).empty() ||
               !Lab(runner_, earlier).run(*failing, Isolation::kNewProcess).failed();
      };
      while (!steps_.empty() && !leaves_it_out(steps_.back())) steps_.pop_back();
      if (steps_.empty()) return std::nullopt;
      best_ = steps_.back();
      steps_.pop_back();
    }
    return best_;
  }

 private:
  // With `passed` given, calls that it already covers are left out.
  std::optional<Case> first_failure(const Contract& contract, const Contract* passed) {
    Effort effort = default_effort(contract.device, runner_.source().protocol);
    if (!thorough_)
      effort = {effort.suite_elements / 16, effort.random_cases / 16, effort.typical_elements / 2, 1, false};
    const std::vector<Recipe> plan = make_plan(contract, effort, seed_);
    Lab lab(runner_, contract);
    lab.set_impatient(!thorough_);
    std::optional<Case> failing;
    RunLoop loop(lab, [&](Failure failure, const History&) {
      lab.require_working_device();
      // A timeout that does not come again must not narrow the contract.
      if (failure.trial.symptom == Symptom::kHang && !lab.run(failure.calls).failed()) return false;
      failure.calls.calls.resize(failure.trial.call + 1);
      failing = std::move(failure.calls);
      return true;
    });
    Prefetcher prefetcher(lab, plan);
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

  bool widen(std::string_view key, const Edit& edit) {
    Contract wider = best_;
    edit(wider);
    wider = expressible_part(wider, runner_.source().protocol);
    if (wider == best_) return false;
    on_key_(key);
    const bool judged_anew = wider.accumulate != best_.accumulate || wider.shapes != best_.shapes;
    last_failure_ = first_failure(wider, judged_anew ? nullptr : &best_);
    if (last_failure_) return false;
    steps_.push_back(std::exchange(best_, wider));
    return true;
  }

  // Each failure gives a size that the limit must stay under.
  void widen_limit(std::string_view key, Size Contract::* limit, Size Shape::* size, Size multiple, Size most) {
    constexpr int kMostTries = 12;
    Size wanted = most;
    for (int t = 0; t < kMostTries && wanted > best_.*limit; ++t) {
      if (widen(key, [&](Contract& c) { c.*limit = wanted; })) {
        if (wanted >= most) return;
      } else if (last_failure_) {
        most = (std::min(wanted, last_failure_->calls.back().problem.shape.*size) - 1) / multiple * multiple;
      }
      wanted = t % 2 == 0 ? most : round_up((best_.*limit + most) / 2, multiple);
      wanted = std::min(wanted, most);
    }
  }

  void widen_divisor(std::string_view key, Size Contract::* member) {
    if (widen(key, [member](Contract& c) { c.*member = 1; })) return;
    for (const Size factor : {2, 3}) {
      while (best_.*member % factor == 0 && widen(key, [=](Contract& c) { c.*member /= factor; })) {
      }
    }
  }

  void widen_scale() {
    int passes = kScaleOne.bits;
    for (int fails = kScaleMax.bits + 1, next = kScaleMax.bits; next > passes; next = (passes + fails) / 2) {
      const double scale = decode(E4m3{static_cast<std::uint8_t>(next)});
      (widen("max_scale", [scale](Contract& c) { c.max_scale = scale; }) ? passes : fails) = next;
    }
  }

  template <typename Value>
  void widen_list(std::string_view key, std::vector<Value> Contract::* member, const std::vector<Value>& all) {
    for (const Value value : all) {
      if (contains(best_.*member, value)) continue;
      widen(key, [=](Contract& c) { (c.*member).insert(std::ranges::upper_bound(c.*member, value), value); });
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
                                       const std::function<void(std::string_view key)>& on_key) {
  Search search(runner, seed, on_key);
  if (!search.start(known)) return std::nullopt;
  search.widen_all(known);
  return search.confirmed();
}

}  // namespace fp4check
