// The fast path's outer loops: shares the rows among threads, and takes each product by the quickest way that is exact.
#include <algorithm>
#include <future>

#include "reference/exact_sum.hpp"
#include "reference/fast/token.hpp"

namespace fp4check {
namespace {

// Starting a thread costs about as much as this many terms.
constexpr std::int64_t kMinTermsPerThread = std::int64_t{1} << 20;
// An output costs about this many terms on top of its own.
constexpr std::int64_t kOutputOverheadTerms = 256;
// The tokens that pass over the rows together have about this many elements, so that they stay in the cache.
constexpr std::int64_t kGroupElements = 1 << 16;

// Takes a group of tokens, and then rows of a one by one. Result is RowTerms, or OutputBits for the answer alone.
template <typename Result>
class Multiplier {
 public:
  explicit Multiplier(const GemvView& inputs)
      : inputs_(inputs), a_(*inputs.formats.a, inputs.a, inputs.sfa, inputs.shape.k) {}

  void load_tokens(std::int64_t first, std::int64_t count, std::int64_t batch) {
    while (std::ssize(members_) < count) members_.push_back({Token(inputs_), DecodedVector(inputs_.shape)});
    group_ = std::span(members_).first(count);
    plane_count_ = 0;
    for (Member& member : group_) {
      member.token.load(first++, batch);
      const std::optional<ShiftedRow> nvfp4 = takes_simd() ? member.token.row().as_nvfp4() : std::nullopt;
      member.exponent = nvfp4 ? std::optional(nvfp4->exponent) : std::nullopt;
      member.planes = 0;
      if (nvfp4) kernels_.decode(nvfp4->row, member.decoded);
      if (!nvfp4 && !kAllTerms && takes_simd()) split_into_planes(member);
    }
  }

  // Each token's result goes `stride` after the last one's.
  void multiply(std::int64_t row, std::int64_t batch, Result* results, std::int64_t stride) {
    a_.load(row, batch);
    std::optional<ShiftedRow> nvfp4 = a_.as_nvfp4();
    for (std::size_t p = 0; nvfp4 && p < plane_count_; p += kMaxPlanes) {
      const auto planes = std::span(planes_).subspan(p, std::min(kMaxPlanes, plane_count_ - p));
      if (!kernels_.sum_planes(nvfp4->row, planes, &plane_sums_[p])) nvfp4.reset();
    }
    const std::int64_t* plane_sums = plane_sums_.data();
    for (Member& member : group_) {
      if constexpr (kAllTerms) {
        *results = nvfp4 && member.exponent ? in_nvfp4(*nvfp4, member) : member.token.terms_with(a_);
      } else {
        *results = answer(nvfp4, member, plane_sums);
      }
      results += stride;
      plane_sums += member.planes;
    }
  }

 private:
  static constexpr bool kAllTerms = std::is_same_v<Result, RowTerms>;
  static constexpr int kDigitBits = 8;

  struct Member {
    Token token;
    DecodedVector decoded;
    std::optional<int> exponent;  // Of `decoded`, if the token can be written in NVFP4.
    int planes = 0;               // Or else it may have these, which follow those of the members before it.
  };

  bool takes_simd() const { return &inputs_.formats.a->value == &kE2m1; }

  void split_into_planes(Member& member) {
    const Token::FixedPoint* fixed = member.token.fixed_point();
    if (fixed == nullptr) return;
    member.planes = static_cast<int>(ceil_div(fixed->bits + 2, kDigitBits));  // For the sign, and a carry into it.
    std::vector<std::int64_t> rest = fixed->units;
    std::vector<std::int8_t> digits(rest.size());
    for (int p = 0; p < member.planes; ++p) {
      for (std::size_t j = 0; j < rest.size(); ++j) {
        digits[j] = static_cast<std::int8_t>(rest[j]);
        rest[j] = (rest[j] - digits[j]) >> kDigitBits;
      }
      if (planes_.size() == plane_count_) planes_.emplace_back(inputs_.shape);
      kernels_.decode_plane(digits, planes_[plane_count_++]);
    }
    plane_sums_.resize(plane_count_);
  }

