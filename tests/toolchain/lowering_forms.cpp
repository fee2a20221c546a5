#include "tests/toolchain/lowering_forms.hpp"

#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

namespace fp4check {
namespace {

using Word = std::uint32_t;
using In = const ThreadWords&;
using Forms = std::vector<LoweringForm>;

constexpr Word kNan = 0x7FFFFFFF;

float f32(Word word) { return std::bit_cast<float>(word); }
Word bits(float value) { return std::bit_cast<Word>(value); }
float f16(Word word) { return __half2float(__half_raw{static_cast<std::uint16_t>(word)}); }
float bf16(Word word) { return f32(word << 16); }
float relu(float value) { return std::signbit(value) && !std::isnan(value) ? 0.0F : value; }
float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

ThreadWords written(Word first, Word second = kUnwritten) {
  return {first, second, kUnwritten, kUnwritten, kUnwritten, kUnwritten, kUnwritten, kUnwritten};
}

LoweringForm memory_form(const std::string& ptx, const std::function<ThreadWords(In)>& expected) {
  return {ptx, [=](std::span<const ThreadWords> warp, std::size_t lane) { return expected(warp[lane]); }};
}

// For PTX that leaves its result in %o.
LoweringForm value_form(const std::string& ptx, Lanes lanes, const std::function<Word(In)>& expected) {
  LoweringForm form = memory_form(ptx + " st.global.b32 [%out], %o;", [=](In in) { return written(expected(in)); });
  form.lanes = lanes;
  return form;
}

struct ToolkitFormat {
  std::string pair;
  int lane_bits;
  Word (*narrow)(float);
  __half_raw (*widen)(std::uint8_t);
};

void add_minifloat_forms(const ToolkitFormat& format, Forms& forms) {
  const int width = format.lane_bits;
  const auto widened = [=](In in, int lane) {
    return f16(format.widen((in[0] >> (16 + lane * width)) & ((1U << width) - 1)).x);
  };
  const auto as_f16 = [](float value) -> Word { return __half_raw(__float2half(value)).x; };
  // The instruction's NaN has no sign, whereas the host's conversion to 8 bits keeps it.
  const auto code = [=](float value) { return format.narrow(std::isnan(value) ? f32(kNan) : value); };
  const auto codes = [=](float upper, float lower) { return code(upper) << width | code(lower); };
  const auto widen = [&](std::string_view to) {
    return fmt::format("cvt.rn.{}.{} %o, {};", to, format.pair, width == 4 ? "%b" : "%h0");
  };
  const auto narrow = [&](std::string_view options, std::string_view sources) {
    return fmt::format("cvt.rn.{0}.{1}.{2}; cvt.u32.u{3} %o, {4};", options, format.pair,
                       fmt::format(fmt::runtime(sources), width == 4 ? "%b" : "%h0"), 2 * width,
                       width == 4 ? "%b" : "%h0");
  };

  forms.push_back(value_form(widen("f16x2"), Lanes::kF16,
                             [=](In in) { return as_f16(widened(in, 1)) << 16 | as_f16(widened(in, 0)); }));
  forms.push_back(value_form(widen("relu.f16x2"), Lanes::kF16,
                             [=](In in) { return as_f16(relu(widened(in, 1))) << 16 | as_f16(relu(widened(in, 0))); }));
  forms.push_back(value_form(narrow("satfinite", "f32 {}, %r0, %r1"), Lanes::kBits,
                             [=](In in) { return codes(f32(in[0]), f32(in[1])); }));
  forms.push_back(value_form(narrow("relu.satfinite", "f32 {}, %r1, %r0"), Lanes::kBits,
                             [=](In in) { return codes(relu(f32(in[1])), relu(f32(in[0]))); }));
  forms.push_back(value_form(narrow("satfinite", "f16x2 {}, %r1"), Lanes::kBits,
                             [=](In in) { return codes(f16(in[1] >> 16), f16(in[1])); }));
  forms.back().in_cuda_13_0 = format.pair == "e4m3x2" || format.pair == "e5m2x2";
  forms.push_back(value_form(narrow("satfinite", "bf16x2 {}, %r1"), Lanes::kBits,
                             [=](In in) { return codes(bf16(in[1] >> 16), bf16(in[1])); }));
  forms.back().in_cuda_13_0 = false;
  forms.push_back(value_form(widen("bf16x2"), Lanes::kBf16,
                             [=](In in) { return (bits(widened(in, 1)) & 0xFFFF0000) | bits(widened(in, 0)) >> 16; }));
  forms.back().in_cuda_13_0 = false;
}

template <__nv_fp6_interpretation_t kKind>
ToolkitFormat fp6(const char* pair) {
  return {pair, 8, [](float x) -> Word { return __nv_cvt_float_to_fp6(x, kKind, cudaRoundNearest); },
          [](std::uint8_t x) { return __nv_cvt_fp6_to_halfraw(x & 0x3F, kKind); }};
}

template <__nv_fp8_interpretation_t kKind>
ToolkitFormat fp8(const char* pair) {
  return {pair, 8, [](float x) -> Word { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, kKind); },
          [](std::uint8_t x) { return __nv_cvt_fp8_to_halfraw(x, kKind); }};
}

void add_conversion_forms(Forms& forms) {
  const ToolkitFormat e2m1{"e2m1x2", 4,
                           [](float x) -> Word { return __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest); },
                           [](std::uint8_t x) { return __nv_cvt_fp4_to_halfraw(x, __NV_E2M1); }};
  for (const ToolkitFormat& format :
       {e2m1, fp6<__NV_E2M3>("e2m3x2"), fp6<__NV_E3M2>("e3m2x2"), fp8<__NV_E4M3>("e4m3x2"), fp8<__NV_E5M2>("e5m2x2")}) {
    add_minifloat_forms(format, forms);
  }
  const auto pair = [](Word byte) {
    const __half2_raw halves = __nv_cvt_fp4x2_to_halfraw2(static_cast<std::uint8_t>(byte), __NV_E2M1);
    return Word{halves.y} << 16 | halves.x;
  };
  forms.push_back(value_form("mov.b32 %o, %r1; @!%odd cvt.rn.f16x2.e2m1x2 %o, %b;", Lanes::kBits,
                             [=](In in) { return (in[7] & 1) != 0 ? in[1] : pair(in[0] >> 16); }));
  forms.push_back(value_form("cvt.rn.f16x2.e2m1x2 %o, %h0;", Lanes::kBits, [=](In in) { return pair(in[0] >> 16); }));
  forms.back().in_cuda_13_0 = false;
  forms.push_back(
      value_form("mov.b32 %o, %r1; cvt.rn.f16x2.e2m1x2 %o, %o;", Lanes::kBits, [=](In in) { return pair(in[1]); }));
  forms.back().in_cuda_13_0 = false;
  forms.push_back(value_form("cvt.rn.satfinite.e2m1x2.f32 %o, 0fBFC00000, %r0;", Lanes::kBits,
                             [=](In in) { return 0xB0 | e2m1.narrow(f32(in[0])); }));
  forms.back().in_cuda_13_0 = false;

