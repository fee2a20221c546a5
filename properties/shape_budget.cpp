#include "properties/shape_budget.hpp"

#include <numeric>

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/judge.hpp"

namespace fp4check {
namespace {

// Below 0.08 s, even a thousand shapes are set up in a minute or two. An emulated call may take that long by itself.
double slow_seconds(const Runner& runner) { return runner.source().emulated ? 2 : 0.08; }

// Sizes with one residue, so that a compiler that specialises on divisibility builds once for them all.
std::int64_t sibling_size(const Dimension& dimension, std::int64_t first, std::int64_t period, std::int64_t index) {
  const std::int64_t least = dimension.at_or_above(first), step = std::lcm(period, dimension.multiple);
  if (least + index * step <= dimension.most) return least + index * step;
  return dimension.at_or_above(dimension.multiple * (1 + index % (dimension.most / dimension.multiple)));
}

}  // namespace

void ShapeBudget::count(const Image& image, const Runner& runner) {
  constexpr std::size_t kMostShapes = 1 << 14;  // A kernel that came so far compiles for none of them.
  constexpr std::int64_t kSmallTerms = 1 << 22;
  last_call_ = runner.last_call();
  slow_seconds_ = slow_seconds(runner);
  if (seen_.size() >= kMostShapes) return;
  if (image.tuning != 0 && !is_tight_) return;  // It is the configuration that makes it compile.
  if (last_call_.was_first_of_its_process) ready_.clear();
  const Key key = key_of(image.shape, image.formats);
  if (!ready_.insert(key).second) return;
  if (!seen_.insert(key).second) {
    if (is_tight_) ++extra_set_ups_;
    return;
  }
  const bool is_slow =
      last_call_.has_compiled || (last_call_.seconds > slow_seconds_ && image.shape.terms() <= kSmallTerms);
  slow_in_a_row_ = is_slow ? slow_in_a_row_ + 1 : 0;
  if (!is_slow) return;
  slow_formats_ = image.formats;
  // Compiled code seldom compiles more, so there one slow call is put down to a busy machine.
  const int enough_in_a_row = runner.source().convention.is_python ? 1 : 2;
  if (++slow_calls_ >= next_experiment_ && slow_in_a_row_ >= enough_in_a_row) is_due_ = true;
}

bool ShapeBudget::is_tight(Judge& judge) {
  if (is_due_ && !is_tight_) {
    experiment(judge);
    is_due_ = false;
    next_experiment_ = 2 * slow_calls_;
  }
  return is_tight_;
}

// Three new shapes that differ in every size, and are alike otherwise, each have to be slow at first. They depend on
// how far the run has come, since a kernel may keep on disk what an earlier run made it compile.
void ShapeBudget::experiment(Judge& judge) {
  constexpr std::int64_t kSiblings = 3, kStarts = 11;
  const Experiments experiments(judge, false, {});
  const Dimensions dimensions(judge.contract());
  const std::int64_t start = std::ssize(seen_) % kStarts;
  Shape shape;
  // The largest is first, since memory that grows also makes a first call slow.
  for (std::int64_t i = kSiblings - 1; i >= 0; --i) {
    shape = {sibling_size(dimensions.m, 2, 16, start + i), sibling_size(dimensions.k, 272, 256, start + i), 1,
             sibling_size(dimensions.n, 3, 2, i)};
    if (!within_limits(shape, judge.contract().b_rows) || !is_slow_at_first(judge, shape)) return;
  }
  // Far from the last, in case it compiles for ranges of N, and no multiple of 16 where that can be had.
  const std::int64_t last_n =
      std::exchange(shape.n, dimensions.n.at_or_below(std::min<std::int64_t>(dimensions.n.most, 128) - 1));
  if (shape.n == last_n) shape.n = dimensions.n.least;
  tokens_are_free_ = shape.n != last_n && !is_slow_at_first(judge, shape);
  is_tight_ = true;
  for (std::set<Key>* keys : {&seen_, &ready_}) {
    for (const auto& [size, formats] : std::exchange(*keys, {})) keys->insert(key_of(size, formats));
  }
}

bool ShapeBudget::is_slow_at_first(Judge& judge, const Shape& shape) {
  constexpr double kMostOfARepeat = 3;
  constexpr int kRepeats = 3;
  const Contract contract = judge.contract().for_pair(slow_formats_);
  RecipeDrawer drawer(contract, 0);
  Recipe recipe = drawer.draw(shape, Pattern::kComb);
  recipe.placement = plain_placement(contract);
  const Call call = make_call(recipe, contract);
  const std::array prepared{judge.prepare(call, usable_cores())};
  bool has_failed = false;
  const auto returns = [&] {
    const Trial trial = judge.run(prepared, 1, Isolation::kNone);
    if (trial.failed() && !std::exchange(has_failed, true)) failures_.push_back(call);
    return !is_fatal(trial.symptom);
  };
  if (!returns()) return false;
  const Runner::LastCall first = last_call_;
  if (!first.has_compiled && first.seconds <= slow_seconds_) return false;
  // A busy machine can only make a repeat slower, so the fastest counts.
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    if (!returns() || last_call_.has_compiled) return false;
    if (first.has_compiled || first.seconds > slow_seconds_ + kMostOfARepeat * last_call_.seconds) return true;
  }
  return false;
}

bool ShapeBudget::affords(Judge& judge, const Shape& shape, const Formats& formats) {
  if (seen_.contains(key_of(shape, formats)) || !is_tight(judge) || seen_.contains(key_of(shape, formats))) return true;
  if (spare_ == 0) return false;
  --spare_;
  seen_.insert(key_of(shape, formats));  // Its first call then counts as an extra set-up.
  return true;
}

bool ShapeBudget::is_overdrawn() const {
  constexpr int kMostExtraSetUps = 10;
  return extra_set_ups_ > kMostExtraSetUps;
}

}  // namespace fp4check
