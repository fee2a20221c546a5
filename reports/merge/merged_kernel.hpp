// The reports on one kernel, under one contract and on one kind of device, joined into one.
#pragma once

#include "reports/report.hpp"

namespace fp4check::reports {

struct MergedKernel {
  KernelReport joined;
  std::int64_t reports = 0;
  std::int64_t unreported = 0;  // Saved cases that none of the reports speaks for.

  bool takes(const KernelReport& kernel) const;
  void add(const KernelReport& kernel);
};

}  // namespace fp4check::reports
