// Tensor copies, and what the blocks of a cluster do to each other's shared memory.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "tests/ptx/emulator/hopper/probes.hpp"

namespace fp4check::testing {
namespace {

constexpr unsigned kCopyThreads = 128, kSharedBytes = 16 * kCopyThreads, kTensorBytes = 1 << 15;

// It gives up in the end, so that a wrong count of bytes cannot hang the card.
constexpr const char* kAwait = R"(mov.u32 %r0, 0;
spin: mbarrier.test_wait.parity.shared.b64 %p, [flag], 0; add.u32 %r0, %r0, 1;
setp.lt.and.u32 %p, %r0, 1000000, !%p; @%p bra spin;
)";
constexpr const char* kMeet = "barrier.cluster.arrive; barrier.cluster.wait;\n";
constexpr const char* kOnMbarrier = ".mbarrier::complete_tx::bytes";

std::string expect_bytes(unsigned count) {
  return fmt::format("@%first mbarrier.arrive.expect_tx.shared.b64 _, [flag], {};\n{}", count, kMeet);
}

// The body finds random bytes in each block's `tile`, with %own the address of a thread's 16, and `flag`, an mbarrier
// for one arrival. The tiles are the result, unless the tensor is.
NamedProbe on_tiles(std::string name, unsigned blocks, const std::string& body,
                    const std::optional<ProbeTensor>& tensor = {}) {
  std::string ptx = kHopperModuleStart + fmt::format(R"(.reqnctapercluster {0}
{{
.reg .b32 %t, %b, %own, %r<8>;
.reg .b64 %in, %out, %x;
.reg .pred %first, %boss, %p;
.shared .align 1024 .b8 tile[{1}];
.shared .align 8 .b64 flag;
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %cluster_ctarank;
mov.u32 %own, tile; mad.lo.u32 %own, %t, 16, %own; setp.eq.u32 %first, %t, 0; setp.eq.and.u32 %boss, %b, 0, %first;
mad.lo.u32 %r7, %b, {2}, %t; mad.wide.u32 %x, %r7, 16, %in;
ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%x+{3}]; st.shared.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};
@%first mbarrier.init.shared.b64 [flag], 1; fence.proxy.async;
)",
                                                     blocks, kSharedBytes, kCopyThreads, kTensorBytes / 2);
  if (tensor) ptx += "fence.proxy.tensormap::generic.acquire.sys [%in], 128;\n";
  ptx += kMeet + body + kMeet;
  const bool gives_tiles = !tensor || !tensor->is_output;
  if (gives_tiles) {
    ptx +=
        "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%own]; mad.wide.u32 %x, %r7, 16, %out;"
        "st.global.v4.b32 [%x], {%r0, %r1, %r2, %r3};\n";
  }
  Probe probe{.ptx = ptx + "ret;\n}\n",
              .blocks = blocks,
              .threads = kCopyThreads,
              .input = std::vector<std::uint8_t>(ProbeTensor::kStart + kTensorBytes),
              .output_bytes = gives_tiles ? blocks * kSharedBytes : kTensorBytes,
              .cluster = blocks,
              .tensor = tensor};
  std::ranges::generate(probe.input, std::mt19937(1));  // NOLINT(bugprone-random-generator-seed)
  return {std::move(name), std::move(probe)};
}

struct MapType {
  const char* name;
  unsigned number, bytes;
};

constexpr MapType kBytes{"u8", 0, 1}, kLongs{"u64", 4, 8}, kHalves{"f16", 6, 2}, kFloats{"f32", 7, 4};

struct Box {
  MapType type;
  unsigned rank, swizzle;
  int start;  // On the first axis, in 16 bytes. A negative one starts before the second axis too.
  bool fills_with_nan = false;

  // Rows of 144 bytes with gaps between them. Every box passes the end of the further axes.
  ProbeTensor tensor() const {
    ProbeTensor tensor{type.number, swizzle, fills_with_nan, false, {144 / type.bytes}, {}, {}};
    tensor.box.push_back((swizzle == 0 ? 48 : 16 << swizzle) / type.bytes);
    for (unsigned axis = 1; axis < rank; ++axis) {
      tensor.strides.push_back(axis == 1 ? 176 : tensor.strides.back() * tensor.sizes.back() + 16);
      tensor.box.push_back(rank == 2 ? 12 : 2);
      tensor.sizes.push_back(tensor.box.back() + (rank == 2 ? 1 : 0));
    }
    return tensor;
  }
  unsigned bytes() const {
    const std::vector<std::uint32_t> sides = tensor().box;
    return std::accumulate(sides.begin(), sides.end(), type.bytes, std::multiplies());
  }
  std::string coordinates() const {
    std::vector<int> all(rank, rank == 2 ? 3 : 0);
    all.back() += rank > 2 ? 1 : 0;
    all[0] = start * 16 / static_cast<int>(type.bytes);
    if (start < 0 && rank > 1) all[1] = -1;
    return fmt::format("[%in, {{{}}}]", fmt::join(all, ", "));
  }
  std::string name() const {
    return fmt::format("{} {} swizzle {}{}", type.name, coordinates(), swizzle, fills_with_nan ? " NaN" : "");
  }
};

