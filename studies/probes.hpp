// Inputs that are made to show one thing about a kernel's arithmetic.
#pragma once

#include "studies/study.hpp"
#include "studies/subject.hpp"

namespace fp4check {

// One of the ways in subject.hpp, or words that say why none fits.
[[nodiscard]] std::string way_of_adding(const Subject& subject, std::uint64_t seed);

[[nodiscard]] OverflowMap map_overflows(const Subject& subject);

// Each term is 576, or as near as the contract allows: half a row of them, and then as many of the other sign.
[[nodiscard]] std::optional<std::int64_t> least_overflowing_k(const Subject& subject);

}  // namespace fp4check
