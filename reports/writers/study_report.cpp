#include "reports/writers/study_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "base/words.hpp"
#include "reports/json.hpp"

namespace fp4check::reports {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// Its keys are the CSV's columns too.
Json figures_of(const Errors& errors) {
  return {{"outputs", errors.outputs},
          {"median_ulps", errors.median_ulps},
          {"p99_ulps", errors.p99_ulps},
          {"max_ulps", errors.max_ulps},
          {"bias_ulps", errors.bias_ulps},
          {"correctly_rounded", errors.correctly_rounded},
          {"bound_ulps", errors.bound_ulps > 0 ? Json(errors.bound_ulps) : Json()},
          {"bound_used", errors.bound_used},
          {"overflows", errors.overflows},
          {"outside_bound", errors.outside_bound},
          {"quantisation_error", or_null(errors.split.quantisation)},
          {"arithmetic_error", errors.split.arithmetic},
          {"rounding_error", errors.split.rounding}};
}

Json errors_json(const Errors& errors) {
  Json json = figures_of(errors);
  json["histogram"] = errors.histogram;
  return json;
}

Json kernel_json(const KernelStudy& kernel) {
  constexpr std::array kCells{"fine", "overflows", "wrong", "answer_too_large", "not_tried"};
  Json json{{"name", kernel.name},
            {"model", kernel.is_model},
            {"device", kernel.is_emulated ? "emulated" : name_of(kernel.device)},
            {"device_name", kernel.device_name},
            {"driver", text_or_null(kernel.driver)},
            {"contract", kernel.contract ? Json(to_toml(*kernel.contract)) : Json()},
            {"reason", text_or_null(kernel.why_not_run)}};
  if (!kernel.why_not_run.empty()) return json;
  json.update({{"operands", Json::array({kernel.operands.a->name, kernel.operands.b->name})},
               {"output", name_of(kernel.output)},
               {"feeding", text_or_null(kernel.feeding)},
               {"behaves_like", kernel.behaves_like},
               {"typical", errors_json(kernel.typical)}});
  Json cells = Json::array();
  for (std::size_t i = 0; i < kernel.overflow.cells.size(); ++i)
    cells[i / kernel.overflow.scales.size()].push_back(kCells[static_cast<std::size_t>(kernel.overflow.cells[i])]);
  json["overflow"] = {{"least_scale_product", or_null(kernel.overflow.least_product)},
                      {"least_k", or_null(kernel.least_overflowing_k)},
                      {"scales", kernel.overflow.scales},
                      {"map", cells}};
  for (const Point& point : kernel.points) {
    json["points"].push_back({{"sweep", name_of(point.sweep)},
                              {"setting", point.setting},
                              {"shape", shape_json(point.shape)},
                              {"output", name_of(point.output)},
                              {"errors", point.errors ? errors_json(*point.errors) : Json()},
                              {"reason", text_or_null(point.why_none)}});
  }
  return json;
}

Json cost_json(const FormatCost& cost) {
  Json json{{"weights", cost.weights->name},
            {"activations", cost.activations != nullptr ? Json(cost.activations->name) : Json()},
            {"stored", cost.is_stored},
            {"error", cost.error}};
  for (const FormatCost::Part& part : cost.parts)
    json["points"].push_back({{"setting", part.setting}, {"error", part.error}});
  return json;
}

// A spreadsheet would run text that begins like a formula.
std::string csv_text(std::string_view text) {
  const std::string plain = printable(text);
  const std::string_view start = trim(plain);
  const bool is_formula = !start.empty() && std::string_view("=+-@").find(start.front()) != std::string_view::npos;
  return fmt::format("\"{}{}\"", is_formula ? "'" : "", replace_all(plain, "\"", "\"\""));
}

constexpr std::size_t kTypeWidth = 4;

// An ULP means nothing without the output type.
std::string label_of(const KernelStudy& kernel, const Study& study) {
  std::size_t names = 0, pairs = 0;
  for (const KernelStudy& other : study.kernels) {
    names = std::max(names, one_line(other.name).size());
    if (!study.has_one_pair()) pairs = std::max(pairs, to_string(other.operands).size() + 2);
  }
  const bool ran = kernel.why_not_run.empty();
  return fmt::format("{:<{}}  {:<{}}{:>{}}", one_line(kernel.name), names,
                     pairs > 0 && ran ? to_string(kernel.operands) : "", pairs, ran ? name_of(kernel.output) : "",
                     kTypeWidth);
}

std::string formats_table(const Study& study) {
  if (study.formats.empty()) return "";
  constexpr int kLabel = 18, kColumn = 10;
  std::string text = fmt::format(
      "\nWhat quantising alone changes in the exact answers{}. MX scales are by the recipe {}.\n{:<{}}{:>{}}",
      study.weights.empty()   ? ""
      : study.vectors.empty() ? ", with Gaussian activations"
                              : ", with the activations of " + one_line(study.vectors),
      name_of(study.recipe), "activations:", kLabel, "floats", kColumn);
  for (const Format* format : kFormats) {
    if (format->has_scales) text += fmt::format("{:>{}}", format->name, kColumn);
  }
  for (const FormatCost* last = nullptr; const FormatCost& cost : study.formats) {
    if (last == nullptr || last->weights != cost.weights || last->is_stored != cost.is_stored) {
      text += fmt::format("\n{:<{}}",
                          fmt::format("{} {}", cost.weights->name, cost.is_stored ? "as stored" : "weights"), kLabel);
      if (cost.is_stored) text += fmt::format("{:>{}}", "-", kColumn);
    }
    text += fmt::format("{:>{}.2f}%", 100 * cost.error, kColumn - 1);
    last = &cost;
  }
  return text + "\n";
}

std::string summary_table(const Study& study, std::size_t width) {
  std::string text =
      fmt::format("{:>{}}  {:<18}{:>8}{:>9}{:>9}{:>10}{:>9}{:>11}{:>10}{:>11}{:>10}\n", "output", width, "behaves like",
                  "median", "p99", "max", "bias", "right", "bound", "overflows", "arithmetic", "rounding");
  for (const KernelStudy* ranked : study.ranking()) {
    const KernelStudy& kernel = *ranked;
    const Errors& errors = kernel.typical;
    text += label_of(kernel, study) + "  ";
    if (!kernel.why_not_run.empty() || errors.outputs == 0) {
      text += fmt::format("NOT RUN: {}\n",
                          printable(kernel.why_not_run.empty() ? kernel.points.front().why_none : kernel.why_not_run));
      continue;
    }
    text += fmt::format("{:<18}{:>8.3g}{:>9.3g}{:>9.3g}{:>+10.2g}{:>8.1f}%{:>10.3g}%{:>10}{:>11.1e}{:>10.1e}\n",
                        kernel.behaves_like, errors.median_ulps, errors.p99_ulps, errors.max_ulps, errors.bias_ulps,
                        100 * errors.correctly_rounded, 100 * errors.bound_used, errors.overflows,
                        errors.split.arithmetic, errors.split.rounding);
  }
  return text;
}

std::string sweep_table(const Study& study, Sweep sweep, std::string_view title, std::size_t width) {
  std::string header;
  std::string rows;
  for (const KernelStudy& kernel : study.kernels) {
    if (!kernel.why_not_run.empty()) continue;
    header = fmt::format("{:<{}}", title, width);
    std::string label = label_of(kernel, study);
    if (sweep == Sweep::kOutput) label.replace(label.size() - kTypeWidth, kTypeWidth, kTypeWidth, ' ');
    rows += label;
    for (const Point& point : kernel.points) {
      if (point.sweep != sweep) continue;
      const std::size_t column = std::max<std::size_t>(11, point.setting.size() + 2);
      header += fmt::format("{:>{}}", point.setting, column);
      const std::string figure =
          point.errors ? fmt::format("{}{:.3g}", point.errors->outside_bound > 0 ? "!" : "", point.errors->p99_ulps)
                       : "-";
      rows += fmt::format("{:>{}}", figure, column);
    }
    rows += "\n";
  }
  return "\n" + header + "\n" + rows;
}

}  // namespace

