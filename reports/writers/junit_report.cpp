// A suite for each kernel and a test for each property.
#include <fmt/core.h>

#include "base/wording.hpp"
#include "base/words.hpp"
#include "properties/diagnosis/diagnose.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
namespace {

// A parser would turn a plain line break within an attribute into a space.
std::string escaped(std::string_view text) { return replace_all(escape_markup(text), "\n", "&#10;"); }

struct Suite {
  std::string cases;
  int tests = 0, failures = 0, errors = 0, skipped = 0;

  void add(std::string_view kernel, std::string_view name, std::string_view body) {
    cases +=
        fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", escaped(kernel), escaped(name), body);
    ++tests;
  }
};

Suite suite_for(const KernelReport& report) {
  Suite suite;
  for (const OmissionReport& omission : report.not_tried) {
    suite.add(report.name, fmt::format("{} {}", omission.kind, omission.name),
              fmt::format("<skipped message=\"{}\"/>", escaped(omission.reason)));
    ++suite.skipped;
  }
  if (report.verdict == Verdict::kNotRun) {
    suite.add(report.name, "check", fmt::format("<error message=\"{}\"/>", escaped(report.reason)));
    suite.errors = 1;
    return suite;
  }

  for (const Property& property : kProperties) {
    std::string message;
    std::string details;
    for (const FindingReport& finding : report.findings) {
      if (!finding.fails_the_kernel() || finding.property != property.name) continue;
      if (message.empty()) message = finding.diagnosis;
      details += finding.diagnosis + "\n" + finding_text(finding);
    }
    const bool about_streams = property.name == "stream" || property.name == "graph";
    const bool tried = report.stopped_because.empty() && (property.name != "sanitizer" || !report.sanitizer.empty()) &&
                       (!about_streams || report.counts.coverage.launches[static_cast<std::size_t>(Launch::kGraph)]);
    if (!message.empty()) {
      suite.add(report.name, property.name,
                fmt::format("<failure message=\"{}\">{}</failure>", escaped(message), escaped(details)));
      ++suite.failures;
    } else if (tried) {
      suite.add(report.name, property.name, "");
    }
  }
  return suite;
}

}  // namespace

std::string to_junit(std::span<const KernelReport> reports, std::uint64_t seed) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fp4check\">\n";
  for (const KernelReport& report : reports) {
    const Suite suite = suite_for(report);
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n    "
        "<properties>\n",
        escaped(report.name), suite.tests, suite.failures, suite.errors, suite.skipped, report.seconds);
    const auto property = [&xml](std::string_view name, std::string_view value) {
      xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, escaped(value));
    };
    property("version", FP4CHECK_VERSION);
    property("seed", std::to_string(seed));
    property("device", report.device.name);
    if (!report.device.driver.empty()) property("driver", report.device.driver);
    if (!report.contract.empty()) property("contract", report.contract);
    xml += fmt::format("    </properties>\n{}    <system-out>{}</system-out>\n  </testsuite>\n", suite.cases,
                       escaped(to_text(report, seed)));
  }
  return xml + "</testsuites>\n";
}

}  // namespace fp4check::reports
