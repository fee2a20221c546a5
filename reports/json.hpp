// What every JSON report shares.
#pragma once

#include <nlohmann/json.hpp>

#include "reference/problem.hpp"

namespace fp4check::reports {

using Json = nlohmann::ordered_json;

inline constexpr int kReportFormat = 1;

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
[[nodiscard]] Json shape_json(Shape shape);

// A file's name need not be UTF-8.
inline std::string report_text(const Json& report) {
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fp4check::reports
