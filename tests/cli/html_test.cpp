// The page of a study on results that are hard to get from a real kernel. study_page_test.py sees it in a browser.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <sstream>

#include "reports/html/figures.hpp"
#include "reports/html/page.hpp"
#include "reports/html/plot.hpp"
#include "reports/html/study_page.hpp"

namespace fp4check::reports::html {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Errors errors_of(double ulps) {
  return {.outputs = 8, .median_ulps = ulps, .p99_ulps = ulps, .max_ulps = ulps, .bound_ulps = 4, .histogram = {8}};
}

Point at_k(int k, const std::optional<Errors>& errors) {
  return {.setting = std::to_string(k), .value = static_cast<double>(k), .errors = errors};
}

TEST(Figures, KeepTwoDigitsAtEverySize) {
  EXPECT_EQ(figure(0), "0");
  EXPECT_EQ(figure(2.14e-7), "2.1e-7");
  EXPECT_EQ(figure(9.99e-4), "1e-3");
  EXPECT_EQ(figure(-0.254), "−0.25");
  EXPECT_EQ(figure(9.99), "10");
  EXPECT_EQ(figure(65536), "65536");
  EXPECT_EQ(figure(1.5e12), "1.5e12");
  EXPECT_EQ(figure(kInfinity), "∞");
}

TEST(Figures, NeverRoundToNoneOrAll) {
  EXPECT_EQ(percent(0), "0%");
  EXPECT_EQ(percent(1e-7), "<0.01%");
  EXPECT_EQ(percent(0.99999), ">99.9%");
  EXPECT_EQ(percent(1), "100%");
  EXPECT_EQ(percent(1.00001), ">100%");
}

TEST(Escape, LeavesNoMarkupBadBytesOrTurnsOfDirection) {
  EXPECT_EQ(escape("<a b=\"c\" d='e'>&\xFF é"), "&lt;a b=&quot;c&quot; d=&#39;e&#39;&gt;&amp;? é");
  EXPECT_EQ(escape(std::string{'a', '\xE2', '\x80', '\xAE', 'b'}), "a?b");
}

TEST(LogAxis, GivesZeroAPlaceOfItsOwnAndIgnoresInfinity) {
  const Axis axis = log_axis("", std::array{0.0, 1e-4, 1.0, kInfinity});
  EXPECT_EQ(axis.place(0), 0);
  EXPECT_GT(axis.place(1e-4), 0.1);
  EXPECT_DOUBLE_EQ(axis.place(1), 1);
  EXPECT_NEAR(axis.place(1e-2), (axis.place(1e-4) + 1) / 2, 1e-9);
}

TEST(StudyPage, APointWhereAllOverflowsIsNotDrawnAsNoError) {
  const KernelStudy kernel{.name = "k",
                           .points = {at_k(64, errors_of(2)), at_k(128, Errors{.outputs = 8, .overflows = 8})}};
  EXPECT_THAT(to_html({.kernels = {kernel}}), AllOf(HasSubstr("Median: 2 to 2."), HasSubstr("8 overflows")));
}

TEST(StudyPage, AMissingBoundIsNotDrawnAsZero) {
  Errors unbounded = errors_of(2);
  unbounded.bound_ulps = 0;
  const KernelStudy kernel{.name = "k", .points = {at_k(64, errors_of(2)), at_k(128, unbounded)}, .typical = unbounded};
  EXPECT_THAT(to_html({.kernels = {kernel}}),
              AllOf(HasSubstr("Bound (median): 4 to 4."), HasSubstr("no finite bound at " + name("128")),
                    HasSubstr("<td>no bound</td>")));
}

TEST(StudyPage, MarksAKernelWhoseUlpsAreOfAnotherType) {
  KernelStudy kernel{.name = "k", .points = {at_k(64, errors_of(2))}};
  EXPECT_THAT(to_html({.kernels = {kernel}}), Not(HasSubstr(" outputs)")));
  kernel.points.front().output = OutputType::kF32;
  EXPECT_THAT(to_html({.kernels = {kernel}}), HasSubstr("(f32 outputs)"));
}

TEST(StudyPage, SaysWhyAKernelOrAPointIsMissing) {
  KernelStudy partial{.name = "partial", .points = {at_k(64, errors_of(2)), at_k(128, std::nullopt)}};
  partial.points.back().why_none = "K > 64";
  const KernelStudy absent{.name = "absent", .why_not_run = "needs <sm_100>"};
  EXPECT_THAT(to_html({.kernels = {absent, partial}}),
              AllOf(HasSubstr("needs &lt;sm_100&gt;"), HasSubstr("128</bdi>: K &gt; 64")));
  EXPECT_THAT(to_html({.kernels = {absent}}), AllOf(HasSubstr("needs &lt;sm_100&gt;"), Not(HasSubstr("<svg"))));
}

TEST(StudyPage, OnlyKernelsWithEqualPlotsShareAPanel) {
  const auto kernel = [](const char* called, double ulps) {
    return KernelStudy{.name = called, .points = {at_k(64, errors_of(ulps))}};
  };
  const std::string page = to_html({.kernels = {kernel("a", 1), kernel("b", 3), kernel("c", 1)}});
  EXPECT_THAT(page, HasSubstr("<figcaption>" + name("a") + ", " + name("c") + "</figcaption>"));
  EXPECT_THAT(page, HasSubstr("<figcaption>" + name("b") + "</figcaption>"));
}

TEST(StudyPage, TheOverflowMapHasSfaUpAndSfbAcross) {
  // The second cell is the smaller sfa under the larger sfb.
  const OverflowMap map{.scales = {1, 2},
                        .cells = {Overflow::kFine, Overflow::kOverflows, Overflow::kFine, Overflow::kFine}};
  const std::string page = to_html({.kernels = {{.name = "k", .overflow = map}}});
  const std::string_view opening = R"(class="red solid" d="M)";
  std::istringstream corner(page.substr(page.rfind(opening) + opening.size()));
  double x = 0, y = 0;
  corner >> x >> y;
  EXPECT_GT(x, 150);  // Right of the middle,
  EXPECT_GT(y, 110);  // and below it.
}

}  // namespace
}  // namespace fp4check::reports::html
