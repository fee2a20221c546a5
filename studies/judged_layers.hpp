// The calls that `check` makes on a model's layers.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "properties/check.hpp"
#include "studies/samples.hpp"

namespace fp4check {

// The calls that judge a kernel on a real problem that `fit_to_contract` has fitted. The problem itself may prove
// nothing in 16 bits, so others of its shape go with it.
[[nodiscard]] std::vector<Case> judging_cases(Problem problem, const Contract& contract, std::uint64_t seed);

// Feeds the layers to one kernel, a layer and a pair at a time, and keeps count. All its arguments must outlive it.
class JudgedLayers {
 public:
  // Where the tokens are the user's, all are tried; otherwise as few as the contract allows, and then several.
  JudgedLayers(std::span<const Setting> layers, bool are_tokens_given, const Contract& contract, std::uint64_t seed)
      : layers_(layers), are_tokens_given_(are_tokens_given), contract_(contract), seed_(seed) {}

  // One for each layer and each pair that has its format, or else one that says why there is none. They refer to this.
  [[nodiscard]] std::vector<GivenTensor> tensors(const std::function<void(const std::string& layer)>& on_start);

  // Of the layers that have had their turn.
  std::int64_t called() const { return std::ssize(called_); }
  std::int64_t left_out() const { return std::ssize(reached_) - called(); }
  // Says so if some blocks could not keep their values.
  [[nodiscard]] std::optional<Omission> requantised() const;

 private:
  GivenCases cases_of(const Setting& layer, const Formats& pair);
  std::vector<TokenRange> ranges_of(const Setting& layer) const;

  std::span<const Setting> layers_;
  bool are_tokens_given_;
  const Contract& contract_;
  std::uint64_t seed_;
  std::set<const Setting*> reached_, called_, requantised_;
  std::int64_t most_requantised_ = 0;  // Blocks in one call.
  const Setting* loaded_ = nullptr;
  Sample sample_;
};

}  // namespace fp4check
