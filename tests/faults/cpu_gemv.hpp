// A sound fp32 GEMV whose every step can be replaced. A planted kernel names only the steps that it changes.
// catalogue.tsv says what each one does wrong, or why it is sound.
#pragma once

#include <cstdint>
#include <span>

#include "tests/faults/operands.hpp"
#include "tests/faults/rounding.hpp"

namespace fp4check::planted {

// Where the kernel is working. `block` and `count` are zero in the steps that see a whole row.
struct Site {
  const Args& args;
  Index row, batch;
  Index block = 0;
  Index count = 0;  // The block's elements that are summed.
};

struct Block {
  Codes a, b;
  float sfa, sfb;
  float term;  // What the `term` step made of the other four.
};

using Blocks = std::span<const Block>;
using Sum = long double;  // Holds the sum of any row exactly.

// The sound steps.
Codes load_a(const Site& at);
Codes load_b(const Site& at);
float load_sfa(const Site& at);
float load_sfb(const Site& at);
float exact_term(const Site& at, const Block& block);
Sum sum_fp32(const Site& at, Blocks blocks);
Sum sum_exact(const Site& at, Blocks blocks);
void store_fp32(const Site& at, Sum sum);   // Applies alpha in fp32.
void store_exact(const Site& at, Sum sum);  // Applies alpha and rounds once.

struct Kernel;
int run(const Kernel& kernel, const Args& given);

struct Kernel {
  const char* name;
  const char* contract = "";      // TOML, less the device.
  void (*view)(Args&) = nullptr;  // Turns the arguments into what the kernel takes them to be.
  Index (*extent)(const Args&) = [](const Args& args) { return args.k; };  // The elements summed in a row.
  Codes (*a)(const Site&) = load_a;
  Codes (*b)(const Site&) = load_b;
  float (*sfa)(const Site&) = load_sfa;
  float (*sfb)(const Site&) = load_sfb;
  float (*term)(const Site&, const Block&) = exact_term;
  Sum (*sum)(const Site&, Blocks) = sum_fp32;
  void (*store)(const Site&, Sum) = store_fp32;
  int (*launch)(const Kernel&, const Args&) = run;
};

// Parts that the replaced steps are made of.
int sfa_byte(const Site& at);
int sfb_byte(const Site& at);
float dot(Codes a, Codes b);
const Format& output_format(const Args& args);
Index output_bytes(const Args& args);
double scaled(const Site& at, Sum sum);           // alpha * sum in fp32.
void write_output(const Site& at, double value);  // Rounds to nearest.

inline std::uint8_t* output_address(const Site& at) { return address(at.args.c, at.row, 0, at.batch); }
inline Index tile_count(const Args& args) { return ceil_div(args.k, 4 * kBlock); }

inline Site moved(const Site& at, Index row, Index block, Index batch) {
  return {at.args, row, batch, block, at.count};
}

// A read that the compiler must keep although its result is not used.
inline void touch(const volatile std::uint8_t* byte) { [[maybe_unused]] const std::uint8_t value = *byte; }

// Rounds each term and each partial sum to the format.
inline Sum sum_in(const Format& format, Blocks blocks) {
  double sum = 0;
  for (const Block& block : blocks) sum = round_to(format, sum + round_to(format, block.term));
  return sum;
}

// The contest's promises, with smaller shapes.
inline constexpr const char* kContestLike = R"(accumulate = "fp16"
m_multiple = 128
k_multiple = 64
alignment = 256
layouts = ["dense"]
scale_layouts = ["linear", "128x4"]
scale_padding = "zero"
outputs = ["f16"]
alpha = false
b_rows = 128
streams = false
shapes = [[128, 256, 1], [128, 1536, 1], [384, 7168, 1], [512, 1536, 2], [896, 2048, 2]]
)";
inline constexpr const char* kExact = R"(accumulate = "exact")";

std::span<const Kernel> shape_faults();
std::span<const Kernel> decoding_faults();
std::span<const Kernel> layout_faults();
std::span<const Kernel> arithmetic_faults();
std::span<const Kernel> memory_faults();
std::span<const Kernel> call_faults();
std::span<const Kernel> shortcut_faults();
std::span<const Kernel> sound_kernels();

}  // namespace fp4check::planted
