#include "reports/html/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "reports/html/figures.hpp"
#include "reports/html/page.hpp"

namespace fp4check::reports::html {
namespace {

// In the units of the view box, which are about a pixel.
constexpr double kWidth = 300, kTop = 8, kRight = 18, kBottom = 36;
constexpr double kLetterWidth = 7;  // Of a digit in the widest of the usual fonts.
constexpr double kLineHeight = 14;
constexpr double kMarkerRadius = 3;
constexpr std::size_t kMostMarkers = 24;

double label_width(const Axis& axis) {
  std::ptrdiff_t letters = 0;
  for (const Tick& tick : axis.ticks) {
    const auto count = std::ranges::count_if(tick.label, [](char byte) { return (byte & 0xC0) != 0x80; });  // Of UTF-8.
    letters = std::max(letters, count);
  }
  return kLetterWidth * static_cast<double>(letters);
}

// Keeps the last tick, since the large end is where things go wrong.
std::vector<Tick> spaced_ticks(const Axis& axis, double length, double room) {
  std::vector<Tick> kept;
  for (std::size_t i = axis.ticks.size(); i-- > 0;) {
    const Tick& tick = axis.ticks[i];
    if (kept.empty() || std::abs(axis.place(tick.value) - axis.place(kept.back().value)) * length >= room) {
      kept.push_back(tick);
    } else if (i == 0 && tick.label == "0") {
      kept.back() = tick;  // Unlike a power of ten, zero cannot be guessed from the others.
    }
  }
  return kept;
}

std::string path(std::string_view classes, std::string_view steps) {
  return steps.empty() ? "" : fmt::format(R"(<path class="{}" d="{}"/>)", classes, steps);
}

std::string text(Spot at, std::string_view anchor, std::string_view words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", at.x, at.y + 4, anchor,
                     escape(words));
}

std::string box_steps(Spot corner, double width, double height) {
  return fmt::format("M{:.1f} {:.1f}h{:.1f}v{:.1f}h{:.1f}z", corner.x, corner.y, width, height, -width);
}

std::string marker_steps(Marker marker, Spot at, double radius = kMarkerRadius) {
  const auto from = [&](double right, double down) { return fmt::format("M{:.1f} {:.1f}", at.x + right, at.y + down); };
  const double across = 2 * radius, tip = 1.25 * radius;
  switch (marker) {
    case Marker::kNone: break;
    case Marker::kDot:
      return from(-radius, 0) + fmt::format("a{0} {0} 0 1 0 {1} 0a{0} {0} 0 1 0 -{1} 0", radius, across);
    case Marker::kSquare: return box_steps({at.x - radius, at.y - radius}, across, across);
    case Marker::kDiamond: return from(-tip, 0) + fmt::format("l{0} -{0}l{0} {0}l-{0} {0}z", tip);
    case Marker::kTriangle: return from(-tip, radius) + fmt::format("l{0} -{1}l{0} {1}z", tip, across + 1);
    case Marker::kCross: return from(-radius, -radius) + fmt::format("l{0} {0}m0 -{0}l-{0} {0}", across);
  }
  return "";
}

// Squares and diamonds are hollow, so that a marker in the same place shows through.
std::string markers(const Pen& pen, std::string_view steps) {
  const bool is_solid = pen.marker == Marker::kDot || pen.marker == Marker::kTriangle;
  return path(fmt::format("{}{}", pen.colour, is_solid ? " solid" : ""), steps);
}

std::string lines(const Pen& pen, std::string_view steps) {
  if (pen.line == Line::kNone) return "";
  return path(fmt::format("{}{}", pen.colour, pen.line == Line::kDashed ? " dashed" : ""), steps);
}

std::string boxes(const Pen& pen, std::string_view steps) {
  return pen.fill.empty() ? "" : path(fmt::format("{} solid", pen.fill), steps);
}

}  // namespace

Axis linear_axis(std::string title, double low, double high, std::vector<Tick> ticks) {
  return {std::move(title), std::move(ticks), [=](double value) { return (value - low) / (high - low); }};
}

Axis log_axis(std::string title, std::span<const double> values, double base) {
  const auto power_of = [base](double value) { return std::log2(value) / std::log2(base); };
  double low = std::numeric_limits<double>::infinity(), high = -low;
  for (const double value : values) {
    if (!std::isfinite(value) || value <= 0) continue;
    low = std::min(low, std::floor(power_of(value)));
    high = std::max(high, std::ceil(power_of(value)));
  }
  if (low > high) low = high = 0;
  if (low == high) --low;

  const bool has_zero = std::ranges::find(values, 0.0) != values.end();
  const double start = has_zero ? 0.14 : 0;
  constexpr double kMostSteps = 7;
  const double step = std::ceil((high - low) / kMostSteps);
  const int steps = static_cast<int>(std::ceil((high - low) / step));
  low = high - steps * step;

  Axis axis{std::move(title), {}, [=](double value) {
              return value <= 0 ? 0 : start + (1 - start) * (power_of(value) - low) / (high - low);
            }};
  if (has_zero) axis.ticks.push_back({0, "0"});
  for (int i = 0; i <= steps; ++i) {
    const double value = std::pow(base, low + i * step);
    axis.ticks.push_back({value, figure(value)});
  }
  return axis;
}

Axis category_axis(std::string title, std::span<const std::string> labels) {
  std::vector<Tick> ticks;
  for (const std::string& label : labels) ticks.push_back({static_cast<double>(ticks.size()), label});
  return linear_axis(std::move(title), -0.5, static_cast<double>(labels.size()) - 0.5, std::move(ticks));
}

