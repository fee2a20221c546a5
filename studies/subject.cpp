#include "studies/subject.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "base/errors.hpp"
#include "studies/feeding.hpp"

namespace fp4check {
namespace {

float to_half(double value) {
  return static_cast<float>(decode(round_to_output(value, OutputType::kF16), OutputType::kF16));
}

// Adds one block, given its dot product and the product of its E4M3 scales. E8M0 scales only move an exponent, so they
// are in the dot product already.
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

// A row's values, by a table for each byte.
class RowDecoder {
 public:
  explicit RowDecoder(const CodeMatrix& matrix) : matrix_(matrix) {
    CodeMatrix one(*matrix.type, 1, matrix.codes_per_column(), 1);
    for (int byte = 0; byte < 256; ++byte) {
      one.bytes[0] = byte;
      for (std::int64_t j = 0; j < one.length; ++j) table_[byte][j] = one.codes(0, 0).number(j);
    }
  }
  // `values` needs one spare place.
  void decode(std::int64_t i, double* values) const {
    const std::int64_t step = matrix_.codes_per_column();
    for (const std::uint8_t byte : std::span(matrix_.row(i, 0), matrix_.row_bytes))
      std::memcpy(std::exchange(values, values + step), &table_[byte], sizeof table_[byte]);
  }

 private:
  const CodeMatrix& matrix_;
  std::array<std::array<double, 2>, 256> table_{};
};

// For one token and one batch.
Outputs run_model(AddBlock add, const Problem& problem) {
  const Shape& shape = problem.shape;
  const Format &a_format = *problem.a.format, &b_format = *problem.b.format;
  const std::int64_t block_size =
      std::min(a_format.block_size, b_format.has_scales ? b_format.block_size : a_format.block_size);
  const std::int64_t blocks = ceil_div(shape.k, block_size);
  std::vector<double> a(blocks * block_size + 1), b(a.size()), b_scales(blocks);
  for (std::int64_t j = 0; j < shape.k; ++j) b[j] = problem.b.value(0, j, 0);
  for (std::int64_t s = 0; s < blocks; ++s) b_scales[s] = problem.b.scale_at(0, s * block_size, 0);
  const RowDecoder decoder(problem.a.values);
  Outputs outputs;
  for (std::int64_t i = 0; i < shape.m; ++i) {
    decoder.decode(i, a.data());
    float sum = 0;
    for (std::int64_t s = 0, start = 0; s < blocks; ++s, start += block_size) {
      double dot = std::transform_reduce(&a[start], &a[start + block_size], &b[start], 0.0), scales = 1;
      (&a_format.scale == &kE8m0 ? dot : scales) *= problem.a.scale_at(i, start, 0);
      (&b_format.scale == &kE8m0 ? dot : scales) *= b_scales[s];
      sum = add(sum, static_cast<float>(dot), static_cast<float>(scales));
    }
    outputs.bits.push_back(round_to_output(sum * problem.alpha, problem.output));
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

std::vector<Subject> models(const Formats& pair) {
  const auto model = [&pair](std::string_view way, Accumulator accumulator, AddBlock add) {
    return Subject{"model: " + std::string(way),
                   {.device = DeviceKind::kCpu, .accumulate = accumulator, .operands = {pair}},
                   std::bind_front(run_model, add)};
  };
  return {model(kFp32Way, Accumulator::kFp32, add_in_fp32), model(kFp16BlocksWay, Accumulator::kFp16, add_fp16_block),
          model(kFp16Way, Accumulator::kFp16, add_in_fp16), model(kTruncatingWay, Accumulator::kFp32, add_truncating)};
}

}  // namespace fp4check
