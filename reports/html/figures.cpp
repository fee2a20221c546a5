#include "reports/html/figures.hpp"

#include <fmt/format.h>

#include <cmath>

namespace fp4check::reports::html {

std::string figure(double value) {
  if (std::isnan(value)) return "NaN";
  if (value < 0) return "−" + figure(-value);
  if (std::isinf(value)) return "∞";
  if (value == 0) return "0";
  if (value >= 10 && value < 1e5) return fmt::format("{:.0f}", value);
  if (value >= 0.01 && value < 10) return fmt::format("{:.2g}", value);
  const std::string text = fmt::format("{:.1e}", value);  // Such as 2.0e-07.
  return fmt::format("{}e{}", text.substr(0, text[2] == '0' ? 1 : 3), std::stoi(text.substr(4)));
}

std::string percent(double share) {
  if (share > 0 && share < 1e-4) return "<0.01%";
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 1 && share < 1.001) return ">100%";
  if (share >= 0.1 && share < 1.1 && share != 1) return fmt::format("{:.1f}%", 100 * share);
  return figure(100 * share) + "%";
}

}  // namespace fp4check::reports::html
