// A suite for each kernel and a test for each property.
#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/open_kernel.hpp"
#include "properties/diagnosis/diagnose.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {
namespace {

std::string escaped(std::string_view text) {
  std::string xml;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'\n").find(letter) != std::string_view::npos;
    xml += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return xml;
}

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
  for (const Omission& omission : report.not_tried) {
    suite.add(report.name, fmt::format("{} {}", name_of(omission.kind), omission.name),
              fmt::format("<skipped message=\"{}\"/>", escaped(omission.reason)));
    ++suite.skipped;
  }
  if (report.verdict() == Verdict::kNotRun) {
    suite.add(report.name, "check", fmt::format("<error message=\"{}\"/>", escaped(report.why_not_run)));
    suite.errors = 1;
    return suite;
  }
  const CheckResult& result = report.result;
  for (const Property& property : kProperties) {
    std::string message;
    std::string details;
    for (std::size_t i = 0; i < result.findings.size(); ++i) {
      const Finding& finding = result.findings[i];
      if (!report.fails_it(i) || finding.property != property.name) continue;
      if (message.empty()) message = finding.diagnosis;
      details += finding.diagnosis + "\n" + finding_text(finding, report.saved[i]);
    }
    const bool about_streams = property.name == "stream" || property.name == "graph";
    const bool tried = result.stopped_because.empty() && (property.name != "sanitizer" || report.sanitizer) &&
                       (!about_streams || result.coverage.launches[static_cast<std::size_t>(Launch::kGraph)]);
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
        escaped(report.name), suite.tests, suite.failures, suite.errors, suite.skipped, report.result.seconds);
    const auto property = [&xml](std::string_view name, std::string_view value) {
      xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, escaped(value));
    };
    property("version", FP4CHECK_VERSION);
    property("seed", std::to_string(seed));
    property("device", device_name(report));
    if (const std::string driver = driver_name(report); !driver.empty()) property("driver", driver);
    if (report.contract) property("contract", to_toml(*report.contract));
    xml += fmt::format("    </properties>\n{}    <system-out>{}</system-out>\n  </testsuite>\n", suite.cases,
                       escaped(to_text(report, seed, nullptr)));
  }
  return xml + "</testsuites>\n";
}

}  // namespace fp4check::cli
