// Exports the planted kernel that this library's file is named after. Copying one stub is far quicker than building
// one for each kernel.
#include <dlfcn.h>

#include <string_view>

#include "tests/faults/catalogue.hpp"

namespace {

std::string_view own_name() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&own_name), &library) == 0) return {};
  std::string_view path = library.dli_fname;
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.find('.'));
}

const fp4check::planted::Entry& own_entry() {
  static const auto entry = fp4check::planted::FP4CHECK_FIND_KERNEL(own_name());
  return entry;
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) { return own_entry().gemv(*args); }

const char* fp4check_contract() { return own_entry().contract.c_str(); }
