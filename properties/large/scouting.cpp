#include "properties/large/scouting.hpp"

#include <deque>
#include <numeric>
#include <set>

#include "properties/cases/placements.hpp"
#include "properties/large/spreading.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

// A size that some comparison waits for.
struct Wish {
  Size Shape::* axis;
  Size size, unit;
  std::uint32_t place;
};

class Scout {
 public:
  explicit Scout(Judge& judge) : judge_(judge), contract_(judge.contract()), axes_(contract_) {}

  // Each step meets one condition, and may so come to the next.
  std::vector<Shape> explore() {
    constexpr int kMostCalls = 150, kMostSteps = 3;
    // The sizes differ from each other, and no tile divides them, so a number tells which size it came from.
    const Size m = 11 * axes_.m.multiple, k = 13 * std::lcm(axes_.k.multiple, kMxfp4.block_size);
    for (const Shape& start : {Shape{m, k, 1, 1}, Shape{m, k, 3, 5 * axes_.n.multiple}})
      offer(axes_.snap(start), {}, 0);
    const std::size_t starts = found_.size();
    for (int calls = 0; !waiting_.empty() && calls < kMostCalls; ++calls) {
      const Step step = std::move(waiting_.front());
      waiting_.pop_front();
      if (step.depth < kMostSteps) follow(step);
    }
    return {found_.begin() + static_cast<std::ptrdiff_t>(starts), found_.end()};
  }

 private:
  using Seen = std::set<std::pair<std::uint32_t, Size>>;

  struct Step {
    Shape shape;
    Seen seen;  // The wishes on the way here.
    int depth = 0;
  };

  void offer(const Shape& shape, const Seen& seen, int depth) {
    constexpr Size kMostTracedTerms = 1 << 24;  // Coverage slows a CPU kernel many times.
    constexpr std::size_t kMostShapes = 600;
    if (!contract_.allows(shape) || !within_spread_limits(shape, contract_.b_rows) || contains(found_, shape) ||
        found_.size() >= kMostShapes)
      return;
    found_.push_back(shape);
    if (shape.terms() <= kMostTracedTerms) waiting_.push_back({shape, seen, depth});
  }

  // A number below the size is most often a loop's counter.
  static std::optional<Wish> read_wish(const Shape& shape, Size have, Size want, std::uint32_t place) {
    if (have < 2 || want <= have) return std::nullopt;
    for (const Size unit : {1, 2, 16, 32}) {
      for (const auto axis : {&Shape::k, &Shape::m, &Shape::n, &Shape::l}) {
        if (shape.*axis == have * unit && (unit == 1 || axis == &Shape::k) && want <= kMaxM)
          return Wish{axis, want * unit, unit, place};
      }
    }
    return std::nullopt;
  }

  std::vector<Wish> wishes_at(const Shape& shape) {
    Call settings{Problem({1, 1, 1}, contract_.operands.front()), plain_placement(contract_)};
    settings.problem.output = contract_.outputs.front();
    const Trace trace = judge_.trace(spread_over(shape, settings, 1, contract_));
    std::vector<Wish> wishes;
    for (const Comparison& comparison : trace.comparisons) {
      const auto [low, high] = std::minmax({std::llround(comparison.have), std::llround(comparison.want)});
      const std::optional<Wish> wish = read_wish(shape, low, high, comparison.if_equal);
      if (wish && !comparison.is_float) wishes.push_back(*wish);
    }
    // A loop whose counter passes some size compares it with the same bound in each round.
    std::erase_if(wishes, [&trace](const Wish& wish) {
      return std::ranges::count_if(trace.comparisons, [&wish](const Comparison& other) {
               return other.if_equal == wish.place &&
                      std::llround(std::max(other.have, other.want)) * wish.unit == wish.size;
             }) > 1;
    });
    return wishes;
  }

  void follow(const Step& step) {
    std::vector<Wish> wishes = wishes_at(step.shape);
    Seen seen = step.seen;
    std::erase_if(wishes, [&step](const Wish& wish) { return step.seen.contains({wish.place, wish.size}); });
    for (const Wish& wish : wishes) seen.emplace(wish.place, wish.size);
    for (auto first = wishes.begin(); first != wishes.end(); ++first) {
      // Compilers test all the parts of `m == 8192 && k == 4096` at once, so neighbours are met together too.
      Shape at = step.shape, past = step.shape;
      for (auto wish = first; wish != wishes.end() && at.*wish->axis == step.shape.*wish->axis; ++wish) {
        at.*wish->axis = wish->size;
        past.*wish->axis = wish->size + wish->unit;
        offer(at, seen, step.depth + 1);
        offer(axes_.snap(past), seen, step.depth + 1);
      }
    }
  }

  Judge& judge_;
  const Contract& contract_;
  Dimensions axes_;
  std::vector<Shape> found_;
  std::deque<Step> waiting_;
};

}  // namespace

std::vector<Shape> compared_shapes(Judge& judge) {
  const Experiments experiments(judge, true, {});
  return Scout(judge).explore();
}

}  // namespace fp4check
