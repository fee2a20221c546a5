#include "studies/judged_layers.hpp"

#include <fmt/format.h>

#include "base/wording.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/cases/values/values.hpp"
#include "reference/bounds/seal.hpp"
#include "studies/feeding.hpp"

namespace fp4check {
namespace {

// The statistical limit widens with the terms of a row, and is still narrow at so many.
std::int64_t sharp_columns(Accumulator accumulator) { return accumulator == Accumulator::kBf16 ? 64 : 512; }

// Keeps evenly spaced blocks of the tokens, and gives the matrix random signs.
Call with_fewer_columns(Call call, std::int64_t columns) {
  Problem& problem = call.problem;
  const std::int64_t period = ceil_div(problem.shape.k, columns);
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    if (j / problem.block_size() % period != 0) problem.b.values.set_column(j, 0);
  }
  Sealer(problem, 0).seal(Seal::kSigns, {0, problem.shape.m}, problem.a.values);
  return call;
}

}  // namespace

std::vector<Case> judging_cases(Problem problem, const Contract& contract, std::uint64_t seed) {
  const Call real = plain_call(std::move(problem), contract);
  const Shape& shape = real.problem.shape;
  std::vector<Case> cases;
  const auto add_drawn = [&](Pattern pattern) {
    const ValueRecipe values{pattern, AlphaKind::kOne, real.problem.output, seed, real.problem.formats()};
    cases.push_back({{plain_call(make_problem(shape, values, contract), contract)}});
  };
  const auto add_real = [&](std::optional<Seal> seal) {
    Problem& added = cases.emplace_back(Case{{real}}).calls.front().problem;
    if (seal) Sealer(added, 0).seal(*seal, {0, shape.m}, added.a.values);
  };
  if (contract.is_narrow()) add_drawn(Pattern::kComb);  // First, since a failure on it can be shrunk and explained.
  add_real(contract.max_error ? std::optional(Seal::kZeroSigns) : std::nullopt);
  if (has_16_bits(contract.accumulate)) {
    add_real(Seal::kSigns);
    const std::int64_t columns = sharp_columns(contract.accumulate);
    if (shape.k > columns) cases.push_back({{with_fewer_columns(real, columns)}});
  }
  if (contract.is_narrow()) add_drawn(Pattern::kRandomSigns);
  return cases;
}

std::vector<GivenTensor> JudgedLayers::tensors(const std::function<void(const std::string& layer)>& on_start) {
  std::vector<GivenTensor> given;
  for (const Setting& layer : layers_) {
    const std::string why_none = why_not_taken(layer, contract_);
    for (const Formats& pair : contract_.operands) {
      if (why_none.empty() && !layer.comes_in(pair)) continue;
      given.push_back({layer.point.setting, [this, &layer, pair, why_none, on_start] {
                         on_start(layer.point.setting);
                         reached_.insert(&layer);
                         return why_none.empty() ? cases_of(layer, pair) : GivenCases{{}, why_none};
                       }});
      if (!why_none.empty()) break;
    }
  }
  return given;
}

std::vector<TokenRange> JudgedLayers::ranges_of(const Setting& layer) const {
  const std::int64_t tokens = layer.point.shape.n;
  if (are_tokens_given_) return token_ranges(tokens, contract_);
  // Kernels take another path from a few tokens on.
  constexpr std::int64_t kSeveral = 8;
  const Dimension sizes = Dimensions(contract_).n;
  const std::int64_t least = std::min(sizes.least, tokens), several = std::min(sizes.at_or_above(kSeveral), tokens);
  return several > least ? std::vector<TokenRange>{{0, least}, {0, several}} : std::vector<TokenRange>{{0, least}};
}

GivenCases JudgedLayers::cases_of(const Setting& layer, const Formats& pair) {
  if (std::exchange(loaded_, &layer) != &layer) sample_ = layer.make();
  const Contract contract = contract_.for_pair(pair);
  GivenCases given;
  for (std::uint64_t seed = seed_; const TokenRange range : ranges_of(layer)) {
    FittedProblem fitted = fit_to_contract(sample_.problem_in(pair, range), contract);
    if (!fitted.why_none.empty()) return {{}, fmt::format("in {}, {}", to_string(pair), fitted.why_none)};
    if (fitted.requantised > 0) requantised_.insert(&layer);
    most_requantised_ = std::max(most_requantised_, fitted.requantised);
    std::ranges::move(judging_cases(std::move(fitted.problem), contract, seed++), std::back_inserter(given.cases));
  }
  called_.insert(&layer);
  return given;
}

std::optional<Omission> JudgedLayers::requantised() const {
  if (requantised_.empty()) return std::nullopt;
  return Omission{Omission::Kind::kFeature, "scales that do not fit the contract",
                  fmt::format("in {}, up to {} got the nearest scale that fits, and new values; the first is {}",
                              counted(std::ssize(requantised_), "tensor"), counted(most_requantised_, "block"),
                              (*requantised_.begin())->point.setting),
                  false};
}

}  // namespace fp4check
