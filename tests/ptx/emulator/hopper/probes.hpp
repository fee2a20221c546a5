// Small programs for the tensor cores, the copy engine and the clusters of a Hopper card. Each gives the same bits on
// every run, so that a card and the emulator can be compared.
#pragma once

#include <string>
#include <vector>

#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {

struct NamedProbe {
  std::string name;
  Probe probe;
};

// Up to the end of the parameters of `probe`.
inline constexpr const char* kHopperModuleStart = R"(.version 8.7
.target sm_90a
.address_size 64
.visible .entry probe(.param .u64 in, .param .u64 out)
)";

[[nodiscard]] std::vector<NamedProbe> matrix_probes();
[[nodiscard]] std::vector<NamedProbe> copy_probes();

[[nodiscard]] inline std::vector<NamedProbe> hopper_probes() {
  std::vector<NamedProbe> probes = matrix_probes();
  for (NamedProbe& probe : copy_probes()) probes.push_back(std::move(probe));
  return probes;
}

}  // namespace fp4check::testing
