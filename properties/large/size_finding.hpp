// Explains the failure of a spread call whose problem passes in a small shape.
#pragma once

#include "properties/triage/finding.hpp"

namespace fp4check {

struct SizeFinding {
  Finding finding;
  // Whether a call at that shape would fail for the same reason, as far as the experiments tell.
  std::function<bool(const Call&)> covers;
  bool is_at_a_boundary = false;  // It begins where a tensor outgrows 32 bits.
};

// Nothing if the failure does not come again.
[[nodiscard]] std::optional<SizeFinding> explain_size(Judge& judge, Failure failure, const KnownFaults& known);

}  // namespace fp4check
