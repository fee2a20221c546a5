#include "properties/shrinking/features.hpp"

#include <fmt/core.h>

#include <cstring>

#include "properties/cases/placements.hpp"
#include "properties/cases/recipe.hpp"

namespace fp4check {
namespace {

using Kind = Feature::Kind;
using Setting = Condition::Kind;

constexpr std::int64_t kFp16MaxUnits = std::int64_t{65504} * 512 * 512;

std::int64_t product_units(std::uint8_t sfa, std::uint8_t sfb) {
  return std::abs(std::int64_t{units(E4m3{sfa})} * units(E4m3{sfb}));
}

template <typename ProblemType, typename Visit>
void for_each_scale_pair(ProblemType& problem, Visit visit) {
  for (std::int64_t n = 0; n < problem.shape.l; ++n) {
    const std::uint8_t* sfb = problem.sfb.row(0, n);
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      auto* sfa = problem.sfa.row(i, n);
      for (std::int64_t s = 0; s < problem.sfa.columns; ++s) visit(sfa[s], sfb[s]);
    }
  }
}

// A large case that has been shrunk is mostly one byte over and over, so a stretch like the one before is skipped.
template <typename Predicate>
bool has_a_byte(const ByteMatrix& matrix, Predicate is_sought) {
  constexpr std::size_t kStretch = 256;
  const std::span<const std::uint8_t> bytes = matrix.bytes;
  for (std::size_t start = 0; start < bytes.size(); start += kStretch) {
    const auto stretch = bytes.subspan(start, std::min(kStretch, bytes.size() - start));
    const bool is_repeat = start > 0 && std::memcmp(stretch.data(), stretch.data() - kStretch, stretch.size()) == 0;
    if (!is_repeat && std::ranges::any_of(stretch, is_sought)) return true;
  }
  return false;
}

class FeatureList {
 public:
  explicit FeatureList(const Contract& contract) : contract_(contract), plain_(plain_placement(contract)) {}

  void add_call_settings() {
    for (const auto& [launch, setting] : {std::pair(Launch::kOwnStream, Setting::kOwnStream),
                                          {Launch::kLateInputs, Setting::kLateInputs},
                                          {Launch::kGraph, Setting::kGraph}}) {
      add_setting(
          setting, {}, [kind = launch](const Call& call) { return call.launch == kind; },
          [](Call& call) { call.launch = Launch::kDefaultStream; });
    }
    const OutputType plain = contract_.outputs.front();
    for (const auto& [output, setting] : {std::pair(OutputType::kF16, Setting::kF16Output),
                                          {OutputType::kBf16, Setting::kBf16Output},
                                          {OutputType::kF32, Setting::kF32Output}}) {
      if (output == plain) continue;
      add_setting(
          setting, {}, [type = output](const Call& call) { return call.problem.output == type; },
          [plain](Call& call) { call.problem.output = plain; });
    }
    // The case shows its alpha, and whether a fault needs just that one is not known.
    add(
        Kind::kProbe, {}, "alpha is not 1", [](const Call& call) { return call.problem.alpha != 1; },
        [](Call& call) { call.problem.alpha = 1; });
  }

  void add_layouts(Role role) {
    const TensorPlacement plain = plain_[role];
    for (int kind = static_cast<int>(Setting::kFirstLayoutTrait); const LayoutTrait& trait : kLayoutTraits) {
      add_setting(
          static_cast<Setting>(kind++), role,
          [=](const Call& call) { return trait.differs(call.placement[role], plain); },
          [=](Call& call) {
            std::visit([&](auto field) { call.placement[role].*field = plain.*field; }, trait.field);
          });
    }
    for (const auto& [tiling, setting] : {std::pair(Tiling::kLinear, Setting::kLinearScales),
                                          {Tiling::k128x4, Setting::k128x4Scales},
                                          {Tiling::k8x4, Setting::k8x4Scales}}) {
      if (!is_scale(role) || tiling == plain.tiling) continue;
      add_setting(
          setting, role, [role, layout = tiling](const Call& call) { return call.placement[role].tiling == layout; },
          [=](Call& call) { call.placement[role].tiling = plain.tiling; });
    }
    for (const Guard guard : {Guard::kAfter, Guard::kBefore}) {
      add(
          Kind::kProbe, role, fmt::format("{} has a guard page", name_of(role)),
          [=](const Call& call) { return call.placement[role].guard == guard; },
          [=](Call& call) { call.placement[role].guard = Guard::kNone; });
    }
    add_setting(
        Setting::kLessAligned, role,
        [=](const Call& call) {
          return call.placement[role].guard == Guard::kNone && call.placement[role].alignment < plain.alignment;
        },
        [=](Call& call) { call.placement[role].alignment = plain.alignment; });
    add(
        Kind::kProbe, role, fmt::format("{} is poisoned", name_of(role)),
        [=](const Call& call) { return call.placement[role].poison != plain.poison; },
        [=](Call& call) { call.placement[role].poison = plain.poison; });
  }

