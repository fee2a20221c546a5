#include "studies/feeding.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/machine.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/resize.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/cases/values/values.hpp"
#include "reference/bounds/seal.hpp"
#include "reference/gemv.hpp"

namespace fp4check {
namespace {

// The standard recipe puts scales near 448, so that sums are huge until alpha brings them back.
bool needs_small_sums(const Contract& contract) { return !contract.alpha || contract.accumulate == Accumulator::kFp16; }

Problem padded(const Problem& problem, const Shape& shape) {
  if (shape == problem.shape) return problem;
  Selection selection = select_all(shape);
  for (std::int64_t& row : selection.rows) row = std::min(row, problem.shape.m - 1);
  Problem result = select(problem, selection);
  for (std::int64_t i = problem.shape.m; i < shape.m; ++i) result.a.values.codes(i, 0).fill(0, shape.k, 0);
  return result;
}

int halvings_to_fit(double value, double most) {
  return value > most ? static_cast<int>(std::ceil(std::log2(value / most))) : 0;
}

// Exact, but for scales that become subnormal.
void halve(CodeMatrix& scales, int times) {
  map_codes(scales,
            [&type = *scales.type, times](Code code) { return type.encode(std::ldexp(type.decode(code), -times)); });
}

// The statistical limit widens with the terms of a row, and is still narrow at so many.
constexpr std::int64_t kSharpColumns = 512;

// Keeps evenly spaced blocks of the vector, and gives the matrix random signs.
Call with_fewer_columns(Call call) {
  Problem& problem = call.problem;
  const std::int64_t period = ceil_div(problem.shape.k, kSharpColumns);
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    if (j / problem.block_size() % period != 0) problem.b.values.codes(0, 0).set(j, 0);
  }
  Sealer(problem, 0).seal(Seal::kSigns, {0, problem.shape.m}, problem.a.values);
  return call;
}

}  // namespace

std::optional<FittedProblem> fit_to_contract(const Problem& problem, const Contract& contract) {
  const Shape shape = Dimensions(contract).snap(problem.shape);
  if (shape.m < problem.shape.m || shape.k < problem.shape.k || !within_limits(shape, contract.b_rows))
    return std::nullopt;
  FittedProblem fitted{padded(problem, shape)};
  const auto excess_of = [&contract](const CodeMatrix& scales) {
    return halvings_to_fit(scales.type->decode(scales.distinct_codes().back()), contract.max_scale);
  };
  int of_sfa = excess_of(problem.a.scales);
  int of_sfb = excess_of(problem.b.scales);
  if (needs_small_sums(contract)) {
    const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), usable_cores());

    const int wanted = halvings_to_fit(std::ranges::max(rows, {}, &RowTerms::magnitude).magnitude, 0x1p15);
    while (of_sfa + of_sfb < wanted) ++(of_sfb <= of_sfa ? of_sfb : of_sfa);
  }
  if (of_sfa > 0) halve(fitted.problem.a.scales, of_sfa);
  if (of_sfb > 0) halve(fitted.problem.b.scales, of_sfb);
  fitted.problem.alpha = std::ldexp(problem.alpha, of_sfa + of_sfb);
  // A kernel that folds a small alpha into fp16 scales may lose them, within its contract.
  if (needs_small_sums(contract)) fitted.factor = std::exchange(fitted.problem.alpha, 1.0F);
  return fitted;
}

std::string describe_feeding(const Contract& contract) {
  std::vector<std::string> parts;
  if (needs_small_sums(contract)) {
    parts.push_back(
        fmt::format("It {}, so the scales were halved until each row's magnitudes sum to 32,768 or less, alpha was 1, "
                    "and the outputs were scaled back afterwards.",
                    contract.alpha ? "may add in fp16" : "takes no alpha"));
  } else if (contract.max_scale < Contract().max_scale) {
    parts.push_back(
        fmt::format("Scales were halved until none was above {}, and alpha made up for it.", contract.max_scale));
  }
  if (contract.m_multiple > 1 || contract.k_multiple > 1)
    parts.push_back(fmt::format("M and K were padded with zeros to multiples of {} and {}.", contract.m_multiple,
                                contract.k_multiple));
  return fmt::format("{}", fmt::join(parts, " "));
}

std::vector<Case> judging_cases(Problem problem, const Contract& contract, std::uint64_t seed) {
  const Call real = plain_call(std::move(problem), contract);
  const Shape& shape = real.problem.shape;
  std::vector<Case> cases;
  const auto add_drawn = [&](Pattern pattern) {
    const ValueRecipe values{pattern, AlphaKind::kOne, real.problem.output, seed};
    cases.push_back({{plain_call(make_problem(shape, values, contract), contract)}});
  };
  const auto add_real = [&](std::optional<Seal> seal) {
    Problem& added = cases.emplace_back(Case{{real}}).calls.front().problem;
    if (seal) Sealer(added, 0).seal(*seal, {0, shape.m}, added.a.values);
  };
  const bool is_fp16 = has_16_bits(contract.accumulate);
  if (is_fp16) add_drawn(Pattern::kComb);  // First, since a failure on it can be shrunk and explained.
  add_real(contract.max_error ? std::optional(Seal::kZeroSigns) : std::nullopt);
  if (is_fp16) {
    add_real(Seal::kSigns);
    if (shape.k > kSharpColumns) cases.push_back({{with_fewer_columns(real)}});
    add_drawn(Pattern::kRandomSigns);
  }
  return cases;
}

Call plain_call(Problem problem, const Contract& contract) {
  if (!contains(contract.outputs, problem.output)) problem.output = contract.outputs.front();
  return {std::move(problem), plain_placement(contract)};
}

}  // namespace fp4check
