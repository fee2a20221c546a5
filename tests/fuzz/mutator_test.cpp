#include "fuzz/mutator.hpp"

#include <gmock/gmock.h>

#include <set>

#include "base/errors.hpp"
#include "fuzz/budget.hpp"
#include "fuzz/input_file.hpp"
#include "harness/contract/breaches.hpp"

namespace fp4check::fuzz {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Long chains of mutations, as a hunt makes them.
std::vector<Input> wander(const Contract& contract, const Stream& stream, int count) {
  Mutator mutator(contract, stream, 0, 1 << 14);
  std::vector<Input> inputs{mutator.fresh()};
  while (std::ssize(inputs) < count) {
    Rng& rng = mutator.rng();
    const Comparison hint{static_cast<double>(rng.between(-4, 70)), static_cast<double>(rng.between(-4, 300)), 0,
                          rng.one_in(8)};
    Input next = rng.one_in(40) ? mutator.fresh() : mutator.mutate(inputs.back(), rng.one_in(2) ? &hint : nullptr);
    if (cost_of(next) < 1 << 18) inputs.push_back(std::move(next));
  }
  return inputs;
}

class UnderContract : public ::testing::TestWithParam<std::string> {
 protected:
  Contract contract = GetParam() == "contest" ? contest_contract() : parse_contract(GetParam(), "test");
};

TEST_P(UnderContract, EveryMutatedCallStaysInside) {
  for (const Input& input : wander(contract, {}, 2500)) {
    ASSERT_TRUE(is_inside(input, contract)) << to_text({0, {input}});
    for (const Case& sequence : make_cases(input, contract)) {
      for (const Call& call : sequence.calls)
        ASSERT_THAT(breaches(call, contract), ::testing::IsEmpty()) << to_text({0, {input}});
    }
  }
}

TEST_P(UnderContract, InputsMakeTheSameCasesAfterBeingStored) {
  const InputFile file{7, wander(contract, {}, 300)};
  const InputFile copy = parse_input_file(to_text(file), "file");
  ASSERT_EQ(copy.drawn, 7);
  ASSERT_EQ(copy.inputs.size(), file.inputs.size());
  for (std::size_t i = 0; i < file.inputs.size(); ++i)
    ASSERT_TRUE(make_cases(copy.inputs[i], contract) == make_cases(file.inputs[i], contract))
        << to_text({0, {file.inputs[i]}});
}

INSTANTIATE_TEST_SUITE_P(
    Fuzz, UnderContract,
    ::testing::Values("", "contest", "layouts = ['padded']\nalignment = 16\nmax_scale = 6\nalpha = false",
                      "k_multiple = 48\nmax_k = 500\nmax_l = 1\nnan_scales = true\nsigned_scales = true\n"
                      "layouts = ['dense', 'permuted']\nscale_layouts = ['8x4']\nscale_padding = 'zero'"),
    [](const auto& test) { return std::to_string(test.index); });

TEST(Streams, AreRepeatableAndShareNoValueSeed) {
  const Contract contract;
  std::set<std::uint64_t> taken;
  for (const Stream& stream :
       {Stream{1, {0, 3}, 0}, Stream{1, {1, 3}, 0}, Stream{1, {2, 3}, 0}, Stream{1, {0, 3}, 1}}) {
    const std::vector<Input> inputs = wander(contract, stream, 200);
    EXPECT_EQ(to_text({0, inputs}), to_text({0, wander(contract, stream, 200)}));
    std::set<std::uint64_t> residues;
    for (const Input& input : inputs) {
      for (const Step& step : input.steps) residues.insert(step.recipe.values.seed % (3 * kMostJobs));
    }
    ASSERT_EQ(residues.size(), 1);
    EXPECT_TRUE(taken.insert(*residues.begin()).second);
  }
}

TEST(Hints, LeadToTheRemainderThatWasAskedFor) {
  const Contract contract;
  Rng rng(1);
  int reached = 0;
  for (int attempt = 0; attempt < 100; ++attempt) {
    Step step{{.shape = {3, 1001, 2}}};
    follow_hint(step, {1001 % 192, 77}, contract, rng);
    reached += step.recipe.shape.k % 192 == 77 ? 1 : 0;
  }
  EXPECT_GT(reached, 4);  // By chance it would be one in 192.
}

TEST(Budget, GivesLargeInputsTheirTurnAndNoMore) {
  Budget budget(1000, 1 << 20);
  int large = 0;
  for (int turn = 0; turn < 100000; ++turn) {
    budget.earn();
    ASSERT_TRUE(budget.spend(1000));
    ASSERT_FALSE(budget.spend((1 << 20) + 1));
    large += budget.spend(1000000) ? 1 : 0;
  }
  EXPECT_EQ(large, 12);
}

TEST(InputFile, NamesWhatIsWrongWithIt) {
  const std::string text = to_text({0, wander({}, {}, 2)});
  EXPECT_THAT([&] { (void)parse_input_file(text.substr(0, 200), "in.json"); },
              ThrowsMessage<InputError>(HasSubstr("in.json: this corpus file is damaged")));
  EXPECT_THAT([] { (void)parse_input_file(R"({"fp4check_inputs": 3})", "in.json"); },
              ThrowsMessage<InputError>(HasSubstr("upgrade fp4check")));
}

}  // namespace
}  // namespace fp4check::fuzz
