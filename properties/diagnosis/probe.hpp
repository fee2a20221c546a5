// Experiments around one wrong output, and the explanations that use them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::diagnosis {

using enum Cause::Kind;

struct Block {
  double dot, sfa, sfb;
};

class Probe {
 public:
  // `trial` is what `call` gave, and has a wrong output.
  Probe(const Scene& scene, Call call, Trial trial);

  const Scene& scene() const { return scene_; }
  const Call& call() const { return call_; }
  const Problem& problem() const { return call_.problem; }
  const Trial& trial() const { return trial_; }
  std::int64_t index() const { return trial_.wrong.front(); }
  std::int64_t row() const { return index() % problem().shape.m; }
  std::int64_t batch() const { return index() / problem().shape.m; }
  double got() const { return decode(trial_.observation.outputs[index()], problem().output); }
  double answer() const { return decode(trial_.allowances[index()].answer, problem().output); }
  bool out_of_work() const { return scene_.limit.is_reached(); }

  // A few columns that the wrong output's terms, or its leftover values, point to.
  std::vector<std::int64_t> suspect_columns() const;

  // Those of the watched output, in a problem of the call's shape.
  std::vector<Block> blocks_of(const Problem& problem) const;
  RowTerms terms_of(const Problem& problem) const;

  // The call with all values zero, all scales one, an alpha that is a power of two, and no poison in its padding.
  Call blank() const;
  // The same with a and b one at a single column.
  Call one_term(std::int64_t column) const;

  // The call with a and b at their largest in the columns before `last`.
  static Call with_largest_values(Call call, std::int64_t last);

  // The watched output over alpha; nothing if the kernel did not return one.
  std::optional<double> measure(const Call& call) const;
  std::optional<double> measure(const Image& image) const;

  // Whether the watched output is right in another call of the same shape; false once time is up.
  bool is_right_in(const Call& call) const;

  // Whether the watched output is halved when the scales of `role` are. A story about terms predicts that; an error
  // that is added to the output, or that comes and goes, does not bear it out.
  bool halves_with(Role role, const Call& call) const;

 private:
  const Scene& scene_;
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

using Explanation = std::optional<Diagnosis>;

Explanation explain_varying(const Probe& probe);
Explanation explain_unwritten(const Probe& probe);
Explanation explain_alpha_or_rounding(const Probe& probe);
Explanation explain_addressing(const Probe& probe);
Explanation explain_padding(const Probe& probe);
Explanation explain_decoding(const Probe& probe);
Explanation explain_non_finite(const Probe& probe);
Explanation explain_weights(const Probe& probe);
Explanation explain_range(const Probe& probe);
Explanation explain_other_outputs(const Probe& probe);
Explanation explain_precision(const Probe& probe);
Explanation explain_shortcut(const Probe& probe);
Explanation explain_pair(const Probe& probe);
Explanation explain_wrapping(const Probe& probe);
Explanation explain_idle_inputs(const Probe& probe);

// Tries each of the above in turn; "unexplained" when none fits.
Diagnosis explain_wrong_output(const Scene& scene, const Call& call, const Trial& trial);

Diagnosis explain_dependence(const Scene& scene);
Diagnosis explain_ending(const Scene& scene);

}  // namespace fp4check::diagnosis
