// The table of contract keys. A key is a field of Contract and a row in keys.cpp, which says how it is read, printed,
// tested, inferred and probed.
#pragma once

#include <functional>
#include <variant>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

class TomlEntry;
using ContractEdit = std::function<void(Contract&)>;
using CallEdit = std::function<void(Call&, const Contract&)>;
using ShapesOutside = std::function<std::vector<Shape>(const Shape& usual, const Contract&)>;

struct TomlForm {
  std::function<void(const TomlEntry&, Contract&)> read;
  std::function<std::optional<std::string>(const Contract&)> print;  // Nothing leaves the key out.
};

// The ways in which `infer` widens a key. It keeps a step if the kernel still passes.
struct EachStep {
  std::vector<ContractEdit> steps;  // All are tried.
};
struct StepsInOrder {
  std::vector<ContractEdit> steps;  // They are tried until one fails.
};
struct Bisection {
  std::vector<ContractEdit> steps;  // From the narrowest value to the widest.
};
struct Bisections {
  std::vector<Bisection> each;
};
struct Division {
  std::int64_t Contract::* field;  // It becomes the smallest of its divisors that passes.
};
struct SizeLimit {
  std::int64_t Contract::* field;  // It rises to just under the smallest size that fails.
  std::int64_t Shape::* size;
  std::int64_t most;
};

// Only `name` and `toml` are required.
struct ContractKey {
  std::string_view name;
  std::int64_t format = 1;  // The first version of the contract format that has the key.
  TomlForm toml;
  // Whether the call goes beyond the key. A key without this test changes how calls are judged or chosen instead.
  std::function<bool(const Call&, const Contract&)> is_breached;
  ContractEdit narrow;  // Sets the value that `infer` starts from, where that is not the default.
  std::variant<EachStep, StepsInOrder, Bisection, Bisections, Division, SizeLimit> widening;
  // Shapes, or edits to a usual call, that go just beyond the key. Those that breach this key alone are tried.
  ShapesOutside shapes_outside;
  std::vector<CallEdit> edits_outside;
};

[[nodiscard]] const std::vector<ContractKey>& contract_keys();
[[nodiscard]] const ContractKey& contract_key(std::string_view name);

// The named keys, and then the others in the table's order.
[[nodiscard]] std::vector<const ContractKey*> keys_starting_with(std::initializer_list<std::string_view> names);

// The order in which breaches are listed and probed.
[[nodiscard]] const std::vector<const ContractKey*>& keys_in_breach_order();

}  // namespace fp4check
