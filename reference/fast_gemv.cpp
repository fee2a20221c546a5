// The fast path's outer loops: shares the rows among threads, and hands each to a row kernel with no gaps in it.
#include <algorithm>
#include <cstring>
#include <system_error>
#include <thread>

#include "reference/gemv.hpp"
#include "reference/row_kernels.hpp"

namespace fp4check {
namespace {

// Starting a thread costs about as much as this many elements.
constexpr std::int64_t kMinElementsPerThread = std::int64_t{1} << 20;
// A row costs about this many elements on top of its own.
constexpr std::int64_t kRowOverheadElements = 256;

// Gives the rows of one tensor as consecutive bytes: in place where they are, else gathered.
class RowGatherer {
 public:
  RowGatherer(const TensorView& tensor, std::int64_t columns) : tensor_(tensor), columns_(columns) {
    const Layout& layout = tensor.layout;
    const bool consecutive = layout.tiling == Tiling::kLinear ? layout.col_stride == 1 || columns == 1  //
                                                              : columns <= kTileColumns;
    if (!consecutive) scratch_.resize(columns);
  }

  // Valid until the next call.
  const std::uint8_t* row(std::int64_t i, std::int64_t n) {
    const std::uint8_t* first = tensor_.data + tensor_.layout.offset(i, 0, n, columns_);
    if (scratch_.empty()) return first;
    if (tensor_.layout.tiling == Tiling::kLinear) {
      gather_strided(first, tensor_.layout.col_stride, columns_, scratch_.data());
    } else {
      gather_tiled(first, tile_rows(tensor_.layout.tiling), columns_, scratch_.data());
    }
    return scratch_.data();
  }

 private:
  static void gather_strided(const std::uint8_t* first, std::int64_t stride, std::int64_t columns, std::uint8_t* to) {
    for (std::int64_t j = 0; j < columns; ++j) to[j] = first[j * stride];
  }

  static void gather_tiled(const std::uint8_t* first, std::int64_t height, std::int64_t columns, std::uint8_t* to) {
    const std::int64_t whole = columns / kTileColumns * kTileColumns;
    for (std::int64_t j = 0; j < whole; j += kTileColumns) std::memcpy(to + j, first + j * height, kTileColumns);
    for (std::int64_t j = whole; j < columns; ++j) to[j] = first[whole * height + j - whole];
  }

  TensorView tensor_;
  std::int64_t columns_;
  std::vector<std::uint8_t> scratch_;
};

// One thread's run of outputs, with all the memory it needs, so that nothing can throw once the thread has started.
class Share {
 public:
  Share(const GemvView& inputs, std::int64_t begin, std::int64_t end)
      : a_(inputs.a, kNvfp4.row_bytes(inputs.shape.k)),
        b_(inputs.b, kNvfp4.row_bytes(inputs.shape.k)),
        sfa_(inputs.sfa, kNvfp4.blocks(inputs.shape.k)),
        sfb_(inputs.sfb, kNvfp4.blocks(inputs.shape.k)),
        vector_(inputs.shape),
        begin_(begin),
        end_(end) {}

  template <typename Result, typename RowFunction>
  void compute(const RowKernels& kernels, const RowFunction& row_function, Result* results) {
    const std::int64_t m = vector_.shape.m;
    for (std::int64_t n = begin_ / m; n * m < end_; ++n) {
      kernels.decode({b_.row(0, n), sfb_.row(0, n)}, vector_);
      const std::int64_t last = std::min(m, end_ - n * m);
      for (std::int64_t i = std::max<std::int64_t>(0, begin_ - n * m); i < last; ++i) {
        results[n * m + i] = row_function(PackedRow{a_.row(i, n), sfa_.row(i, n)}, vector_);
      }
    }
  }

 private:
  RowGatherer a_, b_, sfa_, sfb_;
  DecodedVector vector_;
  std::int64_t begin_, end_;
};

bool has_row_kernels(const GemvView& inputs) {
  return inputs.formats == Formats{&kNvfp4, &kNvfp4} && inputs.shape.n == 1;
}

std::int64_t share_count(const Shape& shape, int threads) {
  const std::int64_t worthwhile = shape.outputs() / ceil_div(kMinElementsPerThread, shape.k + kRowOverheadElements);
  return std::max<std::int64_t>(1, std::min<std::int64_t>(threads, worthwhile));
}

template <typename Result, typename RowFunction>
std::vector<Result> map_rows(const GemvView& inputs, int threads, const RowKernels& kernels,
                             const RowFunction& row_function) {
  require_valid(inputs.shape);
  const std::int64_t outputs = inputs.shape.outputs();
  const std::int64_t count = share_count(inputs.shape, threads);
  std::vector<Result> results(outputs);
  std::vector<Share> shares;
  shares.reserve(count);
  for (std::int64_t t = 0; t < count; ++t) shares.emplace_back(inputs, outputs * t / count, outputs * (t + 1) / count);

  const auto compute = [&](std::int64_t t) { shares[t].compute(kernels, row_function, results.data()); };
  std::vector<std::jthread> workers;
  for (std::int64_t t = 1; t < count; ++t) {
    try {
      workers.emplace_back(compute, t);
    } catch (const std::system_error&) {
      compute(t);  // The system has no thread to spare.
    }
  }
  compute(0);
  workers.clear();  // Joins them.
  return results;
}

}  // namespace

std::vector<OutputBits> fast_gemv(const GemvView& inputs, int threads) {
  if (!has_row_kernels(inputs)) return plain_gemv(inputs);
  const RowKernels kernels = best_row_kernels();
  return map_rows<OutputBits>(inputs, threads, kernels, [&](PackedRow a, const DecodedVector& b) {
    return output_of(kernels.sum(a, b), inputs.alpha, inputs.output);
  });
}

std::vector<RowTerms> fast_row_terms(const GemvView& inputs, int threads) {
  if (!has_row_kernels(inputs)) return plain_row_terms(inputs);
  const RowKernels kernels = best_row_kernels();
  return map_rows<RowTerms>(inputs, threads, kernels, kernels.terms);
}

}  // namespace fp4check
