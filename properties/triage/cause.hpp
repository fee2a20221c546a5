// What a diagnosis found, as a value. It names no size or position, so that two cases of one fault share a cause.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/memory/placement.hpp"

namespace fp4check {

struct Cause {
  enum class Kind : std::uint8_t {
    // Which elements are summed.
    kIgnored,
    kCountedTwice,
    kWeighted,
    kNibbleIgnored,
    kNibblesSwapped,
    kOutOfOrder,
    kMisaddressed,
    kBlockSkipped,
    kOtherRows,
    kOtherBatches,
    kOtherTokens,
    kIdleInputs,
    kNonZeroFromZeros,
    // What codes mean.
    kMisdecoded,
    kWrongProduct,
    kNanLost,
    kNanLeaks,
    // Arithmetic.
    kAlpha,
    kOutputEncoding,
    kRounding,
    kPrecision,
    kFp16Sum,
    kScaleProduct,
    kBlockProduct,
    kOverflow,
    kSaturates,
    kWraps,
    // Memory.
    kUnwritten,
    kOldOutputs,
    kPadding,
    kOverrun,
    kReadsOutside,
    kWrites,
    kOffsetWraps,
    kAlignment,
    kSharedMemory,
    kUnwrittenAllocation,
    kLargeSize,
    // More than the call's arguments.
    kEarlierCalls,
    kFirstCall,
    kChance,
    kStream,
    kGraph,
    kOutgrownGraph,
    kOverlap,
    // Endings.
    kCrash,
    kHang,
    kRefusal,
    kError,
    kUnexplained,
    kReported,  // By the emulator or a sanitizer, whose own name for it is the detail.
  };

  Kind kind = Kind::kUnexplained;
  std::optional<Role> tensor;
  std::string detail;  // Tells faults of one kind apart. An empty one stands for any.

  friend bool operator==(const Cause&, const Cause&) = default;
};

// How files spell each Cause::Kind, in its order.
// clang-format off
constexpr auto kCauseTokens = std::to_array<std::string_view>({
    "ignored", "twice", "weight", "nibble ignored", "nibbles", "order", "address", "skipped", "other rows",
    "other batches", "other tokens", "idle inputs", "zero",
    "decode", "product", "nan lost", "nan leak",
    "alpha", "type", "rounding", "precision", "fp16 sum", "scale product", "block product", "overflow", "saturates",
    "wraps",
    "unwritten", "old c", "padding", "overrun", "reads outside", "writes", "far", "alignment", "shared memory",
    "allocation", "large",
    "state", "first call", "chance", "stream", "graph", "outgrown", "overlap",
    "crash", "hang", "refusal", "error", "unexplained", ""});
// clang-format on
static_assert(kCauseTokens.size() == static_cast<std::size_t>(Cause::Kind::kReported) + 1);

using Causes = std::vector<Cause>;

[[nodiscard]] bool share_a_cause(const Causes& first, const Causes& second);
// Null if there is none of this kind.
[[nodiscard]] const Cause* find_cause(const Causes& causes, Cause::Kind kind);

// As reports, saved cases and baselines store them. The spellings are part of those formats.
[[nodiscard]] std::vector<std::string> to_tokens(const Causes& causes);
[[nodiscard]] Causes from_tokens(std::span<const std::string> tokens);

}  // namespace fp4check
