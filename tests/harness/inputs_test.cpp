// Contracts, shapes and saved cases: what is read, and how bad ones are refused.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "harness/case_file.hpp"
#include "harness/contract/shape_text.hpp"
#include "properties/cases/plan.hpp"
#include "weights/safetensors.hpp"

namespace fp4check {
namespace {

using ::testing::HasSubstr;
using namespace std::string_view_literals;

template <typename Action>
std::string refusal_of(Action action) {
  try {
    (void)action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing was refused";
}

TEST(Contract, EmptyTextIsTheFullContract) { EXPECT_TRUE(parse_contract("", "test") == Contract()); }

TEST(Contract, SurvivesBeingPrinted) {
  Contract odd = contest_contract();
  odd.device = DeviceKind::kCpu;
  odd.max_k = 4096;
  odd.max_scale = 1.875;
  odd.nan_scales = true;
  odd.max_error = 2.5e-5;
  const Contract family = parse_contract(
      "operands = [['mxfp4', 'f16'], ['nvfp4', 'mxfp8']]\nmax_n = 32\nn_multiple = 8\nsfb_layouts = ['8x4']\n"
      "output_roundings = 2\nmin_scale = 0.015625\nscale_exponents = [-14, 15]\nshapes = [[3, 5, 7, 11]]",
      "test");
  for (const Contract& contract : {Contract(), contest_contract(), odd, family})
    EXPECT_TRUE(parse_contract(to_toml(contract), "test") == contract);
}

TEST(Contract, TakesTheNewerFormatOnlyForNewerKeys) {
  EXPECT_TRUE(to_toml(contest_contract()).starts_with("format = 1\n"));
  EXPECT_EQ(to_toml(contest_contract()).find("max_error"), std::string::npos);
  EXPECT_TRUE(to_toml({.max_error = 0.01}).starts_with("format = 2\n"));
  for (const char* text :
       {"max_n = 2", "accumulate = 'bf16'", "shapes = [[1, 1, 1, 2]]", "operands = ['mxfp4', 'f32']"})
    EXPECT_TRUE(to_toml(parse_contract(text, "test")).starts_with("format = 2\n")) << text;
}

TEST(Contract, HasTheContestsRuleOnlyWithItsPromisesAndRowLengths) {
  Contract contract = contest_contract();
  for (const Shape& shape : contract.shapes) EXPECT_TRUE(contract.has_contest_rule(shape));
  EXPECT_FALSE(contract.has_contest_rule({128, 65536, 1}));
  contract.m_multiple = 1;
  EXPECT_FALSE(contract.has_contest_rule(contract.shapes.front()));
}

TEST(Contract, AllowsTheScalesThatItsKeysName) {
  const auto count_allowed = [](std::string_view text) {
    const Contract contract = parse_contract(text, "test");
    int count = 0;
    for (int bits = 0; bits < 256; ++bits) count += contract.allows_scale(kE4m3, bits) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(count_allowed(""), 127);
  EXPECT_EQ(count_allowed("nan_scales = true"), 128);
  EXPECT_EQ(count_allowed("signed_scales = true"), 254);
  EXPECT_EQ(count_allowed("max_scale = 1\nsigned_scales = true\nnan_scales = true"), 2 * (0x38 + 2));
}

TEST(Contract, ReadsTheSameAsPeopleSaveIt) {
  const Contract clean = parse_contract("k_multiple = 64\noutputs = ['f16', 'f32']", "test");
  for (const std::string_view text : {"\xEF\xBB\xBFk_multiple = 64\r\n\r\noutputs = ['f16', 'f32']\r\n"sv,
                                      "K_Multiple = 64\rOUTPUTS = ['F32', 'F16 ', 'f32']"sv,
                                      "# caf\xE9\n\tk-multiple\xC2\xA0= 64.0\noutputs = ['f16', 'f32',]"sv}) {
    EXPECT_TRUE(parse_contract(text, "test") == clean) << text;
  }
  EXPECT_EQ(parse_contract("\xFF\xFEm\0a\0x\0_\0l\0=\0009\0"sv, "test").max_l, 9);
}

TEST(Contract, RefusalsNameTheLineAndTheMend) {
  const std::initializer_list<std::pair<const char*, const char*>> cases{
      {"\nk_mutliple = 2", "c.toml:2: k_mutliple is not a contract key; the nearest is k_multiple"},
      {"accumulate = 'half'", R"(choose from "bf16", "fp16", "fp32", "exact")"},
      {"operands = [['bf16', 'nvfp4']]", "the weights come first"},
      {"operands = [['nvfp4']]", "must list pairs of formats"},
      {"operands = [['nvfp4', 'fp8']]", R"("mxfp8")"},
      {"scale_exponents = [1, 40]", "from -127 to 0"},
      {"scale_exponents = 40", "two whole numbers"},
      {"min_scale = 2", "from 0 to 1"},
      {"output_roundings = 0", "from 1 to"},
      {"n_multiple = 8", "no shape is allowed"},
      {"alignment = 24", "power of two"},
      {"m_multiple = 0", "from 1 to"},
      {"k_multiple = 1.5", "whole number"},
      {"k_multiple = 6.4e21", "whole number"},
      {"max_m = inf", "whole number"},
      {"b_rows = nan", "whole number"},
      {"alpha = 'no'", "true or false"},
      {"layouts = []", "one or more"},
      {"shapes = [1, 2, 3]", "[m, k, l]"},
      {"shapes = [[1, 2097152, 1]]", "K from 1 to 1048576"},
      {"k_multiple = 64\nmax_k = 32", "no shape is allowed"},
      {"max_scale = nan", "from 1 to 448"},
      {"alpha = true\nALPHA = false", "twice"},
      {"format = 3", "upgrade"},
      {"max_error = 0", "above 0"},
      {"max_error = 5", "0.01 for 1%"},
      {"max_error = '1%'", "must be a number"},
      {"device cpu", "c.toml:1: this is not TOML"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT(refusal_of([&] { return parse_contract(text, "c.toml"); }), HasSubstr(message));
}

TEST(Contract, ADeeplyDottedKeyIsRefused) {
  const auto refusal_with = [](int dots) {
    std::string key = "a";
    for (int i = 0; i < dots; ++i) key += ".a";
    return refusal_of([&] { return parse_contract(key + " = 1", "c.toml"); });
  };
  EXPECT_THAT(refusal_with(4096), HasSubstr("a is not a contract key"));
  EXPECT_THAT(refusal_with(400'000), HasSubstr("c.toml: it has 400000 dots, and the limit is 4096"));
}

TEST(ShapeText, IsReadOrRefused) {
  EXPECT_EQ(parse_shape("128X256 x 3", "--shape"), (Shape{128, 256, 3}));
  EXPECT_EQ(parse_shape("1x2x3x4", "--shape"), (Shape{.m = 1, .k = 2, .l = 3, .n = 4}));
  for (const char* text : {"", "1x2", "1x2x3x4x5", "1xx3", "axbxc", "1.5x2x3"}) {
    EXPECT_THAT(refusal_of([&] { return parse_shape(text, "--shape"); }), HasSubstr("write MxKxL")) << text;
  }
  for (const char* text : {"0x1x1", "-1x1x1", "1x1048577x1", "99999999999999999999x1x1", "131072x1048576x1"}) {
    EXPECT_THAT(refusal_of([&] { return parse_shape(text, "--shape"); }), HasSubstr("past the limits")) << text;
  }
}

TEST(Text, ListsItemsAsASentenceDoes) {
  using Items = std::vector<std::string>;
  EXPECT_EQ(joined_with_and(Items{}), "");
  EXPECT_EQ(joined_with_and(Items{"a"}), "a");
  EXPECT_EQ(joined_with_and(Items{"a", "b"}), "a and b");
  EXPECT_EQ(joined_with_and(Items{"a", "b", "sfa"}), "a, b and sfa");
}

TEST(Text, StaysText) {
  EXPECT_EQ(printable("a\x1b[31m\xFF\xC3\xA9\xC2\x9B\n"), "a?[31m?\xC3\xA9??\n");
  EXPECT_EQ(shell_quoted("it's $(here)"), R"('it'\''s $(here)')");
}

class CaseFile : public ::testing::Test {
 protected:
  ~CaseFile() override { std::filesystem::remove(path()); }
  static std::filesystem::path path() { return ::testing::TempDir() + "fp4check-case-" + std::to_string(getpid()); }

  static SavedCase draw(std::uint64_t seed) {
    const Contract contract;
    RecipeDrawer drawer(contract, seed);
    Recipe recipe =
        drawer.draw({5, 33, 3}, Pattern::kRandom, seed % 2 == 0 ? PlacementStyle::kAllOdd : PlacementStyle::kFar);
    recipe.relation = Relation::kAfterAnother;
    return {{make_cases(recipe, contract).front().calls, 7}, contest_contract(), "kernel.cu", "state", "a diagnosis"};
  }

  static std::string refusal_after(const std::function<void(TensorFile&)>& damage) {
    save_case(path(), draw(1));
    TensorFile file = read_safetensors(path());
    damage(file);
    write_safetensors(path(), file);
    return refusal_of([] { return load_case(path()); });
  }
};

TEST_F(CaseFile, OpensWhole) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const SavedCase saved = draw(seed);
    save_case(path(), saved);
    const SavedCase loaded = load_case(path());
    ASSERT_TRUE(loaded.calls == saved.calls && loaded.contract == saved.contract) << seed;
    EXPECT_EQ(loaded.kernel + loaded.property + loaded.diagnosis, "kernel.custatea diagnosis");
  }
}

TEST_F(CaseFile, DamageIsNamed) {
  EXPECT_THAT(refusal_after([](TensorFile& file) { file.metadata.clear(); }), HasSubstr("not a saved case"));
  EXPECT_THAT(refusal_after([](TensorFile& file) { file.metadata["fp4check_case"] = "3"; }), HasSubstr("upgrade"));
  EXPECT_THAT(refusal_after([](TensorFile& file) { file.tensors.erase("1.sfb"); }), HasSubstr("1.sfb is missing"));
  EXPECT_THAT(refusal_after([](TensorFile& file) { file.tensors["0.a"] = file.tensors["0.b"]; }),
              HasSubstr("0.a is not U8"));
  EXPECT_THAT(refusal_after([](TensorFile& file) { file.metadata["run"].resize(40); }), HasSubstr("damaged"));
}

TEST(ContractText, MayHaveATitleSemicolonsAndCapitals) {
  const Contract contract =
      parse_contract("\nMy kernel's contract\nk_multiple = 64; Alpha = False;  # a; b\nmax_l = 2;", "c");
  EXPECT_EQ(contract, (Contract{.k_multiple = 64, .max_l = 2, .alpha = false}));
  for (const char* typo : {"k_multiple 64\nalpha = true", "alpah: false\nmax_l = 2", "just a title"})
    EXPECT_THROW((void)parse_contract(typo, "c"), InputError) << typo;
}

}  // namespace
}  // namespace fp4check
