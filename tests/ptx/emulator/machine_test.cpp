// What the emulator reports, on small pieces of PTX. Each faulty piece has a sound twin.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstring>
#include <set>

#include "ptx/emulator/errors.hpp"
#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// Each line of the body counts as that line of k.cu. `in` has 1,023 bytes; %own is the thread's word of `cells`.
// At its end a thread uses %r0.
Probe probe_of(std::string_view body, unsigned threads = 64, unsigned blocks = 1) {
  const std::string ptx = R"(.version 8.8
.target sm_90
.address_size 64
.file 1 "/home/k.cu"
.entry probe(.param .u64 in, .param .u64 out) {
.reg .b32 %t, %b, %own, %other, %r<4>;
.reg .b64 %in, %out, %x;
.reg .pred %first, %low, %lead, %p;
.shared .align 16 .b32 cells[64];
.shared .align 8 .b64 flag;
.local .align 4 .b8 frame[8];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;
setp.eq.u32 %first, %t, 0; setp.lt.u32 %low, %t, 32; mov.u32 %b, %ctaid.x; setp.eq.u32 %lead, %b, 0;
mad.lo.u32 %own, %t, 4, cells; xor.b32 %other, %own, 128;
)";
  return {ptx + with_line_numbers(body) + "st.local.u32 [frame], %r0; }", blocks, threads,
          std::vector<std::uint8_t>(1023, 7), 1024};
}

std::uint32_t first_word(const Probe& probe) {
  std::uint32_t word = 0;
  std::memcpy(&word, emulate(probe).data(), sizeof word);
  return word;
}

struct Twins {
  const char *name, *body;  // With {} for the part in which they differ.
  const char *sound, *faulty;
  const char* report;
  unsigned blocks = 1, cluster = 1;
};

void PrintTo(const Twins& twins, std::ostream* stream) { *stream << twins.name; }

#define BULK_COPY                                             \
  "@%first mbarrier.init.shared.b64 [flag], 1; bar.sync 0;\n" \
  "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [cells], [%in], 256, [flag];\n"
#define AWAIT_FLAG "spin: mbarrier.try_wait.parity.shared.b64 %p, [flag], 0; @!%p bra spin;"
#define BULK_STORE "cp.async.bulk.global.shared::cta.bulk_group [%out], [cells], 16; cp.async.bulk.commit_group;"
// Block 0 writes a word at line 2 and signals at line 3. The others poll at line 4, and read the word at line 5.
#define MESSAGE(signal, poll, read)                                                         \
  "@!%first ret; @!%lead bra poll;\nst.global.u32 [%out], 1;\n" signal " ret;\npoll: " poll \
  " setp.eq.u32 %p, %r0, 0; @%p bra poll;\n" read " st.shared.u32 [cells], %r1;"
#define SIGNAL "st.volatile.u32 [%out+128], 1;"
#define POLL "ld.volatile.u32 %r0, [%out+128];"
#define READ "ld.global.u32 %r1, [%out];"
#define MEET "barrier.cluster.arrive; barrier.cluster.wait; "
#define MEET_RELAXED "barrier.cluster.arrive.relaxed; barrier.cluster.wait; "
// %r2 becomes the thread's word in the first block, and %r3 that block's `flag`.
#define OF_THE_FIRST "mapa.shared::cluster.u32 %r2, %own, 0; mapa.shared::cluster.u32 %r3, flag, 0; "
#define PUSH "@!%lead st.shared::cluster.u32 [%r2], %t;"
#define PULL "@!%lead ld.shared::cluster.u32 %r0, [%r2];"

