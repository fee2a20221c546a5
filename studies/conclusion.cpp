#include <fmt/format.h>

#include <cctype>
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

// "NVFP4", as prose has it, but "bf16".
std::string spelled(const Format* format) {
  std::string name(format->name);
  if (format->has_scales)
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return name;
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

// With its pair, if that is what tells it from a namesake.
std::string name_in(const Study& study, const KernelStudy& kernel) {
  const bool has_namesake = std::ranges::any_of(study.kernels, [&kernel](const KernelStudy& other) {
    return other.name == kernel.name && other.operands != kernel.operands;
  });
  return has_namesake ? fmt::format("{} ({})", kernel.name, to_string(kernel.operands)) : kernel.name;
}

std::string names_of(const Study& study, const Kernels& kernels) {
  std::vector<std::string> names;
  for (const KernelStudy* kernel : kernels) names.push_back(name_in(study, *kernel));
  return joined_with_and(names);
}

// One sentence for the kernels of which `describe` says the same, in the order of the first of each.
void add_groups(const Study& study, const Kernels& kernels,
                const std::function<std::string(const KernelStudy&)>& describe, Sentences& sentences) {
  std::vector<std::string> order;
  std::map<std::string, Kernels> groups;
  for (const KernelStudy* kernel : kernels) {
    const std::string text = describe(*kernel);
    if (text.empty()) continue;
    if (!groups.contains(text)) order.push_back(text);
    groups[text].push_back(kernel);
  }
  for (const std::string& text : order)
    sentences.push_back(fmt::format("{}: {}.", names_of(study, groups[text]), text));
}

// "the weights and the activations to NVFP4"
std::string what_is_quantised(const Formats& pair, std::string_view weights) {
  if (!pair.b->has_scales)
    return fmt::format("{} alone to {}, with {} activations,", weights, spelled(pair.a), spelled(pair.b));
  if (pair.a == pair.b) return fmt::format("{} and the activations to {}", weights, spelled(pair.a));
  return fmt::format("{} to {} and the activations to {}", weights, spelled(pair.a), spelled(pair.b));
}

std::string headline(const Kernels& kernels, const Study& study) {
  Kernels right;
  std::ranges::copy_if(kernels, std::back_inserter(right),
                       [](const KernelStudy* kernel) { return is_typically_right(*kernel); });
  const std::string data = study.weights.empty() ? "On synthetic values" : "On these weights";
  const bool ran = std::ranges::any_of(kernels, [](const KernelStudy* kernel) { return kernel->typical.outputs > 0; });
  if (right.empty()) return data + (ran ? ", no kernel is right." : ", no kernel could be measured.");
  const KernelStudy& worst =
      **std::ranges::max_element(right, {}, [](const KernelStudy* kernel) { return kernel->typical.split.arithmetic; });
  const auto& [quantisation, arithmetic, rounding] = worst.typical.split;
  const std::string who =
      name_in(study, worst) + (right.size() == 1 ? "" : ", the least accurate kernel that is right on them,");
  std::string added = arithmetic == 0 ? "nothing measurable" : percent(arithmetic);
  if (quantisation > 0.0 && arithmetic >= *quantisation / 10) added += ", which is enough to matter";
  const std::string rest = fmt::format("arithmetic of {} adds {}, and rounding the outputs to {} adds {}.", who, added,
                                       name_of(worst.output), percent(rounding));
  if (!quantisation) {
    return fmt::format("{}, as stored in {} and with {} activations, the {}", data, spelled(worst.operands.a),
                       spelled(worst.operands.b), rest);
  }
  const bool has_stored = std::ranges::any_of(study.formats, &FormatCost::is_stored);
  return fmt::format("{}, quantising {} changes the outputs by {}. The {}", data,
                     what_is_quantised(worst.operands, has_stored ? "the float weights" : "the weights"),
                     percent(*quantisation), rest);
}

void add_format_costs(const Study& study, Sentences& sentences) {
  std::vector<std::string> alone, both;
  for (const FormatCost& cost : study.formats) {
    if (cost.is_stored) continue;
    if (cost.activations == nullptr)
      alone.push_back(fmt::format("{} in {}", percent(cost.error), spelled(cost.weights)));
    if (cost.activations == cost.weights) both.push_back(percent(cost.error));
  }
  if (!alone.empty()) {
    sentences.push_back(
        fmt::format("Quantising the weights alone costs {}; with the activations in the same format, {}.",
                    joined_with_and(alone), joined_with_and(both)));
  }
  for (const Format* stored : kFormats) {
    std::vector<std::string> costs;
    for (const FormatCost& cost : study.formats) {
      if (cost.is_stored && cost.weights == stored)
        costs.push_back(fmt::format("{} in {}", percent(cost.error), spelled(cost.activations)));
    }
    if (costs.empty()) continue;
    sentences.push_back(fmt::format("On the weights that are stored in {}, quantising the activations too costs {}.",
                                    spelled(stored), joined_with_and(costs)));
  }
}

std::string way_of(const KernelStudy& kernel) {
  const std::string& way = kernel.behaves_like;
  if (way.starts_with("none") || way == "unknown") return "";
  if (way == kEarlyRoundingWay) return "partial sums are rounded to the output type";
  return fmt::format("the sums behave like {}", way == kExactWay ? "exact ones" : way);
}

// Says it once for a kernel, at its first pair.
std::string pairs_left_out(const Study& study, const KernelStudy& kernel) {
  std::vector<std::string> studied;
  for (const KernelStudy& other : study.kernels) {
    if (other.name == kernel.name && !contains(studied, to_string(other.operands)))
      studied.push_back(to_string(other.operands));
  }
  const std::size_t offered = kernel.contract ? kernel.contract->operands.size() : 0;
  if (studied.size() >= offered || studied.front() != to_string(kernel.operands)) return "";
  return fmt::format("{} was studied in {}, of its {} pairs; --operands picks others.", kernel.name,
                     joined_with_and(studied), offered);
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
  if (!not_run.empty()) sentences.push_back(names_of(study, not_run) + " could not be run.");
  const Kernels& subjects = own.empty() ? modelled : own;
  sentences.insert(sentences.begin() + (own.empty() ? std::ssize(sentences) : 0), headline(subjects, study));
  add_format_costs(study, sentences);
  add_groups(
      study, own,
      [](const KernelStudy& kernel) {
        return wrong_outputs(kernel) > 0
                   ? "some outputs are wrong, not merely rounded; the command check looks for the cause"
                   : "";
      },
      sentences);
  add_groups(study, own, way_of, sentences);
  add_groups(study, subjects, overflows_of, sentences);
  std::vector<std::string> costs;
  for (const KernelStudy* model : modelled) {
    const std::string name = name_in(study, *model);
    if (model->typical.outputs > 0)
      costs.push_back(
          fmt::format("{} for {}", percent(model->typical.split.arithmetic), name.substr(name.find(' ') + 1)));
  }
  if (!costs.empty())
    sentences.push_back(fmt::format("In the models, the arithmetic alone costs {}.", fmt::join(costs, ", ")));
  for (const KernelStudy* kernel : own) {
    if (std::string note = pairs_left_out(study, *kernel); !note.empty()) sentences.push_back(std::move(note));
  }
  return sentences;
}

}  // namespace fp4check
