#include "harness/contract/breaches.hpp"

#include "harness/contract/keys.hpp"

namespace fp4check {

std::vector<LayoutKind> layout_kinds(const TensorPlacement& tensor) {
  std::vector<LayoutKind> kinds;
  for (const LayoutTrait& trait : kLayoutTraits) {
    if (trait.differs(tensor, {}) && !contains(kinds, trait.kind)) kinds.push_back(trait.kind);
  }
  std::ranges::sort(kinds);
  if (kinds.empty()) kinds.push_back(LayoutKind::kDense);
  return kinds;
}

std::vector<std::string_view> breaches(const Call& call, const Contract& contract) {
  std::vector<std::string_view> names;
  for (const ContractKey* key : keys_in_breach_order()) {
    if (key->is_breached && key->is_breached(call, contract)) names.push_back(key->name);
  }
  return names;
}

}  // namespace fp4check