  RowTerms in_nvfp4(const ShiftedRow& a, const Member& b) const {
    const IntegerTerms terms = (kAllTerms ? kernels_.terms : kernels_.sum)(a.row, b.decoded);
    if (terms.nan) return RowTerms::not_finite(std::numeric_limits<double>::quiet_NaN(), inputs_);
    const int exponent = 2 * kElementExponent + a.exponent + *b.exponent;
    return {static_cast<double>(terms.sum) * two_to(exponent), static_cast<double>(terms.magnitude) * two_to(exponent),
            terms.count, terms.count == 0 ? 0 : terms.grain + exponent,
            round_sum_to_output({terms.sum, exponent}, inputs_.alpha, inputs_.output)};
  }

  OutputBits answer(const std::optional<ShiftedRow>& a, Member& b, const std::int64_t* plane_sums) {
    if (a && b.exponent) return in_nvfp4(*a, b).answer;
    if (a && b.planes > 0) {
      const int exponent = kElementExponent + a->exponent + b.token.fixed_point()->exponent;
      std::array<Part, kMaxPlanes> parts;
      for (int p = 0; p < b.planes; ++p) parts[p] = {plane_sums[p], exponent + p * kDigitBits};
      return add_exactly(std::span(parts).first(b.planes), inputs_.alpha, inputs_.output).answer;
    }
    const std::optional<OutputBits> quick = b.token.fixed_point_answer(a_);
    return quick ? *quick : b.token.terms_with(a_).answer;
  }

  const GemvView& inputs_;
  const RowKernels kernels_ = best_row_kernels();
  OperandRow a_;
  std::vector<Member> members_;
  std::span<Member> group_;
  std::vector<DecodedVector> planes_;
  std::size_t plane_count_ = 0;
  std::vector<std::int64_t> plane_sums_;
};

// Rows are counted on through the batches.
template <typename Result>
void multiply_rows(const GemvView& inputs, std::int64_t begin, std::int64_t end, Result* results) {
  constexpr std::int64_t kMostGroupTokens = 64;
  const Shape& shape = inputs.shape;
  const std::int64_t group = std::clamp<std::int64_t>(kGroupElements / shape.k, 1, kMostGroupTokens);
  Multiplier<Result> multiplier(inputs);
  for (std::int64_t batch = begin / shape.m; batch * shape.m < end; ++batch) {
    const std::int64_t last = std::min(shape.m, end - batch * shape.m);
    for (std::int64_t token = 0; token < shape.n; token += group) {
      multiplier.load_tokens(token, std::min(group, shape.n - token), batch);
      for (std::int64_t row = std::max<std::int64_t>(0, begin - batch * shape.m); row < last; ++row)
        multiplier.multiply(row, batch, &results[shape.index_of({row, token, batch})], shape.m);
    }
  }
}

template <typename Result>
std::vector<Result> multiply(const GemvView& inputs, int threads) {
  const Shape& shape = inputs.shape;
  require_valid(shape);
  const std::int64_t rows = shape.m * shape.l;
  const std::int64_t worthwhile = shape.outputs() / ceil_div(kMinTermsPerThread, shape.k + kOutputOverheadTerms);
  const std::int64_t count = std::max<std::int64_t>(1, std::min<std::int64_t>({threads, worthwhile, rows}));
  std::vector<Result> results(shape.outputs());
  const auto share = [&](std::int64_t t) {
    multiply_rows(inputs, rows * t / count, rows * (t + 1) / count, results.data());
  };
  std::vector<std::future<void>> others;
  // A share that the system has no thread for is deferred to this one.
  for (std::int64_t t = 1; t < count; ++t)
    others.push_back(std::async(std::launch::async | std::launch::deferred, share, t));
  share(0);
  for (std::future<void>& other : others) other.get();
  return results;
}

}  // namespace

std::vector<OutputBits> fast_gemv(const GemvView& inputs, int threads) { return multiply<OutputBits>(inputs, threads); }

std::vector<RowTerms> fast_row_terms(const GemvView& inputs, int threads) {
  return multiply<RowTerms>(inputs, threads);
}

}  // namespace fp4check
