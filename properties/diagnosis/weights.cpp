// Measures how many times each element along K is counted.
#include <fmt/core.h>

#include <cmath>
#include <map>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

class WeightScan {
 public:
  explicit WeightScan(const Probe& probe) : probe_(probe), ones_(probe.blank()), suspects_(probe.suspect_columns()) {
    ones_.problem.b.values.fill(ones_.problem.b.format->value.one());
    probe.context().known.steer(ones_);
    for (Size j = 0; j < probe.problem().shape.k; ++j) {  // A known fault may rule out some columns.
      if (ones_.problem.b.value(0, j, 0) == 1) columns_.push_back(j);
    }
  }

  const std::vector<Size>& columns() const { return columns_; }

  // The columns whose weight is not 1, by weight. Nothing if the kernel is no weighted sum here.
  std::optional<std::map<double, std::vector<Size>>> run() {
    // A window is so short that its sum is exact in the output type, even if every column counts twice.
    const Size window = probe_.problem().output == OutputType::kBf16 ? 128 : 1024;
    if (probe_.measure(ones_) != 0) return std::nullopt;
    for (Size first = 0; first < std::ssize(columns_); first += window) {
      if (!scan_window(std::span(columns_).subspan(first, std::min(window, std::ssize(columns_) - first))))
        return std::nullopt;
    }
    return odd_ones_;
  }

  // Whether the weights predict a sum of other values over some of the columns, odd and right ones alike.
  bool confirms() const {
    constexpr std::size_t kMostOfEach = 6;
    Call call = ones_;
    double predicted = 0;
    const auto add = [&](std::span<const Size> columns, double weight) {
      for (std::size_t at = 0; at < columns.size(); at += 1 + columns.size() / kMostOfEach) {
        const float value = at % 2 == 0 ? 2.0F : 0.5F;
        call.problem.a.values.codes(0, 0).set_number(columns[at], value);
        predicted += weight * value;
      }
    };
    std::vector<Size> right = columns_;
    for (const auto& [weight, columns] : odd_ones_) {
      add(columns, weight);
      std::erase_if(right, [&odd = columns](Size j) { return std::ranges::binary_search(odd, j); });
    }
    add(right, 1);
    call.problem.a.values.copy_first_row();
    const std::optional<double> seen = probe_.measure(call);
    return seen && std::abs(*seen - predicted) <= std::ldexp(std::abs(predicted), -7);  // bf16's spacing.
  }

 private:
  std::optional<double> mean_weight(std::span<const Size> columns) const {
    Call call = ones_;
    CodeMatrix& a = call.problem.a.values;
    for (const Size j : columns) a.codes(0, 0).set(j, a.type->one());
    a.copy_first_row();
    const std::optional<double> sum = probe_.measure(call);
    return sum && std::isfinite(*sum) ? std::optional(*sum / static_cast<double>(columns.size())) : std::nullopt;
  }

  // Columns that are ignored and others that count twice can cancel. Then each has to be measured by itself.
  bool scan_window(std::span<const Size> columns) {
    const auto is_odd = [&](const Size& j) { return contains(columns, j) && mean_weight({&j, 1}) != 1; };
    if (std::ranges::none_of(suspects_, is_odd) || mean_weight(columns) != 1) return scan(columns);
    return std::ranges::all_of(columns, [this](const Size& j) { return scan({&j, 1}); });
  }

  // There is no time to measure thousands of columns singly, so a sample has to share the mean.
  bool is_even(std::span<const Size> columns, double mean) const {
    constexpr std::size_t kLeastColumns = 128;
    constexpr std::size_t kStep = 37;  // Prime to every tile.
    if (columns.size() < kLeastColumns || mean_weight(columns.last(1)) != mean) return false;
    for (std::size_t at = 0; at < columns.size(); at += kStep) {
      if (mean_weight(columns.subspan(at, 1)) != mean) return false;
    }
    return true;
  }

  bool scan(std::span<const Size> columns) {
    const std::optional<double> measured = mean_weight(columns);
    if (!measured) return false;
    const double weight = *measured;
    if (weight == 1) return true;
    if (weight == 0 || columns.size() == 1 || is_even(columns, weight)) {
      odd_ones_[weight].insert(odd_ones_[weight].end(), columns.begin(), columns.end());
      return true;
    }
    return scan(columns.first(columns.size() / 2)) && scan(columns.subspan(columns.size() / 2));
  }

  const Probe& probe_;
  Call ones_;
  std::vector<Size> suspects_, columns_;
  std::map<double, std::vector<Size>> odd_ones_;
};

