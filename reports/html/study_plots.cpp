
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/wording.hpp"
#include "reports/html/figures.hpp"
#include "reports/html/page.hpp"
#include "reports/html/plot.hpp"
#include "reports/html/study_parts.hpp"

namespace fp4check::reports::html {
namespace {

constexpr double kPlotHeight = 160;

struct Measure {
  Pen pen;
  std::optional<double> (*of)(const Errors&);
};

using Reading = std::optional<double>;

constexpr std::array<Measure, 4> kUlpMeasures{{
    {{"Bound (median)", "ink", Marker::kNone, Line::kDashed},
     [](const Errors& e) { return has_bound(e) ? Reading(e.bound_ulps) : std::nullopt; }},
    {{"Maximum", "orange", Marker::kSquare, Line::kSolid}, [](const Errors& e) { return Reading(e.max_ulps); }},
    {{"99th percentile", "green", Marker::kDiamond, Line::kSolid}, [](const Errors& e) { return Reading(e.p99_ulps); }},
    {{"Median", "blue", Marker::kDot, Line::kSolid}, [](const Errors& e) { return Reading(e.median_ulps); }},
}};

constexpr std::array<Measure, 3> kSplitMeasures{{
    {{"Quantisation", "ink", Marker::kSquare, Line::kSolid}, [](const Errors& e) { return e.split.quantisation; }},
    {{"Output rounding", "orange", Marker::kDiamond, Line::kSolid},
     [](const Errors& e) { return Reading(e.split.rounding); }},
    {{"Kernel arithmetic", "blue", Marker::kDot, Line::kSolid},
     [](const Errors& e) { return Reading(e.split.arithmetic); }},
}};

// In the order of Overflow.
constexpr std::array<Pen, 5> kOverflowPens{{
    {.label = "Right", .colour = "ink", .fill = "pale"},
    {.label = "Overflows", .colour = "paper", .marker = Marker::kCross, .fill = "red"},
    {.label = "Finite but wrong", .colour = "paper", .marker = Marker::kTriangle, .fill = "purple"},
    {.label = "Answer too large for the output", .colour = "ink", .fill = "grey"},
    {.label = "Not tried", .colour = "grey", .marker = Marker::kDiamond, .fill = "wash"},
}};

Reading read(const Measure& measure, const Point& point) {
  const Errors* errors = measured(point);
  return errors != nullptr ? measure.of(*errors) : std::nullopt;
}

// Those of every kernel, from which the panels get one axis.
std::vector<double> all_readings(const Study& study, Sweep sweep, std::span<const Measure> measures) {
  std::vector<double> readings;
  for (const KernelStudy& kernel : study.kernels) {
    for (const Point* point : points_of(kernel, sweep)) {
      for (const Measure& measure : measures) {
        if (const Reading reading = read(measure, *point)) readings.push_back(*reading);
      }
    }
  }
  return readings;
}

// How the points of a sweep are laid out. `spot` takes a point's index and its reading.
struct Frame {
  Plot plot;
  std::function<Spot(std::size_t, double)> spot;
  bool has_lines = true;
};

// Marks the points with a count above zero, and names the first.
std::string flag_points(Plot& plot, const Frame& frame, std::span<const Point* const> points, const Pen& pen,
                        std::int64_t Errors::* count, double reading) {
  std::vector<std::optional<Spot>> spots;
  std::string first;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!points[i]->errors || (*points[i]->errors).*count == 0) continue;
    if (spots.empty()) first = name(points[i]->setting);
    spots.emplace_back(frame.spot(i, reading));
  }
  if (spots.empty()) return "";
  plot.series(pen, spots);
  return fmt::format(R"(<span class="bad">{}</span> at {}{}.)", pen.label, first,
                     spots.size() > 1 ? fmt::format(" and {} more", spots.size() - 1) : "");
}

std::string missing_bounds(std::span<const Point* const> points) {
  std::vector<std::string> settings;
  for (const Point* point : points) {
    if (measured(*point) != nullptr && !has_bound(*point->errors)) settings.push_back(name(point->setting));
  }
  return settings.empty() ? "" : fmt::format("Its contract gives no finite bound at {}.", fmt::join(settings, ", "));
}

// The axis cannot name the layers, so this names the one that matters.
std::string worst_layer(std::span<const Point* const> layers) {
  const auto arithmetic = [](const Point* layer) {
    return measured(*layer) != nullptr ? layer->errors->split.arithmetic : 0;
  };
  const auto worst = std::ranges::max_element(layers, {}, arithmetic);
  if (layers.size() < 2 || arithmetic(*worst) == 0) return "";
  return fmt::format("Arithmetic is worst in layer {}, {}: {}.", worst - layers.begin() + 1, name((*worst)->setting),
                     figure(arithmetic(*worst)));
}

