#include "harness/contract/breaches.hpp"

#include "harness/contract/keys.hpp"

namespace fp4check {

std::vector<LayoutKind> layout_kinds(const TensorPlacement& tensor) {
  std::vector<LayoutKind> kinds;
  if (tensor.row_gap > 0 || tensor.batch_gap > 0) kinds.push_back(LayoutKind::kPadded);
  if (tensor.order != kUsualOrder) kinds.push_back(LayoutKind::kPermuted);
  if (tensor.step > 1 || tensor.broadcast || tensor.far_axis) kinds.push_back(LayoutKind::kStrided);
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
