#include "studies/error_tally.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fp4check {
namespace {

double quantile(std::vector<float> values, double share) {
  if (values.empty()) return 0;
  const auto nth = values.begin() + std::llround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

std::size_t bin_of(double ulps_from_reference) {
  if (ulps_from_reference == 0) return 0;
  return static_cast<std::size_t>(std::clamp<double>(std::ceil(std::log2(ulps_from_reference)) + 1, 1, kUlpBins - 1));
}

double squared(double value) { return value * value; }

struct Squares {
  double answers = 0, rounding = 0, quantisation = 0;
  double arithmetic = 0;  // What the finest output's error has beyond that output's own rounding.
  double count = 0;
};

}  // namespace

double ulp_at(double value, OutputType type) {
  const FloatFormat format = format_of(type);
  return std::ldexp(
      1.0, std::max(value == 0 ? format.min_exponent : std::ilogb(value), format.min_exponent) + 1 - format.precision);
}

void ErrorTally::add(const Measured& call) {
  const OutputType type = call.output;
  // One ULP for the whole call, or the few answers near zero would decide the bias.
  const auto add_size = [](double sum, const RowTerms& row) { return sum + std::abs(row.sum); };
  const double mean_sum =
      std::accumulate(call.rows.begin(), call.rows.end(), 0.0, add_size) / static_cast<double>(call.rows.size());
  const double typical_ulp = ulp_at(mean_sum * call.alpha, type);
  counts_.requantised_blocks += call.requantised_blocks;
  Squares squares;
  for (std::size_t i = 0; i < call.rows.size(); ++i) {
    const Allowance& allowance = call.allowances[i];
    const double exact = call.rows[i].sum * call.alpha;
    const double reference = decode(allowance.answer, type);
    const double got = decode(call.outputs[i], type);
    if (!std::isfinite(reference)) continue;
    ++counts_.outputs;
    if (!allowance.accepts(got)) ++counts_.outside_bound;
    if (!std::isfinite(got)) {
      ++counts_.overflows;
      continue;
    }
    const double ulp = ulp_at(exact, type);
    ulps_.push_back(static_cast<float>(std::abs(got - exact) / ulp));
    counts_.bias_ulps += (exact < 0 ? exact - got : got - exact) / typical_ulp;
    counts_.correctly_rounded += got == reference ? 1 : 0;
    ++counts_.histogram[bin_of(std::abs(got - reference) / ulp)];
    const double room = std::max(got > exact ? allowance.high - exact : exact - allowance.low, ulp / 2);
    if (std::isfinite(room)) bounds_.push_back(static_cast<float>(room / ulp));
    if (got != reference) counts_.bound_used = std::max(counts_.bound_used, std::abs(got - exact) / room);

    const bool has_finer = !call.fp32_outputs.empty() && std::isfinite(decode(call.fp32_outputs[i], OutputType::kF32));
    const double finest = has_finer ? decode(call.fp32_outputs[i], OutputType::kF32) : got;
    const double finest_reference =
        has_finer ? decode(output_of(call.rows[i], call.alpha, OutputType::kF32), OutputType::kF32) : reference;
    squares.answers += squared(exact);
    squares.rounding += squared(reference - exact);
    squares.arithmetic += squared(finest - exact) - squared(finest_reference - exact);
    if (!call.unquantised.empty()) squares.quantisation += squared(exact - call.unquantised[i] / call.factor);
    ++squares.count;
  }
  if (squares.answers == 0) return;
  const double weight = squares.count / squares.answers;
  counts_.split.rounding += weight * squares.rounding;
  counts_.split.arithmetic += weight * squares.arithmetic;
  weight_ += squares.count;
  if (call.unquantised.empty()) return;
  counts_.split.quantisation = counts_.split.quantisation.value_or(0) + weight * squares.quantisation;
  quantised_weight_ += squares.count;
}

void ErrorTally::merge(const ErrorTally& other) {
  const Errors& more = other.counts_;
  for (const auto count : {&Errors::outputs, &Errors::overflows, &Errors::outside_bound, &Errors::requantised_blocks})
    counts_.*count += more.*count;
  for (const auto sum : {&Errors::bias_ulps, &Errors::correctly_rounded}) counts_.*sum += more.*sum;
  counts_.bound_used = std::max(counts_.bound_used, more.bound_used);
  for (std::size_t bin = 0; bin < kUlpBins; ++bin) counts_.histogram[bin] += more.histogram[bin];
  counts_.split.arithmetic += more.split.arithmetic;
  counts_.split.rounding += more.split.rounding;
  if (more.split.quantisation)
    counts_.split.quantisation = counts_.split.quantisation.value_or(0) + *more.split.quantisation;
  ulps_.insert(ulps_.end(), other.ulps_.begin(), other.ulps_.end());
  bounds_.insert(bounds_.end(), other.bounds_.begin(), other.bounds_.end());
  weight_ += other.weight_;
  quantised_weight_ += other.quantised_weight_;
}

Errors ErrorTally::errors() const {
  Errors errors = counts_;
  errors.median_ulps = quantile(ulps_, 0.5);
  errors.p99_ulps = quantile(ulps_, 0.99);
  errors.max_ulps = quantile(ulps_, 1);
  errors.bound_ulps = quantile(bounds_, 0.5);
  errors.bias_ulps /= std::max<double>(1, static_cast<double>(ulps_.size()));
  errors.correctly_rounded /= std::max<double>(1, static_cast<double>(errors.outputs));
  for (double* part : {&errors.split.arithmetic, &errors.split.rounding})
    *part = std::sqrt(std::max(*part, 0.0) / std::max(1.0, weight_));
  if (errors.split.quantisation) errors.split.quantisation = std::sqrt(*errors.split.quantisation / quantised_weight_);
  return errors;
}

}  // namespace fp4check
