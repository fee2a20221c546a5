// Searches for the widest contract that a kernel keeps.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "harness/process/runner.hpp"

namespace fp4check {

// Starts from a narrow contract and widens one key at a time while a short plan passes; the result then passes the
// whole check. `known` gives the device, and shapes to keep if they pass. Nothing if even the narrowest fails.
[[nodiscard]] std::optional<Contract> infer_contract(Runner& runner, const Contract& known, std::uint64_t seed,
                                                     bool tries_large_sizes,
                                                     const std::function<void(std::string_view key)>& on_key);

}  // namespace fp4check
