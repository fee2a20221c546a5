// The forms that an H100 cannot run or has not recorded, against the toolkit's host conversions and the PTX manual's
// definitions.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cfloat>
#include <cmath>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {
namespace {

using std::uint64_t;
using Warp = std::span<const Tuple>;

uint64_t bits_of(float value) { return std::isnan(value) ? 0x7FFFFFFF : std::bit_cast<std::uint32_t>(value); }

float flushed(const Form& form, float value) {
  return std::abs(value) < FLT_MIN && form.has(".ftz") ? std::copysign(0.0F, value) : value;
}

float source(const Form& form, const Tuple& s, std::size_t index, int lane = 0) {
  const Type& type = form.sources[index];
  return flushed(form, static_cast<float>(type.decode(type.lane(s[index], lane))));
}

// The first source goes to the upper half. A 6-bit code takes a byte.
Tuple narrow(const Form& form, const Tuple& s, Warp /*warp*/) {
  const bool fp4 = form.has("e2m1");
  const auto convert = [&](float value) -> uint64_t {
    if (form.has(".relu") && value <= 0) return 0;
    if (fp4) return __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest);
    return __nv_cvt_float_to_fp6(value, form.has("e2m3") ? __NV_E2M3 : __NV_E3M2, cudaRoundNearest);
  };
  return {convert(source(form, s, 0)) << (fp4 ? 4 : 8) | convert(source(form, s, 1))};
}

Tuple widen(const Form& form, const Tuple& s, Warp /*warp*/) {
  const bool fp4 = form.has("e2m1");
  const auto convert = [&](uint64_t code) -> uint64_t {
    const __half_raw half = fp4 ? __nv_cvt_fp4_to_halfraw(code & 0xF, __NV_E2M1)
                                : __nv_cvt_fp6_to_halfraw(code & 0x3F, form.has("e2m3") ? __NV_E2M3 : __NV_E3M2);
    return half.x >= 0x8000 && form.has(".relu") ? 0 : half.x;
  };
  return {convert(s[0] >> (fp4 ? 4 : 8)) << 16 | convert(s[0])};
}

Tuple to_scales(const Form& form, const Tuple& s, Warp /*warp*/) {
  const auto convert = [&](float value) -> uint64_t {
    return __nv_cvt_float_to_e8m0(value, form.has(".satfinite") ? __NV_SATFINITE : __NV_NOSAT,
                                  form.has(".rp") ? cudaRoundPosInf : cudaRoundZero);
  };
  if (form.sources.size() == 1) return {convert(source(form, s, 0, 1)) << 8 | convert(source(form, s, 0, 0))};
  return {convert(source(form, s, 0)) << 8 | convert(source(form, s, 1))};
}

Tuple from_scales(const Form& /*form*/, const Tuple& s, Warp /*warp*/) {
  return {uint64_t{__nv_cvt_e8m0_to_bf16raw(s[0] >> 8).x} << 16 | __nv_cvt_e8m0_to_bf16raw(s[0] & 0xFF).x};
}

float calculate(const Form& form, const Tuple& s, int lane) {
  // Volatile keeps the arithmetic between the two changes of rounding mode.
  const volatile float a = source(form, s, 0, lane), b = source(form, s, 1, lane);
  const volatile float c = form.has("fma") ? source(form, s, 2, lane) : 0;
  std::fesetround(form.has(".rz")   ? FE_TOWARDZERO
                  : form.has(".rm") ? FE_DOWNWARD
                  : form.has(".rp") ? FE_UPWARD
                                    : FE_TONEAREST);
  const volatile float result = form.has("add")   ? a + b
                                : form.has("sub") ? a - b
                                : form.has("mul") ? a * b
                                                  : std::fma(a, b, c);
  std::fesetround(FE_TONEAREST);
  if (form.has(".sat")) return result > 0 ? std::fmin(result, 1.0F) : 0.0F;
  return flushed(form, result);
}

Tuple arithmetic(const Form& form, const Tuple& s, Warp /*warp*/) {
  const uint64_t upper = form.results[0].lanes == 2 ? bits_of(calculate(form, s, 1)) : 0;
  return {upper << 32 | bits_of(calculate(form, s, 0))};
}

// The manual does not say whether .ftz flushes a product that only rounding makes normal.
void avoid_smallest_normal(const Form& form, Tuple& s) {
  if (!form.has(".ftz")) return;
  if (std::abs(calculate(form, s, 0)) == FLT_MIN || std::abs(calculate(form, s, 1)) == FLT_MIN) s = {};
}

float extreme(const Form& form, float a, float b) {
  if (form.has(".abs")) {
    a = std::abs(a);
    b = std::abs(b);
  }
  if (std::isnan(a) || std::isnan(b)) return form.has(".NaN") ? NAN : std::isnan(a) ? b : a;
  const bool less = a == b ? std::signbit(a) : a < b;  // -0 is below +0.
  return less == form.has("min") ? a : b;
}

