// Numbers as short as a table cell or an axis needs them.
#pragma once

#include <string>

namespace fp4check::reports::html {

// Two digits, or a whole number: "0", "2.1e-7", "0.25", "4096", "1e6".
[[nodiscard]] std::string figure(double value);

// "0%" and "100%" only where that is exact.
[[nodiscard]] std::string percent(double share);

}  // namespace fp4check::reports::html
