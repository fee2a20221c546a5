// What compute-sanitizer prints is mixed with what a kernel prints.
#include "base/errors.hpp"
#include "base/text.hpp"
#include "fuzz/targets/support.hpp"
#include "harness/process/sanitizer.hpp"

namespace fp4check {

void fuzz_one(std::string_view input) {
  const auto report =
      unless_refused<CannotCheck>("compute-sanitizer says", [&] { return parse_sanitizer_report(input); });
  if (!report || !*report) return;
  const std::string& text = (*report)->text;
  require(input.find("=========") != std::string_view::npos, "a report comes from the tool's own lines");
  require(text == printable(text) && text.find('\n') == std::string::npos, "a report is one printable line");
}

}  // namespace fp4check
