// The faults that have been found, each with a model. A model either predicts the fault's failures, which are then
// told from any others, or repairs a call so that the fault does not show. Either way the check sees past it.
#pragma once

#include <memory>
#include <vector>

#include <cmath>
#include "properties/cases/values/values.hpp"
#include "properties/triage/triggers.hpp"

namespace fp4check {

// How a kernel gets from the exact sum to an output.
using OutputRule = double (*)(double sum, double alpha, OutputType type);

struct FaultModel {
  // The earlier a kind, the less it can hide of another fault.
  enum class Kind : std::uint8_t {
    // These predict.
    kOutputRule,
    kNarrowSums,  // As if sums were rounded to `number` bits.
    kUnwritten,
    kFactor,  // The answer times `number`.
    kOffset,  // The answer plus `number`.
    kTailOutputs,
    kSameEnding,
    // These repair.
    kSlack,
    kLockstep,
    kZeroTail,
    kWithoutFeatures,
    kEqualColumns,
    kEqualTokens,
    kEqualRows,
    kEqualBatches,
    kOneBatch,  // Whatever lies beside b's first row is zero.
    kNone,
  };

  Kind kind = Kind::kNone;
  double number = 0;
  bool is_in_tails = false;  // Only the trigger's tails of M, L and N are wrong.
  OutputRule rule = nullptr;
  std::vector<Role> roles;             // These get slack: readable zeros on both sides.
  std::vector<const Feature*> probes;  // A repair takes these away too.
  std::string ending;                  // See ending_signature.

  // So near one that only the finest output type shows it, apart from ties.
  bool is_slight_factor() const { return kind == Kind::kFactor && std::abs(number - 1) < 0x1p-12; }
  bool repairs() const { return kind >= Kind::kSlack && kind != Kind::kNone; }
};

// In the order of FaultModel::Kind. Baselines store these spellings.
inline constexpr auto kModelNames = std::to_array<std::string_view>(
    {"output_rule", "narrow_sums", "unwritten", "factor", "offset", "tail_outputs", "same_ending", "slack", "lockstep",
     "zero_tail", "without_features", "equal_columns", "equal_tokens", "equal_rows", "equal_batches", "one_batch",
     "none"});

// What two crashes, or two stray writes, of one fault have in common.
[[nodiscard]] std::string ending_signature(const Trial& trial);
// Whether rounding every step to `bits` bits can give this output.
[[nodiscard]] bool narrow_sums_allow(int bits, const RowTerms& terms, float alpha, OutputType type, double output);

struct KnownFault {
  Trigger trigger;
  FaultModel model;
  std::size_t finding = 0;  // Its index among the findings.

  // Returns whether the call changed.
  bool repair(Call& call) const;
};

class KnownFaults {
 public:
  void add(KnownFault fault) { faults_.push_back(std::make_shared<const KnownFault>(std::move(fault))); }
  std::size_t size() const { return faults_.size(); }
  KnownFaults without_finding(std::size_t finding) const;

  // Repairs the call for each fault that it would meet. Returns whether it changed.
  bool steer(Call& call) const;
  // Whether the call would meet a known crash or hang that nothing repairs.
  bool would_crash(const Call& call) const;
  // Empty if no model predicts anything of this call.
  Excuse excuse_for(const Call& call, const Contract& contract) const;

  // Whether a fault with no model could be behind this failure. Nothing tells whether it is.
  bool may_explain(const Call& call, Symptom symptom) const;
  // Whether some fault's trigger holds, so that a failure could be that fault's in spite of its model.
  bool is_triggered_by(const Call& call) const;
  // Whether a fault needs some M, L or N that the spread call has. No model reaches those, as they are not the
  // problem's.
  bool depends_on_extent(const Call& spread) const;
  // Whether a fault is met at `other` and not at `own`, so that the two shapes cannot be compared.
  bool tells_apart(const Shape& own, const Shape& other) const;

 private:
  std::vector<std::shared_ptr<const KnownFault>> faults_;
};

// The same call at another shape or in other formats, with new values that avoid the known faults.
[[nodiscard]] Call with_new_values(const Call& call, const Shape& shape, Pattern pattern, std::uint64_t seed,
                                   const Contract& contract, const KnownFaults& known,
                                   std::optional<Formats> formats = {});

}  // namespace fp4check
