// Runs a study: every setting on every subject.
#pragma once

#include "studies/samples.hpp"
#include "studies/subject.hpp"

namespace fp4check {

// One result for each subject. A setting is made once, and only one is in memory at a time.
[[nodiscard]] std::vector<KernelStudy> measure_accuracy(const std::vector<Subject>& subjects,
                                                        const std::vector<Setting>& settings, std::uint64_t seed,
                                                        const std::function<void(const std::string& doing)>& progress);

// What the figures come to, in words.
[[nodiscard]] std::vector<std::string> conclude(const Study& study);

}  // namespace fp4check
