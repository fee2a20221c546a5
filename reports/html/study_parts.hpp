// The plots and the tables of a study's page, and what both ask of the study.
#pragma once

#include <string>
#include <vector>

#include <string_view>
#include "studies/study.hpp"

namespace fp4check::reports::html {

[[nodiscard]] std::vector<const KernelStudy*> kernels_that_ran(const Study& study);

[[nodiscard]] std::vector<const Point*> points_of(const KernelStudy& kernel, Sweep sweep);

// The points of any one kernel that ran, for what all kernels share. Empty if the sweep was not made.
[[nodiscard]] std::vector<const Point*> settings_of(const Study& study, Sweep sweep);

// Null where no output was finite, since the zeros there would read as a perfect result.
[[nodiscard]] const Errors* measured(const Errors& errors);
[[nodiscard]] const Errors* measured(const Point& point);

// A real bound is at least half a ULP. A long sum in fp16 has none.
[[nodiscard]] bool has_bound(const Errors& errors);

// Markup: the kernel's name, whether it is a model, its pair unless both are NVFP4, and its output type unless that is
// f16.
[[nodiscard]] std::string label_of(const KernelStudy& kernel);

// Markup: a sentence for each reason why points of the sweep are missing.
[[nodiscard]] std::vector<std::string> gaps_in(const KernelStudy& kernel, Sweep sweep);

// Each plot is a legend and a panel for every kernel that ran, on shared axes.
[[nodiscard]] std::string plot_error_against_k(const Study& study);
[[nodiscard]] std::string plot_histograms(const Study& study);
[[nodiscard]] std::string plot_overflow_maps(const Study& study);

// `sweep` is the layers or the distributions.
[[nodiscard]] std::string plot_split(const Study& study, Sweep sweep);

[[nodiscard]] std::string formats_table(const Study& study);
[[nodiscard]] std::string summary_table(const Study& study);
[[nodiscard]] std::string overflow_table(const Study& study);
[[nodiscard]] std::string split_table(const Study& study);
[[nodiscard]] std::string layer_table(const Study& study);

// A row for each kernel and a column for each setting, then the reasons for any gaps.
[[nodiscard]] std::string sweep_table(const Study& study, Sweep sweep, std::string_view label);

// Devices, drivers, contracts and feeding.
[[nodiscard]] std::string setup_table(const Study& study);

}  // namespace fp4check::reports::html