  const auto power = [](Word code) -> Word { return __nv_cvt_e8m0_to_bf16raw(static_cast<std::uint8_t>(code)).x; };
  forms.push_back(value_form("cvt.rn.bf16x2.ue8m0x2 %o, %h0;", Lanes::kBits,
                             [=](In in) { return power(in[0] >> 24) << 16 | power(in[0] >> 16); }));
  for (const bool up : {false, true}) {
    for (const bool saturate : {false, true}) {
      const auto code = [=](float x) -> Word {
        return __nv_cvt_float_to_e8m0(x, saturate ? __NV_SATFINITE : __NV_NOSAT, up ? cudaRoundPosInf : cudaRoundZero);
      };
      const std::string name = fmt::format("cvt.{}{}.ue8m0x2", up ? "rp" : "rz", saturate ? ".satfinite" : "");
      forms.push_back(value_form(name + ".f32 %h0, %r0, %r1; cvt.u32.u16 %o, %h0;", Lanes::kBits,
                                 [=](In in) { return code(f32(in[0])) << 8 | code(f32(in[1])); }));
      forms.push_back(value_form(name + ".bf16x2 %h0, %r1; cvt.u32.u16 %o, %h0;", Lanes::kBits,
                                 [=](In in) { return code(bf16(in[1] >> 16)) << 8 | code(bf16(in[1])); }));
    }
  }
}

