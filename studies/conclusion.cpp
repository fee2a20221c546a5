#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/text.hpp"
#include "studies/measure.hpp"

namespace fp4check {
namespace {

using Kernels = std::vector<const KernelStudy*>;
using Sentences = std::vector<std::string>;

std::string percent(double share) {
  const double value = 100 * share;
  if (value > 0 && value < 1e-4) return "under 0.0001%";
  return fmt::format("{:.{}f}%", value,
                     value == 0 ? 0 : std::clamp(1 - static_cast<int>(std::floor(std::log10(value))), 0, 12));
}

double added_error(const KernelStudy& kernel) {
  return std::hypot(kernel.typical.split.arithmetic, kernel.typical.split.rounding);
}

std::int64_t wrong_outputs(const KernelStudy& kernel) {
  std::int64_t count = std::ranges::count(kernel.overflow.cells, Overflow::kWrong);
  for (const Point& point : kernel.points) count += point.errors ? point.errors->outside_bound : 0;
  return count;
}

bool is_typically_right(const KernelStudy& kernel) {
  const bool has_a_way = !kernel.behaves_like.starts_with("none");
  return kernel.typical.outputs > 0 && kernel.typical.outside_bound == 0 && has_a_way;
}

std::string names_of(const Kernels& kernels) {
  std::vector<std::string> names;
  for (const KernelStudy* kernel : kernels) names.push_back(kernel->name);
  return joined_with_and(names);
}

// One sentence for the kernels of which `describe` says the same, in the order of the first of each.
void add_groups(const Kernels& kernels, const std::function<std::string(const KernelStudy&)>& describe,
                Sentences& sentences) {
  std::vector<std::string> order;
  std::map<std::string, Kernels> groups;
  for (const KernelStudy* kernel : kernels) {
    const std::string text = describe(*kernel);
    if (text.empty()) continue;
    if (!groups.contains(text)) order.push_back(text);
    groups[text].push_back(kernel);
  }
  for (const std::string& text : order) sentences.push_back(fmt::format("{}: {}.", names_of(groups[text]), text));
}

std::string headline(const Kernels& kernels, const Study& study) {
  Kernels right;
  std::ranges::copy_if(kernels, std::back_inserter(right),
                       [](const KernelStudy* kernel) { return is_typically_right(*kernel); });
  const std::string data = study.weights.empty() ? "On synthetic values" : "On these weights";
  if (right.empty()) return data + ", no kernel is right.";
  const KernelStudy& worst =
      **std::ranges::max_element(right, {}, [](const KernelStudy* kernel) { return added_error(*kernel); });
  const std::string who =
      right.size() == 1 ? worst.name : fmt::format("the least accurate kernel that is right on them, {},", worst.name);
  const std::optional<double> quantisation = worst.typical.split.quantisation;
  const double added = added_error(worst);
  if (!quantisation || *quantisation == 0 || added == 0)
    return fmt::format("{}, {} changes the outputs by {}.", data, who, percent(added));
  const double ratio = *quantisation / added;
  return fmt::format("{}, FP4 itself changes the outputs by {}. Beyond that, {} changes them by {}{}.", data,
                     percent(*quantisation), who, percent(added),
                     ratio >= 10 ? fmt::format(", which is {:.0f} times less", ratio) : ", which is enough to matter");
}

std::string overflows_of(const KernelStudy& kernel) {
  std::vector<std::string> parts;
  if (kernel.overflow.least_product)
    parts.push_back(fmt::format("once sfa * sfb reaches {}", *kernel.overflow.least_product));
  if (kernel.least_overflowing_k)
    parts.push_back(fmt::format("on large terms of one sign from K = {}", *kernel.least_overflowing_k));
  return parts.empty() ? "no overflow at any pair of scales or any K that was tried"
                       : fmt::format("overflow {}", fmt::join(parts, ", and "));
}

}  // namespace

std::vector<std::string> conclude(const Study& study) {
  Kernels own;
  Kernels modelled;
  Kernels not_run;
  for (const KernelStudy& kernel : study.kernels)
    (!kernel.why_not_run.empty() ? not_run : (kernel.is_model ? modelled : own)).push_back(&kernel);
  Sentences sentences;
  if (!not_run.empty()) sentences.push_back(names_of(not_run) + " could not be run.");
  const Kernels& subjects = own.empty() ? modelled : own;
  sentences.insert(sentences.begin() + (own.empty() ? std::ssize(sentences) : 0), headline(subjects, study));
  add_groups(
      own,
      [](const KernelStudy& kernel) {
        return wrong_outputs(kernel) > 0
                   ? "some outputs are wrong, not merely rounded; the command check looks for the cause"
                   : "";
      },
      sentences);
  add_groups(
      own,
      [](const KernelStudy& kernel) {
        const bool has_a_way = !kernel.behaves_like.starts_with("none") && kernel.behaves_like != "unknown";
        return has_a_way ? fmt::format("the sums behave like {}",
                                       kernel.behaves_like == kExactWay ? "exact ones" : kernel.behaves_like)
                         : "";
      },
      sentences);
  add_groups(subjects, overflows_of, sentences);
  std::vector<std::string> costs;
  for (const KernelStudy* model : modelled)
    costs.push_back(fmt::format("{} for {}", percent(model->typical.split.arithmetic),
                                model->name.substr(model->name.find(' ') + 1)));
  sentences.push_back(fmt::format("In the models, the arithmetic alone costs {}.", fmt::join(costs, ", ")));
  return sentences;
}

}  // namespace fp4check
