// What every row of the table of contract keys has to keep to, so that a new row is tested as soon as it is written.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/files.hpp"
#include "harness/contract/breaches.hpp"
#include "harness/contract/keys.hpp"
#include "properties/cases/plan.hpp"
#include "tests/support/checkout.hpp"

namespace fp4check::testing {
namespace {

Contract narrowest_contract() {
  Contract contract{.m_multiple = 8, .k_multiple = 64};
  for (const ContractKey& key : contract_keys()) {
    if (key.narrow) key.narrow(contract);
  }
  return contract;
}

Call plain_call_of(const Shape& shape, const Contract& contract) {
  Call call = make_call({shape, {.output = contract.outputs.front()}, plain_placement(contract)}, contract);
  for (CodeMatrix* scales : {&call.problem.a.scales, &call.problem.b.scales}) scales->fill(kE4m3.one());
  return call;
}

TEST(ContractKeys, AreEachInTheManual) {
  const std::string manual = read_file(path_in_checkout("docs/contracts.md"), 1 << 20);
  for (const ContractKey& key : contract_keys())
    EXPECT_THAT(manual, ::testing::HasSubstr("`" + std::string(key.name) + "`"));
}

TEST(ContractKeys, AreReadBackAfterEachStepOfWidening) {
  Contract contract = narrowest_contract();
  const auto take_steps = [&contract](const auto& how) {
    if constexpr (requires { how.steps; }) {
      for (const ContractEdit& step : how.steps) {
        EXPECT_TRUE(parse_contract(to_toml(contract), "test") == contract) << to_toml(contract);
        step(contract);
      }
    }
  };
  for (const ContractKey& key : contract_keys()) std::visit(take_steps, key.widening);
  EXPECT_EQ(contract.accumulate, Accumulator::kExact);
  EXPECT_EQ(contract.layouts, Contract().layouts);
  EXPECT_EQ(contract.max_scale, Contract().max_scale);
}

TEST(ContractKeys, HaveAProbeThatBreachesThemAlone) {
  for (const ContractKey& key : contract_keys()) {
    if (!key.shapes_outside && key.edits_outside.empty()) continue;
    Contract contract{.m_multiple = 8, .k_multiple = 64, .max_n = 4, .n_multiple = 2};
    if (key.name == "sfa_layouts") contract.sfa_layouts = {Tiling::kLinear};
    if (key.name == "sfb_layouts") contract.sfb_layouts = {Tiling::kLinear};
    if (key.narrow) key.narrow(contract);
    const Shape usual = contract.smallest_shape();
    ASSERT_THAT(breaches(plain_call_of(usual, contract), contract), ::testing::IsEmpty()) << key.name;
    std::vector<Call> probes(key.edits_outside.size(), plain_call_of(usual, contract));
    for (std::size_t i = 0; i < probes.size(); ++i) key.edits_outside[i](probes[i], contract);
    if (key.shapes_outside) probes.push_back(plain_call_of(key.shapes_outside(usual, contract).front(), contract));
    const auto breaches_it_alone = [&](const Call& call) { return breaches(call, contract) == std::vector{key.name}; };
    EXPECT_TRUE(std::ranges::any_of(probes, breaches_it_alone)) << key.name;
  }
}

TEST(ContractKeys, AreListedInAFixedOrderWhenBreached) {
  Call call = plain_call_of({9, 65, 2}, Contract());
  call.problem.alpha = 2;
  call.placement[Role::kA].row_gap = 1;
  call.launch = Launch::kGraph;
  Contract contract = narrowest_contract();
  EXPECT_THAT(breaches(call, contract), ::testing::ElementsAre("m_multiple", "k_multiple", "max_m", "max_k", "max_l",
                                                               "layouts", "alignment", "alpha", "streams"));
  contract.shapes = {call.problem.shape};
  EXPECT_THAT(breaches(call, contract), ::testing::ElementsAre("layouts", "alignment", "alpha", "streams"));
}

}  // namespace
}  // namespace fp4check::testing