constexpr Twins kTwins[] = {
    {"one_byte_past_the_end", "ld.global.{} %r0, [%in+1022];", "u8", "u16",
     "reads past the end of in at k.cu:1 .2 bytes at offset 1022"},
    {"one_byte_before_the_start", "ld.u8 %r0, [%in+{}];", "0", "-1", "reads before the start of in at k.cu:1"},
    {"store_past_the_end", "st.global.u32 [%out+{}], 1;", "1020", "1024", "writes past the end of out at k.cu:1"},
    {"null_pointer", "mov.u64 %x, {};\nld.u8 %r0, [%x];", "%in", "0", "far from any tensor .* k.cu:2"},
    {"misaligned_vector", "ld.global.v2.u32 {{%r0, %r1}}, [%in+{}];", "8", "4",
     "misaligned address at k.cu:1 .8 bytes at 4 past"},
    {"packed_shared_variable", ".shared .align {} .b8 bytes[16]; st.shared.v4.u32 [bytes], {{1, 2, 3, 4}};", "16", "1",
     "writes shared memory through a misaligned address"},
    {"shared_index", "st.shared.u32 [%own+{}], %t;", "0", "4",
     "writes outside its shared memory at k.cu:1 .*byte 256 of cells"},
    {"local_index", "st.local.u32 [frame+{}], %t;", "4", "8", "outside its local memory"},
    {"copy_past_the_end", "@%first cp.async.ca.shared.global [cells], [%in+1008], 16, {};", "15", "16",
     "reads past the end of in"},
    {"read_after_write", "st.shared.u32 [%own], %t;\n{}\nld.shared.u32 %r0, [%other];", "bar.sync 0;",
     "bar.warp.sync -1;", "a race: .*k.cu:[13].*k.cu:[13]"},
    {"write_after_read",
     "st.shared.u32 [%own], 0; bar.sync 0; ld.shared.u32 %r0, [%other];\n{}\nst.shared.u32 [%own], 1;", "bar.sync 0;",
     "", "a race: .*k.cu:[13].*k.cu:[13]"},
    {"prefetch_after_the_last_tile",
     "st.shared.u32 [%own], 0; bar.sync 0;\nld.shared.u32 %r1, [%other]; add.u32 %r1, %r1, 1;\n"
     "setp.eq.u32 %p, %b, {}; @%p st.global.u32 [%out], %r1;\nst.shared.u32 [%own], 1;",
     "1", "0", "a race: .*k.cu:[24].*k.cu:[24]"},
    {"racing_value_used_after_later_barriers",
     "st.shared.u32 [%own], %t;\nld.shared.u32 %r0, [%other];\nbar.sync 0; {} ld.shared.u32 %r0, [%own]; bar.sync 0;",
     "", "@!%first", "a race: .*k.cu:[12].*k.cu:[12]"},
    {"prefetches_of_two_tiles",
     "st.shared.u32 [%own], 0;\nld.shared.u32 %r1, [%other]; bar.sync 0;\nst.shared.u32 [%own], 1;\n"
     "ld.shared.u32 %r2, [%other]; bar.sync 0;\nsetp.eq.u32 %p, %b, {}; @%p st.global.u32 [%out], %r1;",
     "1", "0", "a race: .*k.cu:[12].*k.cu:[12]"},
    {"racing_value_that_steers",
     "st.shared.u32 [%own], %t;\nld.shared.u32 %r1, [%other];\nsetp.eq.u32 %p, {}, 99; @%p trap;", "%t", "%r1",
     "a race"},
    {"writes_that_disagree", "st.shared.u32 [cells], {}; ld.shared.u32 %r0, [cells];", "5", "%t",
     "a race: one thread writes .* another writes"},
    {"within_a_warp", "st.shared.u32 [%own], %t; xor.b32 %r1, %own, 4;\n{}\nld.shared.u32 %r0, [%r1];",
     "bar.warp.sync -1;", "", "a race: one thread writes shared memory at k.cu:1, .* reads it at k.cu:3"},
    {"half_a_warp",
     "st.shared.u32 [%own], %t; and.b32 %r2, %t, 16; shl.b32 %r2, 0xFFFF, %r2; bar.warp.sync %r2;\n"
     "xor.b32 %r1, %own, {}; ld.shared.u32 %r0, [%r1];",
     "32", "64", "a race"},
    {"arrival_orders_one_way",
     "@%low st.shared.u32 [%own], 1; @%low bar.arrive 1, 64;\n@%low st.shared.u32 [%own], {};\n"
     "@!%low bar.sync 1, 64; @!%low ld.shared.u32 %r0, [%other];",
     "1", "2", "a race: .*k.cu:2"},
    {"atomic_against_plain", "@%first st.shared.u32 [cells], 0;\n{}\nred.shared.add.u32 [cells], 1;", "bar.sync 0;", "",
     "a race"},
    {"guess_for_a_swap", "@%first st.shared.u32 [cells], 0; bar.sync 0; ld.shared.u32 %r0, [cells];\n{}",
     "atom.shared.cas.b32 %r1, [cells], %r0, %t;", "atom.shared.exch.b32 %r1, [cells], %t;", "a race"},
    {"equal_writes_of_one_warp",
     "@%low st.shared.u32 [cells], 5; @%low ld.shared.u32 %r0, [cells];\n{}\nld.shared.u32 %r0, [cells];",
     "bar.sync 0;", "", "a race"},
    {"bulk_store_outlives_its_block",
     "@!%first ret;\ncp.async.bulk.global.shared::cta.bulk_group [%out], [cells], 16; cp.async.bulk.commit_group; {}",
     "cp.async.bulk.wait_group.read 0;", "", "the block ends, .* at k.cu:2"},
    {"divergent_barrier", "@%first {0} 0;\n@!%first {0} 0;", "barrier.sync", "bar.sync",
     "barrier in divergent code at k.cu:2 .lane 0 is at k.cu:1"},
    {"copy_not_awaited",
     "cp.async.ca.shared.global [%own], [%in], 4; cp.async.commit_group;\ncp.async.wait_group {}; bar.sync "
     "0;\nld.shared.u32 %r0, [%own];",
     "0", "1", "asynchronous copy of k.cu:1 .* reads .* k.cu:3"},
    {"copy_awaited_by_its_thread_alone",
     "cp.async.ca.shared.global [%own], [%in], 4; cp.async.wait_all;\n{}\nld.shared.u32 %r0, [%other];", "bar.sync 0;",
     "", "a race"},
    {"bulk_copy_awaited_by_one_warp",
     BULK_COPY "@%first mbarrier.arrive.expect_tx.shared.b64 _, [flag], 256; {}\n" AWAIT_FLAG
               "\nskip: ld.shared.u32 %r0, [%own];",
     "", "@!%low bra skip;", "a race: .*k.cu:2.*k.cu:5|a race: .*k.cu:5.*k.cu:2"},
    {"bulk_source_reused",
     "@!%first ret; st.shared.v4.u32 [cells], {{1, 2, 3, 4}}; fence.proxy.async;\n"
     "cp.async.bulk.global.shared::cta.bulk_group [%out], [cells], 16; cp.async.bulk.commit_group;\n{}\nst.shared.u32 "
     "[cells], 9;",
     "cp.async.bulk.wait_group.read 0;", "", "asynchronous copy of k.cu:2 .* writes"},
    {"shuffle_orders_no_write", "st.shared.u32 [%own], %t; xor.b32 %r1, %own, 4;\n{}\nld.shared.u32 %r0, [%r1];",
     "bar.warp.sync -1;", "shfl.sync.bfly.b32 %r2, %t, 1, 31, -1;",
     "writes shared memory at k.cu:1, .* reads it at k.cu:3"},
    {"shuffle_ends_the_load_that_it_needs",
     "st.shared.u32 [%own], 0; bar.sync 0; xor.b32 %r1, %own, 4; ld.shared.u32 %r0, [%r1];\n"
     "shfl.sync.bfly.b32 %r2, {}, 1, 31, -1;\nst.shared.u32 [%own], 1;",
     "%r0", "%t", "reads shared memory at k.cu:1, .* writes it at k.cu:3"},
    {"shuffle_ends_a_global_load",
     "@!%low ret; ld.global.u32 %r0, [%out];\n{}\n@%first st.global.u32 [%out], 1;"
     "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1;",
     "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1;", "", "reads out at k.cu:1, .* writes it at k.cu:3"},
    {"bulk_store_without_proxy_fence",
     "st.shared.u32 [%own], %t;\n{} bar.sync 0; @!%first ret;\n" BULK_STORE " cp.async.bulk.wait_group.read 0;",
     "fence.proxy.async;", "", "writes shared memory at k.cu:1, and with no fence.proxy.async .* at k.cu:3"},
    {"stage_refilled_under_a_load",
     "@!%low ret; @%first mbarrier.init.shared.b64 [flag], 1; st.shared.u32 [%own], 0; fence.proxy.async; bar.sync 0;\n"
     "ld.shared.u32 %r0, [%own];\n{} bar.warp.sync -1;\n"
     "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [cells], [%in], 128, [flag];\n"
     "st.global.u32 [%out], %r0;",
     "fence.proxy.async;", "", "reads shared memory at k.cu:2, and with no fence.proxy.async .* writes it at k.cu:4"},
    {"stage_refilled_before_its_use",
     "@!%low ret; @%first mbarrier.init.shared.b64 [flag], 1; st.shared.u32 [%own], 0; fence.proxy.async; bar.sync 0;\n"
     "ld.shared.u32 %r0, [%own];\nst.global.u32 [%out], {}; bar.warp.sync -1;\n"
     "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [cells], [%in], 128, [flag];",
     "%r0", "0", "reads shared memory at k.cu:2, and with no fence.proxy.async"},
    {"stage_that_held_a_tensor_map",
     ".shared .align 128 .b8 map[128]; @!%low ret; @%first mbarrier.init.shared.b64 [flag], 1; fence.proxy.async;\n"
     "mad.lo.u32 %r1, %t, 4, map; st.shared.u32 [%r1], 0; bar.warp.sync -1;\n{} bar.sync 0;\n"
     "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [map], [%in], 128, [flag];",
     "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%out], [map], 128;", "",
     "writes shared memory at k.cu:2, and with no fence.proxy.async"},
    {"bulk_store_not_yet_written",
     "@!%first ret;\n" BULK_STORE " cp.async.bulk.wait_group{} 0;\nld.global.u32 %r0, [%out];", "", ".read",
     "a bulk copy writes out at k.cu:2, and before a wait without .read .* at k.cu:3"},
    {"bulk_load_of_a_plain_store",
     "@!%first ret; st.global.u32 [%out], 1; mbarrier.init.shared.b64 [flag], 1; {}\n"
     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [cells], [%out], 16, [flag];",
     "fence.proxy.async;", "", "writes out at k.cu:1, and with no fence.proxy.async .* reads it at k.cu:2"},
    {"global_read_after_write", "@%first st.global.u32 [%out], 1;\n{}\nld.global.u32 %r0, [%out];", "bar.sync 0;", "",
     "out at k.cu:[13], and with no barrier between, .* k.cu:[13]"},
    {"read_only_cache", "@%first st.global.u32 [%out], 1; bar.sync 0;\nld.global{}.u32 %r0, [%out];", "", ".nc",
     "writes out at k.cu:1, .* read-only cache at k.cu:2"},
    {"blocks_that_disagree", "st.global.u32 [%out], {};", "5", "%b", "one block writes out .* nothing to order the two",
     2},
    {"lanes_that_agree_before_a_signal",
     "@!%low ret; @!%lead bra poll;\nst.global.u32 [%out], 1; @!%first ret;\n{}" SIGNAL " ret;\npoll: " POLL
     " setp.eq.u32 %p, %r0, 0; @%p bra poll;\nmembar.gl;" READ,
     "membar.gl;", "", "writes out at k.cu:2, .* reads it at k.cu:5", 2},
    {"cleared_while_others_add", "@!%first ret; @%lead {}\nred.global.add.u32 [%out], 1;",
     "red.global.add.u32 [%out], 2;", "st.global.u32 [%out], 2;",
     "one block writes out at k.cu:[12], .* another writes it at k.cu:[12]", 2},
    {"atomic_of_too_narrow_a_scope", "red.{}.global.add.u32 [%out], 1;", "gpu", "cta",
     "scope of one of them is its block", 2},
    {"message_without_release", MESSAGE("{}" SIGNAL, POLL, "fence.sc.gpu;" READ), "fence.sc.gpu;", "",
     "writes out at k.cu:2, and with no fence between that and a signal .* reads it at k.cu:5", 2},
    {"volatile_message_without_release",
     "@!%first ret; @!%lead bra poll;\nst.volatile.u32 [%out], 1;\n{}" SIGNAL " ret;\npoll: " POLL
     " setp.eq.u32 %p, %r0, 0; @%p bra poll;\nld.volatile.u32 %r1, [%out]; st.shared.u32 [cells], %r1;",
     "membar.gl;", "", "writes out at k.cu:2, and with no fence .* reads it at k.cu:5", 2},
    {"flag_past_the_cache", MESSAGE("membar.gl; st.global{}.u32 [%out+128], 1;", POLL, "membar.gl;" READ), ".cg", "",
     "a race", 2},
    {"poll_past_the_cache", MESSAGE("membar.gl;" SIGNAL, "ld.global{}.u32 %r0, [%out+128];", "membar.gl;" READ), ".cg",
     "", "a race|hangs", 2},
    {"fence_of_too_narrow_a_scope", MESSAGE("membar.{};" SIGNAL, POLL, "membar.gl;" READ), "gl", "cta",
     "wider than a block", 2},
    {"relaxed_signal", MESSAGE("st.{}.gpu.u32 [%out+128], 1;", "ld.acquire.gpu.u32 %r0, [%out+128];", READ), "release",
     "relaxed", "writes out at k.cu:2, and with no fence", 2},
    {"message_without_acquire", MESSAGE("membar.gl;" SIGNAL, POLL, "{}" READ), "membar.gl;", "",
     "no fence after it has seen that block's signal, another reads it at k.cu:5", 3},
    {"message_through_the_cache", MESSAGE("membar.gl;" SIGNAL, POLL, "ld.global.{}.u32 %r1, [%out];"), "cg", "ca",
     "no fence after", 3},
    {"line_cached_before_the_signal", "ld.global.u32 %r2, [%out+{}]; " MESSAGE("membar.gl;" SIGNAL, POLL, READ), "256",
     "4", "no fence after", 2},
    {"signal_that_a_read_has_ended",
     "@!%first ret; @!%lead bra poll;\nld.global.u32 %r1, [%out]; st.shared.u32 [cells], %r1; " SIGNAL
     " ret;\npoll: {}\n"
     "st.global.u32 [%out], 1;",
     POLL " setp.eq.u32 %p, %r0, 0; @%p bra poll;", "", "one block .* out at k.cu:[24], .* k.cu:[24]", 2},
    {"ticket_told_by_a_shuffle",
     "@!%low ret; mad.wide.u32 %x, %b, 4, %out;\n@%first st.global.u32 [%x], 1;\n"
     "{} @%first atom.global.add.u32 %r0, [%out+128], 1; shfl.sync.idx.b32 %r0, %r0, 0, 31, -1;\n"
     "setp.eq.u32 %p, %r0, 0; @%p ret; membar.gl;\nld.global.v2.u32 {{%r1, %r2}}, [%out];",
     "membar.gl;", "", "writes out at k.cu:2, .* reads it at k.cu:5", 2},
    {"signal_before_all_have_written",
     "@!%lead bra poll;\nsetp.eq.u32 %p, %t, 32; @%p st.global.u32 [%out], 1;\nmembar.gl; {} @%first " SIGNAL
     " ret;\npoll: " POLL " setp.eq.u32 %p, %r0, 0; @%p bra poll;\nmembar.gl;" READ,
     "bar.sync 0;", "", "one block .* out at k.cu:[25], .* k.cu:[25]", 2},
    {"push_to_another_block", OF_THE_FIRST MEET "\n" PUSH "\n{}\n@%lead ld.shared.u32 %r0, [%own];" MEET, MEET,
     "bar.sync 0;", "a race in a cluster: .*k.cu:[24].*k.cu:[24]", 2, 2},
    {"push_with_a_relaxed_arrival",
     OF_THE_FIRST MEET "\n" PUSH "\n{}" MEET_RELAXED "\n@%lead ld.shared.u32 %r0, [%own];", "fence.acq_rel.cluster;",
     "", "writes shared memory at k.cu:2, .* reads it at k.cu:4 .byte [0-9]+ of cells in rank 0", 2, 2},
    {"push_before_the_other_has_started", OF_THE_FIRST "{}\n" PUSH MEET, MEET_RELAXED, "",
     "another block has started, it writes .* k.cu:2", 2, 2},
    {"pull_from_another_block", OF_THE_FIRST MEET "\nst.shared.u32 [%own], %t;\n{}\n" PULL MEET, MEET, "bar.sync 0;",
     "a race in a cluster: .*k.cu:[24].*k.cu:[24]", 2, 2},
    {"refill_during_a_pull",
     OF_THE_FIRST "st.shared.u32 [%own], 1;" MEET "\n" PULL "\n{}\nst.shared.u32 [%own], 2;" MEET, MEET_RELAXED,
     "bar.sync 0;", "a race in a cluster: .*k.cu:[24].*k.cu:[24]", 2, 2},
    {"pushes_of_two_blocks", OF_THE_FIRST "st.shared.u32 [%own], 0;" MEET "\n@!%lead {} [%r2], %b;" MEET,
     "red.shared::cluster.add.u32", "st.shared::cluster.u32", "writes shared memory at k.cu:2, .* writes it at k.cu:2",
     3, 3},
    {"push_told_by_an_mbarrier",
     OF_THE_FIRST "@%first mbarrier.init.shared.b64 [flag], 1;" MEET "@%lead bra spin;\n" PUSH
                  "\n{} @%first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r3]; bra end;\n" AWAIT_FLAG
                  "\nld.shared.u32 %r0, [%own]; end: " MEET,
     "bar.sync 0;", "", "a race in a cluster: .*k.cu:[25].*k.cu:[25]", 2, 2},
    {"push_told_by_a_flag",
     OF_THE_FIRST "@%first st.shared.u32 [flag], 0;" MEET "@%lead bra poll;\n" PUSH
                  "\nbar.sync 0; @%first st.{}.cluster.shared::cluster.u32 [%r3], 1; bra end;\n"
                  "poll: ld.acquire.cluster.shared.u32 %r1, [flag]; setp.eq.u32 %p, %r1, 0; @%p bra poll;\n"
                  "ld.shared.u32 %r0, [%own]; end: " MEET,
     "release", "relaxed", "writes shared memory at k.cu:2, .* reads it at k.cu:5", 2, 2},
    {"bytes_that_never_come", BULK_COPY "@%first mbarrier.arrive.expect_tx.shared.b64 _, [flag], {};\n" AWAIT_FLAG,
     "256", "272", "hangs in an endless loop at k.cu:4"},
    {"mbarrier_used_early", "@%first mbarrier.init.shared.b64 [flag], 64;\n{}\nmbarrier.arrive.shared.b64 _, [flag];",
     "bar.sync 0;", "", "not yet initialised|a race"},
    {"barrier_for_too_many", "bar.sync 1, {};", "64", "96", "hangs at a barrier that too few threads reach at k.cu:1"},
    {"different_barriers", "@%low bar.sync 0;\n@!%low bar.sync {};", "0", "1",
     "hangs at a barrier .* k.cu:1 .warp 1 is at k.cu:2"},
    {"endless_loop", "mov.u32 %r0, 0;\nagain: add.u32 %r0, %r0, 2; setp.ne.u32 %p, %r0, {}; @%p bra again;", "200000",
     "200001", "hangs in an endless loop at k.cu:2"},
    {"lane_outside_its_mask", "shfl.sync.bfly.b32 %r0, %t, 1, 31, {};", "-1", "0xFFFF", "mask leaves it out at k.cu:1"},
    {"mask_names_absent_lanes", "@%first shfl.sync.idx.b32 %r0, %t, 0, 31, {};\nbar.sync 0;", "1", "3",
     "never join it at k.cu:1 .*lane 1 waits at k.cu:2"},
    {"trap", "setp.eq.u32 %p, %t, {}; @%p trap;", "64", "63", "it traps at k.cu:1 .thread .63, 0, 0."},
    {"unknown_instruction", "\n{};", "mov.u32 %r0, 1", "pmevent 1", "the instruction pmevent at k.cu:2"},
    {"unknown_modifier", "ld.global{}.u32 %r0, [%in];", "", ".mmio", "the instruction ld.global.mmio.u32"},
    {"operand_too_many", "add.u32 %r0, %t, %t{};", "", ", %t", "add.u32 at k.cu:1, with an operand too many"},
    {"unknown_register", "mov.u32 %r0, {};", "%laneid", "%pm0", "the register %pm0"},
    {"call_through_a_pointer", "{}", "", "shape: .callprototype _ ();", "a call through a function pointer"},
    {"broken_text", "mov.u32 %r0, {};", "1", "(1", "line 16 of the PTX"},
};

