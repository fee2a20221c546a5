#include "tests/support/checkout.hpp"

namespace fp4check::testing {

std::string path_in_checkout(const std::string& name) { return FP4CHECK_CHECKOUT "/" + name; }

}  // namespace fp4check::testing