Plot::Plot(Axis x, Axis y, double height)
    : x_(std::move(x)),
      y_(std::move(y)),
      left_((y_.title.empty() ? 0 : kLineHeight + 3) + label_width(y_) + 7),
      height_(height) {}

Spot Plot::to_pixels(Spot spot) const {
  return {left_ + x_.place(spot.x) * (kWidth - kRight - left_), kTop + (1 - y_.place(spot.y)) * height_};
}

void Plot::series(const Pen& pen, std::span<const std::optional<Spot>> spots) {
  const auto is_drawn = [&](std::size_t i) {
    return i < spots.size() && spots[i] && std::isfinite(spots[i]->x) && std::isfinite(spots[i]->y);
  };
  // On a crowded line, a few markers are enough to say which line it is.
  const std::size_t marker_step = pen.line != Line::kNone && spots.size() > kMostMarkers ? spots.size() / 6 : 1;
  std::size_t next_marker = 0;
  std::string line, marks;
  for (std::size_t i = 0; i < spots.size(); ++i) {
    if (!is_drawn(i)) continue;
    const Spot at = to_pixels(*spots[i]);
    const bool continues = i > 0 && is_drawn(i - 1);
    if (continues || is_drawn(i + 1)) {
      line += fmt::format("{}{:.1f} {:.1f}", continues ? 'L' : 'M', at.x, at.y);
    } else {
      line += fmt::format("M{:.1f} {:.1f}h5", at.x - 2.5, at.y);  // A line of one spot would not show.
    }

    if (i < next_marker) continue;
    marks += marker_steps(pen.marker, at);
    next_marker = i + marker_step;
  }
  marks_ += lines(pen, line) + markers(pen, marks);
}

void Plot::cells(const Pen& pen, std::span<const Spot> centres) {
  std::string fills, marks;
  for (const Spot centre : centres) {
    const Spot from = to_pixels({centre.x - 0.46, centre.y + 0.46}), to = to_pixels({centre.x + 0.46, centre.y - 0.46});
    fills += box_steps(from, to.x - from.x, to.y - from.y);
    marks += marker_steps(pen.marker, to_pixels(centre), 2.5);
  }
  marks_ += boxes(pen, fills) + markers(pen, marks);
}

void Plot::bar(const Pen& pen, Spot end, std::string_view label) {
  const Spot from = to_pixels({0, end.y + 0.38}), to = to_pixels({end.x, end.y - 0.38});
  const double length = std::max(to.x - from.x, 1.0);
  marks_ += boxes(pen, box_steps(from, length, to.y - from.y));
  marks_ += text({from.x + length + 4, to_pixels(end).y}, "start", label);
}

std::string Plot::axes() const {
  const double width = kWidth - kRight - left_, bottom = kTop + height_;
  std::string grid = fmt::format("M{} {}v{}h{}", left_, kTop, height_, width), labels;
  for (const Tick& tick : spaced_ticks(x_, width, label_width(x_) + 2)) {
    const double x = left_ + x_.place(tick.value) * width;
    grid += fmt::format("M{:.1f} {}V{}", x, bottom + 4, x_.has_grid ? kTop : bottom);
    labels += text({x, bottom + 13}, "middle", tick.label);
  }
  for (const Tick& tick : spaced_ticks(y_, height_, kLineHeight)) {
    const double y = bottom - y_.place(tick.value) * height_;
    grid += fmt::format("M{} {:.1f}h{}", left_ - 3, y, y_.has_grid ? width + 3 : 3);
    labels += text({left_ - 6, y}, "end", tick.label);
  }
  labels += text({left_ + width / 2, bottom + 28}, "middle", x_.title);
  if (!y_.title.empty()) {
    labels +=
        fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg", text({-kTop - height_ / 2, 8}, "middle", y_.title));
  }
  return path("grid", grid) + labels;
}

std::string Plot::svg(std::string_view description) const {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img"><title>{}</title>{}<g class="marks">{}</g></svg>)", kWidth,
                     kTop + height_ + kBottom + 1, escape(description), axes(), marks_);
}

std::string legend(std::span<const Pen> pens) {
  std::string items;
  for (const Pen& pen : pens) {
    const double width = pen.line == Line::kNone ? 14 : 26;
    items += fmt::format(R"(<li><svg width="{}" height="14" aria-hidden="true">{}{}{}</svg>{}</li>)", width,
                         boxes(pen, box_steps({0, 0}, width, 14)), lines(pen, "M0 7h26"),
                         markers(pen, marker_steps(pen.marker, {width / 2, 7})), escape(pen.label));
  }
  return fmt::format("<ul class=\"legend\">{}</ul>\n", items);
}

std::string small_multiples(std::span<const Panel> panels) {
  std::vector<Panel> distinct;
  for (const Panel& panel : panels) {
    const auto twin = std::ranges::find_if(
        distinct, [&](const Panel& other) { return other.svg == panel.svg && other.notes == panel.notes; });
    if (twin == distinct.end()) {
      distinct.push_back(panel);
    } else {
      twin->caption += ", " + panel.caption;
    }
  }
  std::string figures;
  for (const Panel& panel : distinct) {
    figures += fmt::format("<figure><figcaption>{}</figcaption>\n{}\n{}</figure>\n", panel.caption, panel.svg,
                           notes(panel.notes));
  }
  return fmt::format("<div class=\"panels\">\n{}</div>\n", figures);
}

}  // namespace fp4check::reports::html
