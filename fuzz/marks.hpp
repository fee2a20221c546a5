// What a call reached, as numbers that are equal for calls that reached the same.
#pragma once

#include <cstdint>
#include <vector>

#include "properties/cases/values/values.hpp"
#include "properties/judge.hpp"

namespace fp4check::fuzz {

using Mark = std::uint64_t;

struct Marks {
  std::vector<Mark> behaviour;  // What the kernel did: its launches, and the places in its code.
  // Residues, layouts and types, in pairs and with the path and sizes; the share of the bound used.
  std::vector<Mark> traits;
};

[[nodiscard]] constexpr Mark mark_of_place(std::uint32_t place) { return place; }

[[nodiscard]] Marks marks_of(const Call& call, Pattern pattern, const PreparedCall& prepared,
                             const Observation& observation);

}  // namespace fp4check::fuzz
