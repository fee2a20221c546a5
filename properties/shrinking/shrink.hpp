// Makes a failing case as small and plain as it can be while it fails in the same way.
#pragma once

#include "properties/shrinking/features.hpp"
#include "properties/shrinking/reproduce.hpp"
#include "properties/triage/known_faults.hpp"

namespace fp4check {

// The result breaches the same keys of the contract as `failure`, and does not lean on a known fault. When the limit
// is reached, it is the best so far.
[[nodiscard]] Failure shrink(Judge& judge, Failure failure, const std::vector<Feature>& features,
                             const KnownFaults& known, const WorkLimit& limit);

}  // namespace fp4check
