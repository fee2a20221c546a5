// Every form of instruction that is lowered, as a small kernel with the result that the host expects of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

using ThreadWords = std::array<std::uint32_t, 8>;  // What one thread reads, and what it writes.
inline constexpr std::uint32_t kUnwritten = 0xA5A5A5A5;
inline constexpr std::size_t kWarpSize = 32;
inline constexpr unsigned kFormBlockThreads = 256;

enum class Lanes { kBits, kF16, kBf16, kF32 };  // In a float lane, any NaN equals any other.

struct LoweringForm {
  // Reads %r0 to %r7; their pairs %d0 to %d3; %h0 and %h1, the top halves of %r0 and %r1; %b, the low byte of %h0;
  // %odd, the low bit of %r7; or memory at %in. Writes memory at %out.
  std::string ptx;
  std::function<ThreadWords(std::span<const ThreadWords> warp, std::size_t lane)> expected;
  Lanes lanes = Lanes::kBits;
  bool in_cuda_13_0 = true;  // Whether that toolkit's ptxas knows the original.
};

[[nodiscard]] std::vector<LoweringForm> lowering_forms();

// A module for sm_100a in which the kernel form_N(in, out) runs forms[N], in blocks of kFormBlockThreads.
[[nodiscard]] std::string module_of(std::span<const LoweringForm> forms, std::string_view ptx_version);

// The top half of word 0 and both halves of word 1 take every value. Word 0 also lies one step above and below each,
// which puts it on and beside every rounding tie of the small formats. The rest are edge values and random numbers.
[[nodiscard]] std::vector<ThreadWords> lowering_inputs();

[[nodiscard]] bool same_result(const ThreadWords& actual, const ThreadWords& expected, Lanes lanes);

}  // namespace fp4check
