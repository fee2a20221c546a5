#include "ptx/emulator/runtime/programs.hpp"

#include "ptx/emulator/runtime/fatbin.hpp"

namespace fp4check::ptx::emulator {

const Module& Programs::loaded(Program& program) {
  if (!program.module)
    program.module = std::make_unique<Module>(
        program.fatbin != nullptr ? ptx_in(program.fatbin, architecture) : std::move(program.ptx), memory_);
  return *program.module;
}

Programs::Program* Programs::add_image(const void* image) {
  const std::string_view text = static_cast<const char*>(image);  // A binary one soon has a zero byte.
  if (text.find(".target") == text.npos) throw Unsupported("a module that is given as machine code, and not as PTX");
  return &programs_.emplace_back(Program{.ptx = std::string(text)});
}

void* Programs::add_handle(Program* program, std::string name) {
  add_symbol(program, &handles_.emplace_back(), std::move(name));
  return &handles_.back();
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
