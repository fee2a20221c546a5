// A study as one self-contained page.
#pragma once

#include <string>

#include "studies/study.hpp"

namespace fp4check::reports {

[[nodiscard]] std::string to_html(const Study& study);

}  // namespace fp4check::reports