// A panel for each kernel. Failures are flagged at the reading `edge`.
std::string plot_sweep(const Study& study, Sweep sweep, std::span<const Measure> measures, const Frame& frame,
                       double edge) {
  constexpr Pen kWrong{"Outside the bound", "purple", Marker::kTriangle},
      kOverflows{"Overflows", "red", Marker::kCross};
  std::vector<Pen> pens;
  const auto used = [&pens](const Pen& pen) {
    if (std::ranges::find(pens, pen.label, &Pen::label) == pens.end()) pens.push_back(pen);
  };
  std::vector<Panel> panels;
  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    const auto points = points_of(*kernel, sweep);
    Plot plot = frame.plot;
    std::vector<std::string> ranges, remarks;
    for (const Measure& measure : measures) {
      std::vector<std::optional<Spot>> spots(points.size());
      std::vector<double> readings;
      for (std::size_t i = 0; i < points.size(); ++i) {
        const Reading reading = read(measure, *points[i]);
        if (!reading) continue;
        spots[i] = frame.spot(i, *reading);
        readings.push_back(*reading);
      }
      if (readings.empty()) continue;
      Pen pen = measure.pen;
      if (!frame.has_lines) pen.line = Line::kNone;
      plot.series(pen, spots);
      used(pen);
      const auto [least, most] = std::ranges::minmax(readings);
      ranges.push_back(fmt::format("{}: {} to {}.", pen.label, figure(least), figure(most)));
    }
    for (const auto& [pen, count] : {std::pair(kOverflows, &Errors::overflows), {kWrong, &Errors::outside_bound}}) {
      remarks.push_back(flag_points(plot, frame, points, pen, count, edge));
      if (!remarks.back().empty()) used(pen);
    }
    if (sweep == Sweep::kK) remarks.push_back(missing_bounds(points));
    if (sweep == Sweep::kLayer) remarks.push_back(worst_layer(points));
    std::erase(remarks, "");
    std::ranges::move(gaps_in(*kernel, sweep), std::back_inserter(remarks));
    const std::string description = ranges.empty() ? "No results." : fmt::to_string(fmt::join(ranges, " "));
    panels.push_back({label_of(*kernel), plot.svg(description), std::move(remarks)});
  }
  return legend(pens) + small_multiples(panels);
}

// Layers have long names and may be hundreds, so the axis gives their numbers in the table.
Axis layer_axis(std::size_t layers) {
  std::size_t step = 1;
  for (std::size_t i = 0; layers / step > 6; ++i) step = step * (i % 3 == 1 ? 5 : 4) / 2;  // 1, 2, 5, 10, 20...
  std::vector<Tick> ticks;
  for (std::size_t layer = step; layer <= layers; layer += step) {
    ticks.push_back({static_cast<double>(layer), std::to_string(layer)});
  }
  return linear_axis("Layer number", 0.5, static_cast<double>(layers) + 0.5, std::move(ticks));
}

std::string bin_label(std::size_t bin) {
  if (bin <= 2) return std::to_string(bin);
  return bin + 1 == kUlpBins ? fmt::format("> {}", 1 << (bin - 2))
                             : fmt::format("{}–{}", (1 << (bin - 2)) + 1, 1 << (bin - 1));
}

Panel histogram_panel(const KernelStudy& kernel, Plot plot, std::size_t bins) {
  const auto& counts = kernel.typical.histogram;
  const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  std::vector<std::string> shares;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    if (counts[bin] == 0) continue;
    const double share = static_cast<double>(counts[bin]) / total;
    plot.bar({.label = "", .colour = "ink", .fill = "blue"}, {share, static_cast<double>(bins - 1 - bin)},
             percent(share));
    shares.push_back(fmt::format("{} ULPs: {}.", bin_label(bin), percent(share)));
  }
  Panel panel{label_of(kernel), plot.svg(shares.empty() ? "No results." : fmt::to_string(fmt::join(shares, " "))), {}};
  if (shares.empty()) panel.notes.emplace_back("No finite output was measured.");
  if (kernel.typical.overflows > 0) {
    panel.notes.push_back(fmt::format("Leaves out {}.", counted(kernel.typical.overflows, "overflow")));
  }
  return panel;
}

