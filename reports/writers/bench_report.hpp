// Timings for a terminal and for a program.
#pragma once

#include "reports/report.hpp"
#include "studies/bench.hpp"

namespace fp4check::reports {

struct KernelTimes {
  std::string name;
  DeviceReport device;
  std::string contract;
  Words lowered;
  std::string why_not_run;
  std::vector<Measurement> measurements;

  bool is_wrong() const { return std::ranges::any_of(measurements, &Measurement::wrong); }
};

[[nodiscard]] std::string to_text(const KernelTimes& times);
[[nodiscard]] std::string to_json(const std::vector<KernelTimes>& all, std::uint64_t seed, std::int64_t runs);

}  // namespace fp4check::reports
