#include "properties/triage/triggers.hpp"

#include "properties/cases/recipe.hpp"
#include "properties/cases/resize.hpp"
#include "properties/triage/known_faults.hpp"

namespace fp4check {
namespace {

Condition::Subject subject_of(const Dimension& dimension) {
  if (dimension.size == &Shape::k) return Condition::Subject::kK;
  if (dimension.size == &Shape::n) return Condition::Subject::kN;
  return dimension.size == &Shape::m ? Condition::Subject::kM : Condition::Subject::kL;
}

Conditions size_conditions(const std::vector<SizeRule>& rules, bool confirmed) {
  Conditions conditions;
  for (const SizeRule& rule : rules) {
    const Condition::Subject subject = subject_of(rule.dimension);
    if (rule.least > 1 && rule.least_is_confirmed == confirmed)
      conditions.push_back({Condition::Kind::kAtLeast, subject, rule.least, rule.below});
    if (rule.divisor != 0 && rule.divisor_is_confirmed == confirmed)
      conditions.push_back({Condition::Kind::kNotMultipleOf, subject, rule.divisor});
  }
  return conditions;
}

class SizeLearner {
 public:
  SizeLearner(Judge& judge, const Call& minimal, Symptom symptom, const KnownFaults& known, const WorkLimit& limit)
      : judge_(judge), minimal_(minimal), symptom_(symptom), known_(known), limit_(limit) {}

  // From now on new values have only such features as the minimal call has, so that no other fault can show.
  void keep_to_plain_values(const std::vector<Feature>& features) {
    for (const Feature& feature : features) {
      // Where K may be odd, a tail's nibble changes with K.
      const bool may_matter = feature.text == kHighNibbles &&
                              judge_.contract().k_multiple % minimal_.problem.a.values.codes_per_column() != 0;
      if (feature.kind == Feature::Kind::kValues && !may_matter && !feature.holds(minimal_))
        absent_.push_back(&feature);
    }
    shows_.reset();
  }

  SizeRule learn(const Dimension& dimension) {
    const std::int64_t largest_tile = dimension.size == &Shape::l ? 16 : (dimension.size == &Shape::n ? 64 : 1024);
    constexpr std::int64_t kMostElements = 1 << 23;
    const std::int64_t size = minimal_.problem.shape.*dimension.size;
    SizeRule rule{dimension, size > dimension.least ? size : 1};
    if (judge_.compiles_for_each_shape()) return rule;  // A rule takes dozens of shapes to learn.
    if (minimal_.problem.shape.terms() > kMostElements || limit_.is_reached()) return rule;
    if (!shows_with_new_values()) {
      rule.least_is_confirmed = dimension.size == &Shape::n && needs_its_number_of_tokens(dimension);
      return rule;
    }
    // That a fault needs two rows or one whole block goes without saying.
    const std::int64_t obvious =
        dimension.size == &Shape::k ? minimal_.problem.block_size() : (dimension.size == &Shape::m ? 2 : 1);
    rule.least_is_confirmed = size > std::max(obvious, dimension.least) && size % dimension.multiple == 0 &&
                              passes(dimension, size - dimension.multiple) &&
                              passes(dimension, dimension.at_or_below(size / 2));
    for (std::int64_t tile = 2; tile <= largest_tile && !limit_.is_reached(); tile *= 2) {
      const std::int64_t whole = round_up(size, tile);
      if (whole == size || (size % dimension.multiple == 0 && whole % dimension.multiple != 0)) continue;
      if (whole + 2 * tile > dimension.most && size <= dimension.most) break;
      const auto fails_at = [&](std::int64_t other) { return outcome_at(dimension, other) == Outcome::kFails; };
      if (fails_at(whole) || fails_at(whole + tile) || fails_at(whole + 2 * tile)) continue;
      if (fails_at(size + tile) && fails_at(size + 2 * tile)) {
        const bool is_confirmed = is_comparable(dimension, whole) &&
                                  passes(dimension, whole + 3 * tile <= dimension.most ? whole + 3 * tile : whole);
        return {dimension, size < tile ? 1 : rule.least, 0, tile, rule.least_is_confirmed, is_confirmed};
      }
      if (rule.below == 0) rule.below = whole;  // Unless it recurs with a longer period.
    }
    // Each number of tokens may have code of its own.
    for (std::int64_t next = size + dimension.multiple;
         dimension.size == &Shape::n && size > dimension.least && rule.below == 0 &&
         next <= std::min(dimension.most, size + 3 * dimension.multiple);
         next += dimension.multiple) {
      if (passes(dimension, next)) rule.below = next;
    }
    return rule;
  }

