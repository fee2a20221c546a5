// Shrinks M, K, L and N. Which sizes fail is seldom monotonic, so the smallest are tried first and bisection comes
// last.
#include <algorithm>
#include <bit>
#include <set>

#include "properties/cases/resize.hpp"
#include "properties/shrinking/shrinker.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

// What a smaller problem keeps of the larger.
enum class Keep : std::uint8_t {
  kWrongPart,  // For faults that go with values.
  kEnd,        // For faults in tails.
  kStart,
  kNothing,  // New values, for faults that go with the shape alone.
};

std::vector<Size> run_from(Size first, Size count, Size old_count) {
  std::vector<Size> indices(count);
  for (Size i = 0; i < count; ++i) indices[i] = (first + i) % old_count;
  return indices;
}

// The blocks that hold the row's terms, moved to the front. The first term keeps the low `kept_bits` of its column.
std::vector<Size> live_first(const Problem& problem, const Output& output, Size k, Size kept_bits) {
  const std::vector<Size> live = live_columns(problem, output);
  std::vector<Size> blocks;
  std::vector<bool> taken(problem.blocks());
  const auto take = [&](Size block) {
    if (!taken[block]) blocks.push_back(block);
    taken[block] = true;
  };
  for (const Size column : live) take(column / problem.block_size());
  for (Size block = 0; block < problem.blocks(); ++block) {
    if (has_scales(problem, output, block)) take(block);
  }
  for (Size block = 0; block < problem.blocks(); ++block) take(block);
  const Size turn = live.empty() ? 0 : live.front() >> kept_bits << kept_bits;
  std::vector<Size> columns(k);
  for (Size j = 0; j < k; ++j)
    columns[j] = blocks[j / problem.block_size()] * problem.block_size() + (j + turn) % problem.block_size();
  return columns;
}

class ShapeShrinker {
 public:
  ShapeShrinker(Shrinker& shrinker, const Dimension& dimension) : shrinker_(shrinker), dimension_(dimension) {
    // A K that is off its multiple keeps whole bytes or blocks if it has them: losing those is another matter.
    if (size() % dimension.multiple != 0) step_ = dimension.size == &Shape::k && size() % 2 == 0 ? 2 : 1;
    if (size() % dimension.multiple != 0 && dimension.size == &Shape::k && size() % block_size() == 0)
      step_ = block_size();
  }

  void try_smallest() {
    if (size() > step_) attempt(step_);
  }

  void run() {
    for (const Size smaller : ladder()) {
      if (attempt(smaller)) break;
    }
    // Each of the ladder's sizes below this one passed, so what is left to gain is less than half.
    // On a huge case, that is not worth the seconds that it takes.
    const bool is_huge = shrinker_.call().problem.shape.terms() > Size{1} << 26;
    for (auto cut = static_cast<Size>(std::bit_floor(static_cast<std::uint64_t>(size() / step_ / 2)));
         cut >= 1 && !is_huge; cut /= 2) {
      if (size() > cut * step_) attempt(size() - cut * step_);
    }
    if (!is_costly() && size() > 1) attempt(size(), Keep::kWrongPart);  // Moves the wrong part to the front.
  }

 private:
  Size size() const { return shrinker_.call().problem.shape.*dimension_.size; }
  Size block_size() const { return shrinker_.call().problem.block_size(); }
  bool is_costly() const { return fp4check::is_costly(shrinker_.call()); }

  std::set<Size> ladder() const {
    std::set<Size> sizes{step_, 2 * step_, 3 * step_};
    for (Size power = 2; power < size(); power *= 2) {
      sizes.insert(round_up(power, step_));
      if (!is_costly()) sizes.insert({round_up(power + 1, step_), size() % power, power + size() % power});
    }
    std::erase_if(sizes, [this](Size other) { return other <= 0 || other >= size() || other % step_ != 0; });
    return sizes;
  }

  bool attempt(Size smaller) {
    if (is_costly()) return attempt(smaller, Keep::kWrongPart);
    return std::ranges::any_of(std::array{Keep::kWrongPart, Keep::kEnd, Keep::kStart, Keep::kNothing},
                               [&](Keep keep) { return attempt(smaller, keep); });
  }

  bool attempt(Size smaller, Keep keep) {
    if (shrinker_.out_of_work()) return false;
    const Problem& problem = shrinker_.call().problem;
    if (keep == Keep::kNothing) {
      Shape shape = problem.shape;
      shape.*dimension_.size = smaller;
      return shrinker_.attempt([&](Call& call) {
        call = with_new_values(call, shape, Pattern::kComb, ++seed_, shrinker_.contract(), shrinker_.known());
      });
    }
    const Output wrong = shrinker_.wrong_output();
    Selection selection = select_all(problem.shape);
    Size first = keep == Keep::kEnd ? size() - smaller : 0;
    const auto attempt_selection = [&] {
      return shrinker_.attempt([&selection](Call& call) { call.problem = select(call.problem, selection); });
    };
    if (dimension_.size == &Shape::k && keep == Keep::kWrongPart) {
      for (const Size kept_bits : {0, 1, std::countr_zero(static_cast<std::uint64_t>(block_size()))}) {
        selection.columns = live_first(problem, wrong, smaller, kept_bits);
        if (attempt_selection()) return true;
        if (is_costly()) break;
      }
      return false;
    }
    if (keep == Keep::kWrongPart)
      first = dimension_.size == &Shape::m ? wrong.row : (dimension_.size == &Shape::l ? wrong.batch : wrong.token);
    selection.along(dimension_.size) = run_from(first, smaller, size());
    return attempt_selection();
  }

  Shrinker& shrinker_;
  Dimension dimension_;
  Size step_ = dimension_.multiple;
  std::uint64_t seed_ = 0;
};

}  // namespace

void try_smallest_shapes(Shrinker& shrinker) {
  const Dimensions dimensions(shrinker.contract());
  for (const Dimension& dimension : {dimensions.l, dimensions.n, dimensions.m, dimensions.k})
    ShapeShrinker(shrinker, dimension).try_smallest();
}

void shrink_shape(Shrinker& shrinker) {
  const Dimensions dimensions(shrinker.contract());
  for (const Dimension& dimension : {dimensions.l, dimensions.n, dimensions.m, dimensions.k})
    ShapeShrinker(shrinker, dimension).run();
}

}  // namespace fp4check
