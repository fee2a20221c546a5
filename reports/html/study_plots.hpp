// The plots of a study: each is a legend and a panel for every kernel that ran, on shared axes.
#pragma once

#include <string>

#include "studies/study.hpp"

namespace fp4check::reports::html {

[[nodiscard]] std::string plot_error_against_k(const Study& study);
[[nodiscard]] std::string plot_histograms(const Study& study);
[[nodiscard]] std::string plot_overflow_maps(const Study& study);

// `sweep` is the layers or the distributions.
[[nodiscard]] std::string plot_split(const Study& study, Sweep sweep);

}  // namespace fp4check::reports::html
