// Outputs that are never written, that keep something of what they held, or that change places.
#include <fmt/core.h>

#include <set>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

std::string describe_unwritten(const std::vector<OutputBits>& outputs, OutputBits poison, const Shape& shape) {
  std::set<std::int64_t> rows, tokens, batches;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < shape.outputs(); ++i) {
    if (outputs[i] != poison) continue;
    const Output output = shape.output_at(i);
    rows.insert(output.row);
    tokens.insert(output.token);
    batches.insert(output.batch);
    ++count;
  }
  if (count == shape.outputs()) return "no output is ever written";
  if (count != std::ssize(rows) * std::ssize(tokens) * std::ssize(batches))
    return fmt::format("{} of the outputs are never written", count);
  std::string text;
  bool is_plural = false;
  const auto name = [&](const std::set<std::int64_t>& indices, std::int64_t size, const char* one, const char* many) {
    if (std::ssize(indices) == size) return;
    if (text.empty()) is_plural = indices.size() > 1;
    text += fmt::format("{}{} {}", text.empty() ? "" : " of ", indices.size() == 1 ? one : many,
                        describe_indices({indices.begin(), indices.end()}, size));
  };
  name(rows, shape.m, "row", "rows");
  name(tokens, shape.n, "token", "tokens");
  name(batches, shape.l, "batch", "batches");
  return fmt::format("{} {} never written", text, is_plural ? "are" : "is");
}

// What a call gives when c holds this poison beforehand.
std::vector<OutputBits> outputs_over(const Probe& probe, Call call, Poison poison) {
  call.placement[Role::kC].poison = poison;
  return probe.context().observe(call).outputs;
}

double watched_output_over(const Probe& probe, const Call& call, Poison poison) {
  const std::vector<OutputBits> outputs = outputs_over(probe, call, poison);
  return outputs.empty() ? 0 : decode(outputs[probe.index()], call.problem.output);
}

// Tells which outputs keep their poison, at the shape that shows most of the fault.
Explanation explain_unwritten_places(const Probe& probe, Call call) {
  const OutputType type = probe.problem().output;
  std::string where;
  if (const std::optional<Shape>& shape = probe.context().telling_shape) {
    call.problem = Problem(*shape, probe.problem().formats());
    call.problem.output = type;
    where = fmt::format("at {}, ", to_string(*shape));
  }
  const std::vector<OutputBits> outputs = outputs_over(probe, call, Poison::kNan);
  const OutputBits poison = output_poison(Poison::kNan, type);
  if (!contains(outputs, poison)) return std::nullopt;
  return Diagnosis{"memory", {{kUnwritten}}, where + describe_unwritten(outputs, poison, call.problem.shape)};
}

}  // namespace

Explanation explain_transposed(const Probe& probe) {
  const Shape& shape = probe.problem().shape;
  if (shape.m == 1 || shape.n == 1) return std::nullopt;
  for (const Pattern pattern : {Pattern::kDense, Pattern::kComb, Pattern::kOneHot}) {
    const Trial trial = probe.context().judge.run(probe.context().refill(probe.call(), shape, pattern));
    if (trial.symptom != Symptom::kWrongOutput) return std::nullopt;
    for (Size index = 0; index < shape.outputs(); ++index) {
      const auto [row, token, batch] = shape.output_at(index);
      const OutputBits found = trial.observation.outputs[(batch * shape.m + row) * shape.n + token];
      if (!trial.allowances[index].accepts(decode(found, probe.problem().output))) return std::nullopt;
    }
  }
  return diagnosed("placement", {kMisaddressed, Role::kC},
                   "c is written transposed, with the tokens of each row side by side");
}

Explanation explain_unwritten(const Probe& probe) {
  const OutputBits poison = output_poison(probe.call().placement[Role::kC].poison, probe.problem().output);
  const bool kept_poison = probe.trial().observation.outputs[probe.index()] == poison;
  if (!kept_poison && same(watched_output_over(probe, probe.call(), Poison::kZero), probe.got())) return std::nullopt;

  // With an answer of zero, "untouched" and "added to" would look alike.
  Call single = probe.one_term(0);
  single.problem.alpha = probe.problem().alpha;
  if (const double over_zero = watched_output_over(probe, single, Poison::kZero); over_zero != 0) {
    if (watched_output_over(probe, single, Poison::kLarge) != over_zero)
      return diagnosed("memory", {kOldOutputs}, "the result is added to what c held before the call");
    if (!same(watched_output_over(probe, single, Poison::kNan), over_zero))
      return diagnosed("memory", {kOldOutputs}, "c's old contents are multiplied by zero, so a NaN there stays");
    if (!kept_poison) return std::nullopt;
    return diagnosed("memory", {kUnwritten}, "an output is never written when its answer is {}",
                     number(probe.answer()));
  }
  Call unscaled = single;
  unscaled.problem.alpha = 1;
  if (kept_poison && single.problem.alpha != 1 && watched_output_over(probe, unscaled, Poison::kNan) == 1)
    return diagnosed("memory", {kUnwritten}, "an output is never written when alpha is {}",
                     number(single.problem.alpha));
  return explain_unwritten_places(probe, single);
}

}  // namespace fp4check::diagnosis
