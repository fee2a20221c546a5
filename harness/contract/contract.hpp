// What a kernel says that it accepts. docs/contracts.md describes each key.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranges.hpp"
#include "harness/memory/placement.hpp"
#include "reference/bounds/error_bound.hpp"
#include "reference/layout.hpp"

namespace fp4check {

// The tool's limits for a case that is held whole, and then for a spread one.
inline constexpr std::int64_t kMaxM = std::int64_t{1} << 24;
inline constexpr std::int64_t kMaxL = std::int64_t{1} << 24;
inline constexpr std::int64_t kMaxN = std::int64_t{1} << 24;
inline constexpr std::int64_t kMaxTerms = std::int64_t{1} << 38;
inline constexpr std::int64_t kMaxOutputs = std::int64_t{1} << 26;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 33;
inline constexpr std::int64_t kMaxSpreadTerms = std::int64_t{1} << 44;
inline constexpr std::int64_t kMaxSpreadOutputs = std::int64_t{1} << 33;
inline constexpr std::int64_t kMaxSpreadElements = std::int64_t{1} << 36;
inline constexpr std::int64_t kMaxAlignment = 4096;
inline constexpr std::int64_t kMaxVectorRows = 1024;

enum class DeviceKind : std::uint8_t { kCuda, kCpu };

// GPU MODE's tasks, which each hand a kernel a tuple of their own.
enum class ContestTask : std::uint8_t { kGemv, kGemm };

constexpr std::string_view name_of(ContestTask task) { return task == ContestTask::kGemv ? "gemv" : "gemm"; }
constexpr std::string_view name_of(DeviceKind device) { return device == DeviceKind::kCuda ? "cuda" : "cpu"; }
constexpr std::string_view name_of(OutputType type) { return format_of(type).name; }
constexpr std::string_view name_of(LayoutKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"dense", "padded", "permuted", "strided"};
  return kNames[static_cast<std::size_t>(kind)];
}

// The sizes that a contract allows along M, K, L or N. `least` is a multiple too.
struct SizeRange {
  std::int64_t least, multiple, most;
  bool holds(std::int64_t size) const { return least <= size && size <= most && size % multiple == 0; }
};

// Powers of two, both included.
struct ExponentRange {
  int least = 0, most = 0;
  friend bool operator==(const ExponentRange&, const ExponentRange&) = default;
};

// The defaults are the contract `full`. Lists are sorted, so the first entry is the plainest. Each field has a row in
// keys.cpp.
struct Contract {
  DeviceKind device = DeviceKind::kCuda;
  Accumulator accumulate = Accumulator::kFp32;
  std::int64_t m_multiple = 1, k_multiple = 1;
  std::int64_t max_m = kMaxM, max_k = kMaxK, max_l = kMaxL;
  std::int64_t alignment = 1;
  std::vector<LayoutKind> layouts{LayoutKind::kDense, LayoutKind::kPadded, LayoutKind::kPermuted, LayoutKind::kStrided};
  std::vector<Tiling> scale_layouts{Tiling::kLinear, Tiling::k128x4, Tiling::k8x4};
  bool zero_scale_padding = false;
  std::vector<OutputType> outputs{OutputType::kF16, OutputType::kBf16, OutputType::kF32};
  bool alpha = true;
  std::int64_t b_rows = 1;
  bool streams = true;
  double max_scale = 448;
  bool nan_scales = false, signed_scales = false;
  std::vector<Shape> shapes;
  std::optional<double> max_error;  // Relative and RMS, on ordinary data.
  std::vector<Formats> operands{Formats()};
  std::int64_t max_n = 1, n_multiple = 1;
  std::vector<Tiling> sfa_layouts, sfb_layouts;  // An empty one stands for scale_layouts.
  std::int64_t output_roundings = 1;
  double min_scale = 0;
  ExponentRange scale_exponents{-40, 40};
  bool overlap = false;
  ContestTask tuple = ContestTask::kGemv;

  // Whatever draws, shrinks or admits a shape asks these, so a key that limits a size belongs in them.
  SizeRange m_sizes() const { return {m_multiple, m_multiple, max_m}; }
  SizeRange k_sizes() const { return {k_multiple, k_multiple, max_k}; }
  SizeRange l_sizes() const { return {1, 1, max_l}; }
  SizeRange n_sizes() const { return {n_multiple, n_multiple, max_n}; }

  Shape smallest_shape() const { return {m_sizes().least, k_sizes().least, l_sizes().least, n_sizes().least}; }
  bool has_tokens() const {
    return max_n > 1 || std::ranges::any_of(shapes, [](const Shape& shape) { return shape.n > 1; });
  }
  Rounding rounding() const { return {accumulate, output_roundings}; }
  // Whether sums may be rounded to 16 bits on the way to some output.
  bool is_narrow() const { return rounding().precision(outputs.front()) <= format_of(OutputType::kF16).precision; }
  const std::vector<Tiling>& tilings_of(Role role) const {
    const std::vector<Tiling>& own = is_vector(role) ? sfb_layouts : sfa_layouts;
    return own.empty() ? scale_layouts : own;
  }
  // The last pair, which takes the most memory. A plan is made for each pair alone, and then there is no other.
  const Formats& formats() const { return operands.back(); }
  [[nodiscard]] Contract for_pair(const Formats& pair) const;

  bool allows(LayoutKind kind) const { return contains(layouts, kind); }
  bool allows(const Shape& shape) const;
  bool allows_scale(const ElementType& type, Code scale) const;
  // Whether the contest's own tolerance holds too: this is a contest kernel's contract, and K is one of the contest's.
  bool has_contest_rule(const Shape& shape) const;
  // The ends of what the contract allows of a scale's type, zero aside.
  Code least_scale(const ElementType& type) const;
  Code largest_scale(const ElementType& type) const;
  friend bool operator==(const Contract&, const Contract&) = default;
};

// The rules of the GPU MODE nvfp4_gemv contest.
[[nodiscard]] Contract contest_contract();
// Those of its nvfp4_gemm task, whose M is our N and whose N is our M.
[[nodiscard]] Contract contest_gemm_contract();
[[nodiscard]] bool is_built_in_contract(std::string_view name);

[[nodiscard]] bool within_limits(const Shape& shape, std::int64_t b_rows = 1);

[[nodiscard]] bool within_spread_limits(const Shape& shape, std::int64_t b_rows = 1);
// Whether `check` spreads a small problem over a shape that the user names, since the whole would take gigabytes.
[[nodiscard]] bool needs_spreading(const Shape& shape, std::int64_t b_rows);
// These throw an InputError that gives the numbers. `origin` says where the shape came from.
void require_within_limits(const Shape& shape, std::int64_t b_rows, std::string_view origin);
void require_within_spread_limits(const Shape& shape, std::int64_t b_rows, std::string_view origin);

// Reads TOML. An InputError names `origin`, the line, the cause and the fix. `device` holds unless the text names one.
[[nodiscard]] Contract parse_contract(std::string_view text, std::string_view origin,
                                      DeviceKind device = DeviceKind::kCuda);
// The same, where the keys that it leaves out have other values than those of `full`.
[[nodiscard]] Contract parse_contract(std::string_view text, std::string_view origin, Contract defaults);

// "full", "contest", "contest-gemm" or the path of a TOML file.
[[nodiscard]] Contract load_contract(const std::string& name, DeviceKind device = DeviceKind::kCuda);
[[nodiscard]] Contract load_contract(const std::string& name, const Contract& defaults);

// Text that parse_contract reads back to the same contract.
[[nodiscard]] std::string to_toml(const Contract& contract);

}  // namespace fp4check
