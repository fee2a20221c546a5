#include "properties/triggers.hpp"

#include <fmt/format.h>

#include "properties/recipe.hpp"
#include "properties/resize.hpp"

namespace fp4check {
namespace {

// One slip at a tile's edge, or in a band of sizes, shows as a crash here and as a wrong value there.
bool is_at_an_edge(const Trigger& trigger) {
  return std::ranges::any_of(trigger.sizes, [](const SizeRule& rule) { return rule.divisor != 0 || rule.below != 0; });
}

class SizeLearner {
 public:
  SizeLearner(Lab& lab, const Call& minimal, Symptom symptom, const KnownFaults& known, const Deadline& deadline)
      : lab_(lab), minimal_(minimal), symptom_(symptom), known_(known), deadline_(deadline) {}

  // From now on new values have only such features as the minimal call has, so that no other fault can show.
  void keep_to_plain_values(const std::vector<Feature>& features) {
    for (const Feature& feature : features) {
      // Where K may be odd, a tail's nibble changes with K.
      const bool may_matter = feature.text == kHighNibbles && lab_.contract().k_multiple % kElementsPerByte != 0;
      if (feature.kind == Feature::Kind::kValues && !may_matter && !feature.holds(minimal_))
        absent_.push_back(&feature);
    }
    shows_.reset();
  }

  SizeRule learn(const Dimension& dimension) {
    const std::int64_t largest_tile = dimension.size == &Shape::l ? 16 : 1024;
    constexpr std::int64_t kMostElements = 1 << 23;
    const std::int64_t size = minimal_.problem.shape.*dimension.size;
    SizeRule rule{dimension, size > dimension.multiple ? size : 1};
    if (minimal_.problem.shape.elements() > kMostElements || deadline_.passed() || !shows_with_new_values())
      return rule;
    // That a fault needs two rows or one whole block goes without saying.
    const std::int64_t obvious = dimension.size == &Shape::k ? kBlockSize : (dimension.size == &Shape::m ? 2 : 1);
    rule.is_threshold = size > std::max(obvious, dimension.multiple) && size % dimension.multiple == 0 &&
                        !fails(dimension, size - dimension.multiple);
    for (std::int64_t tile = 2; tile <= largest_tile && !deadline_.passed(); tile *= 2) {
      const std::int64_t whole = round_up(size, tile);
      if (whole == size || (size % dimension.multiple == 0 && whole % dimension.multiple != 0)) continue;
      if (whole + 2 * tile > dimension.most && size <= dimension.most) break;
      const auto fails_at = [&](std::int64_t other) { return fails(dimension, other); };
      if (fails_at(whole) || fails_at(whole + tile) || fails_at(whole + 2 * tile)) continue;
      if (fails_at(size + tile) && fails_at(size + 2 * tile)) {
        return {dimension, size < tile ? 1 : rule.least, 0, tile, rule.is_threshold};
      }
      if (rule.below == 0) rule.below = whole;  // Unless it recurs with a longer period.
    }
    return rule;
  }

 private:
  bool shows_with_new_values() {
    if (!shows_) shows_ = fails(minimal_.problem.shape);
    return *shows_;
  }

  bool fails(const Dimension& dimension, std::int64_t size) {
    Shape shape = minimal_.problem.shape;
    shape.*dimension.size = size;
    return !within_limits(shape, minimal_.placement.b_rows) || fails_with_own_values(shape) || fails(shape);
  }

  // New values may miss a fault that only some values show.
  bool fails_with_own_values(const Shape& shape) {
    const Shape& own = minimal_.problem.shape;
    Selection selection = select_all(shape);
    for (std::int64_t& row : selection.rows) row %= own.m;
    for (std::int64_t& batch : selection.batches) batch %= own.l;
    return lab_.run(Call{select(minimal_.problem, selection), minimal_.placement, minimal_.launch}).symptom == symptom_;
  }

  bool fails(const Shape& shape) {
    return std::ranges::any_of(std::array{Pattern::kComb, Pattern::kDense, Pattern::kOneHot}, [&](Pattern pattern) {
      Call call = with_new_values(minimal_, shape, pattern, ++seed_, lab_.contract(), known_);
      for (const Feature* feature : absent_) feature->remove(call);
      const Symptom symptom = lab_.run(call).symptom;
      return symptom == symptom_ ||
             (symptom != Symptom::kNone && !known_.explains({Problem(shape), minimal_.placement}, symptom));
    });
  }

