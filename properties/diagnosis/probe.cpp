#include "properties/diagnosis/probe.hpp"

#include <cmath>

#include "base/text.hpp"
#include "properties/cases/resize.hpp"

namespace fp4check::diagnosis {

std::vector<std::int64_t> Probe::suspect_columns() const {
  constexpr std::size_t kMost = 4;
  std::vector<std::int64_t> columns = live_columns(problem(), output());
  columns.resize(std::min(columns.size(), kMost));
  for (std::int64_t s = 0; s < problem().blocks() && columns.empty(); ++s) {
    if (has_scales(problem(), output(), s)) columns.push_back(s * problem().block_size());
  }
  if (columns.empty()) columns.push_back(problem().shape.k - 1);
  return columns;
}

std::vector<Block> Probe::blocks_of(const Problem& problem) const {
  const auto [row, token, batch] = output();
  std::vector<Block> blocks(problem.blocks());
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    Block& block = blocks[j / problem.block_size()];
    // Where b's blocks are the shorter, their scales go into the dot product.
    const bool shares_sfb = problem.b.format->block_size >= problem.block_size();
    block = {block.dot + problem.a.value(row, j, batch) *
                             (shares_sfb ? problem.b.value(token, j, batch) : problem.b.element(token, j, batch)),
             problem.a.scale_at(row, j, batch), shares_sfb ? problem.b.scale_at(token, j, batch) : 1};
  }
  return blocks;
}

RowTerms Probe::terms_of(const Problem& problem) const {
  GemvView one_row = view_of(problem);
  one_row.shape = {1, problem.shape.k, 1};
  one_row.a.data = codes_for(problem, Role::kA, output()).data();
  one_row.b.data = codes_for(problem, Role::kB, output()).data();
  one_row.sfa.data = codes_for(problem, Role::kSfa, output()).data();
  one_row.sfb.data = codes_for(problem, Role::kSfb, output()).data();
  return fast_row_terms(one_row).front();
}

Call Probe::blank() const {
  Call call{Problem(problem().shape, problem().formats()), call_.placement, call_.launch, call_.spread};
  // Other alphas would round the measurements. They become a half, since a kernel may treat an alpha of 1 specially.
  const bool is_plain = contains(std::array{0.5F, 1.0F, 2.0F}, std::abs(problem().alpha));
  call.problem.alpha = is_plain ? problem().alpha : std::copysign(0.5F, problem().alpha);
  call.problem.output = problem().output;
  call.placement.poisoned.fill(false);
  return call;
}

Call Probe::one_term(std::int64_t column) const {
  Call call = blank();
  for (Operand* operand : {&call.problem.a, &call.problem.b})
    operand->values.set_column(column, operand->format->value.one());
  return call;
}

std::pair<Call, double> Probe::one_term_with(Role role, std::int64_t column, Code code) const {
  constexpr int kShownByAnyOutput = 10, kFurthest = 120;
  Call call = one_term(column);
  Problem& problem = call.problem;
  const Formats formats = problem.formats();
  const ElementType& type = type_of(role, formats);
  matrix_of(problem, role).set_column(place_of(column, role, formats), code);
  if (type.mantissa_bits() >= format_of(problem.output).precision) problem.output = contract().outputs.back();
  const double size = std::abs(type.decode(code));
  const int wanted = size > 0 && std::isfinite(size) ? std::clamp(-exponent_of(size), -kFurthest, kFurthest) : 0;
  if (std::abs(wanted) <= kShownByAnyOutput) return {call, 1};
  problem.output = contract().outputs.back();
  if (contract().alpha && !contract().is_narrow()) {
    problem.alpha *= static_cast<float>(two_to(wanted));
    return {call, 1};
  }
  const Role other = is_vector(role) ? Role::kSfa : (formats.b->has_scales ? Role::kSfb : Role::kB);
  CodeMatrix& partner = matrix_of(problem, other);
  Code factor = partner.type->power_of_two(wanted);
  if (is_scale(other))
    factor = partner.type->without_mantissa(
        std::clamp(factor, contract().least_scale(*partner.type), contract().largest_scale(*partner.type)));
  if (partner.type->decode(factor) == 0 || partner.type->is_subnormal(factor)) factor = partner.type->least_normal();
  partner.set_column(place_of(column, other, formats), factor);
  return {call, partner.type->decode(factor)};
}

