#include "properties/triage/known_faults.hpp"

#include <cmath>

#include <utility>
#include "properties/cases/recipe.hpp"
#include "properties/cases/resize.hpp"

namespace fp4check {
namespace {

using ModelKind = FaultModel::Kind;

std::int64_t tail_start(const Trigger& trigger, std::int64_t Shape::* size, const Shape& shape) {
  const auto rule = std::ranges::find(trigger.sizes, size, [](const SizeRule& one) { return one.dimension.size; });
  return rule == trigger.sizes.end() ? 0 : rule->tail_start(shape);
}

void give_slack(Call& call, Role role) {
  constexpr std::int64_t kWidestColumn = 64;  // Some hundreds of wider ones would reach past any slack.
  TensorPlacement& tensor = call.placement[role];
  tensor.guard = Guard::kNone;
  tensor.has_slack = true;
  tensor.far_axis.reset();  // Nothing is mapped between its slices.
  const Extents extents = extents_of(role, call.problem, call.placement);
  if (layout_of(tensor, extents).col_stride <= kWidestColumn) return;
  tensor.order = kUsualOrder;
  tensor.step = 1;
}

void repeat_first(Problem& problem, std::vector<std::int64_t> Selection::* axis) {
  Selection selection = select_all(problem.shape);
  std::ranges::fill(selection.*axis, 0);
  problem = select(problem, selection);
}

// The distance between neighbouring numbers of the output type, around `value`.
double spacing_at(double value, OutputType type) {
  const auto format = format_of(type);
  return std::ldexp(
      1.0, std::max(value == 0 ? format.min_exponent : std::ilogb(value), format.min_exponent) + 1 - format.precision);
}

bool lies_between(double value, double x, double y, double slack) {
  return value == x || value == y || (value >= std::min(x, y) - slack && value <= std::max(x, y) + slack);
}

double rounded_product(double sum, double alpha, OutputType type) {
  return decode(round_to_output(sum * alpha, type), type);
}

// What the faults that a call triggers would do to it.
class Prediction {
 public:
  Prediction(std::vector<std::shared_ptr<const KnownFault>> faults, const Call& call, const Contract& contract)
      : faults_(std::move(faults)),
        shape_(call.problem.shape),
        alpha_(call.problem.alpha),
        output_(call.problem.output),
        poison_(output_poison(call.placement[Role::kC].poison, output_)),
        rounding_(contract.rounding()) {
    const auto needs_terms = [](const auto& fault) {
      return fault->model.kind <= ModelKind::kNarrowSums || fault->model.is_slight_factor();
    };
    if (std::ranges::any_of(faults_, needs_terms)) terms_ = fast_row_terms(view_of(call.problem));
  }

  // Takes from a failed trial all that was predicted.
  void operator()(Trial& trial) const {
    if (trial.symptom != Symptom::kWrongOutput) {
      const auto ends_so = [&trial](const auto& fault) {
        return fault->model.kind == ModelKind::kSameEnding && fault->trigger.symptom == trial.symptom &&
               fault->model.ending == ending_signature(trial);
      };
      if (std::ranges::none_of(faults_, ends_so)) return;
      trial.observation.sanitizer.reset();
    }
    std::erase_if(trial.wrong, [&](std::int64_t index) {
      return std::ranges::any_of(faults_, [&](const auto& fault) { return predicts(*fault, trial, index); });
    });
    trial.symptom = trial.wrong.empty() ? Symptom::kNone : Symptom::kWrongOutput;
  }

 private:
  bool predicts(const KnownFault& fault, const Trial& trial, std::int64_t index) const {
    const FaultModel& model = fault.model;
    const auto [row, token, batch] = shape_.output_at(index);
    const auto start = [&](std::int64_t Shape::* size) { return tail_start(fault.trigger, size, shape_); };
    if (model.is_in_tails && (row < start(&Shape::m) || token < start(&Shape::n) || batch < start(&Shape::l)))
      return false;
    const OutputBits bits = trial.observation.outputs[index];
    const double got = decode(bits, output_);
    const Allowance& allowed = trial.allowances[index];
    // The allowed ends were rounded before the fault's factor or offset, and the output after it.
    const double slack = spacing_at(got, output_) + spacing_at(std::max(-allowed.low, allowed.high), output_) *
                                                        (model.kind == ModelKind::kFactor ? std::abs(model.number) : 1);
    switch (model.kind) {
      case ModelKind::kOutputRule: return follows(model.rule, terms_[index], got);
      case ModelKind::kNarrowSums:
        return narrow_sums_allow(static_cast<int>(model.number), terms_[index], alpha_, output_, got);
      case ModelKind::kUnwritten: return bits == poison_;
      case ModelKind::kFactor:
        if (model.number == 0) return got == 0;
        if (model.is_slight_factor()) return follows(rounded_product, terms_[index], got, model.number);
        return lies_between(got, allowed.low * model.number, allowed.high * model.number, slack);
      case ModelKind::kOffset: return lies_between(got, allowed.low + model.number, allowed.high + model.number, slack);
      default: return model.kind == ModelKind::kTailOutputs;
    }
  }

