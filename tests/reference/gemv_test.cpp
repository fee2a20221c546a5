// The plain GEMV against sums done by hand, and the fast one against the plain one.
#include "reference/gemv.hpp"

#include <hwy/targets.h>
#include <rapidcheck.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <ostream>
#include <random>

#include "reference/fast/row_kernels.hpp"
#include "tests/reference/support.hpp"

namespace fp4check {

// NOLINTNEXTLINE(misc-use-internal-linkage): GoogleTest finds it through the argument's namespace.
void PrintTo(const RowTerms& row, std::ostream* out) {
  *out << "{sum " << row.sum << ", magnitude " << row.magnitude << ", count " << row.count << ", grain " << +row.grain
       << ", answer " << row.answer << "}";
}

namespace {

using testing::HasSubstr;
using Random = std::mt19937_64;

constexpr RowTerms kNanRow{.sum = std::numeric_limits<double>::quiet_NaN()};

// Zeros, NaNs and fine grains hide one another, so each kind of problem has a different mix.
enum class Mix : std::uint8_t { kAnyBytes, kNoNan, kSparse, kCount };

Problem random_problem(const Shape& shape, Mix mix, Random& random) {
  Problem problem(shape);
  problem.output = static_cast<OutputType>(random() % 3);
  problem.alpha = std::ldexp(static_cast<float>(random() % 2001) - 1000, -10 - static_cast<int>(random() % 30));
  for (CodeMatrix* matrix : {&problem.a.values, &problem.b.values, &problem.a.scales, &problem.b.scales}) {
    std::ranges::generate(matrix->bytes, [&] { return static_cast<std::uint8_t>(random()); });
  }
  if (mix == Mix::kAnyBytes) return problem;
  for (CodeMatrix* scales : {&problem.a.scales, &problem.b.scales}) {
    for (std::uint8_t& scale : scales->bytes) scale = kE4m3.is_nan(scale) ? 0 : scale;
  }
  if (mix == Mix::kSparse) {
    for (std::uint8_t& pair : problem.a.values.bytes)
      pair = random() % kNvfp4.row_bytes(shape.k) < 2 ? pair : pair & 0x88;
  }
  return problem;
}

// A matrix in a random layout, among NaN bytes, with its first or its last element beside a page that cannot be read.
class PlacedMatrix {
 public:
  PlacedMatrix(const CodeMatrix& matrix, Tiling tiling, Random& random) : layout_(pick_layout(matrix, tiling, random)) {
    std::vector<std::int64_t> offsets;
    for (std::int64_t row = 0; row < matrix.rows * matrix.batches; ++row) {
      for (std::int64_t j = 0; j < matrix.row_bytes; ++j) {
        const std::int64_t bytes = matrix.type->column_bytes();
        offsets.push_back(layout_.offset(row % matrix.rows, j / bytes, row / matrix.rows, matrix.columns()) +
                          j % bytes);
      }
    }
    if (offsets.empty()) return;
    const auto [lowest, highest] = std::ranges::minmax(offsets);
    const std::int64_t page = ::sysconf(_SC_PAGESIZE);
    const std::int64_t size = round_up(highest - lowest + 1, page);
    void* mapping = ::mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    memory_.reset(mapping, [size, page](void* start) { ::munmap(start, size + 2 * page); });
    std::uint8_t* usable = static_cast<std::uint8_t*>(mapping) + page;
    if (::mprotect(usable, size, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    std::fill_n(usable, size, 0xFF);
    data_ = random() % 4 == 0 ? usable - lowest : usable + size - 1 - highest;
    for (std::size_t index = 0; index < offsets.size(); ++index) data_[offsets[index]] = matrix.bytes[index];
  }

  TensorView view() const { return {data_, layout_}; }

 private:
  // Dense, or the axes in any order with steps, gaps, reversals and broadcasts.
  static Layout pick_layout(const CodeMatrix& matrix, Tiling tiling, Random& random) {
    Layout layout = dense_layout(tiling, matrix.rows, matrix.columns(), matrix.type->column_bytes());
    if (random() % 4 == 0) return layout;
    if (tiling != Tiling::kLinear) {
      layout.batch_stride += static_cast<int>(random() % 40);
      return layout;
    }
    std::array axes{std::pair{&layout.col_stride, matrix.columns()}, std::pair{&layout.row_stride, matrix.rows},
                    std::pair{&layout.batch_stride, matrix.batches}};
    if (random() % 2 == 0) std::ranges::shuffle(axes, random);
    std::int64_t stride = std::int64_t{random() % 4 == 0 ? 3 : 1} * matrix.type->column_bytes();
    for (const auto& [field, extent] : axes) {
      *field = random() % 8 == 0 ? -stride : stride;
      stride = stride * extent + static_cast<int>(random() % 9);
    }
    if (random() % 8 == 0) layout.batch_stride = 0;
    return layout;
  }

  Layout layout_;
  std::shared_ptr<void> memory_;
  std::uint8_t* data_ = nullptr;
};

struct PlacedProblem {
  PlacedMatrix a, b, sfa, sfb;
  GemvView view;

  PlacedProblem(const Problem& problem, Tiling sfa_tiling, Tiling sfb_tiling, Random& random)
      : a(problem.a.values, Tiling::kLinear, random),
        b(problem.b.values, Tiling::kLinear, random),
        sfa(problem.a.scales, sfa_tiling, random),
        sfb(problem.b.scales, sfb_tiling, random),
        view{problem.shape, a.view(),      b.view(),       sfa.view(),
             sfb.view(),    problem.alpha, problem.output, problem.formats()} {}
};

// Runs once for each instruction set.
class Gemv : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    ASSERT_EQ(best_row_kernels().target, GetParam());
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Targets, Gemv, testing::ValuesIn(row_kernel_targets()),
                         [](const auto& test) { return hwy::TargetName(test.param); });

void expect_answer(const Problem& problem, std::vector<RowTerms> rows, const std::vector<OutputBits>& outputs) {
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].answer = outputs[i];
  EXPECT_EQ(plain_row_terms(view_of(problem)), rows);
  EXPECT_EQ(fast_row_terms(view_of(problem)), rows);
  EXPECT_EQ(plain_gemv(view_of(problem)), outputs);
  EXPECT_EQ(fast_gemv(view_of(problem)), outputs);
}

TEST_P(Gemv, MatchesASumDoneByHand) {
  Problem problem({.m = 2, .k = 17, .l = 1});
  problem.a.values.bytes = {0x72, 0x0B, 0, 0, 0, 0, 0, 0, 0x75,   // 1, 6, -1.5, ..., 3, and a spare nibble
                            0x80, 0x70, 0, 0, 0, 0, 0, 0, 0xF0};  // 0, -0, 0, 6, ..., 0
  problem.b.values.bytes = {0x14, 0x06, 0, 0, 0, 0, 0, 0, 0x7A};  // 2, 0.5, 4, 0, ..., -1
  problem.a.scales.bytes = {0x40, 0x30, 0x38, 0x38};              // 2, 0.5; 1, 1
  problem.b.scales.bytes = {0x3C, 0xC8};                          // 1.5, -4
  problem.alpha = 0.5;
  // The first row's terms are 6, 9, -18 and 6.
  expect_answer(problem, {{.sum = 3, .magnitude = 39, .count = 4, .grain = 0}, {}}, {0x3E00, 0});
}

TEST_P(Gemv, OrdersResultsByBatchThenRow) {
  Problem problem({.m = 2, .k = 1, .l = 2});
  problem.a.values.bytes = {0x1, 0x2, 0x3, 0x4};  // 0.5, 1; 1.5, 2
  problem.b.values.bytes = {0x1, 0xC};            // 0.5; -2
  problem.a.scales.bytes[0] = problem.b.scales.bytes[0] = 0x01;
  problem.output = OutputType::kBf16;
  expect_answer(problem, {{0x1p-20, 0x1p-20, 1, -20}, {0x1p-10, 0x1p-10, 1, -10}, {-3, 3, 1, 0}, {-4, 4, 1, 2}},
                {0x3580, 0x3A80, 0xC040, 0xC080});
}

TEST_P(Gemv, SpreadsANanScaleToTheOutputsThatReadItEvenOverZeros) {
  for (int block = 0; block < 11; ++block) {
    for (const std::uint8_t nan : {0x7F, 0xFF}) {
      Problem problem({.m = 2, .k = 161, .l = 3});
      problem.a.scales.row(1, 0)[block] = problem.b.scales.row(0, 1)[block] = nan;
      expect_answer(problem, {{}, kNanRow, kNanRow, kNanRow, {}, {}}, {0, 0x7E00, 0x7E00, 0x7E00, 0, 0});
    }
  }
}

TEST_P(Gemv, HoldsTheLargestSums) {
  Problem problem({.m = 2, .k = kMaxK, .l = 1});
  problem.output = OutputType::kF32;
  std::ranges::fill(problem.a.values.bytes, 0x77);
  std::fill_n(problem.a.values.row(1, 0), problem.a.values.row_bytes, 0xFF);
  std::ranges::fill(problem.b.values.bytes, 0x77);
  std::ranges::fill(problem.a.scales.bytes, kE4m3.largest());
  std::ranges::fill(problem.b.scales.bytes, kE4m3.largest());
  constexpr double kSum = kMaxK * 36.0 * 448 * 448;  // 441 * 2^34
  expect_answer(problem, {{kSum, kSum, kMaxK, 14}, {-kSum, kSum, kMaxK, 14}}, {0x54DC8000, 0xD4DC8000});
}

TEST_P(Gemv, HoldsTheLargestSumsOfMxfp8) {
  Problem problem({.m = 2, .k = kMaxK, .l = 1}, {&kMxfp8, &kF32Values});
  problem.output = OutputType::kF32;
  problem.a.values.fill(kE4m3.largest());
  // The one makes all the other numbers fill a digit of the token, and the second row has the widest range of scales.
  problem.b.values.fill(kF32Values.value.encode(0x1p31 - 0x1p7));
  problem.b.values.codes(0, 0).set_number(0, 1);
  problem.a.scales.codes(1, 0).set_number(0, 0x1p-50);
  EXPECT_EQ(fast_gemv(view_of(problem)), plain_gemv(view_of(problem)));
}

TEST_P(Gemv, FastMatchesPlainOnEveryPairOfValuesAndOfScales) {
  Problem values({.m = 256, .k = 16, .l = 16});
  for (std::uint8_t n = 0; n < 16; ++n) {
    std::fill_n(values.b.values.row(0, n), kNvfp4.block_bytes(), n * 0x11);
    for (int i = 0; i < 16 * 16; ++i) values.a.values.codes(i, n).set(i / 16, static_cast<std::uint8_t>(i % 16));
  }
  EXPECT_EQ(fast_row_terms(view_of(values)), plain_row_terms(view_of(values)));

  Problem scales({.m = 256, .k = 1, .l = 256});
  std::ranges::fill(scales.a.values.bytes, 0x3);
  std::ranges::fill(scales.b.values.bytes, 0xF);
  for (int i = 0; i < 256 * 256; ++i)
    scales.a.scales.bytes[i] = scales.b.scales.bytes[i % 256] = static_cast<std::uint8_t>(i);
  EXPECT_EQ(fast_row_terms(view_of(scales)), plain_row_terms(view_of(scales)));
}

TEST_P(Gemv, FastMatchesPlainAtEveryLengthOfTail) {
  for (std::int64_t k = 1; k <= 400; ++k) {
    Random random(k);
    const PlacedProblem placed(random_problem({3, k, 2}, Mix::kNoNan, random), Tiling::kLinear, Tiling::k8x4, random);
    ASSERT_EQ(fast_row_terms(placed.view), plain_row_terms(placed.view)) << "K = " << k;
    ASSERT_EQ(fast_gemv(placed.view), plain_gemv(placed.view)) << "K = " << k;
  }
}

// From `low` to `high` inclusive at every test size.
int pick(int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

TEST_P(Gemv, FastMatchesPlainInAnyLayout) {
  EXPECT_TRUE(rc::check([] {
    const Shape shape{pick(1, 140), pick(1, 1 << pick(1, 10)), pick(1, 3)};
    const auto mix = static_cast<Mix>(pick(0, static_cast<int>(Mix::kCount) - 1));
    const auto sfa_tiling = static_cast<Tiling>(pick(0, 2));
    const auto sfb_tiling = static_cast<Tiling>(pick(0, 2));
    Random random(pick(0, 1 << 30));
    const Problem problem = random_problem(shape, mix, random);
    const PlacedProblem placed(problem, sfa_tiling, sfb_tiling, random);
    const std::vector<RowTerms> rows = plain_row_terms(placed.view);
    RC_ASSERT(std::ranges::equal(fast_row_terms(placed.view), rows));
    RC_ASSERT(std::ranges::equal(fast_gemv(placed.view), plain_gemv(placed.view)));
    // A broadcast keeps only the last batch, so that is the one that every layout shares with the dense one.
    RC_ASSERT(std::equal(rows.end() - shape.m, rows.end(), plain_row_terms(view_of(problem)).end() - shape.m));
  }));
}

// Numbers within so many octaves of each other, so that each of the fast path's ways of adding gets its turn.
void draw_numbers(CodeMatrix& matrix, int octaves, bool with_specials, Random& random) {
  const ElementType& type = *matrix.type;
  const int range = type.largest_exponent() - type.least_exponent() + 1;
  const int least = type.least_exponent() + static_cast<int>(random() % std::max(1, range - octaves + 1));
  for (std::int64_t j = 0; j < matrix.places(); ++j) {
    Code code = type.power_of_two(least + static_cast<int>(random() % octaves), random() & type.largest_mantissa());
    if (random() % 8 == 0 && type.has_zero()) code = 0;
    if (with_specials && random() % matrix.length == 0)
      code = random() % 2 == 0 ? type.nan() : std::min(type.largest() + 1, type.nan());
    matrix.codes(0, 0).set(j, code | (random() & type.sign_bit()));
  }
  matrix.clear_spare_places();
}

TEST_P(Gemv, FastMatchesPlainForEveryPairOfFormatsAndAnyTokens) {
  for (const Formats& pair : all_pairs()) {
    for (int round = 0; round < 24; ++round) {
      Random random(round);
      const auto up_to = [&random](int most) { return static_cast<std::int64_t>(1 + random() % most); };
      Problem problem({up_to(5), up_to(round % 3 == 0 ? 40 : 400), up_to(2), up_to(round % 4 == 0 ? 70 : 3)}, pair);
      problem.output = static_cast<OutputType>(round % 3);
      problem.alpha = std::ldexp(static_cast<float>(random() % 2001) - 1000, static_cast<int>(random() % 160) - 90);
      for (CodeMatrix* matrix : {&problem.a.values, &problem.b.values, &problem.a.scales, &problem.b.scales})
        draw_numbers(*matrix, std::array{3, 17, 19, 45, 255}[random() % 5], round % 8 == 7, random);
      const PlacedProblem placed(problem, static_cast<Tiling>(random() % 3), static_cast<Tiling>(random() % 3), random);
      ASSERT_EQ(fast_row_terms(placed.view), plain_row_terms(placed.view)) << to_string(pair) << ", round " << round;
      ASSERT_EQ(fast_gemv(placed.view), plain_gemv(placed.view)) << to_string(pair) << ", round " << round;
    }
  }
}

TEST_P(Gemv, KeepsTheLeastTermBetweenTheLargestOnesThatCancel) {
  Problem problem({1, 96, 1}, {&kMxfp4, &kF32Values});
  problem.output = OutputType::kF32;
  problem.alpha = 0x1p127F;
  problem.a.scales.bytes = {254, 0, 254};
  for (const auto& [column, a, b] : {std::tuple(0, 6.0, 0x1.8p127), {32, 4.0, 0x1p-149}, {64, -6.0, 0x1.8p127}}) {
    problem.a.values.codes(0, 0).set_number(column, a);
    problem.b.values.codes(0, 0).set_number(column, b);
  }
  expect_answer(problem, {{0x1p-274, 18 * 0x1p254, 3, -274}}, {4});  // 2^-147
}

TEST_P(Gemv, FastMatchesPlainOnAnyNumberOfThreads) {
  // Each has enough work for several threads, whose shares then start inside a batch.
  for (const Shape& shape : {Shape{1301, 1001, 3}, Shape{3, 33, 7001}, Shape{7, 500'001, 1}}) {
    Random random(shape.k);
    const PlacedProblem placed(random_problem(shape, Mix::kNoNan, random), Tiling::k8x4, Tiling::kLinear, random);
    const std::vector<RowTerms> rows = plain_row_terms(placed.view);
    std::vector<OutputBits> outputs(rows.size());
    std::ranges::transform(rows, outputs.begin(), &RowTerms::answer);
    for (const int threads : {0, 1, 2, 3, 64}) {
      EXPECT_EQ(fast_row_terms(placed.view, threads), rows) << to_string(shape) << " on " << threads;
      EXPECT_EQ(fast_gemv(placed.view, threads), outputs) << to_string(shape) << " on " << threads;
    }
  }
}

TEST(GemvShape, IsRefusedWhenEmptyOrTooLong) {
  EXPECT_THAT(input_error_of([] { std::ignore = fast_gemv({.shape = {0, 16, 1}}); }), HasSubstr("0x16x1"));
  EXPECT_THAT(input_error_of([] { std::ignore = plain_gemv({.shape = {1, kMaxK + 1, 1}}); }), HasSubstr("1048576"));
}

}  // namespace
}  // namespace fp4check