  Lab& lab_;
  const Call& minimal_;
  Symptom symptom_;
  const KnownFaults& known_;
  const Deadline& deadline_;
  std::vector<const Feature*> absent_;
  std::optional<bool> shows_;
  std::uint64_t seed_ = 0;
};

}  // namespace

bool SizeRule::holds(const Shape& shape) const {
  const std::int64_t size = shape.*dimension.size;
  return size >= least && (below == 0 || size < below) && (divisor == 0 || size % divisor != 0);
}

bool Trigger::holds(const Call& call) const {
  return std::ranges::all_of(sizes, [&call](const SizeRule& rule) { return rule.holds(call.problem.shape); }) &&
         std::ranges::all_of(features, [&call](const Feature* feature) { return feature->holds(call); });
}

std::string Trigger::conditions() const {
  std::vector<std::string> parts;
  for (const SizeRule& rule : sizes) {
    const char name = rule.dimension.name;
    if (rule.is_threshold && rule.least > 1) {
      parts.push_back(fmt::format("{} is at least {}{}", name, rule.least,
                                  rule.below == 0 ? "" : fmt::format(" but not {}", rule.below)));
    }
    if (rule.divisor == 2) parts.push_back(fmt::format("{} is odd", name));
    if (rule.divisor > 2) parts.push_back(fmt::format("{} is not a multiple of {}", name, rule.divisor));
  }
  for (const Feature* feature : features) {
    if (feature->kind == Feature::Kind::kSetting) parts.push_back(feature->text);
  }
  return parts.empty() ? "" : fmt::format("when {}", fmt::join(parts, parts.size() == 2 ? " and " : ", "));
}

KnownFaults KnownFaults::without(std::size_t index) const {
  KnownFaults others = *this;
  others.triggers_.erase(others.triggers_.begin() + static_cast<std::ptrdiff_t>(index));
  return others;
}

bool KnownFaults::dooms(const Call& call) const {
  return explains(call, Symptom::kCrash) || explains(call, Symptom::kHang);
}

bool KnownFaults::steer(Call& call) const {
  bool changed = false;
  for (const Trigger& trigger : triggers_) {
    if (trigger.features.empty() || !trigger.holds(call)) continue;
    for (const Feature* feature : trigger.features) feature->remove(call);
    changed = true;
  }
  return changed;
}

bool KnownFaults::explains(const Call& call, Symptom symptom) const {
  return std::ranges::any_of(triggers_, [&](const Trigger& trigger) {
    return trigger.features.empty() && (trigger.symptom == symptom || (is_at_an_edge(trigger) && !is_fatal(symptom))) &&
           trigger.holds(call);
  });
}

Trigger learn_trigger(Lab& lab, const Call& minimal, Symptom symptom, const std::vector<Feature>& features,
                      const KnownFaults& known, const Deadline& deadline) {
  Trigger trigger{symptom};
  const Dimensions dimensions(lab.contract());
  SizeLearner learner(lab, minimal, symptom, known, deadline);
  const auto learn_sizes = [&] {
    trigger.sizes = {learner.learn(dimensions.k), learner.learn(dimensions.m), learner.learn(dimensions.l)};
  };
  learn_sizes();
  // Every size fails. That may be the work of a second fault, still unknown, which rich values bring out.
  if (!is_at_an_edge(trigger) && !is_fatal(symptom) && !deadline.passed()) {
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
    values_matter = plain != minimal && lab.run(plain).symptom != symptom;
  }
  std::vector<std::optional<Role>> settled;  // The narrowest value feature of a tensor says it all.
  for (const Feature& feature : features) {
    // Without its guard or poison, a slip at an edge would only show in another way.
    if (!feature.holds(minimal) || (feature.kind == Feature::Kind::kProbe && is_at_an_edge(trigger))) continue;
    if (feature.kind == Feature::Kind::kValues) {
      if (!values_matter || contains(settled, feature.role) ||
          (contains(settled, std::optional<Role>()) && is_scale(feature.role.value_or(Role::kA))))
        continue;
      Call without = minimal;
      feature.remove(without);
      if (lab.run(without).symptom == symptom) continue;
      settled.push_back(feature.role);
    }
    trigger.features.push_back(&feature);
  }
  return trigger;
}

Call with_new_values(const Call& call, const Shape& shape, Pattern pattern, std::uint64_t seed,
                     const Contract& contract, const KnownFaults& known) {
  Call fresh =
      make_call({shape, {pattern, AlphaKind::kOne, call.problem.output, seed}, call.placement, call.launch}, contract);
  fresh.problem.alpha = call.problem.alpha;
  known.steer(fresh);
  return fresh;
}

}  // namespace fp4check
