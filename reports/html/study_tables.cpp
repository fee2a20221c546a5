
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/wording.hpp"
#include "reports/html/figures.hpp"
#include "reports/html/page.hpp"
#include "reports/html/study_parts.hpp"

namespace fp4check::reports::html {
namespace {

using Row = std::vector<std::string>;

constexpr const char* kNothing = "–";

std::string bad_if(bool is_bad, std::string_view text) {
  return is_bad ? fmt::format(R"(<span class="bad">{}</span>)", escape(text)) : escape(text);
}

// Rows that differ in their kernels alone become one.
std::vector<Row> merged(std::span<const Row> rows) {
  std::vector<Row> distinct;
  for (const Row& row : rows) {
    const auto twin = std::ranges::find_if(distinct, [&](const Row& other) {
      return std::ranges::equal(std::span(row).subspan(1), std::span(other).subspan(1));
    });
    if (twin == distinct.end()) {
      distinct.push_back(row);
    } else {
      twin->front() += ", " + row.front();
    }
  }
  return distinct;
}

std::string failure_count(std::int64_t count) { return bad_if(count > 0, std::to_string(count)); }

std::string failures_at(const Point& point) {
  if (!point.errors) return "";
  std::string lines;
  const auto add = [&lines](std::string_view text) { lines += fmt::format(R"(<small class="bad">{}</small>)", text); };
  if (point.errors->overflows > 0) add(counted(point.errors->overflows, "overflow"));
  if (point.errors->outside_bound > 0) add(fmt::format("{} wrong", point.errors->outside_bound));
  return lines;
}

Row summary_row(const KernelStudy& kernel) {
  if (!kernel.why_not_run.empty()) return {label_of(kernel), bad_if(true, "Not run: ") + escape(kernel.why_not_run)};
  const Errors& errors = kernel.typical;
  if (measured(errors) == nullptr) {
    return {label_of(kernel), bad_if(true, "No finite output was measured") +
                                  fmt::format(" ({}).", counted(errors.overflows, "overflow"))};
  }
  return {label_of(kernel),
          figure(errors.median_ulps),
          figure(errors.p99_ulps),
          figure(errors.max_ulps),
          figure(errors.bias_ulps),
          escape(percent(errors.correctly_rounded)),
          has_bound(errors) ? bad_if(errors.bound_used > 1, percent(errors.bound_used)) : "no bound",
          failure_count(errors.overflows),
          failure_count(errors.outside_bound),
          escape(kernel.behaves_like)};
}

// Kernels that were fed alike agree on it; otherwise this is a range.
std::string spread(std::span<const double> values) {
  if (values.empty()) return kNothing;
  const auto [least, most] = std::ranges::minmax(values);
  return figure(least) == figure(most) ? figure(most) : fmt::format("{} to {}", figure(least), figure(most));
}

std::string contract_of(const KernelStudy& kernel) {
  if (!kernel.contract) return kNothing;
  const Contract& contract = *kernel.contract;
  return fmt::format("Accumulates in {}{}", name_of(contract.accumulate), contract.alpha ? "" : ", no alpha") +
         folded("All keys", fmt::format("<pre>{}</pre>", escape(to_toml(contract))));
}

}  // namespace

std::string formats_table(const Study& study) {
  std::vector<Column> columns{{"Weights"}, {"Float<br>activations"}};
  for (const Format* format : kFormats) {
    if (format->has_scales) columns.push_back({fmt::format("{}<br>activations", format->name)});
  }
  std::vector<Row> rows;
  for (const FormatCost& cost : study.formats) {
    const std::string label = fmt::format("{}{}", cost.weights->name, cost.is_stored ? ", as stored" : "");
    if (rows.empty() || rows.back().front() != label)
      rows.push_back(cost.is_stored ? Row{label, kNothing} : Row{label});
    rows.back().push_back(escape(percent(cost.error)));
  }
  return table("What each format costs", columns, rows);
}

std::string summary_table(const Study& study) {
  const std::vector<Column> columns{
      {"Kernel"},       {"Median<br>ULPs"},       {"99th pct.<br>ULPs"}, {"Maximum<br>ULPs"},
      {"Bias<br>ULPs"}, {"Correctly<br>rounded"}, {"Bound<br>used"},     {"Overflows"},
      {"Wrong"},        {"Behaves like", true}};
  std::vector<Row> rows(study.kernels.size());
  std::ranges::transform(study.ranking(), rows.begin(), [](const KernelStudy* kernel) { return summary_row(*kernel); });
  return table("Summary", columns, rows);
}

std::string overflow_table(const Study& study) {
  const std::vector<Column> columns{{"Kernel"}, {"Least sfa × sfb<br>that overflows"}, {"Least K<br>that overflows"}};
  std::vector<Row> rows;
  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    const auto& product = kernel->overflow.least_product;
    const auto& length = kernel->least_overflowing_k;
    rows.push_back({label_of(*kernel), product ? fmt::format("{:g}", *product) : "none seen",
                    length ? std::to_string(*length) : "none seen"});
  }
  return table("Where overflow begins", columns, merged(rows));
}

