#include "fuzz/mutator.hpp"

#include "properties/cases/generators.hpp"

namespace fp4check::fuzz {
namespace {

using Size = std::int64_t;

std::uint64_t seed_of(const Stream& stream, Size position) {
  std::uint64_t seed = stream.seed;
  for (const std::uint64_t part :
       {stream.shard.index, stream.shard.count, stream.job, static_cast<std::uint64_t>(position)})
    seed = Rng(seed).next() + part;
  return seed;
}

// Each power of two is as likely as any other, so small sizes are common.
Size any_magnitude(int most_bits, Rng& rng) {
  const Size least = Size{1} << rng.between(0, most_bits);
  return least + rng.below(least);
}

Stretch draw_stretch(Size size, Rng& rng) {
  if (rng.one_in(3)) return {};
  const Size count = rng.one_in(2) ? 1 : rng.pick<Size>({2, 3, 4, 8, 16, 32});
  switch (rng.below(4)) {
    case 0: return {0, count};
    case 1: return {-count, count};
    case 2: return {rng.below(size) / count * count, count};
    default: return {rng.below(size), count};
  }
}

std::uint8_t draw_byte(Role role, Rng& rng) {
  if (rng.one_in(2)) return static_cast<std::uint8_t>(rng.next());
  if (is_scale(role))
    return rng.pick<std::uint8_t>({0x00, 0x00, 0x01, 0x07, 0x08, 0x38, 0x38, 0x78, 0x7E, 0x7F, 0x80, 0xB8});
  return rng.one_in(3) ? 0 : static_cast<std::uint8_t>(0x11 * rng.below(16));
}

// The shape may leave the contract.
void change_shape(Shape& shape, const Contract& contract, Rng& rng) {
  const Dimensions all(contract);
  const Dimension dimension =
      contract.max_n > 1 && rng.one_in(4) ? all.n : rng.pick({all.m, all.m, all.k, all.k, all.k, all.l});
  Size& size = shape.*dimension.size;
  const int most_bits =
      dimension.size == &Shape::l || dimension.size == &Shape::n ? 4 : (dimension.size == &Shape::m ? 8 : 11);
  const Size tile = dimension.multiple << rng.between(1, most_bits - 2);
  const Size sign = rng.pick({-1, 1});
  switch (rng.below(10)) {
    case 0:
    case 1: size += sign * dimension.multiple * rng.pick({1, 1, 1, 2, 3, 4}); break;
    case 2: size += sign * tile * rng.between(1, 3); break;
    case 3: size = size / tile * tile + rng.below(tile); break;
    case 4: size = round_up(size, tile) + rng.pick({-1, 0, 0, 0, 1}) * dimension.multiple; break;
    case 5: size = rng.pick({size / 2, size * 2, size * 3, size / 4}); break;
    case 6: size = dimension.multiple * any_magnitude(rng.one_in(8) ? 2 * most_bits : most_bits, rng); break;
    case 7:
      size =
          (dimension.size == &Shape::k ? contract.formats().block_size() : 1) * rng.between(1, rng.one_in(2) ? 8 : 48);
      break;
    case 8: size = rng.pick({shape.m, shape.k, shape.l, contract.formats().a->blocks(shape.k), Size{1}}); break;
    default: size = contract.shapes.empty() ? tile * rng.between(1, 7) : rng.pick(contract.shapes).*dimension.size;
  }
}

}  // namespace

void add_edit(Step& step, Role role, std::uint8_t byte, const Contract& contract, Rng& rng) {
  if (!allows_edit(step, role, byte, contract)) return;
  if (step.edits.size() == kMostEdits) step.edits.erase(step.edits.begin() + rng.below(kMostEdits));
  const Extents extents = extents_of(role, settings_of(step).problem, {});
  step.edits.push_back({role, byte, draw_stretch(extents.rows, rng), draw_stretch(extents.columns, rng),
                        draw_stretch(extents.batches, rng)});
}

Mutator::Mutator(const Contract& contract, const Stream& stream, Size position, Size typical_elements)
    : contract_(contract),
      stream_(stream),
      dimensions_(contract),
      drawer_(contract, seed_of(stream, position)),
      typical_elements_(typical_elements) {}

Input Mutator::fresh() {
  constexpr Size kShapesAtOnce = 256;
  if (shapes_ahead_.empty()) shapes_ahead_ = random_shapes(contract_, kShapesAtOnce, typical_elements_, rng().next());
  const PlacementStyle style = rng().one_in(64) ? PlacementStyle::kFar : drawer_.any_style();
  Input input{{Step{drawer_.draw(shapes_ahead_.back(), drawer_.any_pattern(), style)}}};
  shapes_ahead_.pop_back();
  return rng().one_in(2) ? adopt(std::move(input)) : mutate(std::move(input), nullptr);
}

Input Mutator::plain(const Shape& shape) {
  return adopt({{Step{drawer_.draw(shape, Pattern::kComb, PlacementStyle::kUsual)}}});
}

Input Mutator::adopt(Input input) const {
  for (Step& step : input.steps) step.recipe.values.seed = stream_.own(step.recipe.values.seed);
  return input;
}

Input Mutator::mutate(Input input, const Comparison* hint) {
  // Mostly new values, or the same paths would see the same ones for hours. Steps that share theirs still do.
  const std::uint64_t shift = rng().one_in(4) ? 0 : rng().next();
  for (Step& step : input.steps) {
    step.recipe.values.seed += shift;
    step.recipe.relation = Relation::kNone;
  }
  if (hint != nullptr) {
    follow_hint(input.steps.back(), *hint, contract_, rng());
    fit(input.steps.back());
  }
  for (int changes = rng().pick({1, 1, 1, 2, 2, 3, 5}) - (hint == nullptr ? 0 : 1); changes > 0; --changes)
    change(input);
  return adopt(std::move(input));
}

void Mutator::change(Input& input) {
  const Size kind = rng().below(20);
  if (kind == 0) {
    change_sequence(input);
    return;
  }
  Step& step = rng().one_in(2) ? input.steps.back() : input.steps[rng().below(std::ssize(input.steps))];
  const Step before = step;
  if (kind < 9) {
    change_shape(step.recipe.shape, contract_, rng());
  } else if (kind < 15) {
    change_placement(step);
  } else {
    change_values(step);
  }
  fit(step);
  if (rng().one_in(4)) return;
  // A fault of state often needs calls that stay alike.
  for (Step& other : input.steps) {
    if (other.recipe.shape != before.recipe.shape || other.recipe.placement != before.recipe.placement) continue;
    other.recipe.shape = step.recipe.shape;
    other.recipe.placement = step.recipe.placement;
  }
}

void Mutator::change_sequence(Input& input) {
  std::vector<Step>& steps = input.steps;
  if (steps.size() == 1 && rng().one_in(3)) {
    steps.front().recipe.relation =
        rng().pick({Relation::kPlacements, Relation::kPoisons, Relation::kSymmetries, Relation::kNewContents,
                    Relation::kNewContents, Relation::kAfterAnother});
  } else if (steps.size() == kMostSteps || (steps.size() > 1 && !rng().one_in(4))) {
    steps.erase(steps.begin() + rng().below(std::ssize(steps)));
  } else {
    Input other{{steps.back()}};
    if (rng().one_in(2)) other.steps.front().recipe.values.seed = rng().next();
    change(other);
    steps.insert(steps.begin() + rng().below(std::ssize(steps) + 1), other.steps.back());
  }
}

void Mutator::change_placement(Step& step) {
  Recipe& recipe = step.recipe;
  Placement& placement = recipe.placement;
  const Role role = rng().pick(kRoles);
  switch (rng().below(12)) {
    case 0: placement = draw_placement(drawer_.any_style(), recipe.shape, contract_, rng()); break;
    case 1:
      placement[role] = draw_placement(rng().one_in(8) ? PlacementStyle::kFar : drawer_.any_style(), recipe.shape,
                                       contract_, rng())[role];
      break;
    case 2: draw_poisons(placement, contract_, rng()); break;
    case 3:
      if (role == Role::kC) break;
      if (is_scale(role) && contract_.tilings_of(Role::kSfa) != contract_.tilings_of(Role::kSfb)) break;
      placement[role] = placement[static_cast<Role>(index_of(role) ^ 1U)];  // a with b, and sfa with sfb.
      break;
    case 4:
      if (!device_of(contract_.device).has_streams || !contract_.streams) break;
      recipe.launch = rng().pick({Launch::kDefaultStream, Launch::kOwnStream, Launch::kOwnStream, Launch::kOwnStream,
                                  Launch::kLateInputs, Launch::kGraph});
      break;
    default: vary_tensor(role, placement[role], contract_, rng());
  }
}

void Mutator::change_values(Step& step) {
  ValueRecipe& values = step.recipe.values;
  if (contract_.operands.size() > 1 && rng().one_in(4)) {
    values.formats = rng().pick(contract_.operands);
    step.edits.clear();  // Their bytes would mean something else.
    return;
  }
  const Role role = rng().pick(kInputRoles);
  switch (rng().below(10)) {
    case 0:
    case 1: values.pattern = drawer_.any_pattern(); break;
    case 2:
    case 3: values.output = rng().pick(contract_.outputs); break;
    case 4:
      step.alpha.reset();
      values.alpha = rng().pick({AlphaKind::kOne, AlphaKind::kPowerOfTwo, AlphaKind::kAny, AlphaKind::kExtreme});
      break;
    case 5:
      if (const float alpha = rng().pick({-1.0F, 0.0F, 2.0F, -2.0F, 0.5F, -0.5F, 3.0F, 1.5F});
          allows_alpha(contract_, alpha))
        step.alpha = alpha;
      break;
    case 6: step.edits.resize(rng().below(std::ssize(step.edits) + 1) / 2); break;
    default: add_edit(step, role, draw_byte(role, rng()), contract_, rng());
  }
}

void Mutator::fit(Step& step) const {
  Shape& shape = step.recipe.shape;
  shape = dimensions_.snap(shape);
  for (const Dimension& dimension : {dimensions_.l, dimensions_.n, dimensions_.m, dimensions_.k}) {
    Size& size = shape.*dimension.size;
    while (!within_limits(shape, contract_.b_rows) && size > dimension.least) size = dimension.at_or_below(size / 2);
  }
  fit_placement(step.recipe.placement, shape, contract_);
}

}  // namespace fp4check::fuzz
