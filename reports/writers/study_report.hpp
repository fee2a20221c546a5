// A study for a terminal, a program and a spreadsheet.
#pragma once

#include <string>

#include "studies/study.hpp"

namespace fp4check::reports {

[[nodiscard]] std::string to_text(const Study& study);
[[nodiscard]] std::string to_json(const Study& study);
[[nodiscard]] std::string to_csv(const Study& study);

}  // namespace fp4check::reports