  // Whether the fault shows without the setting too, which shrinking then had no time or no luck to take away.
  bool shows_without(const Feature& setting) {
    for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
      Call call = with_new_values(minimal_, minimal_.problem.shape, pattern, ++seed_, judge_.contract(), known_);
      for (const Feature* feature : absent_) feature->remove(call);
      setting.remove(call);
      if (judge_.run(call).symptom == symptom_) return true;
    }
    return false;
  }

  // Sets the pairs of formats that show the fault, and what tells them from the others.
  void learn_pairs(Trigger& trigger) {
    const Formats own = minimal_.problem.formats();
    trigger.pairs = {own};
    if (limit_.is_reached() || !shows_with_new_values()) return;
    std::vector<Formats> passing;
    for (const Formats& pair : judge_.contract().operands) {
      if (limit_.is_reached() || !judge_.affords(minimal_.problem.shape, pair)) return;
      if (pair == own) continue;
      const Outcome outcome = outcome_with_new_values(minimal_.problem.shape, pair);
      if (outcome != Outcome::kHidden) (outcome == Outcome::kFails ? trigger.pairs : passing).push_back(pair);
    }
    const auto all_have = [&own](const std::vector<Formats>& pairs, const Format* Formats::* operand, bool own_format) {
      return std::ranges::all_of(pairs,
                                 [&](const Formats& pair) { return (pair.*operand == own.*operand) == own_format; });
    };
    const Condition of_a{Condition::Kind::kFormat, Condition::Subject::kA, index_of(own.a)};
    const Condition of_b{Condition::Kind::kFormat, Condition::Subject::kB, index_of(own.b)};
    if (passing.empty()) return;
    if (trigger.pairs.size() == 1) trigger.format_conditions = {of_a, of_b};
    if (all_have(trigger.pairs, &Formats::b, true) && all_have(passing, &Formats::b, false))
      trigger.format_conditions = {of_b};
    if (all_have(trigger.pairs, &Formats::a, true) && all_have(passing, &Formats::a, false))
      trigger.format_conditions = {of_a};
  }

 private:
  // A call that another fault cuts short gives no outputs, so it is no pass.
  enum class Outcome : std::uint8_t { kPasses, kHidden, kFails };

  // A size at which a known fault hides this one says nothing about it.
  bool is_comparable(const Dimension& dimension, std::int64_t size) const {
    Shape shape = minimal_.problem.shape;
    shape.*dimension.size = size;
    return !known_.tells_apart(minimal_.problem.shape, shape);
  }

  bool passes(const Dimension& dimension, std::int64_t size) {
    return is_comparable(dimension, size) && outcome_at(dimension, size) == Outcome::kPasses;
  }

  // For a fault that only the case's own values show. Fewer tokens have to pass whichever of them are kept, and more
  // have to fail.
  bool needs_its_number_of_tokens(const Dimension& n) {
    const std::int64_t own = minimal_.problem.shape.n;
    if (own <= n.least || own % n.multiple != 0) return false;
    const auto fails_with = [this](std::int64_t tokens, std::int64_t first) {
      Shape shape = minimal_.problem.shape;
      shape.n = tokens;
      return fails_with_own_values(shape, first);
    };
    const std::int64_t fewer = own - n.multiple;
    return is_comparable(n, fewer) && !fails_with(fewer, 0) && !fails_with(fewer, n.multiple) &&
           !fails_with(n.at_or_below(own / 2), 0) && fails_with(n.at_or_below(2 * own), 0);
  }

  bool shows_with_new_values() {
    if (!shows_) shows_ = outcome_with_new_values(minimal_.problem.shape) == Outcome::kFails;
    return *shows_;
  }

  Outcome outcome_at(const Dimension& dimension, std::int64_t size) {
    Shape shape = minimal_.problem.shape;
    shape.*dimension.size = size;
    if (!within_limits(shape, minimal_.placement.b_rows) || fails_with_own_values(shape)) return Outcome::kFails;
    return outcome_with_new_values(shape);
  }

  // New values may miss a fault that only some values show.
  bool fails_with_own_values(const Shape& shape, std::int64_t first_token = 0) {
    const Shape& own = minimal_.problem.shape;
    Selection selection = select_all(shape);
    for (std::int64_t& row : selection.rows) row %= own.m;
    for (std::int64_t& batch : selection.batches) batch %= own.l;
    for (std::int64_t& token : selection.tokens) token = (token + first_token) % own.n;
    Call call{select(minimal_.problem, selection), minimal_.placement, minimal_.launch};
    known_.steer(call);
    return judge_.run(call).symptom == symptom_;
  }

  Outcome outcome_with_new_values(const Shape& shape, std::optional<Formats> formats = {}) {
    Outcome outcome = Outcome::kPasses;
    for (const Pattern pattern : {Pattern::kComb, Pattern::kDense, Pattern::kOneHot}) {
      Call call = with_new_values(minimal_, shape, pattern, ++seed_, judge_.contract(), known_, formats);
      for (const Feature* feature : absent_) feature->remove(call);
      const Trial trial = judge_.run(call);
      if (trial.symptom == symptom_ || (trial.failed() && !known_.may_explain(call, trial.symptom)))
        return Outcome::kFails;
      if (trial.observation.ending != Ending::kReturned) outcome = Outcome::kHidden;
    }
    return outcome;
  }

