// What --weights and --vector name.
#pragma once

#include "cli/options.hpp"
#include "studies/samples.hpp"

namespace fp4check::cli {

class RealData {
 public:
  // Reads the headers now, so that a bad file costs no build.
  explicit RealData(const Options& options);
  RealData(const RealData&) = delete;
  RealData& operator=(const RealData&) = delete;

  // None without --weights.
  const std::vector<Setting>& layers() const { return layers_; }
  const std::vector<UnreadTensor>& unread() const { return unread_; }

 private:
  std::vector<std::vector<float>> vectors_;
  std::vector<Setting> layers_;
  std::vector<UnreadTensor> unread_;
};

}  // namespace fp4check::cli
