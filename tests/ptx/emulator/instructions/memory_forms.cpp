// Loads, stores, atomics, asynchronous copies and barriers. No two threads race for an address.
#include <string>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {
namespace {

constexpr std::size_t kFew = 256;  // Tuples, where the values hardly matter. Two blocks.

// Points %x0 at 16 bytes of the thread's own. In global memory they are its results.
std::string cell_in(const std::string& space) {
  if (space == "global") return "mov.b64 %x0, %to; ";
  if (space == "local") return ".local .align 16 .b8 cell[16]; mov.u64 %x0, cell; ";
  return ".shared .align 16 .b8 cells[2048]; mov.u64 %x0, cells; mad.wide.u32 %x0, %t, 16, %x0; ";
}

// One way to reach a cell: by an opcode that names the space, or by a generic address.
struct Route {
  std::string space;
  bool generic = false;

  std::string pattern(const std::string& before, const std::string& after) const {
    return generic ? before + after + " generic to " + space : before + "." + space + after;
  }
  // The instruction under test uses %x1.
  std::string address() const { return generic ? "cvta." + space + ".u64 %x1, %x0; " : "mov.b64 %x1, %x0; "; }
};

void add_loads_and_stores(Table& t, const Route& route) {
  const std::string filled = cell_in(route.space) + "st." + route.space + ".v2.b64 [%x0], {%s0, %s1}; ";
  const std::string source = (route.space == "global" ? "mov.b64 %x0, %from; " : filled) + route.address();
  const auto load = [&](const std::string& types, const std::string& results, const std::string& operands) {
    t.add(route.pattern("ld", types), results + " = r64 r64", source + "$op " + operands + ";").tuples(kFew);
  };
  const auto store = [&](const std::string& types, const std::string& operands) {
    t.add(route.pattern("st", types), "b64 b64 = r64 r64 r32 r32",
          filled + route.address() + "$op " + operands + "; ld." + route.space + ".v2.b64 {%d0, %d1}, [%x0];")
        .tuples(kFew);
  };
  load(route.generic ? ".<s8,b64>" : ".<s8,u8,s16,u16,s32,u32,b64>", "b64", "%d0, [%x1+8]");
  load(route.generic ? ".v4.b32" : ".v4.<s8,u16,f32>", "b32 b32 b32 b32", "{%d0, %d1, %d2, %d3}, [%x1]");
  store(route.generic ? ".b16" : ".<b8,b16,b32>", "[%x1+4], %s2");
  store(route.generic ? ".v4.b32" : ".v4.<b8,b16,f32>", "[%x1], {%s2, %s3, %s3, %s2}");
  if (route.generic) return;
  load(".v2.<u8,s16,b32>", "b32 b32", "{%d0, %d1}, [%x1+8]");
  load(".v2.f64", "b64 b64", "{%d0, %d1}, [%x1]");
  store(".b64", "[%x1+8], %s0");
  store(".v2.<b8,b16,b32>", "[%x1+8], {%s2, %s3}");
  store(".v2.b64", "[%x1], {%s1, %s0}");
}

void add_qualified_accesses(Table& t) {
  const std::string policy = "createpolicy.fractional.L2::evict_last.b64 %x2, 1.0; ";
  const auto add = [&](const std::string& pattern, const std::string& body) -> Table& {
    return t.add(pattern, "b32 = r32", body).tuples(kFew);
  };
  add("ld.global.<ca,cg,cs,lu,cv,nc,L1::evict_last,L2::128B,nc.L1::no_allocate.L2::256B>.b32", "$op %d0, [%from];");
  add("ld.<weak,volatile,relaxed.cta,acquire.gpu,relaxed.sys>.global.b32", "$op %d0, [%from];");
  add("st.global.<wb,cg,cs,wt,L1::no_allocate>.b32", "$op [%to], %s0;");
  add("st.<weak,volatile,relaxed.cta,release.gpu>.global.b32", "$op [%to], %s0;");
  add("ld.global.L2::cache_hint.b32", policy + "$op %d0, [%from], %x2;");
  add("st.global.L2::cache_hint.b32", policy + "$op [%to], %s0, %x2;");
  add("ld.global.b32 at a negative offset", "add.u64 %x0, %from, 64; $op %d0, [%x0+-64];");
  add("ld.volatile.shared::cta.b32 by a 32-bit address",
      cell_in("shared") + "cvt.u32.u64 %r0, %x0; st.shared::cta.b32 [%r0], %s0; $op %d0, [%r0];");
  add("ldu<.global,>.<s8,u16,b32>", "$op %d0, [%in+4];");
  t.add("ldu.global.v2.b64", "T T = r64", "$op {%d0, %d1}, [%in+16];").tuples(kFew);
  t.add("ld.global.b128", "b64 b64 = r64 r64", ".reg .b128 %q; $op %q, [%from]; st.global.b128 [%to], %q;")
      .tuples(kFew);
  const std::string values = " .align 16 .b32 values[8] = {0x80F1E2D3, 1, -2, 0x7FFF8000, 5, 0xDEADBEEF, 0x1234};";
  const std::string half = "and.b32 %r0, %s0, 16; cvt.u64.u32 %x1, %r0; mov.u64 %x0, values; add.u64 %x0, %x0, %x1; ";
  t.add("ld.const.<s8,u8,s16,u16,s32,u32,b64>", "b64 = r32", half + "$op %d0, [%x0];")
      .tuples(kFew)
      .declare(".const" + values);
  t.add("ld.const.v4.b32", "T T T T = r32", half + "$op {%d0, %d1, %d2, %d3}, [%x0];")
      .tuples(kFew)
      .declare(".const" + values);
  for (const std::string space : {"const", "global"}) {
    const std::string variable = std::string(".").append(space).append(values);
    add("ld.<" + space + ">.b32 by name", "$op %d0, [values+20];").declare(variable);
    add("ld.b32 generic to a <" + space + "> variable", half + "cvta.$1.u64 %x0, %x0; $op %d0, [%x0+4];")
        .declare(variable);
  }
  for (const std::string space : {"global", "shared", "local"}) {
    const std::string generic = cell_in(space) + Route{space, true}.address();
    t.add("isspacep.<global,shared,local,const> of " + space, "pred =", generic + "$op %d0, %x1;").tuples(kFew);
    add("cvta.to.<" + space + ">.u64", generic + "st.b32 [%x1], %s0; $op %x2, %x1; ld.$1.b32 %d0, [%x2];");
  }
  const std::string then_load = "; ld.global.b32 %d0, [%from];";
  add("prefetch<.global.L1,.global.L2,.global.L2::evict_last,.L2,u.L1>", "$op [%from]" + then_load);
  add("createpolicy.fractional.<L2::evict_first,L2::evict_normal.L2::evict_unchanged>.b64",
      "$op %x2, 0.5; ld.global.L2::cache_hint.b32 %d0, [%from], %x2;");
  add("fence.<sc,acq_rel>.<cta,cluster,gpu,sys>", "$op" + then_load);
  add("fence.<proxy.async,proxy.async.global,proxy.async.shared::cta,proxy.alias>", "$op" + then_load);
  add("membar.<cta,gl,sys>", "$op" + then_load);
  add("griddepcontrol.<launch_dependents,wait>", "$op" + then_load);
  add("nanosleep.u32", "$op 20" + then_load);
}

// The results are the cell afterwards and, for atom, what it returned.
void add_atomics(Table& t, const Route& route) {
  const std::string before = cell_in(route.space) + route.address() + "st." + route.space + ".b$bits [%x0], %s0; ";
  const std::string after = " ld." + route.space + ".b$bits %d0, [%x0];";
  const auto atom = [&](const std::string& operation) {
    t.add(route.pattern("atom", operation), "T T = T T", before + "$op %d1, [%x1], %s1;" + after);
  };
  const auto both = [&](const std::string& operation) {
    atom(operation);
    t.add(route.pattern("red", operation), "T = T T", before + "$op [%x1], %s1;" + after);
  };
  t.add(route.pattern("atom", route.generic ? ".cas.b32" : ".cas.<b16,b32,b64>"), "T T = T T T",
        before + "$op %d1, [%x1], %s1, %s2;" + after);
  both(".add.<u32,f32,noftz.f16x2>");
  if (route.generic) return;
  both(".add.<s32,u64,f64,noftz.f16,noftz.bf16,noftz.bf16x2>");
  both(".<min,max>.<s32,u32,s64,u64>");
  both(".<and,or,xor>.<b32,b64>");
  both(".<inc,dec>.u32");
  atom(".exch.<b32,b64>");
  t.add(route.pattern("atom.<relaxed.cta,acq_rel.gpu>", ".add.u32"), "T T = T T",
        before + "$op %d1, [%x1], 1;" + after);
  t.add(route.pattern("red.release.sys", ".add.u32"), "T = T T", before + "$op [%x1], %s1;" + after);
}

void add_vector_atomics(Table& t) {
  const auto both = [&](const std::string& operation, const std::string& type, const std::string& shape,
                        const std::string& registers) {
    const std::string sources = " = " + type + " " + type + " " + type + " " + type;
    std::string before = "st.global.v2.b64 [%to], {%s0, %s1}; ";
    std::string after = " st.global" + shape + " [%to+16], " + registers + ";";
    if (shape.empty()) {  // No load or store has eight elements.
      before += "mov.b64 {%h0, %h1, %h2, %h3}, %s2; mov.b64 {%h4, %h5, %h6, %h7}, %s3; ";
      after = " mov.b64 %d2, {%h0, %h1, %h2, %h3}; mov.b64 %d3, {%h4, %h5, %h6, %h7};";
    } else {
      before += "ld.global" + shape + " " + registers + ", [%from+16]; ";
    }
    t.add("atom.global" + operation, "b64 b64 b64 b64" + sources,
          before + "$op " + registers + ", [%to], " + registers + ";" + after)
        .tuples(1024);
    t.add("red.global" + operation, "b64 b64" + sources, before + "$op [%to], " + registers + ";").tuples(1024);
  };
  both(".add.v2.f32", "f32x2", ".v2.b32", "{%r0, %r1}");
  both(".add.v4.f32", "f32x2", ".v4.b32", "{%r0, %r1, %r2, %r3}");
  both(".<add,min,max>.noftz.v2.<f16,bf16>", "$2x4", ".v2.b16", "{%h0, %h1}");
  both(".<add>.noftz.v4.<f16>", "$2x4", ".v4.b16", "{%h0, %h1, %h2, %h3}");
  both(".<add>.noftz.v8.<bf16>", "$2x4", "", "{%h0, %h1, %h2, %h3, %h4, %h5, %h6, %h7}");
  both(".<max>.noftz.v2.<f16>x2", "$2x4", ".v2.b32", "{%r0, %r1}");
  both(".<add>.noftz.v4.<f16,bf16>x2", "$2x4", ".v4.b32", "{%r0, %r1, %r2, %r3}");
}

void add_copies_and_barriers(Table& t) {
  const auto add = [&](const std::string& pattern, const std::string& body) {
    t.add(pattern, "b64 b64 = r64 r64", cell_in("shared") + body).tuples(kFew);
  };
  const auto gate = [](const std::string& count) {
    return ".shared .align 8 .b64 gate; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [gate], " + count +
           "; fence.mbarrier_init.release.cluster; fence.proxy.async; bar.sync 0; ";
  };
  const auto other = [](const std::string& flip) {
    return "xor.b32 %r1, %t, " + flip + "; mov.u64 %x0, cells; mad.wide.u32 %x0, %r1, 16, %x0; ";
  };
  const std::string fill = "st.shared.v2.b64 [%x0], {%s1, %s0}; ", read = "ld.shared.v2.b64 {%d0, %d1}, [%x0];";
  const std::string swap = other("97") + read, finish = "cp.async.wait_all; " + read;
  const std::string wait = "WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra WAIT; ";
  const std::string copy = "cp.async.cg.shared.global [%x0], [%from], 16; ";
  const std::string policy = "createpolicy.fractional.L2::evict_first.b64 %x2, 1.0; ";

  add("cp.async.ca.shared.global <4,8,16>", fill + "$op [%x0], [%from], $1; " + finish);
  add("cp.async.cg.<shared.global,shared::cta.global.L2::128B>", "$op [%x0], [%from], 16; " + finish);
  add("cp.async.cg.shared.global.L2::cache_hint", policy + "$op [%x0], [%from], 16, %x2; " + finish);
  add("cp.async.ca.shared.global <4,8,16> with src-size",
      fill + "rem.u32 %r0, %t, $1; add.u32 %r0, %r0, 1; $op [%x0], [%from], $1, %r0; " + finish);
  add("cp.async.cg.shared.global with src-size <0,16>", fill + "$op [%x0], [%from], 16, $1; " + finish);
  add("cp.async.ca.shared.global <4,16> with ignore-src",
      fill + "setp.lt.s64 %p0, %s0, 0; $op [%x0], [%from], $1, %p0; " + finish);
  add("cp.async.wait_group",
      "cp.async.ca.shared.global [%x0], [%from+8], 8; cp.async.commit_group; "
      "cp.async.ca.shared.global [%x0+8], [%from], 8; cp.async.commit_group; "
      "$op 1; ld.shared.b64 %d0, [%x0]; $op 0; ld.shared.b64 %d1, [%x0+8];");
  add("cp.async.mbarrier.arrive.noinc.shared.b64", gate("128") + copy + "$op [gate]; " + wait + swap);
  add("cp.async.mbarrier.arrive.shared.b64",
      gate("128") + copy + "$op [gate]; mbarrier.arrive.shared.b64 _, [gate]; " + wait + swap);

  const std::string load = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";
  const std::string expect = gate("1") + "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [gate], 2048; ";
  add(load, expect + "@%p0 $op [cells], [%from], 2048, [gate]; " + wait + swap);
  add(load + ".L2::cache_hint", expect + policy + "@%p0 $op [cells], [%from], 2048, [gate], %x2; " + wait + swap);
  add(load + " by every thread", expect + "bar.sync 0; $op [%x0], [%from], 16, [gate]; " + wait + swap);
  add("cp.async.bulk.global.shared::cta.bulk_group wait_group<,.read>",
      fill + "fence.proxy.async; bar.sync 0; setp.eq.u32 %p0, %t, 0; @%p0 $op [%to], [cells], 2048; " +
          "cp.async.bulk.commit_group; cp.async.bulk.wait_group$1 0; cp.async.bulk.wait_group 0; bar.sync 0;");
  add("cp.async.bulk.prefetch.L2.global", "$op [%from], 16; " + fill + read);

  add("mbarrier.<test_wait,try_wait><,.acquire.cta>.shared.b64",
      gate("128") + fill + "mbarrier.arrive.release.cta.shared::cta.b64 %x1, [gate]; " +
          "WAIT: $op %p1, [gate], %x1; @!%p1 bra WAIT; " + swap);
  add("mbarrier.try_wait.parity.b64 generic, with a time limit",
      gate("128") + fill + "cvta.shared.u64 %x2, gate; mbarrier.arrive.b64 %x1, [%x2]; " +
          "WAIT: $op %p1, [%x2], 0, 1000; @!%p1 bra WAIT; " + swap);
  add("<bar.sync,bar.cta.sync,barrier.sync,barrier.sync.aligned,barrier.cta.sync>", fill + "$op 3; " + swap);
  add("<bar,barrier>.sync by pairs of warps",
      fill + "shr.u32 %r0, %t, 6; add.u32 %r0, %r0, 1; $op %r0, 64; " + other("33") + read);
  add("<bar,barrier>.arrive", fill + "setp.lt.u32 %p0, %t, 64; @%p0 bra TAKE; $op 1, 128; bra DONE; " +
                                  "TAKE: $1.sync 1, 128; " + other("97") + "DONE: " + read);
  add("bar.warp.sync", fill + "$op -1; " + other("5") + read);
}

// Each thread has an mbarrier of its own, so that whether a phase is complete after each step is certain.
void add_mbarrier_phases(Table& t) {
  const auto add = [&](const std::string& pattern, const std::string& first, const std::string& second) {
    const std::string test = " mbarrier.test_wait.parity.shared.b64 ";
    t.add(pattern, "pred pred pred u32 =",
          cell_in("shared") + "mbarrier.init.shared.b64 [%x0], 3;" + test + "%d0, [%x0], 1; " + first + test +
              "%d1, [%x0], 0; " + second + test + "%d2, [%x0], 0; mbarrier.inval.shared.b64 [%x0];")
        .tuples(kFew);
  };
  const std::string arrive = "mbarrier.arrive.shared.b64 %x1, [%x0]";
  add("mbarrier.arrive.shared.b64 with a count", "$op %x1, [%x0], 2;", "$op %x1, [%x0];");
  add("mbarrier.<arrive,arrive_drop>.noComplete.shared.b64", "$op %x1, [%x0], 2; mbarrier.pending_count.b64 %d3, %x1;",
      arrive + ";");
  add("mbarrier.arrive_drop.shared.b64", "$op %x1, [%x0]; " + arrive + ", 2;", arrive + ", 2;");
  add("mbarrier.expect_tx.relaxed.cta.shared.b64", "$op [%x0], 48; " + arrive + ", 3;",
      "mbarrier.complete_tx.relaxed.cta.shared.b64 [%x0], 48;");
  add("mbarrier.<arrive,arrive_drop>.expect_tx.shared.b64", "$op %x1, [%x0], 16; " + arrive + ", 2;",
      "mbarrier.complete_tx.relaxed.cta.shared.b64 [%x0], 16;");
}

}  // namespace

void add_memory_forms(Table& table) {
  for (const std::string space : {"global", "shared", "local"}) {
    for (const bool generic : {false, true}) {
      add_loads_and_stores(table, {space, generic});
      if (space != "local") add_atomics(table, {space, generic});
    }
  }
  add_qualified_accesses(table);
  add_vector_atomics(table);
  add_copies_and_barriers(table);
  add_mbarrier_phases(table);
}

}  // namespace fp4check::testing