  void add_poisons() {
    for (const Padding padding : kPaddings) {
      add(
          Kind::kProbe, {}, "padding is poisoned",
          [padding](const Call& call) { return call.placement.poisons(padding); },
          [padding](Call& call) { call.placement.poisons(padding) = false; });
    }
    add(
        Kind::kProbe, {}, "shared memory is poisoned",
        [](const Call& call) { return call.placement.shared_memory != Poison::kZero; },
        [](Call& call) { call.placement.shared_memory = Poison::kZero; });
  }

  void add_joint_values() {
    add(
        Kind::kValues, {}, "a scale product is past fp16",
        [](const Call& call) { return largest_scale_product(call.problem) > 65504; },
        [](Call& call) {
          for_each_scale_pair(call.problem, [](std::uint8_t& sfa, std::uint8_t sfb) {
            if (product_units(sfa, sfb) > kFp16MaxUnits) sfa -= 2 << 3;  // A quarter.
          });
          match_broadcasts(call);
        });
    add(
        Kind::kValues, {}, std::string(kHighNibbles),
        [](const Call& call) {
          const auto is_high = [](std::uint8_t byte) { return byte > 0x0F; };
          return has_a_byte(call.problem.b, is_high) || has_a_byte(call.problem.a, is_high);
        },
        [](Call& call) {
          for (ByteMatrix* values : {&call.problem.a, &call.problem.b}) {
            for (std::uint8_t& byte : values->bytes) byte = (byte & 0x0F) != 0 ? byte & 0x0F : byte >> 4;
          }
        });
  }

  void add_scale_values(Role role) {
    const auto one_if = [](auto is_odd) {
      return [is_odd](int byte) { return is_odd(byte & 0x7F) ? kScaleOne.bits : byte; };
    };
    mapped(role, "{} is NaN", one_if([](int byte) { return byte == kScaleNan.bits; }));
    mapped(role, "{} is negative", [](int byte) { return byte & 0x7F; });
    mapped(role, "{} is zero", one_if([](int byte) { return byte == 0; }));
    mapped(role, "{} is subnormal",
           [](int byte) { return (byte & 0x78) == 0 && (byte & 7) != 0 ? byte | 0x08 : byte; });
    mapped(role, "{} is 256 or more", [](int byte) {
      return (byte & 0x78) == 0x78 && !is_nan(E4m3{static_cast<std::uint8_t>(byte)}) ? byte - 8 : byte;
    });
    mapped(role, "{} is not 1", [](int) { return kScaleOne.bits; });
  }

  void add_code_values(Role role) {
    for (int code = 1; code < 16; ++code) {
      if (code == kValueOne.bits) continue;
      const auto replace = [code](int nibble) { return nibble == code ? kValueOne.bits : nibble; };
      mapped(role, "{} holds a certain code",
             [replace](int byte) { return replace(byte & 15) | replace(byte >> 4) << 4; });
    }
  }

  std::vector<Feature> take() { return std::move(features_); }

 private:
  void add(Kind kind, std::optional<Role> role, std::string text, std::function<bool(const Call&)> holds,
           std::function<void(Call&)> remove) {
    features_.push_back({kind, role, std::move(text), std::move(holds), std::move(remove)});
  }

  void add_setting(Setting setting, std::optional<Role> role, std::function<bool(const Call&)> holds,
                   std::function<void(Call&)> remove) {
    const Condition condition{setting, role ? subject_of(*role) : Condition::Subject::kCall};
    features_.push_back({Kind::kSetting, role, describe(condition), std::move(holds), std::move(remove), condition});
  }

  // The feature holds where `simplify` would change a byte.
  void mapped(Role role, const char* text, const std::function<int(int)>& simplify) {
    std::array<std::uint8_t, 256> table{};
    for (int byte = 0; byte < 256; ++byte) table[byte] = static_cast<std::uint8_t>(simplify(byte));
    add(
        Kind::kValues, role, fmt::format(fmt::runtime(text), name_of(role)),
        [=](const Call& call) {
          return has_a_byte(matrix_of(call.problem, role), [&](std::uint8_t byte) { return table[byte] != byte; });
        },
        [=](Call& call) {
          for (std::uint8_t& byte : matrix_of(call.problem, role).bytes) byte = table[byte];
        });
  }

  const Contract& contract_;
  Placement plain_;
  std::vector<Feature> features_;
};

}  // namespace

double largest_scale_product(const Problem& problem) {
  std::int64_t most = 0;
  for_each_scale_pair(problem,
                      [&most](std::uint8_t sfa, std::uint8_t sfb) { most = std::max(most, product_units(sfa, sfb)); });
  return static_cast<double>(most) / (512 * 512);
}

std::vector<Feature> all_features(const Contract& contract) {
  FeatureList list(contract);
  list.add_call_settings();
  for (const Role role : kRoles) list.add_layouts(role);
  list.add_poisons();
  list.add_joint_values();
  for (const Role role : kScaleRoles) list.add_scale_values(role);
  for (const Role role : {Role::kA, Role::kB}) list.add_code_values(role);
  return list.take();
}

}  // namespace fp4check
