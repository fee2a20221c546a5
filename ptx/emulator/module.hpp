// A PTX module, loaded: its variables lie in global memory and its kernels are decoded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/emulator/decode/decoder.hpp"
#include "ptx/emulator/machine/global_memory.hpp"

namespace fp4check::ptx::emulator {

class Module {
 public:
  // Throws Unsupported if its text or its variables cannot be read.
  Module(std::string ptx, GlobalMemory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::string_view target() const { return syntax_.target; }
  const std::vector<Kernel>& kernels() const { return kernels_; }
  // Null, or 0, if it has none of that name.
  const Kernel* find_kernel(std::string_view name) const;
  U64 address_of(std::string_view variable) const;

 private:
  void initialise(const Variable& variable, const Region& region) const;

  std::string text_;
  Syntax syntax_;
  VariableAddresses addresses_;
  std::vector<Kernel> kernels_;
};

}  // namespace fp4check::ptx::emulator
