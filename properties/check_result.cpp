#include "properties/check_result.hpp"

#include <ranges>

namespace fp4check {

void Counts::leave_out(const Shape& shape) {
  constexpr std::size_t kMostListed = 8;
  if (shapes_left_out.size() < kMostListed && !contains(shapes_left_out, shape)) {
    shapes_left_out.push_back(shape);
  } else {
    ++skipped;
  }
}

void Counts::add(const Counts& more) {
  for (const auto count : {&Counts::cases, &Counts::inconclusive, &Counts::avoided, &Counts::stalls, &Counts::replayed,
                           &Counts::still_failing, &Counts::skipped, &Counts::large, &Counts::skipped_large})
    this->*count += more.*count;
  if (more.most_shared.bytes > most_shared.bytes)
    std::tie(most_shared, hungriest) = std::tie(more.most_shared, more.hungriest);
  tunings = std::max(tunings, more.tunings);
  has_passed |= more.has_passed;
  unexamined.add(more.unexamined);
  coverage.merge(more.coverage);
  for (const Shape& shape : more.shapes_left_out) leave_out(shape);
  for (const auto& [shape, passed] : more.judged_shapes) judged_shapes[shape] |= passed;
}

void CheckResult::require_shapes(const std::vector<Shape>& shapes, const Contract& contract) {
  for (const Shape& shape : shapes) {
    if (judged_shapes.contains(shape) || contains(not_tried | std::views::transform(&Omission::name), to_string(shape)))
      continue;
    std::string reason = has_fault() ? "a known fault keeps its calls from being judged" : "no call on it was judged";
    if (skipped_large > 0 && needs_spreading(shape, contract.b_rows))
      reason = "the emulator cannot run enough of its grid to give an output, so it needs a GPU";
    if (!stopped_because.empty()) reason = "the check stopped early";
    if (!contract.allows(shape)) reason = "it is outside the contract";
    not_tried.push_back({Omission::Kind::kShape, to_string(shape), reason});
  }
}

}  // namespace fp4check
