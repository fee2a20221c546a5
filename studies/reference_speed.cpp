// Times the reference against merely reading its inputs. Exits 1 if it is wrong or misses its target.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <functional>
#include <limits>
#include <random>
#include <thread>

#include "reference/fast/row_kernels.hpp"
#include "reference/gemv.hpp"
#include "reference/quantiser.hpp"

// The baseline gets the widest loads too.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "studies/reference_speed.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fp4check::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Leaves out a last part of under two vectors, which the timed matrices do not have.
bool any_bit_set(const CodeMatrix& matrix) {
  const hn::ScalableTag<std::uint8_t> tag;
  const std::size_t lanes = hn::Lanes(tag);
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  for (std::size_t i = 0; i + 2 * lanes <= matrix.bytes.size(); i += 2 * lanes) {
    even = hn::Or(even, hn::LoadU(tag, matrix.bytes.data() + i));
    odd = hn::Or(odd, hn::LoadU(tag, matrix.bytes.data() + i + lanes));
  }
  return !hn::AllTrue(tag, hn::Eq(hn::Or(even, odd), hn::Zero(tag)));
}

}  // namespace
}  // namespace fp4check::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fp4check {

HWY_EXPORT(any_bit_set);

namespace {

constexpr Shape kLarge{7168, 16384, 1};
constexpr int kRounds = 100;
constexpr double kTargetRatio = 2.5;
constexpr double kTargetRatioOfAFloatToken = 8;
constexpr double kTargetSecondsOfManyTokens = 2;

Problem random_problem(const Shape& shape) {
  Problem problem(shape);
  problem.output = OutputType::kF32;
  std::mt19937_64 random(shape.elements());
  for (CodeMatrix* values : {&problem.a.values, &problem.b.values}) {
    std::ranges::generate(values->bytes, [&] { return static_cast<std::uint8_t>(random()); });
  }
  for (CodeMatrix* scales : {&problem.a.scales, &problem.b.scales}) {
    std::ranges::generate(scales->bytes, [&] { return static_cast<std::uint8_t>(random() % kE4m3.nan()); });
  }
  return problem;
}

struct Timing {
  std::string name;
  std::function<void()> work;
  double best_ms = std::numeric_limits<double>::infinity();
};

// In turns, so that a busy spell of the machine slows them all alike.
void measure(std::vector<Timing>& timings, int rounds = kRounds) {
  for (int round = 0; round < rounds; ++round) {
    for (Timing& timing : timings) {
      const auto start = std::chrono::steady_clock::now();
      timing.work();
      const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
      timing.best_ms = std::min(timing.best_ms, elapsed.count());
    }
  }
}

void read_inputs(const Problem& problem) {
  for (const CodeMatrix* matrix : {&problem.a.values, &problem.a.scales, &problem.b.values, &problem.b.scales}) {
    [[maybe_unused]] const volatile bool kept = HWY_DYNAMIC_DISPATCH(any_bit_set)(*matrix);
  }
}

// Quantised Gaussians. The first 128 rows are repeated, since the quantiser is slower than what is timed.
Operand ordinary_operand(const Format& format, std::int64_t rows, std::int64_t k) {
  const std::int64_t drawn = std::min<std::int64_t>(rows, 128);
  std::mt19937_64 random(rows);
  std::vector<float> numbers(drawn * k);
  std::ranges::generate(numbers, [&, normal = std::normal_distribution<float>()]() mutable { return normal(random); });
  const Operand first = quantise(numbers, drawn, k, 1, format);
  Operand all(format, rows, k, 1);
  for (const auto matrix : {&Operand::values, &Operand::scales}) {
    for (std::int64_t i = 0; i < rows; ++i)
      std::copy_n((first.*matrix).row(i % drawn, 0), (first.*matrix).row_bytes, (all.*matrix).row(i, 0));
  }
  return all;
}

Problem ordinary_problem(const Formats& formats, std::int64_t tokens) {
  Problem problem;
  problem.shape = {kLarge.m, kLarge.k, 1, tokens};
  problem.a = ordinary_operand(*formats.a, kLarge.m, kLarge.k);
  problem.b = ordinary_operand(*formats.b, tokens, kLarge.k);
  return problem;
}

bool time_float_tokens(const Formats& formats) {
  constexpr std::int64_t kTokens = 5;
  const Problem problem = ordinary_problem(formats, kTokens);
  GemvView one = view_of(problem);
  one.shape.n = 1;
  std::vector<Timing> timings{{"", [&] { read_inputs(problem); }},
                              {"", [&] { std::ignore = fast_gemv(one); }},
                              {"", [&] { std::ignore = fast_gemv(view_of(problem)); }}};
  measure(timings, 10);
  const double first = timings[1].best_ms / timings[0].best_ms;
  const double further = (timings[2].best_ms - timings[1].best_ms) / (kTokens - 1) / timings[0].best_ms;
  fmt::print("  {:<26}{:8.2f} ms{:7.2f}x{:7.2f}x\n", to_string(formats), timings[1].best_ms, first, further);
  return first <= kTargetRatioOfAFloatToken && further < first;
}

bool time_many_tokens(const Format& format) {
  const Problem problem = ordinary_problem({&format, &format}, 128);
  std::vector<Timing> timings{{"", [&] { std::ignore = fast_gemv(view_of(problem), 2); }}};
  measure(timings, 3);
  fmt::print("  {:<26}{:8.2f} ms\n", to_string(problem.formats()), timings[0].best_ms);
  return timings[0].best_ms <= 1000 * kTargetSecondsOfManyTokens;
}

bool time_the_family() {
  bool met = true;
  fmt::print("one 16-bit token on 1 thread, against reading, and each further token\n");
  for (const Format* a : {&kNvfp4, &kMxfp4, &kMxfp8}) {
    for (const Format* b : {&kF16Values, &kBf16Values}) met &= time_float_tokens({a, b});
  }
  fmt::print("128 tokens on 2 threads\n");
  for (const Format* format : {&kNvfp4, &kMxfp4}) met &= time_many_tokens(*format);
  fmt::print("{}: the targets are {}x for a first token, less for a further one, and {} s for 128\n",
             met ? "PASS" : "FAIL", kTargetRatioOfAFloatToken, kTargetSecondsOfManyTokens);
  return met;
}

// Returns the time of one thread over that of reading.
double time_large(const Problem& problem) {
  const GemvView inputs = view_of(problem);
  const auto threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  std::vector<Timing> timings{
      {"reading the bytes", [&] { read_inputs(problem); }},
      {"fast_gemv, 1 thread", [&] { std::ignore = fast_gemv(inputs); }},
      {"fast_row_terms, 1 thread", [&] { std::ignore = fast_row_terms(inputs); }},
      {fmt::format("fast_gemv, {} threads", threads), [&] { std::ignore = fast_gemv(inputs, threads); }}};
  measure(timings);
  fmt::print("{} with {}, best of {}\n", to_string(problem.shape), hwy::TargetName(best_row_kernels().target), kRounds);
  for (const Timing& timing : timings) {
    fmt::print("  {:<26}{:8.2f} ms{:7.2f}x\n", timing.name, timing.best_ms, timing.best_ms / timings[0].best_ms);
  }
  return timings[1].best_ms / timings[0].best_ms;
}

// A check runs many small problems, where the cost of a call, a batch and a row is all there is.
void time_small() {
  fmt::print("fast_row_terms on small rows, 1 thread\n");
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{128, 256, 1}, Shape{70'000, 17, 1}, Shape{1, 17, 70'000}}) {
    const Problem problem = random_problem(shape);
    std::vector<Timing> timings{{to_string(shape), [&] { std::ignore = fast_row_terms(view_of(problem)); }}};
    measure(timings);
    fmt::print("  {:<26}{:8.2f} us\n", timings[0].name, timings[0].best_ms * 1000);
  }
}

bool run() {
  const Problem problem = random_problem(kLarge);
  GemvView first_rows = view_of(problem);
  first_rows.shape.m = 256;
  if (fast_gemv(first_rows) != plain_gemv(first_rows)) {
    fmt::print("FAIL: the fast path differs from the definition\n");
    return false;
  }
  const double ratio = time_large(problem);
  time_small();
  const bool met = ratio <= kTargetRatio;
  fmt::print("{}: one thread takes {:.2f}x the time of reading; the target is {}x\n", met ? "PASS" : "FAIL", ratio,
             kTargetRatio);
  return time_the_family() && met;
}

}  // namespace
}  // namespace fp4check

int main() {
  try {
    return fp4check::run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 3;
  }
}
#endif
