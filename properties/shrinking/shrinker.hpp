// The state of one shrinking, which its passes share.
#pragma once

#include <functional>

#include "properties/shrinking/shrink.hpp"

namespace fp4check {

class Shrinker {
 public:
  using Edit = std::function<void(Call& call)>;

  Shrinker(Judge& judge, Failure failure, const KnownFaults& known, const WorkLimit& limit);

  // Applies `edit` to the calls in focus, and keeps the result if it still fails.
  bool attempt(const Edit& edit);
  bool attempt(Case candidate);

  // Calls of one shape share addresses, so they shrink together; otherwise one call at a time does.
  void focus_on(std::optional<std::size_t> call) { focus_ = call; }

  const Failure& best() const { return best_; }
  const Call& call() const { return focus_ ? best_.calls.calls[*focus_] : best_.call(); }
  const Contract& contract() const { return judge_.contract_for(best_.call().problem.formats()); }
  const KnownFaults& known() const { return known_; }
  bool out_of_work() const { return limit_.is_reached(); }
  std::int64_t successes() const { return successes_; }

  // The first, or else that at the origin.
  Output wrong_output() const {
    const Shape& shape = call().problem.shape;
    return shape.output_at(best_.trial.wrong.empty() ? 0 : best_.trial.wrong.front() % shape.outputs());
  }

 private:
  Judge& judge_;
  const KnownFaults& known_;
  const WorkLimit& limit_;
  Failure best_;
  std::vector<std::string_view> breaches_;
  bool began_explained_;
  std::optional<std::size_t> focus_;
  std::int64_t successes_ = 0;
};

inline bool is_costly(const Call& call) { return call.problem.shape.terms() > (1 << 23); }

void shrink_settings(Shrinker& shrinker, const std::vector<Feature>& features);
// Tries each size at its least, so that one that does not matter is not carried through the search.
void try_smallest_shapes(Shrinker& shrinker);
void shrink_shape(Shrinker& shrinker);
void shrink_values(Shrinker& shrinker);

}  // namespace fp4check
