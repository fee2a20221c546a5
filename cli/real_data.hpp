// What --weights and --vector name.
#pragma once

#include "studies/samples.hpp"
#include "weights/weights.hpp"

namespace fp4check::cli {

struct RealDataOptions {
  std::optional<std::string> weights, tensor_pattern, vector_path;
  bool transposed = false;
  std::optional<GlobalScale> global_scale;
  std::optional<Tiling> scales;
};

class RealData {
 public:
  // Reads the headers now, so that a bad file costs no build.
  RealData(const RealDataOptions& options, std::uint64_t seed);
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
