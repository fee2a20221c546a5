// The tables of a study.
#pragma once

#include <string>
#include <string_view>

#include "studies/study.hpp"

namespace fp4check::reports::html {

[[nodiscard]] std::string summary_table(const Study& study);
[[nodiscard]] std::string overflow_table(const Study& study);
[[nodiscard]] std::string split_table(const Study& study);
[[nodiscard]] std::string layer_table(const Study& study);

// A row for each kernel and a column for each setting, then the reasons for any gaps.
[[nodiscard]] std::string sweep_table(const Study& study, Sweep sweep, std::string_view label);

// Devices, drivers, contracts and feeding.
[[nodiscard]] std::string setup_table(const Study& study);

}  // namespace fp4check::reports::html