std::string split_table(const Study& study) {
  const std::vector<Column> columns{
      {"Kernel"}, {"Quantisation"}, {"Kernel<br>arithmetic"}, {"Output<br>rounding"}, {"Arithmetic ÷<br>quantisation"}};
  std::vector<Row> rows;
  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    if (measured(kernel->typical) == nullptr) continue;
    const auto& [quantisation, arithmetic, rounding] = kernel->typical.split;
    rows.push_back({label_of(*kernel), quantisation ? figure(*quantisation) : kNothing, figure(arithmetic),
                    figure(rounding), quantisation > 0.0 ? figure(arithmetic / *quantisation) : kNothing});
  }
  return table("The split over all inputs", columns, merged(rows));
}

std::string layer_table(const Study& study) {
  std::vector<Column> columns{{"Layer"}, {"M×K×L"}, {"Quanti&shy;sation"}, {"Output<br>rounding"}};
  std::vector<std::vector<const Point*>> layers_by_kernel;
  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    columns.push_back({label_of(*kernel)});
    layers_by_kernel.push_back(points_of(*kernel, Sweep::kLayer));
  }
  std::vector<Row> rows;
  for (const Point* layer : settings_of(study, Sweep::kLayer)) {
    std::vector<double> quantisation, rounding;
    Row arithmetic;
    for (const auto& layers : layers_by_kernel) {
      const Point& point = *layers.at(rows.size());
      const Errors* errors = measured(point);
      arithmetic.push_back((errors != nullptr ? figure(errors->split.arithmetic) : kNothing) + failures_at(point));
      if (errors == nullptr) continue;
      if (errors->split.quantisation) quantisation.push_back(*errors->split.quantisation);
      rounding.push_back(errors->split.rounding);
    }
    Row row{fmt::format("{}. {}", rows.size() + 1, name(layer->setting)), to_string(layer->shape), spread(quantisation),
            spread(rounding)};
    std::ranges::move(arithmetic, std::back_inserter(row));
    rows.push_back(std::move(row));
  }
  return table("The split by layer", columns, rows);
}

std::string sweep_table(const Study& study, Sweep sweep, std::string_view label) {
  std::vector<Column> columns{{"Kernel"}};
  for (const Point* point : settings_of(study, sweep)) columns.push_back({escape(point->setting)});
  std::vector<Row> rows, gaps;

  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    Row& row = rows.emplace_back(Row{label_of(*kernel)});
    for (const Point* point : points_of(*kernel, sweep)) {
      const Errors* errors = measured(*point);
      row.push_back((errors == nullptr ? kNothing
                                       : fmt::format("{} <small>{}</small>", figure(errors->p99_ulps),
                                                     figure(errors->split.arithmetic))) +
                    failures_at(*point));
    }
    const auto sentences = gaps_in(*kernel, sweep);
    if (!sentences.empty()) gaps.push_back({label_of(*kernel), fmt::to_string(fmt::join(sentences, "<br>"))});
  }
  std::vector<std::string> remarks;
  for (const Row& gap : merged(gaps)) remarks.push_back(fmt::format("<b>{}</b><br>{}", gap[0], gap[1]));
  return table(label, columns, merged(rows)) + notes(remarks);
}

std::string setup_table(const Study& study) {
  const std::vector<Column> columns{{"Kernel"}, {"Device", true}, {"Contract", true}, {"How it was fed", true}};
  std::vector<Row> rows;
  for (const KernelStudy& kernel : study.kernels) {
    std::string device = escape(kernel.device_name.empty() ? name_of(kernel.device) : kernel.device_name);
    if (!kernel.driver.empty()) device += fmt::format("<small>Driver {}</small>", escape(kernel.driver));
    std::string feeding = kernel.feeding.empty() ? "Inputs unchanged." : escape(kernel.feeding);
    if (!kernel.why_not_run.empty()) feeding = "Not run.";
    rows.push_back({label_of(kernel), device, contract_of(kernel), feeding});
  }
  return table("Devices and contracts", columns, merged(rows));
}

}  // namespace fp4check::reports::html
