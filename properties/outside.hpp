// Inputs just outside a contract. Refusing them is right; a silent wrong answer is worth a note.
#pragma once

#include <vector>

#include "properties/triage/triage.hpp"

namespace fp4check {

// Tries those of the user's `shapes` that the contract leaves out. If the user gave none, tries a few cases beyond each
// key of the contract. The first failure of each kind goes to `triage`.
void probe_outside(Judge& judge, Triage& triage, const std::vector<Shape>& shapes, std::uint64_t seed);

}  // namespace fp4check