Panel overflow_panel(const KernelStudy& kernel) {
  const OverflowMap& map = kernel.overflow;
  std::vector<std::string> labels(map.scales.size());
  std::ranges::transform(map.scales, labels.begin(), figure);
  Axis x = category_axis("Scale of b (sfb)", labels), y = category_axis("Scale of A (sfa)", labels);
  x.has_grid = y.has_grid = false;
  Plot plot(std::move(x), std::move(y), 220);

  std::array<std::vector<Spot>, kOverflowPens.size()> centres;
  for (std::size_t i = 0; i < map.cells.size(); ++i) {
    const std::size_t row = i / labels.size(), column = i % labels.size();
    centres.at(static_cast<std::size_t>(map.cells[i]))
        .push_back({static_cast<double>(column), static_cast<double>(row)});
  }
  std::vector<std::string> counts;
  for (std::size_t kind = 0; kind < centres.size(); ++kind) {
    if (centres[kind].empty()) continue;
    plot.cells(kOverflowPens[kind], centres[kind]);
    counts.push_back(fmt::format("{}: {}.", kOverflowPens[kind].label, counted(std::ssize(centres[kind]), "pair")));
  }
  return {label_of(kernel), plot.svg(fmt::to_string(fmt::join(counts, " "))), {}};
}

}  // namespace

std::string plot_error_against_k(const Study& study) {
  std::vector<double> lengths;
  for (const Point* point : settings_of(study, Sweep::kK)) lengths.push_back(point->value);
  const Axis ulps = log_axis("Error in ULPs", all_readings(study, Sweep::kK, kUlpMeasures));
  const Frame frame{Plot(log_axis("K", lengths, 2), ulps, kPlotHeight),
                    [&](std::size_t i, double reading) { return Spot{lengths.at(i), reading}; }};
  return plot_sweep(study, Sweep::kK, kUlpMeasures, frame, ulps.ticks.back().value);
}

std::string plot_histograms(const Study& study) {
  const auto kernels = kernels_that_ran(study);
  std::size_t bins = 6;  // Room for the axis's title.
  for (const KernelStudy* kernel : kernels) {
    for (std::size_t bin = bins; bin < kUlpBins; ++bin) {
      if (kernel->typical.histogram[bin] > 0) bins = bin + 1;
    }
  }
  std::vector<std::string> labels;
  for (std::size_t bin = bins; bin-- > 0;) labels.push_back(bin_label(bin));
  // The axis runs past 100% to leave room for a full bar's label.
  Axis x = linear_axis("Share of outputs", 0, 1.25, {{0, "0%"}, {0.5, "50%"}, {1, "100%"}});
  Axis y = category_axis("ULPs off", labels);
  x.has_grid = y.has_grid = false;
  const Plot empty(std::move(x), std::move(y), 15.0 * static_cast<double>(bins));

  std::vector<Panel> panels;
  panels.reserve(kernels.size());
  for (const KernelStudy* kernel : kernels) panels.push_back(histogram_panel(*kernel, empty, bins));
  return small_multiples(panels);
}

std::string plot_overflow_maps(const Study& study) {
  std::vector<Panel> panels;
  for (const KernelStudy* kernel : kernels_that_ran(study)) {
    if (!kernel->overflow.scales.empty()) panels.push_back(overflow_panel(*kernel));
  }
  return legend(kOverflowPens) + small_multiples(panels);
}

std::string plot_split(const Study& study, Sweep sweep) {
  const auto settings = settings_of(study, sweep);
  const Axis error = log_axis("Relative error (RMS)", all_readings(study, sweep, kSplitMeasures));
  const double edge = error.ticks.back().value;
  if (sweep == Sweep::kLayer) {
    const Frame frame{Plot(layer_axis(settings.size()), error, kPlotHeight),
                      [](std::size_t i, double reading) { return Spot{static_cast<double>(i + 1), reading}; }};
    return plot_sweep(study, sweep, kSplitMeasures, frame, edge);
  }
  std::vector<std::string> labels;
  for (std::size_t i = settings.size(); i-- > 0;) labels.push_back(settings[i]->setting);
  const auto rows = static_cast<double>(labels.size());
  const Frame frame{Plot(error, category_axis("", labels), 24 * rows),
                    [rows](std::size_t i, double reading) { return Spot{reading, rows - 1 - static_cast<double>(i)}; },
                    false};
  return plot_sweep(study, sweep, kSplitMeasures, frame, edge);
}

}  // namespace fp4check::reports::html
