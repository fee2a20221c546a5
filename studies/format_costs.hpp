// What each format costs by itself: exact answers after quantising, against those before.
#pragma once

#include <span>
#include <vector>

#include "studies/samples.hpp"

namespace fp4check {

class FormatCosts {
 public:
  // `unquantised` is the sample's. Without it, only a stored matrix counts, and only its tokens are quantised.
  void add(const Setting& setting, const Sample& sample, std::span<const double> unquantised);

  // Weights that began as floats come first, and for each format the tokens that stayed floats.
  [[nodiscard]] std::vector<FormatCost> costs() const;

 private:
  std::vector<FormatCost> costs_;
};

}  // namespace fp4check
