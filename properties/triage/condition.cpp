#include "properties/triage/condition.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fp4check {
namespace {

// {0} is the subject, {1} the size, {2} the size at which the fault ends, {3} what lies along a row and {4} the format.
std::string_view wording_of(const Condition& condition) {
  using enum Condition::Kind;
  switch (condition.kind) {
    case kAtLeast: return condition.until == 0 ? "{0} is at least {1}" : "{0} is at least {1} but not {2}";
    case kNotMultipleOf: return condition.size == 2 ? "{0} is odd" : "{0} is not a multiple of {1}";
    case kOwnStream: return "the stream is not the default one";
    case kLateInputs: return "the inputs arrive late on the stream";
    case kGraph: return "the call is replayed from a graph";
    case kOverlapped: return "another call is under way on a second stream";
    case kF16Output: return "the output is f16";
    case kBf16Output: return "the output is bf16";
    case kF32Output: return "the output is f32";
    case kLinearScales: return "{0} is in the linear layout";
    case k128x4Scales: return "{0} is in the 128x4 layout";
    case k8x4Scales: return "{0} is in the 8x4 layout";
    case kLessAligned: return "{0}'s base is less aligned than an allocation";
    case kFormat: return "{0} is {4}";
    case kFirstLayoutTrait: break;
  }
  return kLayoutTraits.at(static_cast<int>(condition.kind) - static_cast<int>(kFirstLayoutTrait)).wording;
}

}  // namespace

std::string describe(const Condition& condition) {
  return fmt::format(fmt::runtime(wording_of(condition)),
                     kConditionSubjects[static_cast<std::size_t>(condition.subject)], condition.size, condition.until,
                     condition.subject == Condition::Subject::kC ? "outputs" : "columns",
                     condition.kind == Condition::Kind::kFormat ? kFormats.at(condition.size)->name : "");
}

std::string describe(const Conditions& conditions) {
  std::vector<std::string> parts;
  for (const Condition& condition : conditions) parts.push_back(describe(condition));
  return parts.empty() ? "" : fmt::format("when {}", fmt::join(parts, parts.size() == 2 ? " and " : ", "));
}

}  // namespace fp4check
