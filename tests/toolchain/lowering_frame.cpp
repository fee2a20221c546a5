// What surrounds the forms: their kernels' common start, their inputs and the comparison.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "tests/toolchain/lowering_forms.hpp"

namespace fp4check {

using Word = std::uint32_t;

std::string module_of(std::span<const LoweringForm> forms, std::string_view ptx_version) {
  constexpr std::string_view kPrelude = R"(
  .reg .b32 %r<8>, %o, %t; .reg .b64 %d<4>, %od, %in, %out; .reg .b16 %h<2>, %low; .reg .b8 %b, %high; .reg .pred %odd;
  .shared .align 32 .b8 tile[8192];
  mov.u32 %t, %ctaid.x; mov.u32 %o, %tid.x; mad.lo.u32 %t, %t, 256, %o; mul.wide.u32 %od, %t, 32;
  ld.param.u64 %in, [inputs]; add.u64 %in, %in, %od; ld.param.u64 %out, [outputs]; add.u64 %out, %out, %od;
  ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%in]; ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%in+16];
  mov.b64 %d0, {%r0, %r1}; mov.b64 %d1, {%r2, %r3}; mov.b64 %d2, {%r4, %r5}; mov.b64 %d3, {%r6, %r7};
  mov.b32 {%low, %h0}, %r0; mov.b32 {%low, %h1}, %r1; mov.b16 {%b, %high}, %h0;
  and.b32 %t, %r7, 1; setp.ne.b32 %odd, %t, 0;
)";
  std::string text = fmt::format(".version {}\n.target sm_100a\n.address_size 64\n", ptx_version);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    text += fmt::format(".visible .entry form_{}(.param .u64 inputs, .param .u64 outputs) {{{}  {}\n  ret;\n}}\n", i,
                        kPrelude, forms[i].ptx);
  }
  return text;
}

std::vector<ThreadWords> lowering_inputs() {
  // Zero, the least and greatest subnormals, the least normal, 1, 1.5, the greatest number, infinity and NaN.
  constexpr std::array<Word, 9> kEdges{0,          1,          0x7FFFFF,   0x800000,  0x3F800000,
                                       0x3FC00000, 0x7F7FFFFF, 0x7F800000, 0x7FFFFFFF};
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto random_float = [&] {
    const auto word = static_cast<Word>(engine());
    if (engine() % 4 == 0) return (word & 0x80000000) | kEdges[word % kEdges.size()];
    return (word & 0x83FFFFFF) | 0x3C000000;  // Within eight binades, so that sums round.
  };
  std::vector<ThreadWords> inputs(std::size_t{4} << 16);
  for (Word i = 0; i < inputs.size(); ++i) {
    std::ranges::generate(inputs[i], random_float);
    if (i >> 16 == 3) continue;
    inputs[i][0] = (i << 16) + (i >> 16) - 1;
    inputs[i][1] = (i * 40503) << 16 | (i & 0xFFFF);  // An odd factor permutes.
  }
  return inputs;
}

bool same_result(const ThreadWords& actual, const ThreadWords& expected, Lanes lanes) {
  const auto same = [](Word x, Word y, Word magnitude, Word infinity) {
    return x == y || ((x & magnitude) > infinity && (y & magnitude) > infinity);
  };
  const auto same_word = [&](Word x, Word y) {
    if (lanes == Lanes::kBits) return x == y;
    if (lanes == Lanes::kF32) return same(x, y, 0x7FFFFFFF, 0x7F800000);
    const Word infinity = lanes == Lanes::kF16 ? 0x7C00 : 0x7F80;
    return same(x >> 16, y >> 16, 0x7FFF, infinity) && same(x & 0xFFFF, y & 0xFFFF, 0x7FFF, infinity);
  };
  return actual == expected || std::ranges::equal(actual, expected, same_word);
}

}  // namespace fp4check
