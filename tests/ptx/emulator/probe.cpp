#include "tests/ptx/emulator/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "ptx/emulator/instructions/table.hpp"
#include "ptx/emulator/machine/grid.hpp"
#include "ptx/emulator/machine/tensor_map.hpp"
#include "ptx/emulator/module.hpp"

namespace fp4check::testing {
namespace {

using namespace ptx;
using namespace ptx::emulator;

void collect_rows(const Scope& scope, std::set<std::string_view>& spellings, std::set<const TableRow*>& rows) {
  for (const Statement& statement : scope.statements) {
    collect_rows(statement.scope, spellings, rows);
    if (spellings.insert(statement.instruction.spelling).second) rows.insert(find_row(statement.instruction));
  }
}

void write_map(const ProbeTensor& tensor, const Region& in, const Region& out) {
  TensorMap map{.address = tensor.is_output ? out.begin : in.begin + ProbeTensor::kStart,
                .rank = static_cast<U32>(tensor.sizes.size()),
                .type = tensor.type,
                .swizzle = tensor.swizzle,
                .fills_with_nan = tensor.fills_with_nan};
  std::ranges::copy(tensor.sizes, map.sizes.begin());
  std::ranges::copy(tensor.strides, map.strides.begin() + 1);
  std::ranges::copy(tensor.box, map.box.begin());
  map.write_to(in.bytes);
}

}  // namespace

std::vector<std::uint8_t> emulate(const Probe& probe) {
  GlobalMemory memory;
  const Module module(probe.ptx, memory);
  const Region in = memory.allocate("in", probe.input.size());
  const Region out = memory.allocate("out", probe.output_bytes, true);
  std::ranges::copy(probe.input, in.bytes);
  if (probe.tensor) write_map(*probe.tensor, in, out);
  const std::array addresses{in.begin, out.begin};
  Launch launch{module.find_kernel("probe"), {probe.blocks, 1, 1}, {probe.threads, 1, 1}};
  launch.chip = chip_of(probe.architecture);
  launch.cluster = {probe.cluster, 1, 1};
  launch.parameters.resize(sizeof addresses);
  std::memcpy(launch.parameters.data(), &addresses, sizeof addresses);
  Footprint footprint;
  run_grid(launch, memory, {.seed = probe.seed}, footprint);
  return {out.bytes, out.bytes + out.size};
}

std::string register_list(int first, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}%r{}", i == 0 ? "{" : ", ", first + i);
  return list + "}";
}

std::string with_line_numbers(std::string_view body) {
  std::string ptx;
  for (int line = 1; !body.empty(); ++line) {
    const std::string_view text = body.substr(0, body.find('\n'));
    ptx += fmt::format(".loc 1 {} 0\n{}\n", line, text);
    body.remove_prefix(std::min(body.size(), text.size() + 1));
  }
  return ptx;
}

std::string report_of(const Probe& probe) {
  try {
    (void)emulate(probe);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

std::vector<std::string> table_rows_not_used_by(const std::vector<std::string>& modules) {
  std::set<std::string_view> spellings;
  std::set<const TableRow*> used;
  for (const std::string& module : modules) {
    const Syntax syntax = parse(module);
    for (const Function& function : syntax.functions) collect_rows(function.body, spellings, used);
  }
  std::vector<std::string> unused;
  for (const TableRow& row : instruction_table()) {
    if (!used.contains(&row)) unused.push_back(fmt::format("{} {} {}", row.opcodes, row.modifiers, row.types));
  }
  return unused;
}

}  // namespace fp4check::testing
