#include "reports/html/study_page.hpp"

#include <fmt/format.h>

#include <array>

#include "base/wording.hpp"
#include "reports/html/page.hpp"
#include "reports/html/study_parts.hpp"

namespace fp4check::reports {
namespace html {
namespace {

constexpr std::string_view kCellKey =
    "A cell gives the 99th percentile of the error in ULPs, and under it the relative error of the kernel's "
    "arithmetic.";

bool has(const Study& study, Sweep sweep) { return !settings_of(study, sweep).empty(); }

// What KernelStudy::typical is taken over.
Sweep typical_sweep(const Study& study) { return has(study, Sweep::kLayer) ? Sweep::kLayer : Sweep::kDistribution; }

std::string typical_inputs(const Study& study) {
  const Sweep sweep = typical_sweep(study);
  return counted(std::ssize(settings_of(study, sweep)), name_of(sweep));
}

std::string subject(const Study& study) {
  return fmt::format("<p class=\"subject\">Block-scaled products against the exact answer, on {}</p>\n",
                     study.weights.empty() ? "generated inputs" : "the weights in " + name(study.weights));
}

std::string conclusion(const Study& study) {
  if (study.conclusion.empty()) return "";
  std::string rest;
  for (const std::string& sentence : std::span(study.conclusion).subspan(1)) {
    rest += fmt::format("<li>{}</li>\n", escape(sentence));
  }
  return section("conclusion", "Conclusion",
                 fmt::format("<p class=\"lead\">{}</p>\n", escape(study.conclusion.front())) +
                     (rest.empty() ? "" : fmt::format("<ul>\n{}</ul>\n", rest)));
}

std::string not_tried(const Study& study) {
  if (study.not_tried.empty()) return "";
  std::string items;
  for (const UnreadTensor& tensor : study.not_tried)
    items += fmt::format("<li>{}: {}</li>\n", name(tensor.name), escape(tensor.reason));
  return section("not-tried", "Not tried", fmt::format("<ul>\n{}</ul>\n", items));
}

std::string formats(const Study& study) {
  if (study.formats.empty()) return "";
  const std::string activations =
      study.vectors.empty() ? " The activations are Gaussian." : " The activations are those of " + study.vectors + ".";
  const std::string key = fmt::format(
      "The change in the exact answers when operands are quantised, as a root mean square over that of the answers "
      "before. "
      "No kernel is involved. MX scales are by the recipe {}.{}",
      name_of(study.recipe), study.weights.empty() ? "" : activations);
  return section("formats", "What each format costs", formats_table(study) + paragraph(key));
}

std::string summary(const Study& study) {
  const std::string key = fmt::format(
      "Over {}, the best arithmetic first. A ULP is one step of the output type; errors are counted from the exact "
      "sum, so a correctly rounded "
      "output is up to 0.5 off. Bias is the mean error away from zero, in ULPs of a typical output. The bound is the "
      "error that the kernel's "
      "contract allows, and an output past it is wrong. Models are CPU versions of the usual ways to add.",
      typical_inputs(study));
  return section("summary", "Summary", summary_table(study) + (kernels_that_ran(study).empty() ? "" : paragraph(key)));
}

std::string error_against_k(const Study& study) {
  const auto settings = settings_of(study, Sweep::kK);
  if (settings.empty()) return "";
  const std::string key = fmt::format(
      "With {} outputs, unless a kernel is marked otherwise. Each output has a bound of its own and the dashed line is "
      "their median, so a maximum above it "
      "need not be wrong. Here and below, kernels whose results are the same share a panel or row.",
      name_of(settings.front()->output));
  return section("k", "Error against K",
                 paragraph(key) + plot_error_against_k(study) +
                     folded("As a table", paragraph(kCellKey) + sweep_table(study, Sweep::kK, "Error against K")));
}

std::string histograms(const Study& study) {
  const std::string key =
      fmt::format("How far outputs lie from the correctly rounded answer, over {}.", typical_inputs(study));
  return section("histogram", "ULP histogram", paragraph(key) + plot_histograms(study));
}

std::string overflow(const Study& study) {
  return section("overflow", "Overflow",
                 paragraph("Each cell is a sum of one term under a pair of block scales; a float activation has its "
                           "scale in its value. A kernel overflows where it "
                           "returns infinity or NaN and the answer is finite.") +
                     plot_overflow_maps(study) +
                     paragraph("The least K is that at which terms of one sign overflow the kernel's sum while the "
                               "answer still fits the output.") +
                     overflow_table(study));
}

std::string split(const Study& study) {
  const Sweep sweep = typical_sweep(study);
  if (!has(study, sweep)) return "";
  std::string body = paragraph(
      "Error comes from quantising the inputs, from the kernel's arithmetic, and from rounding the output. "
      "Each is a root mean square over that of the exact answers. Weights that were stored quantised have no "
      "quantisation "
      "error.");
  body += plot_split(study, sweep) + paragraph(fmt::format("Over {}:", typical_inputs(study))) + split_table(study);
  if (sweep == Sweep::kLayer) {
    body += folded("Every layer, by number and name",
                   paragraph("Under each kernel is the error of its arithmetic.") + layer_table(study));
  }
  return section("split", fmt::format("Error split by {}", name_of(sweep)), body);
}

std::string other_sweeps(const Study& study) {
  struct Heading {
    Sweep sweep;
    std::string_view title;
  };
  constexpr std::array<Heading, 4> kHeadings{{
      {Sweep::kScaleRange, "Scale range"},
      {Sweep::kCancellation, "Cancellation: the sum of magnitudes over the result"},
      {Sweep::kOutput, "Output type"},
      {Sweep::kDistribution, "Distribution"},
  }};
  std::string tables;
  for (const auto& [sweep, title] : kHeadings) {
    if (has(study, sweep))
      tables += fmt::format("<div><h3>{}</h3>\n{}</div>\n", title, sweep_table(study, sweep, title));
  }
  if (tables.empty()) return "";
  return section("sweeps", "Other sweeps",
                 fmt::format("{}<div class=\"tables\">\n{}</div>\n", paragraph(kCellKey), tables));
}

std::string setup(const Study& study) {
  const std::string key = fmt::format(
      "fp4check {}, seed {}. The JSON and CSV reports hold every measure at every point.", study.version, study.seed);
  return section("setup", "How it was run", paragraph(key) + setup_table(study));
}

std::string body_of(const Study& study) {
  std::string body = subject(study) + conclusion(study) + not_tried(study) + formats(study) + summary(study);
  if (!kernels_that_ran(study).empty()) {
    body += error_against_k(study) + histograms(study) + overflow(study) + split(study) + other_sweeps(study);
  }
  return body + setup(study);
}

}  // namespace
}  // namespace html

std::string to_html(const Study& study) { return html::page("fp4check accuracy study", html::body_of(study)); }

}  // namespace fp4check::reports
