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

// Copies the chosen columns of a row, each run of consecutive ones at once.
class RowCopier {
 public:
  RowCopier(const std::vector<std::int64_t>& columns, std::int64_t old_k, std::int64_t block_size) {
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      if (j % block_size == 0) add(scale_runs_, j / block_size, std::min(columns[j], old_k - 1) / block_size);
      if (columns[j] < old_k) add(value_runs_, j, columns[j]);
    }
  }

  void copy(const Operand& from, std::int64_t row, std::int64_t batch, Operand& to, std::int64_t i,
            std::int64_t n) const {
    for (const Run& run : value_runs_)
      to.values.codes(i, n).copy(run.to, from.values.codes(row, batch), run.from, run.count);
    for (const Run& run : scale_runs_)
      to.scales.codes(i, n).copy(run.to, from.scales.codes(row, batch), run.from, run.count);
  }

 private:
  struct Run {
    std::int64_t to, from, count;
  };

  static void add(std::vector<Run>& runs, std::int64_t to, std::int64_t from) {
    const bool goes_on =
        !runs.empty() && to == runs.back().to + runs.back().count && from == runs.back().from + runs.back().count;
    if (!goes_on) runs.push_back({to, from, 0});
    ++runs.back().count;
  }

  std::vector<Run> value_runs_, scale_runs_;
};

}  // namespace

Selection select_all(const Shape& shape) {
  return {first_indices(shape.m), first_indices(shape.k), first_indices(shape.l)};
}

Problem select(const Problem& problem, const Selection& selection) {
  Problem result({std::ssize(selection.rows), std::ssize(selection.columns), std::ssize(selection.batches)},
                 problem.formats());
  result.alpha = problem.alpha;
  result.output = problem.output;
  const RowCopier copier(selection.columns, problem.shape.k, problem.block_size());
  for (std::int64_t n = 0; n < result.shape.l; ++n) {
    const std::int64_t batch = selection.batches[n];
    copier.copy(problem.b, 0, batch, result.b, 0, n);
    for (std::int64_t i = 0; i < result.shape.m; ++i) copier.copy(problem.a, selection.rows[i], batch, result.a, i, n);
  }
  return result;
}

std::vector<std::int64_t> live_columns(const Problem& problem, std::int64_t row, std::int64_t batch) {
  std::vector<std::int64_t> both;
  std::vector<std::int64_t> either;
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    const bool in_a = problem.a.values.codes(row, batch)[j] != 0;
    const bool in_b = problem.b.values.codes(0, batch)[j] != 0;
    if (in_a || in_b) (in_a && in_b ? both : either).push_back(j);
  }
  both.insert(both.end(), either.begin(), either.end());
  return both;
}

void keep_row_terms(Problem& problem, std::int64_t row, std::int64_t batch) {
  const CodeRow a = problem.a.values.codes(row, batch);
  const CodeRow b = problem.b.values.codes(0, batch);
  // Values that share a byte stay together, since a table of bytes may get a value wrong only beside another.
  const std::int64_t group = problem.a.values.codes_per_byte();
  const auto is_zero = [group](const CodeRow& codes, std::int64_t j) {
    return codes[j] == 0 && codes[j + group - 1] == 0;
  };
  for (std::int64_t s = 0; s < problem.blocks(); ++s) {
    bool has_terms = false;
    for (std::int64_t j = s * problem.block_size(); j < std::min((s + 1) * problem.block_size(), problem.shape.k);
         j += group) {
      const bool is_idle = is_zero(a, j) || is_zero(b, j);
      if (is_idle) a.fill(j, j + group, 0), b.fill(j, j + group, 0);
      has_terms |= !is_idle;
    }
    if (has_terms) continue;
    problem.a.scales.codes(row, batch).set(s, problem.a.format->scale.one());
    problem.b.scales.codes(0, batch).set(s, problem.b.format->scale.one());
  }
}

}  // namespace fp4check
