#include "properties/cases/first_calls.hpp"

#include <ranges>

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {

std::vector<Case> outgrown_graphs(const Contract& contract, std::uint64_t seed) {
  if (!has_streams(contract)) return {};
  constexpr std::size_t kMostPairs = 2;
  const Dimensions axes(contract);
  std::vector<Case> cases;
  for (const Formats& pair : contract.operands | std::views::take(kMostPairs)) {
    const Contract narrowed = contract.for_pair(pair);
    RecipeDrawer drawer(narrowed, seed);
    const auto call_at = [&](const Shape& shape, Launch launch) {
      Recipe recipe = drawer.draw(axes.snap(shape), Pattern::kComb);
      recipe.launch = launch;
      return make_call(recipe, narrowed);
    };
    // Only some shapes may use the workspace, such as long rows that are split.
    const std::vector<Call> captured{call_at({8, 256, 1}, Launch::kGraph), call_at({4, 8192, 1}, Launch::kGraph)};
    std::vector<Call> calls = captured;
    for (const Shape& larger :
         {Shape{32768, 64, 1}, Shape{96, 16384, 1}, Shape{2, 1 << 18, 1}, Shape{32, 512, 8, 16}}) {
      if (axes.snap(larger).terms() <= 1 << 23) calls.push_back(call_at(larger, Launch::kOwnStream));
    }
    for (const Call& call : captured) calls.emplace_back(call).launch = Launch::kReplay;
    cases.push_back({std::move(calls)});
  }
  return cases;
}

std::vector<Case> overlapped_first_calls(const Contract& contract, std::uint64_t seed) {
  if (!has_streams(contract) || !contract.overlap) return {};
  Recipe recipe = RecipeDrawer(contract, seed).draw(Dimensions(contract).snap({4, 8192, 1}), Pattern::kComb);
  recipe.launch = Launch::kOverlapped;
  return {{{make_call(recipe, contract)}}};
}

}  // namespace fp4check
