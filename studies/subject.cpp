#include "studies/subject.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "studies/feeding.hpp"

namespace fp4check {
namespace {

float to_half(double value) {
  return static_cast<float>(decode(round_to_output(value, OutputType::kF16), OutputType::kF16));
}

// Adds one block, given its dot product and the product of its scales. Both of those are exact.
using AddBlock = float (*)(float sum, float dot, float scales);

float add_in_fp32(float sum, float dot, float scales) { return sum + dot * scales; }
float half_block(float dot, float scales) { return to_half(to_half(dot) * to_half(scales)); }
float add_fp16_block(float sum, float dot, float scales) { return sum + half_block(dot, scales); }
float add_in_fp16(float sum, float dot, float scales) { return to_half(double{sum} + half_block(dot, scales)); }

// In fp32, toward zero, as tensor cores add.
float add_truncating(float sum, float dot, float scales) {
  const double exact = double{sum} + double{dot} * scales;
  const auto nearest = static_cast<float>(exact);
  return std::abs(nearest) > std::abs(exact) ? std::nextafter(nearest, 0.0F) : nearest;
}

Outputs run_model(AddBlock add, const Problem& problem) {
  const Shape& shape = problem.shape;
  std::array<float, 256> scale_of{};
  for (int byte = 0; byte < 256; ++byte)
    scale_of[byte] = static_cast<float>(decode(E4m3{static_cast<std::uint8_t>(byte)}));
  std::array<int, 16> units_of{};
  for (std::uint8_t code = 0; code < 16; ++code) units_of[code] = units(E2m1{code});
  Outputs outputs;
  std::vector<int> b(shape.blocks() * kBlockSize);  // Zeros past K.
  for (std::int64_t n = 0; n < shape.l; ++n) {
    for (std::int64_t j = 0; j < shape.k; ++j) b[j] = units(value_at(problem.b.row(0, n), j));
    for (std::int64_t i = 0; i < shape.m; ++i) {
      const std::uint8_t* a = problem.a.row(i, n);
      float sum = 0;
      for (std::int64_t s = 0; s < shape.blocks(); ++s) {
        int quarters = 0;
        for (std::int64_t at = s * kBlockBytes; at < std::min((s + 1) * kBlockBytes, shape.row_bytes()); ++at)
          quarters += units_of[a[at] & 15] * b[2 * at] + units_of[a[at] >> 4] * b[2 * at + 1];
        sum = add(sum, static_cast<float>(quarters) / 4,
                  scale_of[problem.sfa.row(i, n)[s]] * scale_of[problem.sfb.row(0, n)[s]]);
      }
      outputs.bits.push_back(round_to_output(sum * problem.alpha, problem.output));
    }
  }
  return outputs;
}

Outputs run_kernel(Runner& runner, const Contract& contract, const Problem& problem) {
  try {
    runner.begin_case(Isolation::kNewAddresses);  // A stale cache is for `check` to find.
    Observation observation = runner.call(make_image(plain_call(problem, contract), runner.source().convention));
    if (observation.ending == Ending::kReturned) return {std::move(observation.outputs)};
    return {
        {},
        observation.ending == Ending::kRefused ? "it refuses the input" : "the call failed: " + observation.message};
  } catch (const CannotCheck& error) {
    return {{}, error.what()};
  }
}

}  // namespace

Subject subject_of(Runner& runner, const Contract& contract) {
  return {runner.source().name, contract,
          [&runner, contract](const Problem& problem) { return run_kernel(runner, contract, problem); }};
}

std::vector<Subject> models() {
  const auto model = [](std::string_view way, Accumulator accumulator, AddBlock add) {
    return Subject{"model: " + std::string(way),
                   {.device = DeviceKind::kCpu, .accumulate = accumulator},
                   std::bind_front(run_model, add)};
  };
  return {model(kFp32Way, Accumulator::kFp32, add_in_fp32), model(kFp16BlocksWay, Accumulator::kFp16, add_fp16_block),
          model(kFp16Way, Accumulator::kFp16, add_in_fp16), model(kTruncatingWay, Accumulator::kFp32, add_truncating)};
}

}  // namespace fp4check
