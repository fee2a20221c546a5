// Small inline SVG plots, made to stand side by side on shared axes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check::reports::html {

struct Tick {
  double value = 0;
  std::string label;
};

struct Axis {
  std::string title;
  std::vector<Tick> ticks;              // Rising. A plot drops labels that it has no room for.
  std::function<double(double)> place;  // From a value to a share of the axis.
  bool has_grid = true;
};

[[nodiscard]] Axis linear_axis(std::string title, double low, double high, std::vector<Tick> ticks);

// Whole powers of `base` around the finite values. If one is zero, zero gets a place of its own at the start.
[[nodiscard]] Axis log_axis(std::string title, std::span<const double> values, double base = 10);

// Label i lies at the value i.
[[nodiscard]] Axis category_axis(std::string title, std::span<const std::string> labels);

enum class Marker : std::uint8_t { kNone, kDot, kSquare, kDiamond, kTriangle, kCross };
enum class Line : std::uint8_t { kNone, kSolid, kDashed };

// Colours are classes of the style sheet.
struct Pen {
  std::string_view label;
  std::string_view colour;
  Marker marker = Marker::kNone;
  Line line = Line::kNone;
  std::string_view fill;
};

struct Spot {
  double x = 0, y = 0;
};

class Plot {
 public:
  Plot(Axis x, Axis y, double height);

  // A spot that is missing or not finite breaks the line.
  void series(const Pen& pen, std::span<const std::optional<Spot>> spots);
  // Boxes one unit wide and high, in the pen's fill and under its marker.
  void cells(const Pen& pen, std::span<const Spot> centres);
  // From x = 0, with the label after its end.
  void bar(const Pen& pen, Spot end, std::string_view label);

  // `description` is what a reader gets who cannot see it.
  [[nodiscard]] std::string svg(std::string_view description) const;

 private:
  Spot to_pixels(Spot spot) const;
  std::string axes() const;

  Axis x_, y_;
  double left_, height_;
  std::string marks_;
};

[[nodiscard]] std::string legend(std::span<const Pen> pens);

// All three are markup.
struct Panel {
  std::string caption, svg;
  std::vector<std::string> notes;
};

// Panels that differ in their captions alone are drawn once, under all of those captions.
[[nodiscard]] std::string small_multiples(std::span<const Panel> panels);

}  // namespace fp4check::reports::html
