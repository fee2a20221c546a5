// Clusters, tensor maps, tcgen05 and wgmma, on small pieces of PTX with worked answers. Each has a faulty twin.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>
#include <cstring>
#include <numeric>

#include "tests/ptx/emulator/instructions/warp_probe.hpp"
#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {
namespace {

struct Unit {
  const char *name, *body;  // With a question mark for the part in which the twins differ.
  const char* sound;
  std::uint32_t answer;  // What the last thread of the last block has in %r0 at the end.
  const char *faulty, *report;
  unsigned blocks = 1;  // Of one cluster.
};

void PrintTo(const Unit& unit, std::ostream* stream) { *stream << unit.name; }

// Blocks have 128 threads, and both their mbarriers expect one arrival. Byte i of `in` is i modulo 256.
Probe probe_of(std::string body, const char* part, unsigned blocks) {
  body.replace(body.find('?'), 1, part);
  Probe probe{R"(.version 8.8
.target sm_100a
.address_size 64
.file 1 "k.cu"
.entry probe(.param .u64 in, .param .u64 out) {
.reg .b32 %t, %b, %tm, %lanes, %r<8>;
.reg .b64 %in, %out, %d, %x;
.reg .b128 %answer;
.reg .pred %first, %low, %lead, %boss, %p;
.shared .align 1024 .b8 tile[4096];
.shared .align 128 .b8 map[128];
.shared .align 16 .b32 slot[4];
.shared .align 8 .b64 flag[2];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
setp.eq.u32 %first, %t, 0; setp.lt.u32 %low, %t, 32; setp.eq.u32 %lead, %b, 0; and.pred %boss, %first, %lead;
@%first mbarrier.init.shared.b64 [flag], 1; @%first mbarrier.init.shared.b64 [flag+8], 1;
barrier.cluster.arrive; barrier.cluster.wait;
)" + with_line_numbers(body) +
                  "setp.eq.u32 %p, %t, 127; mad.wide.u32 %x, %b, 4, %out; @%p st.u32 [%x], %r0; }",
              blocks, 128, std::vector<std::uint8_t>(1024), 256};
  std::iota(probe.input.begin(), probe.input.end(), 0);
  probe.cluster = blocks;
  return probe;
}

std::vector<std::uint32_t> words_of(const Probe& probe) {
  std::vector<std::uint32_t> words(probe.blocks);
  std::memcpy(words.data(), emulate(probe).data(), 4 * words.size());
  return words;
}

constexpr std::uint32_t word_of(float number) { return std::bit_cast<std::uint32_t>(number); }

// clang-format off
#define MEET "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
#define EXPECT_BYTES(count) "@%first mbarrier.arrive.expect_tx.shared.b64 _, [flag], " #count ";"
#define AWAIT "{ spin: mbarrier.try_wait.parity.shared.b64 %p, [flag], 0; @!%p bra spin; }"
#define BY_MBARRIER ".shared::cluster.global.mbarrier::complete_tx::bytes"
// Six rows of 32 bytes, 64 apart, in boxes of eight rows with a swizzle of 32. It ends at `out` + 128.
#define SET(field, operands) "@%first tensormap.replace.tile." field " [map], " operands ";"
#define MAP_OF_IN_AS(type, width)                                                                                      \
  "mad.lo.u32 %r1, %t, 4, map; @%low st.shared.u32 [%r1], 0; bar.sync 0;"                                      \
  SET("global_address.shared::cta.b1024.b64", "%in") SET("rank.shared::cta.b1024.b32", "1")                   \
  SET("elemtype.shared::cta.b1024.b32", type) SET("swizzle_mode.shared::cta.b1024.b32", "1")                   \
  SET("box_dim.shared::cta.b1024.b32", "0, " width) SET("box_dim.shared::cta.b1024.b32", "1, 8")                  \
  SET("global_dim.shared::cta.b1024.b32", "0, " width) SET("global_dim.shared::cta.b1024.b32", "1, 6")            \
  SET("global_stride.shared::cta.b1024.b64", "0, 64")                                                          \
  "add.u64 %d, %out, 128; @%low tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync." \
  "aligned [%d], [map], 128; fence.proxy.tensormap::generic.acquire.gpu [%d], 128; prefetch.tensormap [%d];"
#define MAP_OF_IN MAP_OF_IN_AS("0", "32")
#define LOAD_BOX EXPECT_BYTES(256) "@%first cp.async.bulk.tensor.2d" BY_MBARRIER " [tile], [%d, {0, 0}], [flag];"
// Fills the tile with a word, and makes %d its descriptor. With offsets of zero, all rows lie in its first 128 bytes.
#define FILL(word) "mad.lo.u32 %r1, %t, 4, tile; st.shared.u32 [%r1], " #word ";"
#define PUBLISH "fence.proxy.async; bar.sync 0;"
#define DESCRIBE(more) "mov.u32 %r1, tile; bfe.u32 %r1, %r1, 4, 14; cvt.u64.u32 %d, %r1; or.b64 %d, %d, " #more ";"
#define ALLOCATE(group)                                                                                     \
  "@%low tcgen05.alloc.cta_group::" #group ".sync.aligned.shared::cta.b32 [slot], 64;"                     \
  "@%low tcgen05.relinquish_alloc_permit.cta_group::" #group ".sync.aligned; tcgen05.fence::before_thread_sync;" \
  "bar.sync 0; ld.shared.u32 %tm, [slot]; shr.u32 %lanes, %t, 5; mad.lo.u32 %lanes, %lanes, 0x200000, %tm;"
#define FREE(group) "tcgen05.wait::ld.sync.aligned;" MEET "@%low tcgen05.dealloc.cta_group::" #group ".sync.aligned.b32 %tm, 64;"
#define COMMIT "@%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [flag];"
#define READ_SUM "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%lanes];"
#define AWAIT_STORES "tcgen05.wait::st.sync.aligned;"
// Lane l of tensor memory gets 256 * l + c in column c, for the first eight.
#define NUMBER_CELLS                                                                                         \
  ALLOCATE(1) "shl.b32 %r0, %t, 8; add.u32 %r1, %r0, 1; add.u32 %r2, %r0, 2; add.u32 %r3, %r0, 3;"          \
  "add.u32 %r4, %r0, 4; add.u32 %r5, %r0, 5; add.u32 %r6, %r0, 6; add.u32 %r7, %r0, 7;"                     \
  "tcgen05.st.sync.aligned.32x32b.x8.b32 [%lanes], {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7};"
// Every row has this word of scales, in column 32.
#define SCALED(values, scales, kind)                                                                          \
  ALLOCATE(1) FILL(values) DESCRIBE(0x400000000000)                                                          \
  "mov.u32 %r1, " #scales "; add.u32 %r2, %lanes, 32; tcgen05.st.sync.aligned.32x32b.x4.b32 [%r2], {%r1, %r1, %r1, %r1};" \
  AWAIT_STORES PUBLISH "add.u32 %r2, %tm, 32;\n@%first tcgen05.mma.cta_group::1." kind                       \
  " [%tm], %d, %d, ?, [%r2], [%r2], 0;" COMMIT AWAIT READ_SUM FREE(1)
// Row r of the tile's first 128 holds the word r throughout.
#define COPY(form)                                                                                             \
  ALLOCATE(1) "mad.lo.u32 %r1, %t, 16, tile; st.shared.v4.u32 [%r1], {%t, %t, %t, %t};" DESCRIBE(0x400800000000) \
  PUBLISH "\n@%first tcgen05.cp.cta_group::1." form " [%tm], %d;\n?" READ_SUM FREE(1)
#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, %d, %d, 0, 1, -1, 0, 0;"
#define ONES FILL(0x3C003C00) DESCRIBE(0)
#define WG_FENCE "wgmma.fence.sync.aligned;"
#define WG_COMMIT "wgmma.commit_group.sync.aligned;"
#define WG_WAIT "wgmma.wait_group.sync.aligned 0;"

const std::vector<Unit> kUnits{
    {"memory_of_another_block", "add.u32 %r1, %b, 5; @%first st.shared.u32 [slot], %r1;" MEET
     "mapa.shared::cluster.u32 %r2, slot, 0;\nld.shared::cluster.u32 %r0, [%r2];"
     "getctarank.shared::cluster.u32 %r3, %r2; add.u32 %r0, %r0, %r3;?", MEET, 5,
     "@%lead ret; mov.u32 %r4, 0; w: add.u32 %r4, %r4, 1; ld.volatile.shared::cluster.u32 %r0, [%r2]; "
     "setp.lt.u32 %p, %r4, 999; @%p bra w;", "shared memory of a block that has ended", 2},
    {"global_memory_of_another_block", "@%boss st.global.u32 [%in], 7;\n?barrier.cluster.wait;\nld.global.u32 %r0, [%in];",
     "barrier.cluster.arrive;", 7, "barrier.cluster.arrive.relaxed;", "a race.*k.cu:1.*k.cu:3", 2},
    {"restricted_fences", "add.u32 %r1, %b, 5; @%first st.shared.u32 [slot], %r1;\n? barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
     "fence.acquire.sync_restrict::shared::cluster.cluster; mapa.shared::cluster.u32 %r2, slot, 0;\nld.shared::cluster.u32 %r0, [%r2];" MEET,
     "fence.release.sync_restrict::shared::cta.cluster;", 5, "", "a race.*k.cu:1.*k.cu:3", 2},
    {"fence_before_a_relaxed_arrival", "@%boss st.global.u32 [%in], 7;\n? barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
     "\nld.global.u32 %r0, [%in];", "fence.acq_rel.cluster;", 7, "", "a race.*k.cu:1.*k.cu:3", 2},
    // Only the first thread of the first block arrives, and it vouches for the others once they have met it.
    {"global_memory_through_an_mbarrier", "setp.eq.and.u32 %p, %t, 64, %lead; @%p st.global.u32 [%in], 7;\n?"
     "mapa.shared::cluster.u32 %r1, flag, 1; @%boss mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r1];"
     "@%lead ret;" AWAIT "\nld.global.u32 %r0, [%in];", "bar.sync 0;", 7, "", "a race.*k.cu:1.*k.cu:3|a race.*k.cu:3.*k.cu:1", 2},
    {"unused_mbarrier", "@%first mbarrier.init.shared.b64 [flag], 0; bar.sync 0; mov.u32 %r0, 3;\n?", "", 3, AWAIT,
     "count is out of range at k.cu:2"},
    {"asynchronous_store", "mapa.u32 %r1, slot, 1; mapa.u32 %r2, flag, 1;"
     "@%boss st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.u32 [%r1], {3, 9}, [%r2];" MEET
     "@%lead ret;" EXPECT_BYTES(8) "?\nld.shared.u32 %r0, [slot+4];", AWAIT, 9, "", "copy of k.cu:1 has ended.* k.cu:2", 2},
    {"multicast", EXPECT_BYTES(16) "@%boss cp.async.bulk" BY_MBARRIER ".multicast::cluster [tile], [%in], 16, [flag], ?;"
     AWAIT "ld.shared.u32 %r0, [tile+4];" MEET, "3", 0x07060504, "7", "names a block that its cluster lacks", 2},
    // Row 4 begins at byte 128, so its halves are swapped.
    {"swizzled_box", MAP_OF_IN LOAD_BOX "?\nld.shared.u8 %r0, [tile+129];", AWAIT, (4 * 64 + 17) % 256,
     "bar.sync 0;", "copy of k.cu:1 has ended.* k.cu:2"},
    {"box_past_the_tensor", MAP_OF_IN "cp.async.bulk.prefetch.tensor.2d.L2.global [%d, {0, 0}];?" AWAIT
     "ld.shared.u32 %r0, [tile+192];", LOAD_BOX, 0,
     "@%first cp.async.bulk.tensor.1d" BY_MBARRIER " [tile], [%d, {0}], [flag];", "another rank than its map"},
    {"stored_box", MAP_OF_IN FILL(%t) "? bar.sync 0;\n"
     "@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d, {0, 0}], [tile]; cp.async.bulk.commit_group;"
     "cp.async.bulk.wait_group 0; bar.sync 0; ld.global.u32 %r0, [%in+320];", "fence.proxy.async;", 5 * 8 + 4,
     "", "no fence.proxy.async between"},
    // Word 0 of `in` is 0x03020100, and both blocks add 7 to it.
    {"reducing_copy", FILL(7) PUBLISH "\n@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%in], [tile], 32;"
     "cp.async.bulk.commit_group; cp.async.bulk.wait_group? 0;\n" MEET "ld.global.u32 %r0, [%in];", "", 0x0302010E,
     ".read", "a race.*k.cu:2.*k.cu:3", 2},
    // As fp16, 0x0100 and 0x0302 are subnormal, so the sums are those of the bits.
    {"reducing_box", MAP_OF_IN_AS("6", "16") FILL(0x00010002) "? bar.sync 0;\n"
     "@%first cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group [%d, {0, 0}], [tile];"
     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0; ld.global.u32 %r0, [%in];",
     "fence.proxy.async;", 0x03030102, "", "no fence.proxy.async between"},
    // The last thread is lane 31 of the warp whose lanes of tensor memory begin at 96.
    {"shape_16x64b", NUMBER_CELLS "?\ntcgen05.ld.sync.aligned.16x64b.x2.b32 {%r1, %r0}, [%lanes];" FREE(1),
     AWAIT_STORES, (96 + 15) * 256 + 3, "", "before tcgen05.wait::st, a thread reads it at k.cu:2"},
    {"shape_16x128b", NUMBER_CELLS AWAIT_STORES "tcgen05.ld.sync.aligned.16x128b.x2.b32 {%r1, %r2, %r0, %r3}, [?];" FREE(1),
     "%tm", (96 + 7) * 256 + 7, "0x400000", "lanes of tensor memory that are another's"},
    {"shape_16x256b", NUMBER_CELLS AWAIT_STORES "tcgen05.ld.sync.aligned.16x256b.x1.b32 {%r1, %r2, %r0, %r3}, [%lanes];?",
     FREE(1), (96 + 15) * 256 + 6, "", "has not freed the tensor memory"},
    {"load_in_flight", NUMBER_CELLS AWAIT_STORES FILL(0) DESCRIBE(0x400000000000) PUBLISH "\n" READ_SUM "?\n"
     "barrier.cluster.arrive; barrier.cluster.wait; @%first tcgen05.cp.cta_group::1.128x128b [%tm], %d;" COMMIT AWAIT
     FREE(1), "tcgen05.wait::ld.sync.aligned;", 127 * 256, "", "k.cu:2, and before tcgen05.wait::ld"},
    {"copy_of_all_rows", COPY("128x256b"), COMMIT AWAIT, 127, COMMIT "bar.sync 0;", "k.cu:2, and before it has awaited a commit"},
    {"copy_to_neighbours", COPY("64x128b.warpx2::01_23"), COMMIT AWAIT, 63, AWAIT, "hangs"},
    {"copy_to_all_quarters", COPY("32x128b.warpx4"), COMMIT AWAIT, 31, "bar.sync 0;", "awaited a commit"},
    // The second 512 bytes of the tile are still being filled, and only the copy that starts before them may read them.
    {"scales_from_the_middle_of_a_tile", ALLOCATE(1) FILL(7) DESCRIBE(0x400800000000) PUBLISH
     "\n@%first cp.async.bulk" BY_MBARRIER " [tile+512], [%in], 512, [flag+8];"
     "\nadd.u64 %d, %d, ?; @%first tcgen05.cp.cta_group::1.32x128b.warpx4 [%tm], %d;" COMMIT AWAIT READ_SUM FREE(1),
     "16", 0xF3F2F1F0, "32", "asynchronous copy of k.cu:2 .* k.cu:3"},
    {"halves", ALLOCATE(1) FILL(0x40003C00) DESCRIBE(0x400000000000) "?\n"
     "@%first tcgen05.mma.cta_group::1.kind::f16 [%tm], %d, %d, 0x08020010, 0;" COMMIT AWAIT READ_SUM FREE(1),
     PUBLISH, word_of(8 * (1 + 4)), "bar.sync 0;", "no fence.proxy.async between, a tensor core reads it at k.cu:2"},
    // The scales are 1, 2, 4 and 8.
    {"mxfp8", SCALED(0x38383838, 0x8281807F, "kind::mxf8f6f4.block_scale"), "0x68820010", word_of(32 * 8 * 2),
     "0x68020010", "UE4M3 scales on blocks of 32"},
    {"mxfp4", SCALED(0x22222222, 0x8281807F, "kind::mxf4.block_scale"), "0x48820480", word_of(32 * (4 * 1 + 8 * 2)),
     "0x28820480", "a scale id that its block size forbids"},
    {"nvfp4", SCALED(0x22222222, 0x50484038, "kind::mxf4nvf4.block_scale.block16"), "0x08020480",
     word_of(16 * (1 + 4 + 16 + 64)), "0x04020480", "an M that the instruction lacks"},
    // Each block gives its own rows, and half the columns: ones in the first and twos in the second.
    {"pair", ALLOCATE(2) "mad.lo.u32 %r3, %b, 0x04000400, 0x3C003C00;" FILL(%r3) DESCRIBE(0x400000000000) PUBLISH MEET
     "@%boss tcgen05.mma.cta_group::2.kind::f16 [%tm], %d, %d, 0x10040010, 0;"
     "@%boss tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [flag], ?;"
     AWAIT READ_SUM FREE(2), "3", word_of(16 * 2 * 1), "1", "hangs", 2},
    {"wgmma_without_a_fence", ONES PUBLISH "?\n" WGMMA WG_COMMIT WG_WAIT, WG_FENCE, word_of(-16), "",
     "no wgmma.fence comes before the first wgmma at k.cu:2"},
    {"wgmma_without_a_commit", ONES PUBLISH WG_FENCE "\n" WGMMA "\n?" WG_WAIT, WG_COMMIT, word_of(-16), "",
     "no wgmma.commit_group has covered a wgmma at k.cu:2"},
    {"wgmma_still_reading", ONES PUBLISH WG_FENCE "\n" WGMMA WG_COMMIT "\nwgmma.wait_group.sync.aligned ?; bar.sync 0;"
     "st.shared.u32 [tile], 0;", "0", word_of(-16), "1", "a tensor core reads shared memory at k.cu:2"},
    {"wgmma_on_registers", FILL(0x02020202) DESCRIBE(0) "?" WG_FENCE "mov.u32 %r4, 0xFFFFFFFD;"
     "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8 {%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4}, %d, 0;" WG_COMMIT WG_WAIT,
     PUBLISH, 0U - 8 * 2 * (3 + 1 + 1 + 1), "bar.sync 0;", "no fence.proxy.async between"},
};
// clang-format on

// Each block gives the number of the cluster that it cancels, or else 9.
Probe cancelling(unsigned blocks) {
  Probe probe = probe_of(
      EXPECT_BYTES(
          16) "@%first clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [slot], [flag];" AWAIT
              "ld.shared.b128 %answer, [slot]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p, %answer; "
              "mov.u32 %r0, 9;"
              "@%p clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%r0, %r1, %r2, _}, %answer;"
              "@%p clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 %r1, %answer; @%p add.u32 %r0, %r0, "
              "%r1;?",
      "", 1);
  probe.blocks = blocks;
  return probe;
}

class AsyncUnit : public ::testing::TestWithParam<Unit> {};

TEST_P(AsyncUnit, GivesItsAnswerAndItsTwinIsReported) {
  const Unit& unit = GetParam();
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    Probe sound = probe_of(unit.body, unit.sound, unit.blocks);
    Probe faulty = probe_of(unit.body, unit.faulty, unit.blocks);
    sound.seed = faulty.seed = seed;
    EXPECT_EQ(words_of(sound).back(), unit.answer);
    EXPECT_THAT(report_of(faulty), ::testing::ContainsRegex(unit.report));
  }
}

INSTANTIATE_TEST_SUITE_P(Emulator, AsyncUnit, ::testing::ValuesIn(kUnits), ::testing::PrintToStringParamName());

TEST(ClusterLaunchControl, CancelsTheNextClusterUnderSomeSeedsAndNoneUnderOthers) {
  Probe probe = cancelling(5);
  EXPECT_THAT(words_of(probe), ::testing::Each(9));
  probe.seed = 2;
  EXPECT_THAT(words_of(probe), ::testing::ElementsAre(1, 0, 3, 0, 9));
}

}  // namespace

std::vector<std::string> async_unit_modules() {
  std::vector<std::string> modules{cancelling(1).ptx};
  for (const Unit& unit : kUnits) modules.push_back(probe_of(unit.body, unit.sound, 1).ptx);
  return modules;
}

}  // namespace fp4check::testing
