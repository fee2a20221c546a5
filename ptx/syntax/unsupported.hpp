#pragma once

#include <stdexcept>

namespace fp4check::ptx {

// The code may be sound, but it cannot be parsed or emulated. The message names what was met.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fp4check::ptx
