// Something that computes a GEMV and can be studied: a user's kernel, or a model of one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/process/runner.hpp"

namespace fp4check {

struct Outputs {
  std::vector<OutputBits> bits;
  std::string why_none;
};

struct Subject {
  std::string name;
  Contract contract;                               // It has one pair.
  std::function<Outputs(const Problem&)> compute;  // For problems inside the contract.
};

[[nodiscard]] Subject subject_of(Runner& runner, const Contract& contract);

inline constexpr std::string_view kExactWay = "exact";
inline constexpr std::string_view kFp32Way = "fp32";
inline constexpr std::string_view kFp16BlocksWay = "fp16 per block";
inline constexpr std::string_view kFp16Way = "fp16 throughout";
inline constexpr std::string_view kTruncatingWay = "truncating";
// No model adds in these ways.
inline constexpr std::string_view kBf16BlocksWay = "bf16 per block";
inline constexpr std::string_view kBf16Way = "bf16 throughout";
inline constexpr std::string_view kEarlyRoundingWay = "early rounding";

// The four ways to add from fp32 to truncating. Each goes through a row's blocks in order.
[[nodiscard]] std::vector<Subject> models(const Formats& pair);

}  // namespace fp4check
