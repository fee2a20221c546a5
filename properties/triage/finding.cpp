#include "properties/triage/finding.hpp"

namespace fp4check {

bool FaultIdentity::needs(const Conditions& others) const {
  return std::ranges::all_of(
      others, [this](const Condition& one) { return contains(conditions, one) || contains(unconfirmed, one); });
}

bool FaultIdentity::covers(const FaultIdentity& found) const {
  // The same model under more conditions is what this one would have predicted; its case merely shrank another way.
  const bool may_be_narrower = found.model == model && model != FaultModel::Kind::kNone && !conditions.empty();
  return share_a_cause(causes, found.causes) && found.model <= model && found.needs(conditions) &&
         (may_be_narrower || needs(found.conditions));
}

std::size_t Findings::add(Finding finding) {
  const auto twin = std::ranges::find_if(distinct, [&finding](const Finding& other) {
    return other.breaches == finding.breaches && share_a_cause(other.identity.causes, finding.identity.causes);
  });
  const auto index = static_cast<std::size_t>(twin - distinct.begin());
  if (twin == distinct.end()) {
    distinct.push_back(std::move(finding));
    return index;
  }
  const auto covers_it = [&finding](const Finding& other) { return other.identity.covers(finding.identity); };
  if (finding.in_contract() && !covers_it(*twin) && std::ranges::none_of(variants, covers_it))
    variants.push_back(std::move(finding));
  return index;
}

}  // namespace fp4check
