// Experiments around one wrong output, and the explanations that use them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::diagnosis {

using enum Cause::Kind;
using Size = std::int64_t;

// Some columns that share their scales.
struct Block {
  double dot, sfa, sfb;
};

class Probe {
 public:
  // `trial` is what `call` gave, and has a wrong output.
  Probe(const DiagnosisContext& context, Call call, Trial trial)
      : context_(context), call_(std::move(call)), trial_(std::move(trial)) {}

  const DiagnosisContext& context() const { return context_; }
  const Contract& contract() const { return context_.judge.contract_for(problem().formats()); }
  const Call& call() const { return call_; }
  const Problem& problem() const { return call_.problem; }
  const Trial& trial() const { return trial_; }
  std::int64_t index() const { return trial_.wrong.front(); }
  Output output() const { return problem().shape.output_at(index()); }
  double got() const { return decode(trial_.observation.outputs[index()], problem().output); }
  double answer() const { return decode(trial_.allowances[index()].answer, problem().output); }
  bool out_of_work() const { return context_.limit.is_reached(); }

  // A few columns that the wrong output's terms, or its leftover values, point to.
  std::vector<std::int64_t> suspect_columns() const;

  // The blocks and terms of the watched output, in a problem of the call's shape.
  std::vector<Block> blocks_of(const Problem& problem) const;
  RowTerms terms_of(const Problem& problem) const;

  // The call with all values zero, all scales one, an alpha that is a power of two, and no poison in its padding.
  Call blank() const;
  // The same with a and b one at a single column.
  Call one_term(std::int64_t column) const;

  // One term in which a tensor holds this code, and the power of two by which `measure` then gives more than the code
  // means. Other factors are changed where the output could not show the code otherwise.
  std::pair<Call, double> one_term_with(Role role, std::int64_t column, Code code) const;
  // What the code acts as there, if that is not what it means.
  std::optional<double> misreading(Role role, std::int64_t column, Code code) const;

  // The call with a and b at the largest value of E2M1 in the columns before `last`.
  static Call with_largest_values(Call call, std::int64_t last);

  // The watched output over alpha; nothing if the kernel did not return one.
  std::optional<double> measure(const Call& call) const { return measure(context_.image_of(call)); }
  std::optional<double> measure(const Image& image) const;

  // Whether the watched output is right in another call of the same shape; false once the work limit is reached.
  bool is_right_in(const Call& call) const;

  // The call with all of that tensor multiplied. Nothing if that is inexact or outside the contract.
  std::optional<Call> times(double factor, Role role, Call call) const;

  // Whether the watched output is halved when the scales of `role` are, or the values of a b that has none. A fault in
  // the terms would do that; an error that is added to the output, or that comes and goes, would not.
  bool halves_with(Role role, const Call& call) const;

 private:
  const DiagnosisContext& context_;
  Call call_;
  Trial trial_;
};

// "3", "3 to 7 and 9", or "from 256 on" where the sorted indices run to `count`.
std::string describe_indices(const std::vector<std::int64_t>& indices, std::int64_t count, bool hexadecimal = false);
std::string number(double value);

// Names the format that has so many bits, or else the next narrower one.
Cause precision_cause(int bits);

double rounded(double value, OutputType type);

// Equal, or both NaN.
bool same(double x, double y);

template <typename... Args>
Diagnosis diagnosed(std::string property, const Cause& cause, fmt::format_string<Args...> text, Args&&... args) {
  return {std::move(property), {cause}, fmt::format(text, std::forward<Args>(args)...)};
}

using Explanation = std::optional<Diagnosis>;
using Explainer = Explanation(const Probe& probe);

Explainer explain_varying, explain_unwritten, explain_transposed, explain_underflow, explain_alpha_or_rounding,
    explain_addressing, explain_padding, explain_activations, explain_decoding, explain_non_finite, explain_weights,
    explain_range, explain_other_outputs, explain_precision, explain_shortcut, explain_pair, explain_wrapping,
    explain_idle_inputs;

// The first to give an explanation wins, so each may assume that the faults of the earlier ones are absent. For
// example, explain_decoding takes it that an element is read from the right address.
inline constexpr std::array kExplainers{
    explain_unwritten, explain_transposed,    explain_underflow, explain_alpha_or_rounding, explain_addressing,
    explain_padding,   explain_activations,   explain_decoding,  explain_non_finite,        explain_weights,
    explain_range,     explain_other_outputs, explain_precision, explain_shortcut,          explain_pair,
    explain_wrapping,  explain_idle_inputs};

// Rules out shared memory and races, and then tries kExplainers. The text says "unexplained" when none fits.
Diagnosis explain_wrong_output(const DiagnosisContext& context, const Call& call, const Trial& trial);

// For an output that is known to be rounded too coarsely. Nothing unless the weights are what is rounded.
std::optional<std::string> describe_dequantising(const Probe& probe);

Diagnosis explain_dependence(const DiagnosisContext& context);
Diagnosis explain_ending(const DiagnosisContext& context);

}  // namespace fp4check::diagnosis
