#include "ptx/emulator/runtime/programs.hpp"

#include "ptx/emulator/runtime/fatbin.hpp"

namespace fp4check::ptx::emulator {

const Module& Programs::loaded(Program& program) {
  if (!program.module) program.module = std::make_unique<Module>(ptx_in(program.fatbin, architecture), memory_);
  return *program.module;
}

std::vector<const Module*> Programs::modules() {
  std::vector<const Module*> modules;
  modules.reserve(programs_.size());
  for (Program& program : programs_) modules.push_back(&loaded(program));
  return modules;
}

const Kernel* Programs::kernel_at(const void* host_address) {
  const auto found = symbols_.find(host_address);
  return found == symbols_.end() ? nullptr : loaded(*found->second.program).find_kernel(found->second.name);
}

U64 Programs::variable_at(const void* host_address) {
  const auto found = symbols_.find(host_address);
  return found == symbols_.end() ? 0 : loaded(*found->second.program).address_of(found->second.name);
}

}  // namespace fp4check::ptx::emulator
