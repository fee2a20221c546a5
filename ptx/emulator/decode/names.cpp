#include "ptx/emulator/decode/names.hpp"

#include <charconv>
#include <ranges>
#include <string>

#include "ptx/emulator/errors.hpp"

namespace fp4check::ptx::emulator {
namespace {

bool is_in_range(std::string_view name, const Variable& range) {
  if (!name.starts_with(range.name)) return false;
  U64 index = 0;
  const auto [end, error] = std::from_chars(name.begin() + range.name.size(), name.end(), index);
  return error == std::errc() && end == name.end() && index < range.range;
}

}  // namespace

void Names::bind(std::string_view name, const Binding& binding) {
  if (!scopes_.back().bindings.emplace(name, binding).second)
    throw Unsupported("a second " + std::string(name) + " in one scope");
}

Binding Names::new_register(const Variable& variable) {
  Binding binding{.variable = &variable, .value = builder_.fresh(variable.type->bits >= 64)};
  if (variable.type->bits == 128) binding.high = builder_.fresh(true);
  return binding;
}

Binding Names::new_vector(Scope& scope, std::string_view name, const Variable& variable) {
  Binding vector{.kind = Binding::Kind::kVector, .variable = &variable};
  for (std::size_t i = 0; i < variable.elements; ++i) {
    const Binding element = new_register(variable);
    for (const char suffix : {"rgba"[i], "xyzw"[i]})
      scope.bindings[element_names_.emplace_back(std::string(name) + '.' + suffix)] = element;
    vector.elements.push_back({.kind = Operand::Kind::kName, .name = element_names_.back()});
  }
  return vector;
}

void Names::declare_register(const Variable& variable) {
  if (variable.range > 0) return scopes_.back().ranges.push_back(&variable);
  bind(variable.name,
       variable.elements > 1 ? new_vector(scopes_.back(), variable.name, variable) : new_register(variable));
}

const Binding* Names::find(std::string_view name) {
  for (Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.bindings.find(name); found != scope.bindings.end()) return &found->second;
    for (const Variable* range : scope.ranges) {
      const std::string_view whole = range->elements > 1 ? name.substr(0, name.find('.')) : name;
      if (!is_in_range(whole, *range) || scope.bindings.contains(whole)) continue;
      if (range->elements == 1) return &(scope.bindings[name] = new_register(*range));
      scope.bindings.emplace(whole, new_vector(scope, whole, *range));
      return find(name);
    }
  }
  return nullptr;
}

}  // namespace fp4check::ptx::emulator
