#include "properties/cases/resize.hpp"

#include <algorithm>
#include <numeric>

namespace fp4check {
namespace {

std::vector<std::int64_t> first_indices(std::int64_t count) {
  std::vector<std::int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

class RowCopier {
 public:
  RowCopier(const std::vector<std::int64_t>& columns, std::int64_t old_k) : columns_(columns), old_k_(old_k) {
    for (std::int64_t start = 0; start < std::ssize(columns); start += kBlockSize) {
      const std::int64_t first = columns[start];
      bool whole =
          first % kElementsPerByte == 0 && start + kBlockSize <= std::ssize(columns) && first + kBlockSize <= old_k;
      for (std::int64_t j = 1; whole && j < kBlockSize; ++j) whole = columns[start + j] == first + j;
      is_whole_.push_back(whole ? 1 : 0);
    }
  }

  void copy(const std::uint8_t* values, const std::uint8_t* scales, std::uint8_t* new_values,
            std::uint8_t* new_scales) const {
    for (std::int64_t s = 0; s < std::ssize(is_whole_); ++s) {
      const std::int64_t start = s * kBlockSize;
      new_scales[s] = scales[std::min(columns_[start], old_k_ - 1) / kBlockSize];
      if (is_whole_[s] != 0) {
        std::copy_n(values + columns_[start] / kElementsPerByte, kBlockBytes, new_values + s * kBlockBytes);
        continue;
      }
      for (std::int64_t j = start; j < std::min(start + kBlockSize, std::ssize(columns_)); ++j) {
        if (columns_[j] < old_k_) set_value(new_values, j, value_at(values, columns_[j]));
      }
    }
  }

 private:
  const std::vector<std::int64_t>& columns_;
  std::int64_t old_k_;
  std::vector<std::uint8_t> is_whole_;  // The block is a run of the old bytes.
};

}  // namespace

Selection select_all(const Shape& shape) {
  return {first_indices(shape.m), first_indices(shape.k), first_indices(shape.l)};
}

Problem select(const Problem& problem, const Selection& selection) {
  Problem result({std::ssize(selection.rows), std::ssize(selection.columns), std::ssize(selection.batches)});
  result.alpha = problem.alpha;
  result.output = problem.output;
  const RowCopier copier(selection.columns, problem.shape.k);
  for (std::int64_t n = 0; n < result.shape.l; ++n) {
    const std::int64_t batch = selection.batches[n];
    copier.copy(problem.b.row(0, batch), problem.sfb.row(0, batch), result.b.row(0, n), result.sfb.row(0, n));
    for (std::int64_t i = 0; i < result.shape.m; ++i) {
      const std::int64_t row = selection.rows[i];
      copier.copy(problem.a.row(row, batch), problem.sfa.row(row, batch), result.a.row(i, n), result.sfa.row(i, n));
    }
  }
  return result;
}

std::vector<std::int64_t> live_columns(const Problem& problem, std::int64_t row, std::int64_t batch) {
  std::vector<std::int64_t> both;
  std::vector<std::int64_t> either;
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    const bool in_a = value_at(problem.a.row(row, batch), j).bits != 0;
    const bool in_b = value_at(problem.b.row(0, batch), j).bits != 0;
    if (in_a || in_b) (in_a && in_b ? both : either).push_back(j);
  }
  both.insert(both.end(), either.begin(), either.end());
  return both;
}

void copy_first_row(ByteMatrix& matrix) {
  for (std::int64_t i = 1; i < matrix.rows * matrix.batches; ++i)
    std::copy_n(matrix.row(0, 0), matrix.columns, matrix.row(i, 0));
}

void keep_row_terms(Problem& problem, std::int64_t row, std::int64_t batch) {
  std::uint8_t* a = problem.a.row(row, batch);
  std::uint8_t* b = problem.b.row(0, batch);
  for (std::int64_t s = 0; s < problem.shape.blocks(); ++s) {
    bool has_terms = false;
    for (std::int64_t at = s * kBlockBytes; at < std::min((s + 1) * kBlockBytes, problem.a.columns); ++at) {
      if (a[at] == 0 || b[at] == 0) a[at] = b[at] = 0;
      has_terms |= a[at] != 0;
    }
    if (!has_terms) problem.sfa.row(row, batch)[s] = problem.sfb.row(0, batch)[s] = kScaleOne.bits;
  }
}

}  // namespace fp4check