std::optional<double> Probe::misreading(Role role, std::int64_t column, Code code) const {
  const auto [call, factor] = one_term_with(role, column, code);
  const double alpha = call.problem.alpha;
  const double meaning = type_of(role, problem().formats()).decode(code);
  const std::optional<double> seen = measure(call);
  if (!seen || same(*seen * alpha, rounded(meaning * factor * alpha, call.problem.output))) return std::nullopt;
  return *seen / factor;
}

Call Probe::with_largest_values(Call call, std::int64_t last) {
  for (Operand* operand : {&call.problem.a, &call.problem.b})
    operand->values.fill_columns(0, std::min(last, call.problem.shape.k),
                                 operand->format->value.encode(nvfp4::kLargestValue));
  return call;
}

std::optional<double> Probe::measure(const Image& image) const {
  if (out_of_work()) return std::nullopt;
  const Observation observation = context_.judge.observe(image);
  if (observation.ending != Ending::kReturned) return std::nullopt;
  return decode(observation.outputs[index()], image.output) / image.alpha;
}

bool Probe::is_right_in(const Call& call) const {
  if (out_of_work()) return false;
  const Trial trial = context_.judge.run(call);
  return trial.observation.ending == Ending::kReturned && !contains(trial.wrong, index());
}

std::optional<Call> Probe::times(double factor, Role role, Call call) const {
  CodeMatrix& matrix = matrix_of(call.problem, role);
  const ElementType& type = *matrix.type;
  const auto multiply = [&](Code code) { return type.encode(type.decode(code) * factor); };
  const CodeMap mark_inexact(type, [&](Code code) {
    const bool is_exact = same(type.decode(multiply(code)), type.decode(code) * factor) &&
                          (!is_scale(role) || contract().allows_scale(type, multiply(code)));
    return is_exact ? code : code ^ 1;
  });
  if (mark_inexact.would_change(matrix)) return std::nullopt;
  map_codes(matrix, multiply);
  return call;
}

bool Probe::halves_with(Role role, const Call& call) const {
  if (!contains(input_roles(call.problem.formats()), role)) role = Role::kB;
  const std::optional<Call> halved = times(0.5, role, call);
  if (!halved) return true;  // An impossible experiment is no evidence against the explanation.
  const std::optional<double> whole = measure(call);
  const std::optional<double> half = measure(*halved);
  // Half of a subnormal output is rounded, so one step of slack is allowed.
  const double slack = decode(OutputBits{1}, call.problem.output) / std::abs(call.problem.alpha);
  return whole && half && (!std::isfinite(*whole) || std::abs(*half - *whole / 2) <= slack);
}

Cause precision_cause(int bits) {
  for (const OutputType type : {OutputType::kF32, OutputType::kF16}) {
    if (bits >= format_of(type).precision) return {kPrecision, {}, std::string(name_of(type))};
  }
  return {kPrecision, {}, std::string(name_of(OutputType::kBf16))};
}

std::string describe_indices(const std::vector<std::int64_t>& indices, std::int64_t count, bool hexadecimal) {
  constexpr std::size_t kMostRuns = 4;
  const auto spell = [hexadecimal](std::int64_t index) {
    return fmt::format(fmt::runtime(hexadecimal ? "0x{:02X}" : "{}"), index);
  };
  std::vector<std::string> runs;
  for (auto first = indices.begin(); first != indices.end();) {
    auto last = std::adjacent_find(first, indices.end(), [](std::int64_t x, std::int64_t y) { return y != x + 1; });
    if (last == indices.end()) --last;
    if (runs.size() == kMostRuns) {
      runs.push_back(fmt::format("{} more", indices.end() - first));
      break;
    }
    if (first == last) {
      runs.push_back(spell(*first));
    } else {
      runs.push_back(*last == count - 1 ? fmt::format("from {} on", spell(*first))
                                        : fmt::format("{} to {}", spell(*first), spell(*last)));
    }
    first = last + 1;
  }
  return joined_with_and(runs);
}

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "infinity" : "-infinity";
  return fmt::format("{:.9g}", value);
}

double rounded(double value, OutputType type) { return decode(round_to_output(value, type), type); }

bool same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

}  // namespace fp4check::diagnosis
