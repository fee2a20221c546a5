// The functions that code built with -fsanitize-coverage=trace-pc,trace-cmp calls. They run in a kernel's innermost
// loops, so all but the first visit of a place costs one look-up. Only in an executable is a thread's variable so
// cheap.
#include "harness/worker/code_trace.hpp"

#include <algorithm>
#include <cmath>

#include "harness/worker/tracing.hpp"

namespace fp4check::worker {
namespace {

constexpr int kTableBits = 16;

std::uintptr_t code_origin = 0;
std::uint32_t call_number = 0;
bool keeps_each_comparison = false;
std::array<std::uint32_t, 1 << kTableBits> last_visits;

// The outcomes so far in this block. Compilers join `a && b && c` into one block, and then only this tells the ways
// apart.
thread_local std::uint32_t outcomes = 0;

enum Outcome : std::uint8_t { kEqual = 1, kLess, kGreater };

constexpr std::uint32_t scrambled(std::uint32_t bits) { return bits * 0x9E3779B1U; }

// The same in every process. The low two bits are left for an outcome.
std::uint32_t site_of(const void* address) {
  return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(address) - code_origin) << 2;
}

bool is_first_visit(std::uint32_t place) {
  const std::atomic_ref last(last_visits[scrambled(place) >> (32 - kTableBits)]);
  if (last.load(std::memory_order_relaxed) == call_number) [[likely]]
    return false;
  last.store(call_number, std::memory_order_relaxed);
  return true;
}

[[gnu::noinline]] void add_place(std::uint32_t place) {
  add_to_trace(&protocol::TraceBuffer::place_count, &protocol::TraceBuffer::places, place);
}

[[gnu::noinline]] void add_comparison(const Comparison& comparison) {
  constexpr double kLargest = 0x1p40;  // Past this they are addresses, which differ from run to run.
  if (comparison.have != comparison.want && std::abs(comparison.have) < kLargest &&
      std::abs(comparison.want) < kLargest)
    add_to_trace(&protocol::TraceBuffer::comparison_count, &protocol::TraceBuffer::comparisons, comparison);
}

// The outcome is taken unsigned, as in the range checks that compilers make, and the distance signed.
template <typename Signed, typename Number>
void trace_comparison(const void* address, Number have, Number want) {
  const std::uint32_t site = site_of(address);
  const std::uint32_t place = site + kEqual + (have != want) + (have > want);
  const std::uint32_t before = outcomes;
  outcomes = scrambled(before) + place;
  if constexpr (std::is_integral_v<Number>) {
    if (keeps_each_comparison) [[unlikely]]
      outcomes = scrambled(scrambled(place) + static_cast<std::uint32_t>(have)) + static_cast<std::uint32_t>(want);
  }
  if (!is_first_visit(outcomes)) return;
  add_place(place);
  if (before != 0) add_place(outcomes);
  add_comparison({static_cast<double>(static_cast<Signed>(have)), static_cast<double>(static_cast<Signed>(want)),
                  site + kEqual, std::is_floating_point_v<Number>});
}

void trace_switch(const void* address, std::uint64_t value, const std::uint64_t* cases) {
  constexpr std::uint64_t kMostCases = 64;
  const std::uint32_t site = site_of(address);
  if (!is_first_visit(site + kEqual)) return;
  for (std::uint64_t i = 0; i < std::min(cases[0], kMostCases); ++i)
    add_comparison({static_cast<double>(value), static_cast<double>(cases[2 + i]), site + kEqual});
}

}  // namespace

void begin_code_trace(const void* origin) {
  code_origin = reinterpret_cast<std::uintptr_t>(origin);
  ++call_number;
  const auto* trace = static_cast<const protocol::TraceBuffer*>(fp4check_worker_trace());
  keeps_each_comparison = trace != nullptr && trace->keeps_each_comparison;
  outcomes = 0;
}

}  // namespace fp4check::worker

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses): their names.
#define FP4CHECK_TRACE_COMPARISON(name, Number, Signed)                                  \
  extern "C" void __sanitizer_cov_trace_##name(Number want, Number have) {               \
    fp4check::worker::trace_comparison<Signed>(__builtin_return_address(0), have, want); \
  }

FP4CHECK_TRACE_COMPARISON(cmp1, std::uint8_t, std::uint8_t)
FP4CHECK_TRACE_COMPARISON(cmp2, std::uint16_t, std::int16_t)
FP4CHECK_TRACE_COMPARISON(cmp4, std::uint32_t, std::int32_t)
FP4CHECK_TRACE_COMPARISON(cmp8, std::uint64_t, std::int64_t)
FP4CHECK_TRACE_COMPARISON(const_cmp1, std::uint8_t, std::uint8_t)
FP4CHECK_TRACE_COMPARISON(const_cmp2, std::uint16_t, std::int16_t)
FP4CHECK_TRACE_COMPARISON(const_cmp4, std::uint32_t, std::int32_t)
FP4CHECK_TRACE_COMPARISON(const_cmp8, std::uint64_t, std::int64_t)
FP4CHECK_TRACE_COMPARISON(cmpf, float, float)
FP4CHECK_TRACE_COMPARISON(cmpd, double, double)

extern "C" void __sanitizer_cov_trace_switch(std::uint64_t value, std::uint64_t* cases) {
  fp4check::worker::trace_switch(__builtin_return_address(0), value, cases);
}

extern "C" void __sanitizer_cov_trace_pc() {
  using namespace fp4check::worker;
  outcomes = 0;
  const std::uint32_t site = site_of(__builtin_return_address(0));
  if (is_first_visit(site)) add_place(site);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)