// The volatile copies keep the arithmetic between the two changes of mode.
float rounded(std::string_view opcode, int mode, float x, float y, float z) {
  std::fesetround(mode);
  const volatile float a = x;
  volatile float result = 0;
  if (opcode == "add") result = a + y;
  if (opcode == "sub") result = a - y;
  if (opcode == "mul") result = a * y;
  if (opcode == "fma") result = std::fma(a, y, z);
  std::fesetround(FE_TONEAREST);
  return result;
}

LoweringForm packed_form(const std::string& opcode, const std::string& options, int mode) {
  const auto flush = [ftz = options.ends_with("ftz")](float x) { return ftz ? flushed(x) : x; };
  const auto lane = [=](In in, std::size_t i) {
    return bits(flush(rounded(opcode, mode, flush(f32(in[2 + i])), flush(f32(in[4 + i])), flush(f32(in[i])))));
  };
  LoweringForm form = memory_form(fmt::format("{}{}.f32x2 %d1, %d1, %d2{}; st.global.b64 [%out], %d1;", opcode, options,
                                              opcode == "fma" ? ", %d0" : ""),
                                  [=](In in) { return written(lane(in, 0), lane(in, 1)); });
  form.lanes = Lanes::kF32;
  return form;
}

LoweringForm mixed_form(const std::string& opcode, const std::string& type, const std::string& rounding, int mode) {
  const auto widen = type == "f16" ? f16 : bf16;
  const bool fused = opcode == "fma";
  return value_form(
      fmt::format("{}{}.f32.{} %o, %h0, {}%r2;", opcode, rounding, type, fused ? "%h1, " : ""), Lanes::kF32,
      [=](In in) {
        return bits(rounded(opcode, mode, widen(in[0] >> 16), fused ? widen(in[1] >> 16) : f32(in[2]), f32(in[2])));
      });
}

// PTX puts -0 below +0, and passes over a NaN unless it is told to keep it.
auto extremum_of(const std::string& name) {
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  return [max = has("max"), abs = has("abs"), nan = has("NaN"), ftz = has("ftz")](std::span<const Word> words) {
    float best = f32(kNan);
    for (const Word word : words) {
      float x = f32(abs ? word & 0x7FFFFFFF : word);
      if (ftz) x = flushed(x);
      if (std::isnan(x) && nan) return kNan;
      if (std::isnan(best) || (max ? x > best : x < best) || (x == best && std::signbit(x) != max)) best = x;
    }
    return bits(best);
  };
}

void add_arithmetic_forms(Forms& forms) {
  for (const std::string opcode : {"add", "sub", "mul", "fma"}) {
    forms.push_back(packed_form(opcode, ".rn", FE_TONEAREST));
    forms.push_back(packed_form(opcode, ".rm", FE_DOWNWARD));
    forms.push_back(packed_form(opcode, ".rz.ftz", FE_TOWARDZERO));
    if (opcode == "mul") continue;
    for (const std::string type : {"f16", "bf16"}) {
      forms.push_back(mixed_form(opcode, type, opcode == "fma" ? ".rn" : "", FE_TONEAREST));
      forms.push_back(mixed_form(opcode, type, ".rp", FE_UPWARD));
    }
  }
  forms.push_back(value_form("fma.rn.sat.f32.f16 %o, %h0, %h1, 0f3E800000;", Lanes::kF32, [](In in) {
    const float sum = std::fma(f16(in[0] >> 16), f16(in[1] >> 16), 0.25F);
    return bits(sum > 0 ? std::min(sum, 1.0F) : 0.0F);
  }));
  for (const std::string name : {"max", "min", "max.NaN", "min.abs", "max.ftz.NaN.abs"}) {
    forms.push_back(value_form(name + ".f32 %o, %r2, %r3, %r4;", Lanes::kF32,
                               [pick = extremum_of(name)](In in) { return pick(std::span(in).subspan(2, 3)); }));
  }
  for (const std::string name : {"max", "min", "max.abs.NaN", "min.NaN"}) {
    const auto expected = [pick = extremum_of(name)](std::span<const ThreadWords> warp, std::size_t /*lane*/) {
      std::array<Word, kWarpSize> words{};
      std::ranges::transform(warp, words.begin(), [](In in) { return in[0]; });
      return written(pick(words));
    };
    forms.push_back(
        {"redux.sync." + name + ".f32 %o, %r0, 0xFFFFFFFF; st.global.b32 [%out], %o;", expected, Lanes::kF32});
  }
}

