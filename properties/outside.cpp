#include "properties/outside.hpp"

#include "harness/contract/breaches.hpp"
#include "harness/contract/keys.hpp"
#include "properties/cases/few_shapes.hpp"
#include "properties/cases/plan.hpp"

namespace fp4check {
namespace {

class OutsideProber {
 public:
  OutsideProber(Judge& judge, Triage& triage, std::uint64_t seed)
      : judge_(judge), triage_(triage), contract_(judge.contract()), dimensions_(contract_), drawer_(contract_, seed) {
    for (const Shape& shape : {Shape{128, 1024, 2}, Shape{32, 256, 1}}) usual_.push_back(dimensions_.snap(shape));
  }

  void try_each_key() {
    if (judge_.compiles_for_each_shape()) {
      usual_ = {common_shape(contract_)};
      judge_.shapes().leave_at_most(2);  // Notes decide nothing.
    }
    for (const ContractKey* key : keys_in_breach_order()) {
      if (key->shapes_outside) try_shapes(key->shapes_outside(usual_.front(), contract_), key->name);
      for (const CallEdit& edit : key->edits_outside) {
        if (try_edit(key->name, edit)) break;
      }
    }
    // The table cannot hold these two: one needs a value pattern, and the other a GPU and a note for each launch.
    try_edit("max_scale", [](Call& call, const Contract&) {
      call.problem =
          make_problem(call.problem.shape,
                       {Pattern::kLargeScales, AlphaKind::kOne, call.problem.output, 0, call.problem.formats()}, {});
    });
    if (!judge_.device().has_streams) return;
    for (const Launch launch : {Launch::kLateInputs, Launch::kGraph})
      try_edit("streams", [launch](Call& call, const Contract&) { call.launch = launch; });
  }

  // Stops at the first note. With an empty key, the shapes may breach any keys and have any size.
  void try_shapes(const std::vector<Shape>& shapes, std::string_view key) {
    constexpr std::int64_t kMostElements = 1 << 26;
    for (const Shape& shape : shapes) {
      if (needs_spreading(shape, contract_.b_rows) || (!key.empty() && shape.terms() > kMostElements)) continue;
      if (!key.empty() && !judge_.affords(shape, contract_.operands.front())) continue;
      for (const Pattern pattern : {Pattern::kTame, Pattern::kComb}) {
        // Two calls at the same addresses, since a kernel that pads its inputs often keeps the padded copy.
        Case sequence{{draw(shape, pattern), draw(shape, pattern)}};
        if (examine(key, std::move(sequence), draw(dimensions_.snap(shape), pattern))) return;
      }
      if (!key.empty() && judge_.compiles_for_each_shape()) return;
    }
  }

 private:
  // Unguarded, since the question is whether a wrong answer goes unnoticed.
  Call draw(const Shape& shape, Pattern pattern) {
    Recipe recipe{
        shape, {pattern, AlphaKind::kOne, contract_.outputs.front(), drawer_.rng().next()}, plain_placement(contract_)};
    recipe.placement.poisoned.fill(true);
    recipe.placement.poisons(Padding::kTileSlots) = !contract_.zero_scale_padding;
    for (const Role role : kInputRoles) recipe.placement[role].poison = Poison::kNan;
    if (judge_.device().has_shared_memory) recipe.placement.shared_memory = Poison::kNan;
    Call call = make_call(recipe, contract_);
    judge_.convention().fit(call.problem);
    triage_.known().steer(call);
    return call;
  }

  bool try_edit(std::string_view key, const CallEdit& edit) {
    for (const Shape& shape : usual_) {
      const Call inside = draw(shape, Pattern::kComb);
      Call call = inside;
      edit(call, contract_);
      match_broadcasts(call);
      if (examine(key, {{std::move(call)}}, inside)) return true;
    }
    return false;
  }

  // Returns whether it gave a note. `inside` is a similar call that keeps to the contract.
  bool examine(std::string_view key, Case sequence, const Call& inside) {
    const std::vector<std::string_view> keys = breaches(sequence.calls.back(), contract_);
    if (keys.empty() || (!key.empty() && keys != std::vector{key}) ||
        !judge_.convention().can_express(sequence.calls.back()))
      return false;
    return !triage_.known().would_crash(inside) && gives_note(std::move(sequence), inside);
  }

  // A kernel that does not build for this input has given no wrong answer, so the check goes on.
  Trial experiment(const Case& sequence, bool impatient) {
    const Experiments experiments(judge_, impatient,
                                  [this](const Call& call) { return triage_.known().excuse_for(call, contract_); });
    return judge_.run(sequence);
  }

  bool gives_note(Case sequence, const Call& inside) {
    Trial trial = experiment(sequence, true);  // A hang here fails nothing, so it is not worth a whole timeout.
    const bool said_so =
        trial.symptom == Symptom::kError || (trial.symptom == Symptom::kRefusal && !trial.wrote_outputs);
    // What also goes wrong inside the contract has been reported there.
    if (!trial.failed() || said_so || experiment({{inside}}, false).symptom == trial.symptom) return false;
    triage_.examine_outside({std::move(sequence), std::move(trial)});
    return true;
  }

  Judge& judge_;
  Triage& triage_;
  const Contract& contract_;
  Dimensions dimensions_;
  RecipeDrawer drawer_;
  std::vector<Shape> usual_;
};

}  // namespace

void probe_outside(Judge& judge, Triage& triage, const std::vector<Shape>& shapes, std::uint64_t seed) {
  OutsideProber prober(judge, triage, seed);
  if (shapes.empty() && judge.device().probes_outside_contract) prober.try_each_key();
  for (const Shape& shape : shapes) {
    // A kernel that knows nothing of tokens is never handed any.
    if (!judge.contract().allows(shape) && (shape.n == 1 || judge.contract().has_tokens()))
      prober.try_shapes({shape}, "");
  }
}

}  // namespace fp4check
