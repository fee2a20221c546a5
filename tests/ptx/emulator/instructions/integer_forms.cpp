// Integer arithmetic, bit operations, moves, and what the threads of a warp or block do together.
#include <string>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {
namespace {

void add_arithmetic(Table& t) {
  const std::string ints = ".<s16,u16,s32,u32,s64,u64>", words = ".<s32,u32,s64,u64>";
  t.add("<add,sub,mul.lo,mul.hi,min,max>" + ints, "T = T T");
  t.add("<mad.lo,mad.hi,sad>" + ints, "T = T T T");
  t.add("mul.wide.<s16,u16,s32,u32>", "W = T T");
  t.add("mad.wide.<s16,u16,s32,u32>", "W = T T W");
  t.add("<add,sub>.sat.s32", "T = T T");
  t.add("<mad,mad24>.hi.sat.s32", "T = T T T");
  t.add("mul24.<lo,hi>.<s32,u32>", "T = T T");
  t.add("mad24.<lo,hi>.<s32,u32>", "T = T T T");
  t.add("<div,rem>" + ints, "T = T T").restrict_to([](const Form& form, Tuple& s) {
    if (s[1] == 0 || (s[0] == form.sources[0].sign() && s[1] == form.sources[0].mask())) s[1] = 3;
  });
  t.add("<abs,neg>.<s16,s32,s64>", "T = T");
  t.add("<add,min,max>.<u16x2,s16x2>", "T = T T");
  t.add("<min,max>.relu.<s32,s16x2>", "T = T T");
  t.add("<dp4a,dp2a.lo,dp2a.hi>.<u32,s32>.<u32,s32>", "T = T T T");
  // Each chain ends by reading the flag with an instruction of its own kind, as the manual defines no other mixture.
  t.add("<add,sub>.cc.<s32,u32,s64,u64>", "T T = T T", "$op %d0, %s0, %s1; $1c.$2 %d1, 0, 0;");
  t.add("<add,sub>c.cc" + words, "T T = T T T T", "$1.cc.$2 %d0, %s2, %s3; $op %d0, %s0, %s1; $1c.$2 %d1, %s2, 0;");
  t.add("mad.<lo,hi>.cc" + words, "T T = T T T", "$op %d0, %s0, %s1, %s2; madc.$1.$2 %d1, %s0, %s2, %s1;");
  t.add("madc.<lo,hi>.cc" + words, "T T = T T T T",
        "add.cc.$2 %d0, %s2, %s3; $op %d0, %s0, %s1, %s2; addc.$2 %d1, 0, 0;");
  t.add("add.<s16,s32,s64> <-1,0x7F,017,0b101,5U>", "T = T", "$op %d0, %s0, $2;").tuples(256);
}

void add_bit_operations(Table& t) {
  t.add("<and,or,xor>.<pred,b16,b32,b64>", "T = T T");
  t.add("<not,mov>.<pred,b16,b32,b64>", "T = T");
  t.add("cnot.<b16,b32,b64>", "T = T");
  t.add("lop3.b32 <0x00,0x01,0x1A,0x80,0x96,0xCA,0xE8,0xFF>", "T = T T T", "$op %d0, %s0, %s1, %s2, $1;");
  t.add("shl.<b16,b32,b64>", "T = T n32");
  t.add("shr.<b16,b32,b64,s16,s32,s64,u16,u32,u64>", "T = T n32");
  t.add("shf.<l,r>.<wrap,clamp>.b32", "T = T T n32");
  t.add("prmt.b32<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16>", "b32 = r32 r32 r32");
  // The manual restricts positions and lengths to 0..255.
  t.add("bfe.<s32,u32,s64,u64>", "T = T n32 n32").restrict_to([](const Form&, Tuple& s) {
    s = {s[0], s[1] % 256, s[2] % 256};
  });
  t.add("bfi.<b32,b64>", "T = T T n32 n32").restrict_to([](const Form&, Tuple& s) {
    s = {s[0], s[1], s[2] % 256, s[3] % 256};
  });
  t.add("bfind<,.shiftamt>.<s32,u32,s64,u64>", "u32 = T");
  t.add("brev.<b32,b64>", "T = T");
  t.add("<popc,clz>.<b32,b64>", "u32 = T");
  t.add("fns.b32", "T = T n32 r32").restrict_to([](const Form&, Tuple& s) { s = {s[0], s[1] % 32, s[2] % 25 - 12}; });
  t.add("bmsk.<clamp,wrap>.b32", "T = n32 n32");
  t.add("szext.<clamp,wrap>.<s32,u32>", "T = T n32");
}

void add_moves_and_comparisons(Table& t) {
  t.add("mov.<s32,u64,f32,f64>", "T = T");
  t.add("mov.f32 <0f3F800001,1.5,-0.1>", "T =", "$op %d0, $1;").tuples(128);
  t.add("mov.f64 <0d3FF0000000000001,1e-3>", "T =", "$op %d0, $1;").tuples(128);
  t.add("mov.b32 pack", "T = b16 b16", "$op %d0, {%s0, %s1};");
  t.add("mov.b64 pack", "T = b32 b32", "$op %d0, {%s0, %s1};");
  t.add("mov.b64 pack four", "T = b16 b16 b16 b16", "$op %d0, {%s0, %s1, %s2, %s3};");
  t.add("mov.b32 unpack", "b16 b16 = T", "$op {%d0, %d1}, %s0;");
  t.add("mov.b64 unpack", "b32 b32 = T", "$op {%d0, %d1}, %s0;");
  t.add("mov.b64 unpack to a sink", "b32 = T", "$op {_, %d0}, %s0;");
  t.add("mov.b64 unpack four", "b16 b16 b16 b16 = T", "$op {%d0, %d1, %d2, %d3}, %s0;");
  t.add("mov.b32 bytes", "T = T", ".reg .b8 %b<4>; $op {%b0, %b1, %b2, %b3}, %s0; $op %d0, {%b2, %b0, %b3, %b1};");
  t.add("mov.b16 bytes", "T = T", ".reg .b8 %b<2>; $op {%b0, %b1}, %s0; $op %d0, {%b1, %b0};");
  t.add("mov.b128", "b64 b64 = r64 r64", ".reg .b128 %q; $op %q, {%s0, %s1}; $op {%d1, %d0}, %q;").tuples(256);
  t.add("selp.<b16,s32,u64,f32,f64>", "T = T T pred");
  t.add("slct.<b16,u32,s64,f32>.<s32,f32>", "D = D D T");
  t.add("slct.ftz.b32.f32", "D = D D T");
  t.add("setp.<eq,ne,lt,le,gt,ge>.<s16,u16,s32,u32,s64,u64>", "pred = T T");
  t.add("setp.<lo,ls,hi,hs>.<u16,u32,u64>", "pred = T T");
  t.add("setp.<eq,ne>.<b16,b32,b64>", "pred = T T");
  t.add("setp.lt.s32 p|q", "pred pred = T T", "$op %d0|%d1, %s0, %s1;");
  t.add("setp.le.<and,or,xor>.s32 p|q, <c,!c>", "pred pred = T T pred",
        ".reg .pred c; mov.pred c, %s2; $op %d0|%d1, %s0, %s1, $2;");
  t.add("set.<eq,lt>.<u32,s32,f32>.<s16,u32,s64>", "D = T T");
  t.add("set.gt.<and,or,xor>.<u32,f32>.s32", "D = T T pred");
}

void add_collectives(Table& t) {
  // True in nearly every lane of the even warps, and in nearly none of the odd ones.
  const std::string lopsided =
      "and.b32 %r0, %s0, 31; and.b32 %r1, %i, 32; setp.ne.u32 %p1, %r1, 0; setp.ne.xor.u32 %p0, %r0, 0, %p1; ";
  const std::string halves = "and.b32 %r2, %t, 16; shl.b32 %r2, 0xFFFF, %r2; ";
  t.add("shfl.sync.<up,down,bfly,idx>.b32 <0,31,13,0x1000,0x181F,0x1C02>", "T pred = r32 n32",
        "$op %d0|%d1, %s0, %s1, $2, -1;");
  t.add("shfl.sync.<up,down,bfly,idx>.b32 in place", "T = r32", "mov.b32 %d0, %s0; $op %d0, %d0, 3, 15, -1;");
  t.add("shfl.sync.bfly.b32 by halves", "T = r32", halves + "$op %d0, %s0, 5, 31, %r2;");
  t.add("vote.sync.<all,any,uni>.pred <%p0,!%p0>", "T = r32", lopsided + "$op %d0, $2, -1;");
  t.add("vote.sync.<all,any,uni>.pred by halves", "T = r32", lopsided + halves + "$op %d0, %p0, %r2;");
  t.add("vote.sync.ballot.b32 <%s0,!%s0>", "T = pred r32", "$op %d0, $1, -1;");
  t.add("match.any.sync.b<32,64>", "b32 = r$1", "$op %d0, %s0, -1;").restrict_to([](const Form& form, Tuple& s) {
    s[0] &= form.sources[0].sign() | 3;
  });
  t.add("match.all.sync.b<32,64>", "b32 pred = r$1", "$op %d0|%d1, %s0, -1;")
      .restrict_to([](const Form& form, Tuple& s) {
        s[0] = s[0] % 64 == 0 ? form.sources[0].sign() : 0;  // Six warps in ten agree.
      });
  t.add("redux.sync.<add,min,max>.<s32,u32>", "T = T", "$op %d0, %s0, -1;");
  t.add("redux.sync.<and,or,xor>.b32", "T = T", "$op %d0, %s0, -1;");
  t.add("redux.sync.add.u32 by halves", "T = T", halves + "$op %d0, %s0, %r2;");
  t.add("activemask.b32", "T =", "$op %d0;");
  t.add("activemask.b32 after exits", "T = pred r32", "@%s0 exit; $op %d0;");
  t.add("elect.sync", "u32 pred =", "$op %d0|%d1, -1;");
  t.add("elect.sync to a sink", "pred =", "$op _|%d0, -1;");
  const std::string rare = "and.b32 %r0, %s0, 127; setp.eq.u32 %p0, %r0, 0; ";
  t.add("<bar,barrier,barrier.cta>.red.popc.u32", "T = pred r32", "$op %d0, 0, %s0;");
  t.add("<bar,barrier>.red.or.pred", "T = r32", rare + "$op %d0, 1, %p0;");
  t.add("<bar,barrier>.red.and.pred", "T = r32", rare + "$op %d0, 1, 128, !%p0;");
}

void add_control(Table& t) {
  t.add("mov.u32 %<tid,ntid,ctaid,nctaid>.<x,y,z>", "T =", "$op %d0, %$1.$2;").tuples(512);
  t.add("mov.u32 %lanemask_<eq,lt,le,gt,ge>", "T =", "$op %d0, %lanemask_$1;").tuples(128);
  t.add("mov.u32 <%laneid,WARP_SZ,%clusterid.x,%cluster_ctarank,%cluster_nctarank>", "T =", "$op %d0, $1;").tuples(512);
  t.add("bra loop", "u32 = r32 n32",
        "mov.u32 %d0, %s0; and.b32 %r0, %s1, 15; AGAIN: mad.lo.u32 %d0, %d0, 5, %r0; sub.s32 %r0, %r0, 1; "
        "setp.gt.s32 %p0, %r0, 0; @%p0 bra AGAIN; bra.uni DONE; trap; DONE:");
  t.add("brx.idx", "u32 = r32",
        "rem.u32 %r0, %s0, 3; mov.u32 %d0, 0; TARGETS: .branchtargets A, B, C; $op %r0, TARGETS; "
        "A: add.u32 %d0, %d0, 1; B: add.u32 %d0, %d0, 2; C: add.u32 %d0, %d0, 4;");
  t.add("call<,.uni>", "u64 = r32 r64",
        "{ .param .b32 first; .param .b64 second; .param .b64 sum; st.param.b32 [first], %s0; "
        "st.param.b64 [second], %s1; $op (sum), blend, (first, second); ld.param.b64 %d0, [sum]; }")
      .declare(R"(.func (.param .b64 result) blend(.param .b32 a, .param .b64 b) {
        .reg .b32 %a; .reg .b64 %b; .reg .pred %negative;
        ld.param.b32 %a, [a]; ld.param.b64 %b, [b]; st.param.b64 [result], %b;
        setp.lt.s32 %negative, %a, 0; @%negative ret;
        mad.wide.u32 %b, %a, 7, %b; st.param.b64 [result], %b; ret; })");
}

}  // namespace

void add_integer_forms(Table& table) {
  add_arithmetic(table);
  add_bit_operations(table);
  add_moves_and_comparisons(table);
  add_collectives(table);
  add_control(table);
}

}  // namespace fp4check::testing
