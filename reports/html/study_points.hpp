// What the plots and the tables of a study both ask of it.
#pragma once

#include <string>
#include <vector>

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

// Markup: the kernel's name, whether it is a model, and its output type unless that is f16.
[[nodiscard]] std::string label_of(const KernelStudy& kernel);

// Markup: a sentence for each reason why points of the sweep are missing.
[[nodiscard]] std::vector<std::string> gaps_in(const KernelStudy& kernel, Sweep sweep);

}  // namespace fp4check::reports::html