Tuple extreme_of_three(const Form& form, const Tuple& s, Warp /*warp*/) {
  return {bits_of(extreme(form, extreme(form, source(form, s, 0), source(form, s, 1)), source(form, s, 2)))};
}

Tuple extreme_of_warp(const Form& form, const Tuple& s, Warp warp) {
  float result = source(form, s, 0);
  for (const Tuple& lane : warp) result = extreme(form, result, source(form, lane, 0));
  return {bits_of(result)};
}

// For a * b - 0, where b is 1 or the NaN that marks what is out of bounds.
Tuple masked_product(const Form& form, const Tuple& s, Warp /*warp*/) {
  const Type& type = form.sources[0];
  uint64_t result = 0;
  for (int lane = 0; lane < type.lanes; ++lane) {
    const uint64_t a = type.lane(s[0], lane);
    const bool is_masked = a == 0x7FF7 || type.lane(s[1], lane) == 0x7FF7;
    const bool is_nan = std::isnan(type.decode(a));
    const bool is_clamped = form.has(".relu") && a >= type.sign() && !is_nan;
    if (!is_masked && !is_clamped) result |= (is_nan ? 0x7FFF : a) << 16 * lane;
  }
  return {result};
}

void add_unrecorded_forms(Table& t) {
  t.add("fma.rn.oob<,.relu>.<f16,f16x2,bf16,bf16x2>", "T = T T T").blackwell(masked_product);
  t.restrict_to([](const Form& form, Tuple& s) {
    const uint64_t one = form.has("bf16") ? 0x3F80 : 0x3C00;
    const uint64_t lanes = form.has("x2") ? 0xFFFFFFFF : 0xFFFF;
    const uint64_t factors = (s[1] % 3 == 0 ? 0x7FF7 : one) | (s[1] % 5 == 0 ? 0x7FF7 : one) << 16;
    s = {s[2] % 7 == 0 ? 0x7FF7 : s[0], factors & lanes, 0x80008000 & lanes};
  });

  const std::string four = "b32 b32 b32 b32 = r32 r32 r32 r32";
  const auto reversed = [](const Form&, const Tuple& s, Warp) { return Tuple{s[3], s[2], s[1], s[0]}; };
  t.add("mov.v4.b32", four,
        ".reg .v4 .b32 %v; $op %v, {%s0, %s1, %s2, %s3}; $op %v, {%v.w, %v.z, %v.g, %v.r}; $op {%d0, %d1, %d2, %d3}, "
        "%v;")
      .blackwell(reversed);
  t.add("ld.global.v4.b32 to a vector register", four,
        ".reg .v4 .b32 %v<2>; $op %v0, [%from]; mov.b32 %v1.x, %v0.w; mov.b32 %v1.y, %v0.z; mov.b32 %v1.z, %v0.y; "
        "add.u32 %v1.w, %v0.x, 0; st.global.v4.b32 [%to], %v1;")
      .blackwell(reversed);
  t.add("mov.b64 of a vector register", "b64 = r32 r32", ".reg .v2 .b32 %v; mov.v2.b32 %v, {%s0, %s1}; $op %d0, %v;")
      .blackwell([](const Form&, const Tuple& s, Warp) { return Tuple{s[1] << 32 | s[0]}; });

  const std::string wide = "b64 b64 b64 b64 = r64 r64 r64 r64";
  t.add("st.global.v8.b32 with sinks", wide,
        "st.global.v4.b64 [%to], {%s0, %s1, %s2, %s3}; $op [%to], {_, _, 1, 0, _, _, 2, _};")
      .blackwell([](const Form&, const Tuple& s, Warp) { return Tuple{s[0], 1, s[2], s[3] >> 32 << 32 | 2}; });
  t.add("cp.async.bulk.global.shared::cta.bulk_group.cp_mask", "b64 b64 = r64 r64",
        ".shared .align 16 .b8 cells[2048]; mov.u64 %x0, cells; mad.wide.u32 %x0, %t, 16, %x0; "
        "st.shared.v2.b64 [%x0], {%s0, %s1}; fence.proxy.async; mov.b16 %h1, 0xF003; $op [%to], [%x0], 16, %h1; "
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;")
      .blackwell([](const Form&, const Tuple& s, Warp) { return Tuple{s[0] & 0xFFFF, s[1] >> 32 << 32}; });
  t.add("mov.u32 of %total_smem_size", "b32 = r32", ".shared .b8 cells[200]; $op %d0, %total_smem_size;")
      .blackwell([](const Form&, const Tuple&, Warp) { return Tuple{256}; });

  const auto same = [](const Form&, const Tuple& s, Warp) { return s; };
  t.add("applypriority.global.L2::evict_normal", "b32 = r32", "$op [%in], 128; mov.b32 %d0, %s0;").blackwell(same);
  t.add("setmaxnreg.<inc,dec>.sync.aligned.u32", "b32 = r32", "$op 64; mov.b32 %d0, %s0;").blackwell(same);
  t.add("discard.global.L2", wide,
        "and.b32 %r0, %t, 3; setp.eq.u32 %p0, %r0, 0; @%p0 $op [%to], 128; bar.sync 0; "
        "st.global.v4.b64 [%to], {%s0, %s1, %s2, %s3};")
      .blackwell(same);
}

Table blackwell_table() {
  Table t;
  add_unrecorded_forms(t);
  t.add("cvt.rn.satfinite<,.relu>.e2m1x2.f32", "b8 = T T", ".reg .b8 %b; $op %b, %s0, %s1; cvt.u16.u8 %d0, %b;")
      .blackwell(narrow);
  t.add("cvt.rn.satfinite<,.relu>.<e2m3x2,e3m2x2>.f32", "b16 = T T").blackwell(narrow);
  t.add("cvt.rn<,.relu>.f16x2.e2m1x2", "D = b8", ".reg .b8 %b; cvt.u8.u16 %b, %s0; $op %d0, %b;").blackwell(widen);
  t.add("cvt.rn<,.relu>.f16x2.<e2m3x2,e3m2x2>", "D = b16").blackwell(widen).tuples(4096);
  t.restrict_to([](const Form&, Tuple& s) { s[0] = s[0] / 64 << 8 | s[0] % 64; });  // Every pair, with zero padding.
  t.add("cvt.<rz,rp><,.satfinite>.ue8m0x2.f32", "b16 = T T").blackwell(to_scales);
  t.add("cvt.<rz,rp><,.satfinite>.ue8m0x2.bf16x2", "b16 = T").blackwell(to_scales);
  t.add("cvt.rn.bf16x2.ue8m0x2", "D = b16").blackwell(from_scales);

  const std::string round = ".<rn,rz,rm,rp>";
  t.add("<add,sub,mul>" + round + "<,.ftz>.f32x2", "T = T T").blackwell(arithmetic).restrict_to(avoid_smallest_normal);
  t.add("fma" + round + "<,.ftz>.f32x2", "T = T T T").blackwell(arithmetic).restrict_to(avoid_smallest_normal);
  t.add("<add,sub><,.rn,.rz,.rm,.rp><,.sat>.f32.<f16,bf16>", "D = T D").blackwell(arithmetic);
  t.add("fma" + round + "<,.sat>.f32.<f16,bf16>", "D = T T D").blackwell(arithmetic);
  t.add("<min,max><,.ftz><,.NaN><,.abs>.f32", "T = T T T").blackwell(extreme_of_three);
  t.add("redux.sync.<min,max><,.abs><,.NaN>.f32", "T = T", "$op %d0, %s0, -1;").blackwell(extreme_of_warp).tuples(1024);

  const std::string wide = "b64 b64 b64 b64 = r64 r64 r64 r64";
  const auto reversed = [](const Form&, const Tuple& s, Warp) { return Tuple{s[3], s[2], s[1], s[0]}; };
  t.add("ld.global<,.nc>.v4.b64", wide, "$op {%d3, %d2, %d1, %d0}, [%from];").blackwell(reversed);
  t.add("st.global.v4.b64", wide, "$op [%to], {%s3, %s2, %s1, %s0};").blackwell(reversed);
  t.add("ld.global<,.L2::evict_first>.v8.b32", wide,
        "$op {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [%from]; "
        "mov.b64 %d3, {%r0, %r1}; mov.b64 %d2, {%r2, %r3}; mov.b64 %d1, {%r4, %r5}; mov.b64 %d0, {%r6, %r7};")
      .blackwell(reversed);
  t.add("st.global.v8.f32", wide,
        "mov.b64 {%r0, %r1}, %s3; mov.b64 {%r2, %r3}, %s2; mov.b64 {%r4, %r5}, %s1; mov.b64 {%r6, %r7}, %s0; "
        "$op [%to], {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7};")
      .blackwell(reversed);
  t.add("st.bulk<,.weak>.shared::cta", wide,
        ".shared .align 16 .b8 cells[4096]; mov.u64 %x0, cells; mad.wide.u32 %x0, %t, 32, %x0; "
        "st.shared.v2.b64 [%x0], {%s0, %s1}; st.shared.v2.b64 [%x0+16], {%s2, %s3}; $op [%x0+8], 16, 0; "
        "ld.shared.v2.b64 {%d0, %d1}, [%x0]; ld.shared.v2.b64 {%d2, %d3}, [%x0+16];")
      .blackwell([](const Form&, const Tuple& s, Warp) { return Tuple{s[0], 0, 0, s[3]}; });
  return t;
}

TEST(EmulatedInstructions, OfBlackwellMatchTheirDefinitions) {
  const auto complaints = check_each(
      blackwell_forms(), [](const Form& form) { return compare_with_definition(form, emulate(probe_of(form))); });
  for (const std::string& complaint : complaints) ADD_FAILURE() << complaint;
  EXPECT_EQ(complaints.size(), 0U) << "of " << blackwell_forms().size() << " forms";
}

}  // namespace

const std::vector<Form>& blackwell_forms() {
  static const Table catalogue = blackwell_table();
  return catalogue.forms();
}

}  // namespace fp4check::testing
