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
  const std::int64_t block_size = problem.block_size();
  Outputs outputs;
  std::vector<double> b(shape.k);
  for (std::int64_t n = 0; n < shape.l; ++n) {
    for (std::int64_t j = 0; j < shape.k; ++j) b[j] = problem.b.value(0, j, n);
    for (std::int64_t i = 0; i < shape.m; ++i) {
      const ConstCodeRow a = problem.a.values.codes(i, n);
      float sum = 0;
      for (std::int64_t start = 0; start < shape.k; start += block_size) {
        double dot = 0;
        for (std::int64_t j = start; j < std::min(start + block_size, shape.k); ++j) dot += a.number(j) * b[j];
        sum = add(sum, static_cast<float>(dot),
                  static_cast<float>(problem.a.scale_at(i, start, n) * problem.b.scale_at(0, start, n)));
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
  Contract own = contract;
  if (const auto type = runner.source().convention.returned_type(contract.operands.front())) own.outputs = {*type};
  return {runner.source().name, own,
          [&runner, own](const Problem& problem) { return run_kernel(runner, own, problem); }};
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
