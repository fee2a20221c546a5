// Inputs just outside a contract. Refusing them is right; a silent wrong answer is worth a note.
#pragma once

#include <vector>

#include "properties/triage/triage.hpp"

namespace fp4check {

// Tries a few cases beyond each key of the lab's contract, and gives the first failure of each kind to `triage`.
void probe_outside(Lab& lab, Triage& triage, std::uint64_t seed);

// The same on shapes that the user asked for and the contract leaves out.
void probe_outside_shapes(Lab& lab, Triage& triage, const std::vector<Shape>& shapes, std::uint64_t seed);

}  // namespace fp4check