void add_memory_forms(Forms& forms) {
  const std::string words = "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}";
  const std::string backwards = "{%r7, %r6, %r5, %r4, %r3, %r2, %r1, %r0}";
  const std::string store =
      " st.global.v4.b32 [%out], {%r0, %r1, %r2, %r3}; st.global.v4.b32 [%out+16], {%r4, %r5, %r6, %r7};";
  const std::string policy = "createpolicy.fractional.L2::evict_last.b64 %od, 1.0; ";
  const auto reversed = [](In in) { return ThreadWords{in[7], in[6], in[5], in[4], in[3], in[2], in[1], in[0]}; };
  const auto copied = [](In in) { return in; };

  const std::array reversals{
      "ld.global.v8.b32 " + backwards + ", [%in];" + store,
      "ld.v8.f32 " + backwards + ", [ %in + 0 ];" + store,
      "ld.relaxed.gpu.global.v8.u32 " + backwards + ", [%in];" + store,
      "add.u64 %in, %in, 32; ld.global.nc.L1::no_allocate.L2::evict_first.L2::256B.v8.u32 " + backwards +
          ", [%in+-32];" + store,
      policy + "ld.global.L2::cache_hint.v8.s32 " + backwards + ", [%in], %od;" + store,
      "st.global.L1::evict_last.L2::evict_last.v8.b32 [%out], " + backwards + ";",
      policy + "st.global.L2::cache_hint.v8.f32 [%out], " + backwards + ", %od;",
  };
  for (const std::string& ptx : reversals) {
    forms.push_back(memory_form(ptx, reversed));
  }
  forms.push_back(
      memory_form("mov.b64 %d0, %in; ld.global.cs.v4.u64 {%d0, %d3, %d2, %d1}, [%d0]; st.global.v4.f64 [%out], {%d0, "
                  "%d3, %d2, %d1};",
                  copied));
  forms.push_back(memory_form("ld.global.v8.b32 {_, %r0, _, _, _, _, %r1, _}, [%in];" + store, [](In in) {
    return ThreadWords{in[1], in[6], in[2], in[3], in[4], in[5], in[6], in[7]};
  }));
  forms.push_back(memory_form("st.global.v8.b32 [%out], {%r0, _, _, _, _, 7, _, %r1};", [](In in) {
    return ThreadWords{in[0], kUnwritten, kUnwritten, kUnwritten, kUnwritten, 7, kUnwritten, in[1]};
  }));
  forms.push_back(memory_form("@%odd st.global.v8.b32 [%out], " + words + ";",
                              [](In in) { return (in[7] & 1) != 0 ? in : written(kUnwritten); }));

  const std::string fill =
      "mov.u32 %o, tile; mov.u32 %t, %tid.x; mad.lo.u32 %o, %t, 32, %o; st.shared.v4.b32 [%o], {%r0, %r1, %r2, %r3}; "
      "st.shared.v4.b32 [%o+16], {%r4, %r5, %r6, %r7}; ";
  const std::string read =
      " ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%o]; ld.shared.v4.b32 {%r4, %r5, %r6, %r7}, [%o+16];" + store;
  for (const std::string zero :
       {"st.bulk.weak.shared::cta [%o+8], 16, 0;",
        "cvt.u64.u32 %od, %o; cvta.shared.u64 %od, %od; mov.b64 %d0, 16; st.bulk [%od+8], %d0, 0;"}) {
    forms.push_back(memory_form(fmt::format("{}{}{}", fill, zero, read),
                                [](In in) { return ThreadWords{in[0], in[1], 0, 0, 0, 0, in[6], in[7]}; }));
  }
}

}  // namespace

std::vector<LoweringForm> lowering_forms() {
  Forms forms;
  add_conversion_forms(forms);
  add_arithmetic_forms(forms);
  add_memory_forms(forms);
  return forms;
}

}  // namespace fp4check
