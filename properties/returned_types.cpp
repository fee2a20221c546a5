#include "properties/returned_types.hpp"

#include <set>

#include "properties/cases/few_shapes.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {
namespace {

// The type of the tokens, where they are floats and the contract has it. Most libraries return that.
OutputType likeliest_type(const Formats& pair, const Contract& contract) {
  const auto own = std::ranges::find(contract.outputs, pair.b->name, [](OutputType type) { return name_of(type); });
  return own == contract.outputs.end() ? contract.outputs.front() : *own;
}

Call plain_comb(const Shape& shape, const Formats& pair, const Contract& contract) {
  const ValueRecipe values{Pattern::kComb, AlphaKind::kOne, likeliest_type(pair, contract), 0, pair};
  return make_call({shape, values, plain_placement(contract)}, contract);
}

// A kernel may fail at one shape and still work at others, where it must not be blamed for its type.
std::optional<OutputType> observe_type(Runner& runner, const Formats& pair, const Contract& contract,
                                       const std::vector<Shape>& shapes) {
  for (const Shape& shape : shapes) {
    const Call call = plain_comb(shape, pair, contract);
    runner.begin_case(Isolation::kNone);
    const Ending ending = runner.call(make_image(call, runner.source().convention)).ending;
    if (ending == Ending::kReturned) return call.problem.output;
    if (ending == Ending::kHung || runner.last_call().other_output) return runner.last_call().other_output;
  }
  return std::nullopt;
}

}  // namespace

Contract learn_returned_types(Runner& runner, Contract contract, const std::vector<Shape>& shapes) {
  Convention convention = runner.source().convention;
  if (convention.takes_output_type) return contract;
  std::vector<Shape> tried{common_shape(contract), Dimensions(contract).snap({128, 256, 1}), contract.smallest_shape()};
  if (const auto given = std::ranges::find_if(shapes, [&](const Shape& shape) { return contract.allows(shape); });
      given != shapes.end()) {
    tried.front() = *given;
  }
  std::set<OutputType> types;
  for (const Formats& pair : contract.operands) {
    std::optional<OutputType> type;
    if (contract.outputs.size() > 1) type = observe_type(runner, pair, contract, tried);
    // One that the contract lacks becomes a finding, once the kernel is asked for another.
    if (!type || !contains(contract.outputs, *type)) type = likeliest_type(pair, contract);
    convention.set_returned_type(pair, *type);
    types.insert(*type);
  }
  runner.set_convention(convention);
  contract.outputs.assign(types.begin(), types.end());
  return contract;
}

std::vector<Call> calls_for_returned_types(const Convention& convention, const Contract& contract) {
  std::vector<Call> calls;
  for (const Formats& pair : contract.operands) {
    if (!convention.takes_output_type) calls.push_back(plain_comb(common_shape(contract), pair, contract));
  }
  return calls;
}

}  // namespace fp4check
