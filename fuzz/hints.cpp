// From a comparison in the kernel's code to a change of the input. Which part of the input a number came from is not
// known, so each part that could have made it is a candidate.
#include <cmath>

#include "fuzz/mutator.hpp"

namespace fp4check::fuzz {
namespace {

using Size = std::int64_t;

constexpr auto kModuli =
    std::to_array<Size>({2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 4096});

// Adding `unit` to `*target` adds one to the number that was compared.
struct Guess {
  Size* target = nullptr;
  Size unit = 1;
  Size period = 0;  // In units, if the number is a remainder.
};

class Guesses {
 public:
  Guesses(Size have, Size want) : have_(have), want_(want) {}

  void consider(Size number, Size* target, Size unit) {
    if (number == have_) whole_.push_back({target, unit});
    for (const Size modulus : kModuli) {
      if (modulus > std::max(have_, want_) && modulus <= number && number % modulus == have_) {
        remainders_.push_back({target, unit, modulus});
      }
    }
  }

  std::optional<Guess> pick(Rng& rng) const {
    const std::vector<Guess>& list = !whole_.empty() && (remainders_.empty() || !rng.one_in(3)) ? whole_ : remainders_;
    if (list.empty()) return std::nullopt;
    return list[rng.below(rng.below(std::ssize(list)) + 1)];  // The plainest were considered first.
  }

 private:
  Size have_, want_;
  std::vector<Guess> whole_, remainders_;
};

void consider_sizes(Guesses& guesses, Shape& shape, bool has_tokens) {
  for (const Size tile : {1, 16, 2, 4, 8, 32, 64, 128, 256}) {
    for (Size* size : {&shape.k, &shape.m, &shape.l, &shape.n}) {
      if (tile > *size || (size == &shape.n && !has_tokens)) continue;
      guesses.consider(ceil_div(*size, tile), size, tile);
      if (*size % tile != 0) guesses.consider(*size / tile, size, tile);
    }
  }
}

void consider_strides(Guesses& guesses, Recipe& recipe, const Contract& contract) {
  for (const Role role : kRoles) {
    TensorPlacement& tensor = recipe.placement[role];
    const Layout layout = layout_of(tensor, extents_of(role, recipe.shape, recipe.values.output, recipe.placement,
                                                       recipe.values.formats.value_or(Formats())));
    if (has_row_gaps(role, tensor, contract)) guesses.consider(layout.row_stride, &tensor.row_gap, 1);
    guesses.consider(layout.batch_stride, &tensor.batch_gap, 1);
  }
}

void follow_as_size(Recipe& recipe, Size have, Size want, const Contract& contract, Rng& rng) {
  constexpr Size kLargestGap = 4096;
  Guesses guesses(have, want);
  const bool as_stride = contract.allows(LayoutKind::kPadded) && rng.one_in(5);
  if (as_stride) {
    consider_strides(guesses, recipe, contract);
  } else {
    consider_sizes(guesses, recipe.shape, contract.has_tokens());
  }
  const std::optional<Guess> guess = rng.one_in(5) ? std::nullopt : guesses.pick(rng);
  if (guess) {
    Size changed = *guess->target + (want - have) * guess->unit;
    if (guess->period != 0 && changed < 1) changed += guess->period * guess->unit;
    if (changed >= 1 && (!as_stride || changed <= kLargestGap)) *guess->target = changed;
    return;
  }
  // A size less the start of its range, or a product of sizes.
  Size& size = recipe.shape.*rng.pick({&Shape::m, &Shape::k, &Shape::l});
  if (have > 0 && want > 0 && have % size == 0 && rng.one_in(2)) {
    size = ceil_div(want, have / size);
  } else {
    size += ((rng.one_in(2) || want <= 0 ? want : rng.below(want + 1)) - have) * rng.pick({1, 1, 1, 1, 2, 16});
  }
}

}  // namespace

void follow_hint(Step& step, Comparison hint, const Contract& contract, Rng& rng) {
  if (rng.one_in(5)) std::swap(hint.have, hint.want);
  if (hint.is_float) {
    const auto alpha = static_cast<float>(hint.want * rng.pick({1.0, 1.0, 0.5, 2.0}) + rng.pick({0.0, 0.0, -1.0, 0.5}));
    if (allows_alpha(contract, alpha)) step.alpha = alpha;
    return;
  }
  // Either side of a bound.
  const Size want = std::llround(hint.want) + rng.pick({0, 0, 0, 1, -1});
  const Size have = std::llround(hint.have);
  const auto is_byte = [](Size number) { return number >= 0 && number <= 0xFF; };
  if (is_byte(have) && is_byte(want) && rng.one_in(4)) {
    const Role role = rng.pick(kInputRoles);
    const Size byte = want < 16 && rng.one_in(2) ? want * (is_scale(role) ? 8 : 0x11) : want;  // A field of it.
    add_edit(step, role, static_cast<std::uint8_t>(byte), contract, rng);
    return;
  }
  follow_as_size(step.recipe, have, want, contract, rng);
}

}  // namespace fp4check::fuzz
