// Arithmetic as a sound kernel may do it.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "reference/formats/outputs.hpp"

namespace fp4check {

// In one format, to nearest or toward zero. A double holds every sum and product here exactly enough.
struct Machine {
  OutputType format;
  bool truncates = false;
  bool flushes = false;  // Subnormal results become zero.

  double round(double value) const {
    const OutputBits nearest = round_to_output(value, format);
    const bool grew = std::abs(decode(nearest, format)) > std::abs(value);
    const double rounded = decode(truncates && grew ? nearest - 1 : nearest, format);
    return flushes && std::abs(rounded) < std::ldexp(1.0, format_of(format).min_exponent) ? 0 : rounded;
  }

  // Adds in a random tree, from a chain to a balanced one.
  double sum(std::vector<double> terms, std::mt19937& random) const {
    std::ranges::shuffle(terms, random);
    const bool chain = random() % 2 == 0;
    while (terms.size() > 1) {
      const double last = terms.back();
      terms.pop_back();
      double& other = chain ? terms.back() : terms[random() % terms.size()];
      other = round(other + last);
    }
    return terms.empty() ? 0 : terms.front();
  }
};

}  // namespace fp4check
