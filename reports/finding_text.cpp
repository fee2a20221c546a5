// One finding for a person: the cause, the smallest case, and which outputs are wrong.
#include <fmt/format.h>

#include <sstream>

#include "base/text.hpp"
#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
namespace {

using diagnosis::number;
using Size = std::int64_t;

std::string line(std::string_view label, std::string_view text) { return fmt::format("    {:<8}{}\n", label, text); }

std::string describe_call(const Call& call) {
  const Problem& problem = call.problem;
  const Shape& shape = call.shape();
  std::string text = fmt::format("M = {}, K = {}, L = {}, ", shape.m, shape.k, shape.l);
  if (call.placement.has_token_axis) text += fmt::format("N = {}, ", shape.n);
  if (problem.formats() != Formats()) text += to_string(problem.formats()) + ", ";
  text += fmt::format("{} output", name_of(problem.output));
  if (problem.alpha != 1) text += ", alpha = " + number(problem.alpha);
  for (const Role role : kRoles) {
    if (role != Role::kC && !contains(input_roles(problem.formats()), role)) continue;
    const Extents extents = extents_of(role, shape, problem.output, call.placement, problem.formats());
    const TensorPlacement& tensor = call.placement[role];
    Layout layout = layout_of(tensor, extents);
    if (tensor.tiling != Tiling::kLinear) text += fmt::format(", {} {}", name_of(role), name_of(tensor.tiling));
    if (layout != layout_of({.tiling = tensor.tiling}, extents)) {
      if (role == Role::kC && call.placement.has_token_axis) std::swap(layout.row_stride, layout.col_stride);
      text += fmt::format(", {} strides (row, column, batch) {} {} {}", name_of(role), layout.row_stride,
                          layout.col_stride, layout.batch_stride);
    }
  }
  if (call.launch == Launch::kReplay) text += ", a replay";
  if (!call.spread) return text;
  return fmt::format("{}; all but {} rows of a are zero{}", text, problem.shape.m * problem.shape.l,
                     call.spread->has_many_sms ? "; on a chip of very many SMs" : "");
}

// The terms of one output, if they are few enough to read.
std::string describe_terms(const Problem& problem, const Output& output) {
  const auto [row, token, batch] = output;
  constexpr std::size_t kMost = 3;
  std::vector<std::string> terms;
  for (const Size j : live_columns(problem, output)) {
    if (terms.size() == kMost) return "";
    terms.push_back(fmt::format("k = {}: a {} * sfa {} * b {}", j, number(problem.a.value(row, j, batch)),
                                number(problem.a.scale_at(row, j, batch)), number(problem.b.value(token, j, batch))));
    if (problem.b.format->has_scales) terms.back() += " * sfb " + number(problem.b.scale_at(token, j, batch));
  }
  return terms.empty() ? line("terms", "every value of this row is zero")
                       : line("terms", fmt::format("{}", fmt::join(terms, "; ")));
}

// Scales of blocks without values matter too, where a kernel reads the wrong one or takes a shortcut.
std::string describe_idle_scales(const Problem& problem, const Output& output) {
  constexpr std::size_t kMost = 6;
  std::vector<std::string> scales;
  for (const Role role : scale_roles(problem.formats())) {
    std::vector<bool> has_values(matrix_of(problem, role).length);
    for (const Size j : live_columns(problem, output)) has_values[place_of(j, role, problem.formats())] = true;
    const ConstCodeRow codes = codes_for(problem, role, output);
    for (Size s = 0; s < std::ssize(has_values) && scales.size() <= kMost; ++s) {
      if (!has_values[s] && codes.number(s) != 1)
        scales.push_back(fmt::format("{} of block {} is {}", name_of(role), s, number(codes.number(s))));
    }
  }
  return scales.empty() || scales.size() > kMost ? "" : line("scales", fmt::format("{}", fmt::join(scales, "; ")));
}

std::string describe_output(const Failure& failure) {
  const Problem& problem = failure.call().problem;
  const Trial& trial = failure.trial;
  const Size index = trial.wrong.front();
  const Allowance& allowance = trial.allowances[index];
  const OutputBits bits = trial.observation.outputs[index];
  const bool untouched = bits == output_poison(failure.call().placement[Role::kC].poison, problem.output);
  const std::string slack = allowance.low < allowance.high
                                ? fmt::format(" (allowed: {} to {})", number(allowance.low), number(allowance.high))
                                : "";
  const Output own = problem.shape.output_at(index);
  const Output output = failure.call().spread ? failure.call().spread->place_of(own) : own;
  const std::string token = failure.call().placement.has_token_axis ? fmt::format("token {}, ", output.token) : "";
  return describe_terms(problem, own) + describe_idle_scales(problem, own) +
         line("output", fmt::format("row {}, {}batch {} {}; the answer is {}{}", output.row, token, output.batch,
                                    untouched ? "still holds its poison" : "is " + number(decode(bits, problem.output)),
                                    number(decode(allowance.answer, problem.output)), slack));
}

// A mark for each row or group of rows. A line for each token, or with one token each batch, or for a group of them.
std::string draw_map(const std::vector<Size>& wrong, const Shape& shape) {
  constexpr Size kWidth = 64;
  const bool of_tokens = shape.n > 1;
  const Size count = of_tokens ? shape.n : shape.l;
  const Size rows_per_mark = ceil_div(shape.m, kWidth);
  const Size per_line = ceil_div(count, 9);
  std::vector<std::string> lines(ceil_div(count, per_line), std::string(ceil_div(shape.m, rows_per_mark), '.'));
  for (const Size index : wrong) {
    const Output output = shape.output_at(index);
    lines[(of_tokens ? output.token : output.batch) / per_line][output.row / rows_per_mark] = 'x';
  }
  std::string text =
      line("wrong", fmt::format("{} of {} outputs{}", wrong.size(), shape.outputs(),
                                rows_per_mark > 1 ? fmt::format(", {} rows a mark", rows_per_mark) : ""));
  for (Size i = 0; i < std::ssize(lines); ++i) {
    const Size first = i * per_line;
    const Size last = std::min(count, first + per_line) - 1;
    text += line("", first == last
                         ? fmt::format("{}  {} {}", lines[i], of_tokens ? "token" : "batch", first)
                         : fmt::format("{}  {} {} to {}", lines[i], of_tokens ? "tokens" : "batches", first, last));
  }
  return text;
}

std::string last_line(std::string_view text) {
  text = trim(text);
  return std::string(text.substr(text.rfind('\n') + 1));
}

std::string describe_failure(const Failure& failure) {
  const Shape& shape = failure.call().problem.shape;
  std::string text;
  for (std::size_t i = 0; i < std::min<std::size_t>(failure.trial.call, 3); ++i)
    text += line("after", describe_call(failure.calls.calls[i]));
  text += line("case", describe_call(failure.call()));
  if (!failure.trial.wrong.empty()) {
    text += describe_output(failure);
    if (shape.outputs() > 1 && !failure.call().spread) text += draw_map(failure.trial.wrong, shape);
  }
  if (const std::string printed = last_line(failure.trial.observation.printed); !printed.empty())
    text += line("printed", printed);
  std::istringstream traceback(printable(failure.trial.observation.traceback));
  for (std::string label = "raised", part; std::getline(traceback, part); label.clear()) text += line(label, part);
  return text;
}

}  // namespace

FindingReport report_on(const Finding& finding, const SavedFinding& saved) {
  const Formats formats = finding.failure.call().problem.formats();
  return {.property = finding.property,
          .diagnosis = finding.diagnosis,
          .shape = finding.failure.call().shape(),
          .operands = formats == Formats() ? std::vector<std::string>()
                                           : std::vector{std::string(formats.a->name), std::string(formats.b->name)},
          .in_contract = finding.in_contract(),
          .outside = {finding.breaches.begin(), finding.breaches.end()},
          .causes = to_tokens(finding.identity.causes),
          .emulated = finding.emulated.value_or(""),
          .saved = saved,
          .details = describe_failure(finding.failure)};
}

std::string finding_text(const FindingReport& finding) {
  const SavedFinding& saved = finding.saved;
  return finding.details +
         (saved.command.empty() ? "" : line(saved.path.empty() ? "unsaved" : "replay", saved.command));
}

}  // namespace fp4check::reports