// `tried` are the columns that were measured.
std::string name_columns(const std::vector<Size>& columns, const std::vector<Size>& tried) {
  if (columns.size() == tried.size()) return "all elements are";
  if (columns.size() == 1)
    return fmt::format("the {}element, k = {}, is", columns.front() == tried.back() ? "last " : "", columns.front());
  const auto first = std::ranges::find(tried, columns.front());
  if (tried.end() - first == std::ssize(columns)) return fmt::format("elements from k = {} on are", columns.front());
  if (*(first + std::ssize(columns) - 1) == columns.back())
    return fmt::format("elements k = {} to {} are", columns.front(), columns.back());
  return fmt::format("elements k = {} are", describe_indices(columns, 0));
}

// What the kernel does with alpha, if that accounts for the column's weight.
std::optional<std::string> misuse_of_alpha(const Probe& probe, Size column, double weight) {
  Call unscaled = probe.one_term(column);
  const double alpha = std::exchange(unscaled.problem.alpha, 1.0F);
  if (alpha == 1 || probe.measure(unscaled) != 1) return std::nullopt;
  if (weight == 1 / alpha) return "not multiplied by alpha";
  for (int times = 2; times <= 16; ++times) {
    if (weight == std::pow(alpha, times - 1)) return fmt::format("multiplied by alpha {} times", times);
  }
  return std::nullopt;
}

Explanation explain_at(const Probe& probe) {
  WeightScan scan(probe);
  const auto weights = scan.run();
  if (!weights || weights->empty() || !scan.confirms()) return std::nullopt;
  const auto& [weight, columns] = *weights->begin();
  const std::string which = name_columns(columns, scan.columns());
  if (const auto misuse = misuse_of_alpha(probe, columns.front(), weight))
    return Diagnosis{"equivalence", {{kAlpha, {}, "some_columns"}}, which + " " + *misuse};
  if (weight == 2) return Diagnosis{"equivalence", {{kCountedTwice}}, which + " counted twice"};
  if (weight != 0) return diagnosed("equivalence", weight_cause(weight), "{} counted {} times", which, number(weight));
  const Size k = probe.problem().shape.k;
  for (const Size parity : {1, 0}) {
    const bool one_parity = std::ranges::all_of(columns, [parity](Size j) { return j % 2 == parity; });
    if (k >= 4 && one_parity && std::ssize(columns) == (k + 1 - parity) / 2 && std::ssize(scan.columns()) == k) {
      return diagnosed("equivalence", {kNibbleIgnored}, "the {} nibbles of a or b are read as zero",
                       parity == 1 ? "high" : "low");
    }
  }
  std::string text = which + " ignored";
  if (weights->contains(2)) text += fmt::format(", and {} counted twice", name_columns(weights->at(2), scan.columns()));
  return Diagnosis{"equivalence", {{kIgnored}}, text};
}

// The same fault at a shape that shows more of it.
Explanation explain_at(const DiagnosisContext& context, const Call& call, const Shape& shape) {
  for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
    Call wider = context.refill(call, shape, pattern);
    Trial trial = context.judge.run(wider);
    if (trial.symptom == Symptom::kWrongOutput) return explain_at(Probe(context, std::move(wider), std::move(trial)));
  }
  return std::nullopt;
}

}  // namespace

Explanation explain_weights(const Probe& probe) {
  const DiagnosisContext& context = probe.context();
  const Shape& own = probe.problem().shape;
  Shape telling = context.telling_shape.value_or(own);
  // With two elements, "the last" and "the high nibble" are one and the same.
  if (own.k == 2 && telling.k == 2 &&
      context.judge.contract().allows({own.m, probe.problem().block_size(), own.l, own.n}))
    telling.k = probe.problem().block_size();
  if (telling != own) {
    if (Explanation explanation = explain_at(context, probe.call(), telling)) {
      if (explanation->causes.front().kind != kNibbleIgnored)
        explanation->text = fmt::format("at {}, {}", to_string(telling), explanation->text);
      return explanation;
    }
  }
  if (Explanation explanation = explain_at(probe)) return explanation;
  const std::optional<double> idle = probe.measure(probe.blank());
  if (!idle || *idle == 0) return std::nullopt;
  // A misread code or a stray term grows with the scales. A constant that is added to the output does not.
  if (!probe.halves_with(Role::kSfb, probe.blank())) return std::nullopt;
  return diagnosed("equivalence", {kNonZeroFromZeros},
                   "values that are all zero give {}: code 0 is misread, or something else is summed", number(*idle));
}

}  // namespace fp4check::diagnosis

fp4check::Cause fp4check::weight_cause(double weight) {
  return {Cause::Kind::kWeighted, {}, fmt::format("{:.2g}", weight)};
}
