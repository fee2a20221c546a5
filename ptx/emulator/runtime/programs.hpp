// The device code that host code has registered, and the host addresses by which it names kernels and variables.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ptx/emulator/module.hpp"

namespace fp4check::ptx::emulator {

class Programs {
 public:
  struct Program {
    const void* fatbin = nullptr;
    std::unique_ptr<Module> module;
    std::string ptx;  // In place of a fatbin.
  };

  struct Symbol {
    Program* program = nullptr;
    std::string name;
    std::optional<U32> most_dynamic_shared_bytes;  // Of a kernel that has asked for it.
  };

  explicit Programs(GlobalMemory& memory) : memory_(memory) {}

  int architecture = 0;  // Of the emulated GPU, such as 90.

  // These run while a library loads, where nothing may throw, and so only record their arguments.
  Program* add_program(const void* fatbin) { return &programs_.emplace_back(Program{fatbin}); }
  void add_symbol(Program* program, const void* host_address, std::string name) {
    symbols_[host_address] = {program, std::move(name)};
  }

  // For the driver API, whose image has to be PTX, and whose handles stand for host addresses.
  Program* add_image(const void* image);
  void* add_handle(Program* program, std::string name);

  // These decode what is new, and throw Unsupported.
  std::vector<const Module*> modules();
  // Null, or 0, for an address that names no such thing.
  const Kernel* kernel_at(const void* host_address);
  U64 variable_at(const void* host_address);

  Symbol& symbol_at(const void* host_address) { return symbols_.at(host_address); }

 private:
  const Module& loaded(Program& program);

  GlobalMemory& memory_;
  std::deque<Program> programs_;
  std::deque<char> handles_;
  std::map<const void*, Symbol> symbols_;
};

}  // namespace fp4check::ptx::emulator
