// A few bytes from which the same cases can be made again.
#pragma once

#include <optional>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "properties/cases/values/values.hpp"

namespace fp4check {

// What is tried beside the call itself. Every call is judged against the reference, so where the rows are exact,
// related calls must give related bits. Each has a row in kRelationRows.
enum class Relation : std::uint8_t {
  kNone,
  kPlacements,    // The same problem, placed in other ways.
  kPoisons,       // The same placement, with each poison in its padding.
  kSymmetries,    // Rows and batches permuted, signs flipped, a power of two moved between the scales and alpha.
  kNewContents,   // Each input changes at the same addresses, wholly, in order, in one place. One call is repeated.
  kAfterAnother,  // Following calls of other shapes and strides, which may leave something behind.
  kRefilled,      // All inputs change once at the same addresses: two calls, which even a large shape can afford.
};

// As corpora store them.
inline constexpr auto kRelationNames = std::to_array<std::string_view>(
    {"none", "placements", "poisons", "symmetries", "new_contents", "after_another", "refilled"});

struct Recipe {
  Shape shape;
  ValueRecipe values;
  Placement placement;
  Launch launch = Launch::kDefaultStream;
  Relation relation = Relation::kNone;
  // One of the calls that a listed or given shape is promised. It is never left out, for its size or for time.
  bool is_named = false;
  std::optional<float> alpha;  // In place of the one that `values` draws.
};

[[nodiscard]] Call make_call(const Recipe& recipe, const Contract& contract);
[[nodiscard]] std::vector<Case> make_cases(const Recipe& recipe, const Contract& contract);
// The same around a call that was made from the recipe and then edited.
[[nodiscard]] std::vector<Case> make_cases(Call call, const Recipe& recipe, const Contract& contract);

// How many calls make_cases makes, at most.
[[nodiscard]] int calls_in(Relation relation);

// Copies batch 0 over the others wherever the placement keeps only one.
void match_broadcasts(Call& call);

}  // namespace fp4check