class Piece : public ::testing::TestWithParam<Twins> {};

TEST_P(Piece, IsReportedInEveryWarpOrderAndItsTwinInNone) {
  const Twins& twins = GetParam();
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    Probe sound = probe_of(fmt::format(fmt::runtime(twins.body), twins.sound), 64, twins.blocks);
    Probe faulty = probe_of(fmt::format(fmt::runtime(twins.body), twins.faulty), 64, twins.blocks);
    sound.seed = faulty.seed = seed;
    sound.cluster = faulty.cluster = twins.cluster;
    EXPECT_EQ(report_of(sound), "");
    EXPECT_THAT(report_of(faulty), ContainsRegex(twins.report));
  }
}

INSTANTIATE_TEST_SUITE_P(Emulator, Piece, ::testing::ValuesIn(kTwins), ::testing::PrintToStringParamName());

TEST(Emulator, HandsOutPoisonForUnwrittenSharedMemoryAndAbsentLanes) {
  EXPECT_EQ(first_word(probe_of("ld.shared.u32 %r0, [cells]; st.u32 [%out], %r0;", 1)), 0x7FFF7FFF);
  EXPECT_EQ(first_word(probe_of("shfl.sync.idx.b32 %r0, %t, 5, 31, 1; st.u32 [%out], %r0;", 1)), 0x7FFF7FFF);
}

