// Whether a call keeps to a contract.
#pragma once

#include <string_view>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

// The kinds that a tensor's placement has; dense if it has no other.
[[nodiscard]] std::vector<LayoutKind> layout_kinds(const TensorPlacement& tensor);

// The contract's keys that the call goes beyond, in a fixed order.
[[nodiscard]] std::vector<std::string_view> breaches(const Call& call, const Contract& contract);

}  // namespace fp4check
