#include "properties/outside.hpp"

#include "harness/contract/breaches.hpp"
#include "properties/cases/plan.hpp"

namespace fp4check {
namespace {

class OutsideProber {
 public:
  OutsideProber(Lab& lab, Triage& triage, std::uint64_t seed)
      : lab_(lab), triage_(triage), contract_(lab.contract()), dimensions_(contract_), drawer_(contract_, seed) {
    for (const Shape& shape : {Shape{128, 1024, 2}, Shape{32, 256, 1}}) usual_.push_back(dimensions_.snap(shape));
  }

  void shapes() {
    const Shape base = usual_.front();
    const std::int64_t m = contract_.m_multiple;
    const std::int64_t k = contract_.k_multiple;
    try_shapes({{base.m + 2, base.k, base.l}, {base.m + 1, base.k, 1}, {m / 2, base.k, base.l}, {1, base.k, 1}},
               "m_multiple");
    const std::int64_t short_k = k > kBlockSize ? k - kBlockSize : k / 2;
    try_shapes({{base.m, short_k, base.l},
                {base.m, short_k, 1},
                {base.m, base.k + kBlockSize, base.l},
                {base.m, base.k + 2, 1},
                {base.m, base.k + 1, 1}},
               "k_multiple");
    const Shape least = dimensions_.snap({});
    if (contract_.max_m < kMaxM) try_shapes({{round_up(contract_.max_m + 1, m), least.k, 1}}, "max_m");
    if (contract_.max_k < kMaxK) try_shapes({{least.m, round_up(contract_.max_k + 1, k), 1}}, "max_k");
    if (contract_.max_l < kMaxL) try_shapes({{least.m, least.k, contract_.max_l + 1}}, "max_l");
  }

  void settings() {
    const std::int64_t alignment = contract_.alignment;
    try_each("layouts", {Role::kA, Role::kSfa}, [](TensorPlacement& tensor) { tensor.row_gap = 64; });
    try_each("layouts", {Role::kA},
             [](TensorPlacement& tensor) { tensor.order = {Axis::kRow, Axis::kColumn, Axis::kBatch}; });
    try_each("layouts", {Role::kB}, [](TensorPlacement& tensor) { tensor.broadcast = true; });
    try_each("alignment", {Role::kA, Role::kB, Role::kSfa},
             [alignment](TensorPlacement& tensor) { tensor.alignment = alignment > 1 ? 1 : alignment; });
    for (const Tiling tiling : Contract().scale_layouts) {
      try_each("scale_layouts", {Role::kSfa, Role::kSfb},
               [tiling](TensorPlacement& tensor) { tensor.tiling = tiling; });
    }
    try_edit("scale_padding", [this](Call& call) {
      call.placement.poisons(Padding::kTileSlots) = true;
      for (const Role role : kScaleRoles) call.placement[role].tiling = contract_.scale_layouts.back();
    });
    for (const OutputType output : Contract().outputs)
      try_edit("outputs", [output](Call& call) { call.problem.output = output; });
    try_edit("alpha", [](Call& call) { call.problem.alpha = 0.5; });
    try_edit("max_scale", [](Call& call) {
      call.problem =
          make_problem(call.problem.shape, {Pattern::kLargeScales, AlphaKind::kOne, call.problem.output}, {});
    });
    if (!lab_.on_gpu()) return;
    for (const Launch launch : {Launch::kLateInputs, Launch::kGraph})
      try_edit("streams", [launch](Call& call) { call.launch = launch; });
  }

  // An empty key stands for any.
  void try_shapes(const std::vector<Shape>& shapes, std::string_view key) {
    constexpr std::int64_t kMostElements = 1 << 26;
    for (const Shape& shape : shapes) {
      if (!within_limits(shape, contract_.b_rows) || (!key.empty() && shape.elements() > kMostElements)) continue;
      for (const Pattern pattern : {Pattern::kTame, Pattern::kComb}) {
        // Twice at the same addresses: what has to be padded is often copied, and the copy kept.
        Case sequence{{draw(shape, pattern), draw(shape, pattern)}};
        if (examine(key, std::move(sequence), draw(dimensions_.snap(shape), pattern))) return;
      }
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
    if (lab_.on_gpu()) recipe.placement.shared_memory = Poison::kNan;
    Call call = make_call(recipe, contract_);
    triage_.known().steer(call);
    return call;
  }

  bool try_edit(std::string_view key, const std::function<void(Call&)>& edit) {
    if (contains(noted_, key) && key != "streams") return true;
    for (const Shape& shape : usual_) {
      const Call inside = draw(shape, Pattern::kComb);
      Call call = inside;
      edit(call);
      match_broadcasts(call);
      if (examine(key, {{std::move(call)}}, inside)) return true;
    }
    return false;
  }

  void try_each(std::string_view key, std::initializer_list<Role> roles,
                const std::function<void(TensorPlacement&)>& edit) {
    for (const Role role : roles) {
      if (try_edit(key, [&](Call& call) { edit(call.placement[role]); })) return;
    }
  }

  bool can_be_asked(const Call& call) const {
    return lab_.protocol() == Protocol::kNative ||
           (call.problem.alpha == 1 && call.problem.shape.k % kElementsPerByte == 0 &&
            std::ranges::all_of(kScaleRoles,
                                [&call](Role role) { return call.placement[role].tiling == Tiling::kLinear; }));
  }

  // Returns whether it gave a note. `inside` is a like call that keeps to the contract.
  bool examine(std::string_view key, Case sequence, const Call& inside) {
    const std::vector<std::string_view> keys = breaches(sequence.calls.back(), contract_);
    if (keys.empty() || (!key.empty() && keys != std::vector{key}) || !can_be_asked(sequence.calls.back()))
      return false;
    if (triage_.known().would_crash(inside)) return false;
    if (!gives_note(std::move(sequence), inside)) return false;
    noted_.push_back(key);
    return true;
  }

  // A kernel that does not even build for the input has not been silent.
  Trial experiment(const Case& sequence, bool impatient) {
    const Experiments experiments(lab_, impatient,
                                  [this](const Call& call) { return triage_.known().excuse_for(call, contract_); });
    return lab_.run(sequence);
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

  Lab& lab_;
  Triage& triage_;
  const Contract& contract_;
  Dimensions dimensions_;
  RecipeDrawer drawer_;
  std::vector<Shape> usual_;
  std::vector<std::string_view> noted_;
};

}  // namespace

void probe_outside(Lab& lab, Triage& triage, std::uint64_t seed) {
  OutsideProber prober(lab, triage, seed);
  prober.shapes();
  prober.settings();
}

void probe_outside_shapes(Lab& lab, Triage& triage, const std::vector<Shape>& shapes, std::uint64_t seed) {
  OutsideProber prober(lab, triage, seed);
  for (const Shape& shape : shapes) prober.try_shapes({shape}, "");
}

}  // namespace fp4check