TEST(Emulator, NamesAnArrayThatTheCompilerHasSplit) {
  EXPECT_THAT(report_of(probe_of(".shared .b32 _ZZ1kvE4slot_$_0; st.shared.u32 [_ZZ1kvE4slot_$_0], %t;")),
              HasSubstr("byte 0 of slot,"));
}

TEST(Emulator, IsNotStoppedByKernelsThatItDoesNotRun) {
  Probe probe = probe_of("st.u32 [%out], 7;");
  probe.ptx += R"(
.func callee() { ret; }
.global .u64 table[1] = {callee};
.entry events() { pmevent 1; }
.entry directive() .blocksareclusters { { ret; } }
.entry pointers() { { shape: .callprototype _ (); } })";
  EXPECT_EQ(first_word(probe), 7);
}

TEST(Emulator, OrdersWarpsByTheSeedAlone) {
  Probe probe = probe_of("atom.exch.b32 %r0, [%out], %t;", 128);
  std::set<std::uint32_t> last_writers;
  for (; probe.seed < 32; ++probe.seed) {
    last_writers.insert(first_word(probe));
    EXPECT_EQ(first_word(probe), first_word(probe));
  }
  EXPECT_THAT(last_writers, ::testing::ElementsAre(31, 63, 95, 127));
}

