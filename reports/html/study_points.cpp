#include "reports/html/study_parts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/wording.hpp"
#include "reports/html/page.hpp"

namespace fp4check::reports::html {
namespace {

struct Gap {
  std::string_view why;
  std::vector<std::string> settings;
};

std::string sentence_for(const Gap& gap, std::size_t most_named) {
  const std::span named = std::span(gap.settings).first(std::min(gap.settings.size(), most_named));
  const std::size_t rest = gap.settings.size() - named.size();
  return fmt::format("No result for {}{}: {}", fmt::join(named, ", "),
                     rest > 0 ? fmt::format(" and {} more", rest) : "", escape(gap.why));
}

}  // namespace

std::vector<const KernelStudy*> kernels_that_ran(const Study& study) {
  std::vector<const KernelStudy*> kernels;
  for (const KernelStudy& kernel : study.kernels) {
    if (kernel.why_not_run.empty()) kernels.push_back(&kernel);
  }
  return kernels;
}

std::vector<const Point*> points_of(const KernelStudy& kernel, Sweep sweep) {
  std::vector<const Point*> points;
  for (const Point& point : kernel.points) {
    if (point.sweep == sweep) points.push_back(&point);
  }
  return points;
}

std::vector<const Point*> settings_of(const Study& study, Sweep sweep) {
  const auto kernels = kernels_that_ran(study);
  if (kernels.empty()) return {};
  return points_of(*kernels.back(), sweep);  // A model, whose shapes no contract has changed.
}

const Errors* measured(const Errors& errors) {
  return std::ranges::any_of(errors.histogram, [](std::int64_t count) { return count > 0; }) ? &errors : nullptr;
}

const Errors* measured(const Point& point) { return point.errors ? measured(*point.errors) : nullptr; }

bool has_bound(const Errors& errors) { return errors.bound_ulps > 0 && std::isfinite(errors.bound_ulps); }

std::string label_of(const KernelStudy& kernel) {
  const bool needs_tag = kernel.is_model && kernel.name.find("model") == std::string::npos;
  std::string label = name(kernel.name) + (needs_tag ? " <small>(model)</small>" : "");
  if (kernel.operands != Formats()) label += fmt::format(" <small>({})</small>", to_string(kernel.operands));
  // A contract may rule out the usual output type, and with another the ULP is another.
  const auto usual =
      std::ranges::find_if(kernel.points, [](const Point& point) { return point.sweep != Sweep::kOutput; });
  if (usual != kernel.points.end() && usual->output != OutputType::kF16) {
    label += fmt::format(" <small>({} outputs)</small>", name_of(usual->output));
  }
  return label;
}

std::vector<std::string> gaps_in(const KernelStudy& kernel, Sweep sweep) {
  std::vector<Gap> gaps;
  for (const Point* point : points_of(kernel, sweep)) {
    if (point->errors) continue;
    auto gap = std::ranges::find(gaps, point->why_none, &Gap::why);
    if (gap == gaps.end()) gap = gaps.insert(gap, {point->why_none, {}});
    gap->settings.push_back(name(point->setting));
  }
  constexpr std::size_t kMostReasons = 3;
  std::vector<std::string> sentences;
  std::int64_t untold = 0;
  for (const Gap& gap : gaps) {
    if (sentences.size() < kMostReasons) {
      sentences.push_back(sentence_for(gap, sweep == Sweep::kLayer ? 1 : 3));  // Layers have long names.
    } else {
      untold += std::ssize(gap.settings);
    }
  }
  if (untold > 0) sentences.push_back(fmt::format("The JSON report explains {}.", counted(untold, "more gap")));
  return sentences;
}

}  // namespace fp4check::reports::html