std::string to_text(const Study& study) {
  std::string text;
  const auto emulated = std::ranges::find_if(study.kernels, &KernelStudy::is_emulated);
  if (emulated != study.kernels.end()) text += fmt::format("CUDA kernels ran on {}.\n", emulated->device_name);
  for (const std::string& sentence : study.conclusion) text += one_line(sentence) + "\n";
  if (!study.not_tried.empty())
    text += "\nNOT TRIED. Leave these out with --tensor, or accept it with --allow-partial:\n";
  for (const UnreadTensor& tensor : study.not_tried)
    text += fmt::format("  {}: {}\n", one_line(tensor.name), one_line(tensor.reason));
  text += formats_table(study);
  const std::size_t width = label_of(study.kernels.back(), study).size();
  text += fmt::format(
      "\nOver {}{}, the best arithmetic first.\nErrors in ULPs; the share correctly rounded; the most of the bound "
      "used; then "
      "shares of the outputs' size.\n{}",
      study.weights.empty() ? "four distributions" : "the layers of " + one_line(study.weights),
      study.has_one_pair() ? " in " + to_string(study.kernels.back().operands) : "", summary_table(study, width));
  text += "\nThe 99th percentile in ULPs. A ! marks outputs outside the bound, and a - what was not run.\n";
  for (const auto& [sweep, title] : {std::pair(Sweep::kK, "K"),
                                     {Sweep::kScaleRange, "scale range"},
                                     {Sweep::kCancellation, "cancellation"},
                                     {Sweep::kOutput, "output"},
                                     {Sweep::kDistribution, "distribution"}})
    text += sweep_table(study, sweep, title, width);
  return text + fmt::format("\nSeed {}.\n", study.seed);
}

