// The random suite.
#include "properties/cases/suites/suites.hpp"

namespace fp4check::suites {

void random_cases(Planner& plan) {
  const Effort& effort = plan.effort;
  const Size most_elements = std::max(effort.typical_elements, 4 * plan.contract.smallest_shape().elements());
  for (const Shape& shape :
       random_shapes(plan.contract, effort.random_cases / effort.cases_per_shape, most_elements, plan.rng().next())) {
    for (int c = 0; c < effort.cases_per_shape; ++c) plan.offer(plan.draw_any(shape));
  }
  plan.choose(8 * effort.suite_elements);
}

}  // namespace fp4check::suites
