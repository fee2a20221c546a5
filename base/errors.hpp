// The two ways a command ends without a verdict.
#pragma once

#include <stdexcept>

namespace fp4check {

// Bad usage or a bad input file: exit status 2. The message gives the cause and the mend.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input is fine, but the check cannot be made here (no device, a failed build): exit status 3.
class CannotCheck : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fp4check