std::string to_json(const Study& study) {
  Json json{{"format", kReportFormat},
            {"version", study.version},
            {"seed", study.seed},
            {"weights", text_or_null(study.weights)},
            {"conclusion", study.conclusion},
            {"not_tried", Json::array()},
            {"mx_recipe", name_of(study.recipe)},
            {"formats", Json::array()}};
  for (const FormatCost& cost : study.formats) json["formats"].push_back(cost_json(cost));
  for (const UnreadTensor& tensor : study.not_tried)
    json["not_tried"].push_back(
        {{"kind", "tensor"}, {"name", tensor.name}, {"reason", tensor.reason}, {"required", true}});
  for (const KernelStudy& kernel : study.kernels) json["kernels"].push_back(kernel_json(kernel));
  return report_text(json);
}

std::string to_csv(const Study& study) {
  const Json columns = figures_of({});
  std::string text = "kernel,sweep,setting,m,k,l,output";
  for (const auto& column : columns.items()) text += "," + column.key();
  text += ",reason,n,a_format,b_format\r\n";
  for (const UnreadTensor& tensor : study.not_tried) {
    text += fmt::format(",{},{}{},{},,,\r\n", name_of(Sweep::kLayer), csv_text(tensor.name),
                        std::string(4 + columns.size(), ','), csv_text(tensor.reason));
  }
  for (const KernelStudy& kernel : study.kernels) {
    if (!kernel.why_not_run.empty())
      text += fmt::format("{}{},{},,,\r\n", csv_text(kernel.name), std::string(6 + columns.size(), ','),
                          csv_text(kernel.why_not_run));
    for (const Point& point : kernel.points) {
      text += fmt::format("{},{},{},{},{},{},{}", csv_text(kernel.name), name_of(point.sweep), csv_text(point.setting),
                          point.shape.m, point.shape.k, point.shape.l, name_of(point.output));
      for (const Json& figure : figures_of(point.errors.value_or(Errors())))
        text += "," + (point.errors && !figure.is_null() ? figure.dump() : "");
      text += fmt::format(",{},{},{},{}\r\n", point.why_none.empty() ? "" : csv_text(point.why_none), point.shape.n,
                          kernel.operands.a->name, kernel.operands.b->name);
    }
  }
  return text;
}

}  // namespace fp4check::reports
