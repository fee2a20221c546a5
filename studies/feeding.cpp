#include "studies/feeding.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/machine.hpp"
#include "base/wording.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/resize.hpp"
#include "properties/cases/shapes.hpp"
#include "reference/gemv.hpp"
#include "studies/scale_fitting.hpp"

namespace fp4check {
namespace {

constexpr std::string_view kPastTheSizes = "it is past the contract's sizes";

// NVFP4's recipe puts scales near 448, so that sums are huge until alpha brings them back.
bool needs_small_sums(const Contract& contract) {
  return !contract.alpha || contract.rounding().has_fp16_range(contract.outputs.front());
}

std::optional<Shape> padded_shape(const Shape& real, const Contract& contract) {
  const Shape shape = contract.allows(real) ? real : Dimensions(contract).snap(real);
  const bool holds_it = shape.m >= real.m && shape.k >= real.k && shape.n >= real.n;
  return holds_it && within_limits(shape, contract.b_rows) ? std::optional(shape) : std::nullopt;
}

Problem padded(Problem problem, const Shape& shape) {
  if (shape == problem.shape) return problem;
  Selection selection = select_all(shape);
  for (std::int64_t& row : selection.rows) row = std::min(row, problem.shape.m - 1);
  for (std::int64_t& token : selection.tokens) token = std::min(token, problem.shape.n - 1);
  Problem result = select(problem, selection);
  for (std::int64_t i = problem.shape.m; i < shape.m; ++i) result.a.values.codes(i, 0).fill(0, shape.k, 0);
  for (std::int64_t t = problem.shape.n; t < shape.n; ++t) result.b.values.codes(t, 0).fill(0, shape.k, 0);
  return result;
}

// Halves the operand that has the larger elements, unless only the other has room.
void make_sums_small(const Problem& problem, ScaleFitter& a, ScaleFitter& b) {
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), usable_cores());
  const double largest = std::ldexp(std::ranges::max(rows, {}, &RowTerms::magnitude).magnitude, a.shift() + b.shift());
  const auto claim = [](const ScaleFitter& one) { return std::pair(one.has_room_below(), one.largest_element()); };
  for (int left = halvings_to_fit(largest, 0x1p15); left > 0; --left) (claim(a) > claim(b) ? a : b).halve();
}

std::string too_wide(std::string_view operand, const ElementType& type, const Contract& contract) {
  return fmt::format("most blocks of its {} lie below {}, where its largest scale fits the contract", operand,
                     &type == &kE8m0
                         ? fmt::format("the 2^{} of scale_exponents", contract.scale_exponents.least)
                         : fmt::format("{}, the least scale under min_scale", type.decode(contract.least_scale(type))));
}

}  // namespace

FittedProblem fit_to_contract(Problem problem, const Contract& contract) {
  const std::optional<Shape> shape = padded_shape(problem.shape, contract);
  if (!shape) return {.why_none = std::string(kPastTheSizes)};
  FittedProblem fitted{padded(std::move(problem), *shape)};
  Problem& result = fitted.problem;
  ScaleFitter a(result.a, contract), b(result.b, contract);
  if (needs_small_sums(contract)) make_sums_small(result, a, b);
  for (const auto& [fitter, name] : {std::pair(&a, "weights"), {&b, "tokens"}}) {
    const Rescaling counts = fitter->apply();
    // What is left would be another tensor.
    if (2 * counts.too_small > counts.blocks)
      return {.why_none = too_wide(name, (fitter == &a ? result.a : result.b).format->scale, contract)};
    fitted.requantised += counts.requantised;
  }
  const double alpha = std::ldexp(double{result.alpha}, -a.shift() - b.shift());
  // A kernel that folds a small alpha into fp16 scales may lose them, within its contract.
  const bool keeps_alpha = !needs_small_sums(contract) && std::abs(alpha) >= std::numeric_limits<float>::min() &&
                           std::abs(alpha) <= std::numeric_limits<float>::max();
  result.alpha = keeps_alpha ? static_cast<float>(alpha) : 1;
  fitted.factor = keeps_alpha ? 1 : alpha;
  return fitted;
}

std::string why_not_taken(const Setting& setting, const Contract& contract) {
  if (std::ranges::none_of(contract.operands, [&setting](const Formats& pair) { return setting.comes_in(pair); }))
    return fmt::format("it is stored in {0}, and none of the operands has {0} weights", setting.stored->name);
  const Shape& shape = setting.point.shape;
  return padded_shape({shape.m, shape.k, 1}, contract) ? "" : std::string(kPastTheSizes);
}

std::vector<TokenRange> token_ranges(std::int64_t tokens, const Contract& contract) {
  const std::int64_t most = Dimensions(contract).n.at_or_above(tokens);
  std::vector<TokenRange> ranges;
  for (std::int64_t first = 0; first < tokens; first += most) ranges.push_back({first, std::min(most, tokens - first)});
  return ranges;
}

std::string describe_feeding(const Contract& contract, std::int64_t requantised) {
  const Contract full;
  std::vector<std::string> parts;
  if (needs_small_sums(contract)) {
    parts.push_back(fmt::format(
        "It {}, so the operands were halved until each row's magnitudes sum to 32,768 or less, alpha was 1, "
        "and the outputs were scaled back afterwards.",
        contract.alpha ? "may hold sums in fp16" : "takes no alpha"));
  } else if (contract.max_scale < full.max_scale || contract.min_scale > 0 ||
             contract.scale_exponents.least > full.scale_exponents.least ||
             contract.scale_exponents.most < full.scale_exponents.most) {
    parts.emplace_back("Scales outside its range were moved into it by a power of two, and alpha made up for it.");
  }
  if (requantised > 0)
    parts.push_back(fmt::format("{} got the nearest scale that fits, and new values.", counted(requantised, "block")));
  if (contract.m_multiple > 1 || contract.k_multiple > 1)
    parts.push_back(fmt::format("M and K were padded with zeros to multiples of {} and {}.", contract.m_multiple,
                                contract.k_multiple));
  if (contract.n_multiple > 1)
    parts.push_back(fmt::format("N was padded with zeros to a multiple of {}.", contract.n_multiple));
  return fmt::format("{}", fmt::join(parts, " "));
}

Call plain_call(Problem problem, const Contract& contract) {
  if (!contains(contract.outputs, problem.output)) problem.output = contract.outputs.front();
  return {std::move(problem), plain_placement(contract)};
}

}  // namespace fp4check
