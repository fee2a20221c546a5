// Runs a study: every setting on every subject.
#pragma once

#include "studies/samples.hpp"
#include "studies/study.hpp"
#include "studies/subject.hpp"

namespace fp4check {

// Fills in the study's formats, and a kernel for each subject. Only one setting is in memory at a time.
void measure_accuracy(const std::vector<Subject>& subjects, const std::vector<Setting>& settings, Study& study,
                      const std::function<void(const std::string& doing)>& progress);

// The next three use inputs that are made to show one thing about the arithmetic.

// One of the ways in subject.hpp, or words that say why none fits.
[[nodiscard]] std::string way_of_adding(const Subject& subject, std::uint64_t seed);

[[nodiscard]] OverflowMap map_overflows(const Subject& subject);

// Each term is 576, or as near as the contract allows: half a row of them, and then as many of the other sign.
[[nodiscard]] std::optional<std::int64_t> least_overflowing_k(const Subject& subject);

// What the figures come to, in words.
[[nodiscard]] std::vector<std::string> conclude(const Study& study);

}  // namespace fp4check
