// Floating-point arithmetic and comparisons, and every conversion.
#include <bit>
#include <cmath>
#include <numbers>
#include <string>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {
namespace {

void add_single_and_double(Table& t) {
  const std::string round = ".<rn,rz,rm,rp>";
  t.add("<add,sub,mul>" + round + "<,.ftz><,.sat>.f32", "T = T T");
  t.add("<add,sub,mul,div>" + round + ".f64", "T = T T");
  t.add("<add,sub,mul>.<f32,f64>", "T = T T");  // Alone between a load and a store, so there is nothing to fuse.
  t.add("fma" + round + "<,.ftz><,.sat>.f32", "T = T T T");
  t.add("fma" + round + ".f64", "T = T T T");
  t.add("mad" + round + ".<f32,ftz.sat.f32,f64>", "T = T T T");
  t.add("div" + round + "<,.ftz>.f32", "T = T T");
  t.add("<rcp,sqrt>" + round + ".<f32,ftz.f32,f64>", "T = T");
  t.add("<abs,neg>.<f32,ftz.f32,f64>", "T = T");
  t.add("<min,max><,.ftz><,.NaN><,.xorsign.abs>.f32", "T = T T");
  t.add("<min,max>.f64", "T = T T");
  t.add("copysign.<f32,f64>", "T = T T");
  t.add("testp.<finite,infinite,number,notanumber,normal,subnormal>.<f32,f64>", "pred = T");
}

void add_halves(Table& t) {
  t.add("<add,sub,mul>.rn<,.ftz><,.sat>.<f16,f16x2>", "T = T T");
  t.add("<add,sub,mul>.rn.<bf16,bf16x2>", "T = T T");
  t.add("<add,sub,mul>.<f16x2,bf16>", "T = T T");
  t.add("fma.rn<,.ftz><,.sat,.relu>.<f16,f16x2>", "T = T T T");
  t.add("fma.rn<,.relu>.<bf16,bf16x2>", "T = T T T");
  t.add("<abs,neg>.<f16,f16x2,ftz.f16,ftz.f16x2,bf16,bf16x2>", "T = T");
  t.add("<min,max><,.NaN><,.xorsign.abs>.<f16,f16x2,bf16,bf16x2>", "T = T T");
  t.add("<min,max>.ftz<,.NaN.xorsign.abs>.<f16,f16x2>", "T = T T");
}

void add_comparisons(Table& t) {
  const std::string all = ".<eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan>";
  t.add("setp" + all + ".<f32,f64,f16,bf16>", "pred = T T");
  t.add("setp.<eq,ltu>.ftz.<f32,f16>", "pred = T T");
  t.add("setp.<eq,lt,geu,nan>.<f16x2,ftz.f16x2,bf16x2>", "pred pred = T T", "$op %d0|%d1, %s0, %s1;");
  t.add("setp.gtu.<and,or,xor>.<f32,f16x2>", "pred pred = T T pred", "$op %d0|%d1, %s0, %s1, !%s2;");
  t.add("set.<le,neu>.<u32,s32,f32>.<f32,f64>", "D = T T");
  t.add("set.lt.<f16,bf16>.<s32,f16,f32,f64>", "D = T T");
  t.add("set.ge.<u16,s32>.<f16,bf16>", "D = T T");
  t.add("set.<gt,equ>.<f16x2.f16x2,u32.f16x2,bf16x2.bf16x2,s32.bf16x2,bf16.bf16>", "D = T T");
  t.add("set.eq.ftz.<u32.f32,f16.f16,f16x2.f16x2>", "D = T T");
  t.add("set.lt.<and,or,xor>.<f32.f32,f16x2.f16x2>", "D = T T pred");
}

// The bounds are those of the PTX manual, except for f64, where it gives none.
void add_approximations(Table& t) {
  const auto quotient = [](double a, double b) { return a / b; };
  const auto reciprocal = [](double a, double) { return 1 / a; };
  const auto root = [](double a, double) { return std::sqrt(a); };
  const auto reciprocal_root = [](double a, double) { return 1 / std::sqrt(a); };
  const auto power = [](double a, double) { return std::exp2(a); };
  const auto logarithm = [](double a, double) { return std::log2(a); };
  const auto sine = [](double a, double) { return std::sin(a); };
  const auto cosine = [](double a, double) { return std::cos(a); };
  const auto tangent = [](double a, double) { return std::tanh(a); };
  const auto moderate_divisor = [](const Form& form, Tuple& s) {
    const double size = std::abs(form.sources[1].decode(s[1]));
    if (size < 0x1p-126 || size > 0x1p126) s[1] ^= 0x20000000;
  };
  const auto one_turn = [](const Form& form, Tuple& s) {
    const double angle = form.sources[0].decode(s[0]);
    if (!std::isfinite(angle)) return;
    s[0] = std::bit_cast<std::uint32_t>(static_cast<float>(std::fmod(angle, 2 * std::numbers::pi)));
  };
  t.add("div.approx<,.ftz>.f32", "T = T T").within({.exact = quotient, .ulps = 2}).restrict_to(moderate_divisor);
  t.add("div.full<,.ftz>.f32", "T = T T").within({.exact = quotient, .ulps = 2});
  t.add("rcp.approx<,.ftz>.f32", "T = T").within({.exact = reciprocal, .ulps = 1});
  t.add("sqrt.approx<,.ftz>.f32", "T = T").within({.exact = root, .relative = 0x1p-23});
  t.add("rsqrt.approx<,.ftz>.f32", "T = T").within({.exact = reciprocal_root, .relative = std::exp2(-22.9)});
  t.add("ex2.approx<,.ftz>.f32", "T = T").within({.exact = power, .ulps = 2.5});  // 2 from the rounded result.
  t.add("lg2.approx<,.ftz>.f32", "T = T").within({.exact = logarithm, .relative = 0x1p-22, .absolute = 0x1p-22});
  t.add("sin.approx<,.ftz>.f32", "T = T").within({.exact = sine, .absolute = std::exp2(-20.5)}).restrict_to(one_turn);
  t.add("cos.approx<,.ftz>.f32", "T = T").within({.exact = cosine, .absolute = std::exp2(-20.5)}).restrict_to(one_turn);
  t.add("tanh.approx.f32", "T = T").within({.exact = tangent, .relative = 0x1p-11});
  t.add("tanh.approx.<f16,f16x2>", "T = T").within({.exact = tangent, .absolute = std::exp2(-10.987)});
  t.add("tanh.approx.<bf16,bf16x2>", "T = T").within({.exact = tangent, .absolute = 0x1p-8});
  t.add("ex2.approx.<f16,f16x2>", "T = T").within({.exact = power, .relative = std::exp2(-9.9)});
  t.add("ex2.approx.ftz.<bf16,bf16x2>", "T = T").within({.exact = power, .relative = 0x1p-7});
  t.add("rsqrt.approx.f64", "T = T").within({.exact = reciprocal_root, .relative = std::exp2(-22.9)});
  // These two read and write only the upper word, with its 20 bits of fraction.
  const auto upper_word = [](const Form&, Tuple& s) { s[0] = s[0] >> 32 << 32; };
  t.add("rcp.approx.ftz.f64", "T = T").within({.exact = reciprocal, .relative = 0x1p-19}).restrict_to(upper_word);
  t.add("rsqrt.approx.ftz.f64", "T = T")
      .within({.exact = reciprocal_root, .relative = 0x1p-19})
      .restrict_to(upper_word);
}

void add_integer_conversions(Table& t) {
  const std::string ints = ".<s8,u8,s16,u16,s32,u32,s64,u64>", round = ".<rn,rz,rm,rp>", whole = ".<rni,rzi,rmi,rpi>";
  t.add("cvt" + ints + ints, "D = T");
  // .sat is legal only where the destination cannot hold every source.
  t.add("cvt.sat.<u8,u16,u32,u64>.<s8,s16,s32,s64>", "D = T");
  t.add("cvt.sat.<s8.u8,s8.s16,s8.u16,u8.u16,s16.u16,s32.u32,s32.s64,s32.u64,u32.u64,s64.u64>", "D = T");
  t.add("cvt.sat.<s8,s16>.<s32,u32,s64,u64>", "D = T");
  t.add("cvt.sat.<u8,u16>.<u32,u64>", "D = T");
  t.add("cvt.<s8.s32,u8.s32,s16.u32,s32.s8,u32.u16,rzi.s8.f32> in wider registers", "b32 = b32");
  t.add("cvt" + whole + ints + ".<f16,f32,f64>", "D = T");
  t.add("cvt" + whole + ".<s16,u16,s32,u32,s64,u64>.bf16", "D = T");
  t.add("cvt.<rmi,rpi>.ftz.<s32,u64>.f32", "D = T");
  t.add("cvt.rni.sat.<u8,s32>.<f32,f64>", "D = T");
  t.add("cvt" + round + ".<f16,f32,f64>.<s32,u32,s64,u64>", "D = T");
  t.add("cvt" + round + ".f16.<s16,u16>", "D = T");
  t.add("cvt" + round + ".bf16.<s16,u16,s32,u32,s64,u64>", "D = T");
  t.add("cvt.rn.<f32,f64>.<s16,u16>", "D = T");  // These and the next are exact in any rounding.
  t.add("cvt.rn.<f16,f32,f64>.<s8,u8>", "D = T");
  t.add("cvt.rn.sat.<f16,f32,f64>.s32", "D = T");
  t.add("cvt.pack.sat.<u16,s16>.s32", "b32 = T T");
  t.add("cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.s32.b32", "b32 = D D r32");
}

void add_float_conversions(Table& t) {
  const std::string round = ".<rn,rz,rm,rp>";
  t.add("cvt" + round + "<,.ftz><,.sat>.<f16.f32,f32.f64>", "D = T");
  t.add("cvt" + round + ".<f16.f64,bf16.f64,bf16.f32,ftz.bf16.f32,bf16.f16,f16.bf16>", "D = T");
  t.add("cvt.<rni,rzi,rmi,rpi>.<f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,sat.f32.f32,f64.f64>", "D = T");
  t.add("cvt<,.ftz><,.sat>.<f32.f16,f32.f32,f64.f32>", "D = T");
  t.add("cvt.<f64.f16,f32.bf16,ftz.f32.bf16,f64.bf16,sat.f16.f16,sat.f64.f64>", "D = T");
  t.add("cvt.<rn,rz><.relu,.satfinite,.relu.satfinite>.<f16,bf16>.f32", "D = T");
  t.add("cvt.<rn,rz><,.relu><,.satfinite>.<f16x2,bf16x2>.f32", "D = T T");
  t.add("cvt.<rna,rna.satfinite,rn,rz,rn.relu,rz.relu>.tf32.f32", "b32 = T");
  t.add("cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f32", "b16 = T T");
  t.add("cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f16x2", "b16 = T");
  t.add("cvt.rn<,.relu>.f16x2.<e4m3x2,e5m2x2>", "D = b16");
}

}  // namespace

void add_float_forms(Table& table) {
  add_single_and_double(table);
  add_halves(table);
  add_comparisons(table);
  add_approximations(table);
  add_integer_conversions(table);
  add_float_conversions(table);
}

}  // namespace fp4check::testing
