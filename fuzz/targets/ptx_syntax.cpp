// The emulator reads whatever PTX a library holds.
#include "emulator/errors.hpp"
#include "emulator/ptx/syntax.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

void check_places(const emulator::Scope& scope, const emulator::SourceMap& sources) {
  for (const emulator::Statement& statement : scope.statements) {
    require(!sources.describe(statement.instruction.place).empty(), "every instruction has a line to report");
    check_places(statement.scope, sources);
  }
}

}  // namespace

void fuzz_one(std::string_view input) {
  const auto syntax = unless_refused<emulator::Unsupported>("", [&] { return emulator::parse(input); });
  if (!syntax) return;
  for (const emulator::Function& function : syntax->functions) check_places(function.body, syntax->sources);
}

}  // namespace fp4check
