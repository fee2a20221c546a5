#include <gmock/gmock.h>

#include "fuzz/dispatch.hpp"

namespace fp4check::fuzz {
namespace {

using Names = std::vector<std::string>;

std::vector<std::string> edges_from(const Shape& start, const Contract& contract, const LaunchProbe& probe) {
  std::vector<std::string> texts;
  for (const Edge& edge : find_edges({start, *probe(start)}, contract, probe)) {
    texts.push_back(to_string(edge.below.shape) + " " + edge.below.kernels[0] + " " + to_string(edge.above.shape) +
                    " " + edge.above.kernels[0]);
  }
  return texts;
}

TEST(Edges, AreFoundToOneStepFromFarAway) {
  int probes = 0;
  const LaunchProbe probe = [&probes](const Shape& shape) -> std::optional<Names> {
    ++probes;
    if (shape.elements() > 1 << 26) return std::nullopt;
    return Names{shape.k > 5000 ? "long" : (shape.m < 37 ? "few" : "plain")};
  };
  EXPECT_THAT(edges_from({500, 64, 1}, {}, probe),
              ::testing::ElementsAre("36x64x1 few 37x64x1 plain", "500x5000x1 plain 500x5001x1 long"));
  EXPECT_LT(probes, 80);
}

TEST(Edges, KeepToTheContract) {
  const Contract contract = contest_contract();
  const LaunchProbe probe = [&contract](const Shape& shape) -> std::optional<Names> {
    EXPECT_TRUE(contract.allows(shape));
    if (shape.l > 9) return std::nullopt;
    return Names{shape.m == 4096 && shape.k == 7168 ? "tuned" : "any"};
  };
  EXPECT_THAT(edges_from({4096, 7168, 8}, contract, probe),
              ::testing::ElementsAre("3968x7168x8 any 4096x7168x8 tuned", "4096x7168x8 tuned 4224x7168x8 any",
                                     "4096x7104x8 any 4096x7168x8 tuned", "4096x7168x8 tuned 4096x7232x8 any"));
}

TEST(Dispatch, SumsUpTheSizesThatReachAKernel) {
  Dispatch first;
  Dispatch second;
  first.add({256, 64, 1}, {"a", "b"});
  second.add({384, 64, 3}, {"a"});
  first.merge(second);
  const LaunchedShapes& reach = first.kernels.at("a");
  EXPECT_THAT((std::array{reach.calls, reach.m.least, reach.m.most, reach.m.multiple, reach.k.most}),
              ::testing::ElementsAre(2, 256, 384, 128, 64));
  EXPECT_EQ(first.kernels.at("b").calls, 1);
}

TEST(KernelNames, AreReadableAndComeOnce) {
  const Trace trace{{{"_ZN12_GLOBAL__N_14gemvILi8EEEvPFviEi"}, {"triton_kernel"}, {"triton_kernel"}}};
  EXPECT_THAT(KernelNames().of(trace), ::testing::ElementsAre("gemv<8>", "triton_kernel"));
}

}  // namespace
}  // namespace fp4check::fuzz