NamedProbe tensor_load(const Box& box, unsigned blocks) {
  const bool is_multicast = blocks > 1;
  const std::string copy =
      fmt::format("@%boss cp.async.bulk.tensor.{}d.shared::cluster.global{}{} [tile], {}, [flag]{};\n", box.rank,
                  kOnMbarrier, is_multicast ? ".multicast::cluster" : "", box.coordinates(), is_multicast ? ", 3" : "");
  return on_tiles((is_multicast ? "multicast of " : "load of ") + box.name(), blocks,
                  expect_bytes(box.bytes()) + copy + kAwait, box.tensor());
}

NamedProbe tensor_store(const Box& box) {
  ProbeTensor tensor = box.tensor();
  tensor.is_output = true;
  return on_tiles("store of " + box.name(), 1,
                  fmt::format("@%first cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, [tile];"
                              "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n",
                              box.rank, box.coordinates()),
                  tensor);
}

// `out` first gets the tile's second half, and then the first is combined into it.
void add_reductions(std::vector<NamedProbe>& probes) {
  const auto in_turn = [](const std::string& store, const std::string& reduce) {
    constexpr const char* kFinish = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n";
    return fmt::format("@%first cp.async.bulk{0};{2}@%first cp.reduce.async.bulk{1};{2}", store, reduce, kFinish);
  };
  const std::string to_global = ".global.shared::cta.bulk_group";
  for (const char* form : {"add.f32", "add.noftz.f16", "add.noftz.bf16", "max.f16", "min.s32", "inc.u32", "xor.b64"}) {
    probes.push_back(on_tiles(
        fmt::format("cp.reduce.async.bulk {}", form), 1,
        in_turn(to_global + " [%out], [tile+1024], 1024", fmt::format("{}.{} [%out], [tile], 1024", to_global, form)),
        ProbeTensor{.is_output = true, .sizes = {16}, .box = {16}}));
  }
  for (const Box& box : {Box{kHalves, 2, 2, 1}, Box{kFloats, 2, 0, 1}}) {
    ProbeTensor tensor = box.tensor();
    tensor.is_output = true;
    probes.push_back(
        on_tiles("sum into " + box.name(), 1,
                 in_turn(fmt::format(".tensor.2d{} {}, [tile+1024]", to_global, box.coordinates()),
                         fmt::format(".tensor.2d.global.shared::cta.add.bulk_group {}, [tile]", box.coordinates())),
                 tensor));
  }
}

void add_tensor_copies(std::vector<NamedProbe>& probes) {
  std::vector<Box> boxes{{kLongs, 3, 2, 1}, {kHalves, 2, 3, 2, true}, {kFloats, 2, 0, 7, true}};
  for (unsigned swizzle = 0; swizzle < 4; ++swizzle) boxes.push_back({kBytes, 2, swizzle, 8});
  for (const unsigned rank : {1, 3, 4, 5}) boxes.push_back({kHalves, rank, rank == 1 ? 0U : 3U, 7});
  for (Box box : boxes) {
    probes.push_back(tensor_load(box, 1));
    if (!box.fills_with_nan) probes.push_back(tensor_store(box));
    box.start = -1;
    probes.push_back(tensor_load(box, 1));
  }
  probes.push_back(tensor_load({kHalves, 2, 3, 1}, 2));
}

// %r4 is a thread's 16 bytes in the next block, and %r5 that block's mbarrier.
void add_cluster_accesses(std::vector<NamedProbe>& probes) {
  const auto add = [&](const char* name, const std::string& body) {
    probes.push_back(on_tiles(name, 4,
                              "add.u32 %r6, %b, 1; and.b32 %r6, %r6, 3; mapa.shared::cluster.u32 %r4, %own, %r6;"
                              "mov.u32 %r5, flag; mapa.shared::cluster.u32 %r5, %r5, %r6;\n" +
                                  body));
  };
  add("ld.shared::cluster", "ld.shared::cluster.u32 %r0, [%r4]; st.shared.u32 [%own+4], %r0;");
  add("st.shared::cluster", "getctarank.shared::cluster.u32 %r0, %r4; st.shared::cluster.v2.u32 [%r4], {%r0, %r1};");
  add("red.shared::cluster", "red.relaxed.cluster.shared::cluster.add.u32 [%r4], %r1;");
  add("st.async",
      expect_bytes(8 * kCopyThreads) +
          fmt::format("st.async.shared::cluster{}.v2.u32 [%r4], {{%r2, %r3}}, [%r5];\n{}", kOnMbarrier, kAwait));
  add("cp.async.bulk between blocks",
      expect_bytes(512) +
          fmt::format("@%first cp.async.bulk.shared::cluster.shared::cta{} [%r4], [tile+1024], 512, [%r5];\n{}",
                      kOnMbarrier, kAwait));
}

}  // namespace

std::vector<NamedProbe> copy_probes() {
  std::vector<NamedProbe> probes;
  add_tensor_copies(probes);
  add_reductions(probes);
  add_cluster_accesses(probes);
  return probes;
}

}  // namespace fp4check::testing
