// Finds out whether a kernel compiles or tunes itself for each shape, and then limits how many new ones it is given.
//
// A clock decides only that one question, by an experiment with a wide margin. The limits count shapes.
#pragma once

#include <set>
#include <vector>

#include "harness/process/runner.hpp"

namespace fp4check {

class Judge;

class ShapeBudget {
 public:
  // To be told of every call.
  void count(const Image& image, const Runner& runner);

  // Whether it does. This runs the experiment, if slow first calls have given a reason to.
  bool is_tight(Judge& judge);
  bool tokens_are_free() const { return tokens_are_free_; }
  // Whether a call is known to begin with compiling or tuning.
  bool needs_set_up(const Image& image) const {
    return is_tight_ && !ready_.contains(key_of(image.shape, image.formats));
  }

  // Whether an experiment may use the shape. A yes to a new one spends it.
  bool affords(Judge& judge, const Shape& shape, const Formats& formats);
  void leave_at_most(int shapes) { spare_ = std::min(spare_, shapes); }
  // Whether experiments, and the restarts that they need, have cost so many set-ups that a failed check should end.
  bool is_overdrawn() const;

  // How many set-ups the plan would need in one process.
  template <typename Plan>
  std::size_t set_ups_of(const Plan& plan) const {
    std::set<Key> keys;
    for (const auto& recipe : plan) keys.insert(key_of(recipe.shape, *recipe.values.formats));
    return keys.size();
  }

  // The calls of the experiment that failed, which are still to be examined.
  std::vector<Call> take_failures() { return std::exchange(failures_, {}); }

 private:
  using Key = std::pair<Shape, Formats>;

  Key key_of(Shape shape, const Formats& formats) const {
    if (tokens_are_free_) shape.n = 0;
    return {shape, formats};
  }
  void experiment(Judge& judge);
  bool is_slow_at_first(Judge& judge, const Shape& shape);

  std::set<Key> seen_, ready_;  // In any process, and in the present one.
  Runner::LastCall last_call_;
  double slow_seconds_ = 0;
  Formats slow_formats_;
  int slow_calls_ = 0, slow_in_a_row_ = 0, next_experiment_ = 1;  // Of the first calls at a shape.
  bool is_due_ = false, is_tight_ = false, tokens_are_free_ = false;
  int spare_ = 5, extra_set_ups_ = 0;
  std::vector<Call> failures_;
};

}  // namespace fp4check
