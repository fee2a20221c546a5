#include "harness/contract/contract.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/errors.hpp"
#include "base/files.hpp"

namespace fp4check {

bool Contract::allows(const Shape& shape) const {
  // A listed shape is the author's own word that the kernel takes it.
  return contains(shapes, shape) ||
         (m_sizes().holds(shape.m) && k_sizes().holds(shape.k) && l_sizes().holds(shape.l) && n_sizes().holds(shape.n));
}

Contract Contract::for_pair(const Formats& pair) const {
  Contract narrowed = *this;
  narrowed.operands = {pair};
  return narrowed;
}

bool Contract::allows_scale(const ElementType& type, Code scale) const {
  if (type.is_negative(scale) && !signed_scales) return false;
  if (type.is_nan(scale)) return nan_scales;
  return type.decode(scale) == 0 ||
         (least_scale(type) <= type.magnitude(scale) && type.magnitude(scale) <= largest_scale(type));
}

bool Contract::has_contest_rule(const Shape& shape) const {
  static const Contract contest = contest_contract();
  return accumulate == contest.accumulate && outputs == contest.outputs && alpha == contest.alpha &&
         layouts == contest.layouts && m_multiple == contest.m_multiple && k_multiple % contest.k_multiple == 0 &&
         max_scale >= 2 && operands == contest.operands && !has_tokens() && output_roundings == 1 &&
         std::ranges::count(contest.shapes, shape.k, &Shape::k) > 0;
}

Code Contract::least_scale(const ElementType& type) const {
  if (&type == &kE8m0) return type.power_of_two(scale_exponents.least);
  const Code nearest = std::max(type.encode(min_scale), type.least_positive());
  return type.decode(nearest) < min_scale ? nearest + 1 : nearest;
}

Code Contract::largest_scale(const ElementType& type) const {
  if (&type == &kE8m0) return type.power_of_two(scale_exponents.most);
  const Code nearest = type.encode(max_scale);
  return type.decode(nearest) > max_scale ? nearest - 1 : nearest;
}

Contract contest_contract() {
  Contract contract;
  contract.accumulate = Accumulator::kFp16;
  contract.m_multiple = 128;
  contract.k_multiple = 64;
  contract.alignment = 256;
  contract.layouts = {LayoutKind::kDense};
  contract.scale_layouts = {Tiling::kLinear, Tiling::k128x4};
  contract.zero_scale_padding = true;
  contract.outputs = {OutputType::kF16};
  contract.alpha = false;
  contract.b_rows = 128;
  contract.streams = false;
  contract.shapes = {{128, 256, 1}, {128, 1536, 1}, {128, 3072, 1}, {256, 7168, 1},   {2432, 4608, 2}, {384, 7168, 2},
                     {512, 512, 2}, {512, 4096, 2}, {512, 1536, 2}, {7168, 16384, 1}, {4096, 7168, 8}, {7168, 2048, 4}};
  return contract;
}

Contract contest_gemm_contract() {
  Contract contract = contest_contract();
  contract.tuple = ContestTask::kGemm;
  contract.accumulate = Accumulator::kFp32;
  contract.m_multiple = contract.k_multiple = 256;
  contract.n_multiple = 128;
  contract.max_n = kMaxN;
  contract.max_l = contract.b_rows = 1;
  contract.shapes = {{256, 256, 1, 128},   {1536, 7168, 1, 128},  {3072, 1536, 1, 128},  {7168, 256, 1, 256},
                     {7168, 2048, 1, 256}, {4608, 7168, 1, 2304}, {7168, 2304, 1, 384},  {512, 7168, 1, 512},
                     {4096, 512, 1, 512},  {1536, 7168, 1, 512},  {7168, 16384, 1, 128}, {4096, 7168, 1, 128},
                     {7168, 2048, 1, 128}};
  return contract;
}

namespace {

std::optional<Contract> built_in_contract(std::string_view name) {
  if (name == "contest") return contest_contract();
  if (name == "contest-gemm") return contest_gemm_contract();
  return name == "full" ? std::optional(Contract()) : std::nullopt;
}

struct Limits {
  std::int64_t outputs, elements, terms;

  bool hold(const Shape& shape, std::int64_t b_rows) const {
    if (shape.m < 1 || shape.k < 1 || shape.l < 1 || shape.m > kMaxM || shape.k > kMaxK || shape.l > kMaxL)
      return false;
    if (shape.n < 1 || shape.n > kMaxN || shape.m * shape.l > outputs / shape.n) return false;
    return std::max(shape.m, round_up(shape.n, b_rows)) * shape.l <= elements / shape.k && shape.terms() <= terms;
  }

  void require(const Shape& shape, std::int64_t b_rows, std::string_view origin) const {
    if (hold(shape, b_rows)) return;
    throw InputError(fmt::format(
        "{}: the shape {} is past the limits: M from 1 to {}, K from 1 to {}, L from 1 to {}, N from 1 to {}, "
        "M * L * N at most {}, M * K * L (or N * K * L, or b_rows * K * L) at most {}, and M * K * L * N at most {}",
        origin, to_string(shape), kMaxM, kMaxK, kMaxL, kMaxN, outputs, elements, terms));
  }
};

constexpr Limits kWholeLimits{kMaxOutputs, kMaxElements, kMaxTerms};
constexpr Limits kSpreadLimits{kMaxSpreadOutputs, kMaxSpreadElements, kMaxSpreadTerms};

}  // namespace

bool is_built_in_contract(std::string_view name) { return built_in_contract(name).has_value(); }

bool within_limits(const Shape& shape, std::int64_t b_rows) { return kWholeLimits.hold(shape, b_rows); }

bool within_spread_limits(const Shape& shape, std::int64_t b_rows) { return kSpreadLimits.hold(shape, b_rows); }

bool needs_spreading(const Shape& shape, std::int64_t b_rows) {
  return !Limits{kMaxOutputs / 2, std::int64_t{1} << 30, kMaxTerms}.hold(shape, b_rows);
}

void require_within_limits(const Shape& shape, std::int64_t b_rows, std::string_view origin) {
  kWholeLimits.require(shape, b_rows, origin);
}

void require_within_spread_limits(const Shape& shape, std::int64_t b_rows, std::string_view origin) {
  kSpreadLimits.require(shape, b_rows, origin);
}

Contract load_contract(const std::string& name, DeviceKind device) {
  return load_contract(name, Contract{.device = device});
}

Contract load_contract(const std::string& name, const Contract& defaults) {
  if (std::optional<Contract> contract = built_in_contract(name)) {
    contract->device = defaults.device;
    return *contract;
  }
  std::error_code ignored;
  if (!std::filesystem::exists(name, ignored)) {
    throw InputError(
        fmt::format("the contract '{}' does not exist; give a TOML file, 'full', 'contest' or 'contest-gemm'", name));
  }
  constexpr std::size_t kMaxContractBytes = 1 << 20;
  return parse_contract(read_file(name, kMaxContractBytes), name, defaults);
}

}  // namespace fp4check
