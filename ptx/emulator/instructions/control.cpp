// Branches, calls, and instructions that compute nothing.
#include <string>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/system_calls.hpp"

namespace fp4check::ptx::emulator::control {
namespace {

void stop(const Op& op, Warp& warp, void* /*result*/) {
  warp.fail(op, first_of(warp.active), FaultKind::kTrap,
            op.value == 0 ? "it traps" : "a branch's index is past its table");
}

}  // namespace

void branch(Decoding& d) { d.jump(d.binding(d.operand(0), Binding::Kind::kLabel).block); }

void branch_by_index(Decoding& d) {
  const Value index = d.word_at(0);
  U32 number = 0;
  for (const Operand& label : *d.binding(d.operand(1), Binding::Kind::kTargets).targets) {
    const U32 otherwise = d.new_block();
    d.branch(d.apply([](U32 a, U32 b) { return a == b; }, index, d.word(number++)),
             d.binding(label, Binding::Kind::kLabel).block, otherwise);
    d.continue_in(otherwise);
  }
  d.act({.run = stop, .value = 1});
}

void call(Decoding& d) {
  const std::vector<Operand> none;
  const std::size_t at = d.operand(0).kind == Operand::Kind::kList ? 1 : 0;
  const std::string_view name = d.operand(at).name;
  const std::vector<Operand>& results = at == 1 ? d.operand(0).items : none;
  const std::vector<Operand>& arguments = d.operand_count() > at + 1 ? d.operand(at + 1).items : none;
  if (!d.surroundings.call(name, results, arguments) && !call_system(d, name, results, arguments)) {
    throw Unsupported("the function " + std::string(name) + ", which is defined elsewhere");
  }
}

void leave(Decoding& d) {
  if (d.opcode() == "exit") return d.exit();
  d.jump(d.surroundings.return_block());
}

void trap(Decoding& d) { d.act({.run = stop}); }

void sleep(Decoding& d) {
  d.ignore_from(0);
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.has_polled = true; }});
}

void hint(Decoding& d) { d.ignore_from(0); }

void make_policy(Decoding& d) {
  d.ignore_from(1);
  d.result(d.wide(0));
}

}  // namespace fp4check::ptx::emulator::control
