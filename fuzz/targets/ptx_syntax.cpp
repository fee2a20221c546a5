// The emulator reads whatever PTX a library holds.
#include "fuzz/targets/support.hpp"
#include "ptx/syntax/syntax.hpp"
#include "ptx/syntax/unsupported.hpp"

namespace fp4check {
namespace {

void check_places(const ptx::Scope& scope, const ptx::SourceMap& sources) {
  for (const ptx::Statement& statement : scope.statements) {
    require(!sources.describe(statement.instruction.place).empty(), "every instruction has a line to report");
    check_places(statement.scope, sources);
  }
}

}  // namespace

void fuzz_one(std::string_view input) {
  const auto syntax = unless_refused<ptx::Unsupported>("", [&] { return ptx::parse(input); });
  if (!syntax) return;
  for (const ptx::Function& function : syntax->functions) check_places(function.body, syntax->sources);
}

}  // namespace fp4check