TEST(Emulator, JoinsLanesAfterALoopThatTheyLeaveInTurn) {
  const char* body =
      "mov.u32 %r0, %t; again: sub.s32 %r0, %r0, 1; setp.gt.s32 %p, %r0, 0; @%p bra again;\n"
      "activemask.b32 %r1; @%first st.u32 [%out], %r1;";
  EXPECT_EQ(first_word(probe_of(body, 32)), 0xFFFFFFFF);
}

TEST(Emulator, LetsLanesMeetFromTwoBranches) {
  const char* body =
      "@%first shfl.sync.idx.b32 %r0, 0, 1, 31, 3; @!%first shfl.sync.idx.b32 %r0, 42, 0, 31, 3;\n"
      "@%first st.u32 [%out], %r0;";
  EXPECT_EQ(first_word(probe_of(body, 2)), 42);
}

TEST(Emulator, RunsALaneThatAnotherOfItsWarpSpinsFor) {
  const char* body =
      "@!%first bra later; spin: ld.volatile.u32 %r0, [%out]; setp.eq.u32 %p, %r0, 0; @%p bra spin;\n"
      "later: @!%first st.volatile.u32 [%out], 7;";
  EXPECT_EQ(first_word(probe_of(body, 2)), 7);
}

TEST(Emulator, LetsBlocksWaitForEachOtherOnlyIfAllCanBeResident) {
  const char* body =
      "@!%first ret; red.add.u32 [%out], 1; mov.u32 %r1, %nctaid.x;\n"
      "spin: ld.volatile.u32 %r0, [%out]; setp.lt.u32 %p, %r0, %r1; @%p bra spin;";
  EXPECT_EQ(first_word(probe_of(body, 1024, 132)), 132);
  EXPECT_THAT(report_of(probe_of(body, 1024, 400)), HasSubstr("hangs in an endless loop at k.cu:2"));
}

}  // namespace
}  // namespace fp4check::testing
