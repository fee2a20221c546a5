// The ways in which a call can be less than plain. Taking them away one at a time shows which a failure needs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "properties/triage/condition.hpp"

namespace fp4check {

struct Feature {
  enum class Kind : std::uint8_t {
    kSetting,  // A layout, type or launch: worth telling the user.
    kProbe,    // A guard, poison or alpha: the harness's way of looking, not the fault's condition.
    kValues,
  };

  Kind kind;
  std::optional<Role> role;
  std::string text;
  std::function<bool(const Call&)> holds;
  std::function<void(Call&)> remove;   // The call stays inside the contract if it was.
  std::optional<Condition> condition;  // Of a setting.
};

inline constexpr std::string_view kHighNibbles = "high nibbles are used";
inline constexpr std::string_view kSharedMemoryPoison = "shared memory is poisoned";

[[nodiscard]] std::vector<Feature> all_features(const Contract& contract);
// The features of values, with which all_features ends. A tensor's are listed from the narrowest to the widest.
[[nodiscard]] std::vector<Feature> value_features(const Contract& contract);

}  // namespace fp4check
