// A corpus's file of inputs is refused with its name, or survives being saved.
#include "base/errors.hpp"
#include "fuzz/input_file.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {

void fuzz_one(std::string_view input) {
  const auto file = unless_refused<InputError>("inputs", [&] { return fuzz::parse_input_file(input, "inputs"); });
  if (!file) return;
  for (const fuzz::Input& one : file->inputs)
    require(!one.steps.empty() && one.steps.size() <= fuzz::kMostSteps, "an input makes a few calls");
  const std::string text = to_text(*file);
  require(to_text(fuzz::parse_input_file(text, "inputs")) == text, "inputs read back the same");
}

}  // namespace fp4check