  // The rule is applied to both ends of what a sound kernel's sum may be.
  bool follows(OutputRule rule, const RowTerms& terms, double got, double factor = 1) const {
    double low = terms.sum;
    double high = low;
    if (rounding_.accumulator != Accumulator::kExact) {
      const Allowance sum = allowance_for(terms, {{rounding_.accumulator}, OutputType::kF32});
      int exponent = 0;
      const bool alpha_rounds = std::abs(std::frexp(alpha_, &exponent)) != 0.5F;
      const double slack = alpha_rounds ? std::ldexp(std::abs(low), 3 - rounding_.precision(output_)) : 0;
      low = sum.low - slack;
      high = sum.high + slack;
    }
    if (factor != 1) {  // It was measured on an fp32 output.
      low = low * factor - std::ldexp(std::abs(low), -22);
      high = high * factor + std::ldexp(std::abs(high), -22);
    }
    const double from_low = rule(low, alpha_, output_);
    const double from_high = rule(high, alpha_, output_);
    if (std::isnan(got)) return std::isnan(from_low) || std::isnan(from_high);
    return lies_between(got, from_low, from_high, 0);
  }

  std::vector<std::shared_ptr<const KnownFault>> faults_;
  Shape shape_;
  float alpha_;
  OutputType output_;
  OutputBits poison_;
  Rounding rounding_;
  std::vector<RowTerms> terms_;
};

}  // namespace

std::string ending_signature(const Trial& trial) {
  const Observation& seen = trial.observation;
  if (seen.sanitizer) return seen.sanitizer->cause;
  if (seen.detection) return seen.detection->cause;
  if (trial.symptom == Symptom::kStrayWrite) return std::string(name_of(seen.stray_write->role));
  return trial.symptom == Symptom::kCrash ? seen.message : "";
}

bool narrow_sums_allow(int bits, const RowTerms& terms, float alpha, OutputType type, double output) {
  constexpr auto kFp16 = format_of(OutputType::kF16);
  const bool has_fp16_range = bits == kFp16.precision;
  const double roundings = terms.count + 3.0;
  const double magnitude = terms.magnitude;
  const double growth = std::pow(1 + std::ldexp(1.0, 1 - bits), roundings);
  const double scaling = std::max(1.0F, std::abs(alpha));
  if (has_fp16_range && !std::isfinite(output)) return magnitude * growth * scaling > kFp16.max_finite;
  const double underflow = has_fp16_range ? roundings * scaling * spacing_at(0, OutputType::kF16) : 0;
  const double error = (growth - 1) * magnitude * std::abs(alpha) + underflow;
  const double answer = terms.sum * alpha;
  const auto stored = [type](double value) { return decode(round_to_output(value, type), type); };
  return lies_between(output, stored(answer - error), stored(answer + error), 0);
}

bool KnownFault::repair(Call& call) const {
  // It changes no value, so it can go by the whole shape of a spread call.
  if (model.kind == ModelKind::kLockstep)
    return trigger.holds(call.shape()) && !std::exchange(call.placement.is_in_lockstep, true);
  if (!model.repairs() || !trigger.holds(call)) return false;
  Problem& problem = call.problem;
  for (const Feature* probe : model.probes) probe->remove(call);
  for (const Role role : model.roles) give_slack(call, role);
  switch (model.kind) {
    case ModelKind::kSlack: break;
    case ModelKind::kZeroTail:
      for (Operand* operand : {&problem.a, &problem.b})
        operand->values.fill_columns(tail_start(trigger, &Shape::k, problem.shape), problem.shape.k, 0);
      break;
      // With one b throughout, it does not matter which element of b an element of a meets.
    case ModelKind::kEqualColumns: problem.b.values.fill(problem.b.format->value.one()); break;
    case ModelKind::kEqualTokens: repeat_first(problem, &Selection::tokens); break;
    case ModelKind::kEqualRows: repeat_first(problem, &Selection::rows); break;
    case ModelKind::kEqualBatches: repeat_first(problem, &Selection::batches); break;
    case ModelKind::kOneBatch:
      call.placement[Role::kB].broadcast = false;
      call.placement.poisoned.fill(false);
      std::fill(problem.b.values.row(1, 0), problem.b.values.row(0, problem.shape.l), 0);
      break;
    default:
      for (const Feature* feature : trigger.features) feature->remove(call);
  }
  return true;
}

KnownFaults KnownFaults::without_finding(std::size_t finding) const {
  KnownFaults others = *this;
  std::erase_if(others.faults_, [finding](const auto& fault) { return fault->finding == finding; });
  return others;
}

bool KnownFaults::steer(Call& call) const {
  bool changed = false;
  for (const auto& fault : faults_) changed |= fault->repair(call);
  return changed;
}

bool KnownFaults::would_crash(const Call& call) const {
  return std::ranges::any_of(faults_, [&call](const auto& fault) {
    return fault->model.kind == ModelKind::kSameEnding && is_fatal(fault->trigger.symptom) &&
           fault->trigger.holds(call);
  });
}

Excuse KnownFaults::excuse_for(const Call& call, const Contract& contract) const {
  std::vector<std::shared_ptr<const KnownFault>> triggered;
  std::ranges::copy_if(faults_, std::back_inserter(triggered), [&call](const auto& fault) {
    return fault->model.kind <= ModelKind::kSameEnding && fault->trigger.holds(call);
  });
  return triggered.empty() ? Excuse() : Prediction(std::move(triggered), call, contract);
}

bool KnownFaults::may_explain(const Call& call, Symptom symptom) const {
  return std::ranges::any_of(faults_, [&](const auto& fault) {
    return fault->model.kind == ModelKind::kNone && fault->trigger.symptom == symptom && fault->trigger.holds(call);
  });
}

bool KnownFaults::is_triggered_by(const Call& call) const {
  return std::ranges::any_of(faults_, [&call](const auto& fault) { return fault->trigger.holds(call.problem.shape); });
}

bool KnownFaults::depends_on_extent(const Call& spread) const {
  return std::ranges::any_of(faults_, [&spread](const auto& fault) {
    const auto is_an_extent = [](const SizeRule& rule) {
      return rule.dimension.size != &Shape::k && !rule.holds_for_all();
    };
    return fault->model.kind != ModelKind::kLockstep && fault->trigger.holds(spread.shape()) &&
           std::ranges::any_of(fault->trigger.sizes, is_an_extent);
  });
}

bool KnownFaults::tells_apart(const Shape& own, const Shape& other) const {
  return std::ranges::any_of(faults_, [&](const auto& fault) {
    const auto is_setting = [](const Feature* feature) { return feature->condition.has_value(); };
    const bool hides_values = fault->model.kind > ModelKind::kOffset && fault->model.kind != ModelKind::kSlack &&
                              fault->model.kind != ModelKind::kLockstep;
    const bool hides_outputs = fault->model.kind == ModelKind::kUnwritten || fault->model.kind == ModelKind::kFactor;
    return (hides_values || hides_outputs) && std::ranges::none_of(fault->trigger.features, is_setting) &&
           fault->trigger.holds(other) && !fault->trigger.holds(own);
  });
}

Call with_new_values(const Call& call, const Shape& shape, Pattern pattern, std::uint64_t seed,
                     const Contract& contract, const KnownFaults& known, std::optional<Formats> formats) {
  const ValueRecipe values{pattern, AlphaKind::kOne, call.problem.output, seed,
                           formats.value_or(call.problem.formats())};
  Call fresh = make_call({shape, values, call.placement, call.launch}, contract);
  fresh.problem.alpha = call.problem.alpha;
  if (shape == call.problem.shape) fresh.spread = call.spread;
  known.steer(fresh);
  return fresh;
}

}  // namespace fp4check
