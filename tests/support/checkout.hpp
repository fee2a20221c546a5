#pragma once

#include <string>

namespace fp4check::testing {

// A function, since tests that were compiled with the checkout's path would be of no use to another clone's ccache.
std::string path_in_checkout(const std::string& name);

}  // namespace fp4check::testing