  Judge& judge_;
  const Call& minimal_;
  Symptom symptom_;
  const KnownFaults& known_;
  const WorkLimit& limit_;
  std::vector<const Feature*> absent_;
  std::optional<bool> shows_;
  std::uint64_t seed_ = 0;
};

}  // namespace

bool SizeRule::holds(const Shape& shape) const {
  const std::int64_t size = shape.*dimension.size;
  return size >= least && (below == 0 || size < below) && (divisor == 0 || size % divisor != 0);
}

std::int64_t SizeRule::tail_start(const Shape& shape) const {
  if (divisor != 0) return shape.*dimension.size / divisor * divisor;
  return std::max<std::int64_t>(0, least - dimension.multiple);
}

bool Trigger::holds(const Shape& shape) const {
  return std::ranges::all_of(sizes, [&shape](const SizeRule& rule) { return rule.holds(shape); });
}

bool Trigger::holds(const Call& call) const {
  return holds(call.problem.shape) && (pairs.empty() || contains(pairs, call.problem.formats())) &&
         std::ranges::all_of(features, [&call](const Feature* feature) { return feature->holds(call); });
}

bool Trigger::is_at_an_edge() const {
  return std::ranges::any_of(sizes, [](const SizeRule& rule) { return rule.divisor != 0 || rule.below != 0; });
}

Conditions Trigger::confirmed_conditions() const {
  Conditions conditions = joined({format_conditions, size_conditions(sizes, true)});
  for (const Feature* feature : features) {
    if (feature->condition && !contains(unconfirmed_settings, feature)) conditions.push_back(*feature->condition);
  }
  return conditions;
}

Conditions Trigger::unconfirmed_conditions() const {
  Conditions conditions = size_conditions(sizes, false);
  for (const Feature* feature : unconfirmed_settings) conditions.push_back(*feature->condition);
  return conditions;
}

Trigger learn_trigger(Judge& judge, const Call& minimal, Symptom symptom, const std::vector<Feature>& features,
                      const KnownFaults& known, const WorkLimit& limit) {
  Trigger trigger{symptom};
  const Dimensions dimensions(judge.contract());
  SizeLearner learner(judge, minimal, symptom, known, limit);
  const auto learn_sizes = [&] {
    trigger.sizes = {learner.learn(dimensions.k), learner.learn(dimensions.m), learner.learn(dimensions.l)};
    if (judge.contract().has_tokens()) trigger.sizes.push_back(learner.learn(dimensions.n));
  };
  learn_sizes();
  if (judge.contract().operands.size() > 1) learner.learn_pairs(trigger);
  // Every size fails. That may be the work of a second fault, still unknown, which rich values bring out.
  if (!trigger.is_at_an_edge() && !is_fatal(symptom) && !limit.is_reached()) {
    const std::vector<SizeRule> with_rich_values = trigger.sizes;
    learner.keep_to_plain_values(features);
    learn_sizes();
    if (std::ranges::none_of(trigger.sizes, [](const SizeRule& rule) { return rule.divisor != 0; }))
      trigger.sizes = with_rich_values;
  }

  // Each of some forty experiments on values may cost a worker, so one with none of them comes first.
  bool values_matter = true;
  if (is_fatal(symptom)) {
    Call plain = minimal;
    for (const Feature& feature : features) {
      if (feature.kind == Feature::Kind::kValues) feature.remove(plain);
    }
    values_matter = plain != minimal && judge.run(plain).symptom != symptom;
  }
  std::vector<std::optional<Role>> settled;  // The narrowest value feature of a tensor says it all.
  for (const Feature& feature : features) {
    // Without its guard or poison, a slip at an edge would only show in another way.
    if (!feature.holds(minimal)) continue;
    if (feature.kind == Feature::Kind::kProbe && trigger.is_at_an_edge()) {
      trigger.probes.push_back(&feature);
      continue;
    }
    if (feature.kind == Feature::Kind::kValues) {
      if (!values_matter || contains(settled, feature.role) ||
          (contains(settled, std::optional<Role>()) && is_scale(feature.role.value_or(Role::kA))))
        continue;
      Call without = minimal;
      feature.remove(without);
      if (judge.run(without).symptom == symptom) continue;
      settled.push_back(feature.role);
    }
    if (feature.condition && learner.shows_without(feature)) trigger.unconfirmed_settings.push_back(&feature);
    trigger.features.push_back(&feature);
  }
  return trigger;
}

}  // namespace fp4check
