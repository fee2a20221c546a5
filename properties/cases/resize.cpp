#include "properties/cases/resize.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "harness/memory/placement.hpp"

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
  RowCopier(const std::vector<std::int64_t>& columns, std::int64_t old_k, const Format& format) {
    const std::int64_t block_size = format.block_size;
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      if (format.has_scales && j % block_size == 0)
        add(scale_runs_, j / block_size, std::min(columns[j], old_k - 1) / block_size);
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

std::vector<std::int64_t>& Selection::along(std::int64_t Shape::* size) {
  if (size == &Shape::m || size == &Shape::k) return size == &Shape::m ? rows : columns;
  return size == &Shape::l ? batches : tokens;
}

Selection select_all(const Shape& shape) {
  return {first_indices(shape.m), first_indices(shape.k), first_indices(shape.l), first_indices(shape.n)};
}

Problem select(const Problem& problem, const Selection& selection) {
  Problem result({std::ssize(selection.rows), std::ssize(selection.columns), std::ssize(selection.batches),
                  std::ssize(selection.tokens)},
                 problem.formats());
  result.alpha = problem.alpha;
  result.output = problem.output;
  for (const auto& [operand, rows] : {std::pair(&Problem::a, &selection.rows), {&Problem::b, &selection.tokens}}) {
    const RowCopier copier(selection.columns, problem.shape.k, *(problem.*operand).format);
    for (std::int64_t n = 0; n < result.shape.l; ++n) {
      for (std::int64_t i = 0; i < std::ssize(*rows); ++i)
        copier.copy(problem.*operand, (*rows)[i], selection.batches[n], result.*operand, i, n);
    }
  }
  return result;
}

std::vector<std::int64_t> live_columns(const Problem& problem, const Output& output) {
  std::vector<std::int64_t> both;
  std::vector<std::int64_t> either;
  const ConstCodeRow a = codes_for(problem, Role::kA, output), b = codes_for(problem, Role::kB, output);
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    if (a[j] != 0 || b[j] != 0) (a[j] != 0 && b[j] != 0 ? both : either).push_back(j);
  }
  both.insert(both.end(), either.begin(), either.end());
  return both;
}

bool has_scales(const Problem& problem, const Output& output, std::int64_t block) {
  const std::int64_t first = block * problem.block_size();
  const std::int64_t last = std::min(problem.shape.k, first + problem.block_size()) - 1;
  return problem.a.scale_at(output.row, first, output.batch) != 1 ||
         problem.b.scale_at(output.token, first, output.batch) != 1 ||
         problem.b.scale_at(output.token, last, output.batch) != 1;
}

void keep_row_terms(Problem& problem, const Output& output) {
  const std::int64_t k = problem.shape.k;
  const CodeRow a = codes_for(problem, Role::kA, output), b = codes_for(problem, Role::kB, output);
  const auto is_zero = [k](const CodeRow& codes, std::int64_t first, std::int64_t count) {
    return std::ranges::all_of(std::views::iota(first, std::min(k, first + count)),
                               [&](std::int64_t j) { return codes[j] == 0; });
  };
  // Values that share a byte stay together, since a table of bytes may get a value wrong only beside another.
  const std::int64_t group = std::max(problem.a.values.codes_per_column(), problem.b.values.codes_per_column());
  for (std::int64_t j = 0; j < k; j += group) {
    if (is_zero(a, j, group) || is_zero(b, j, group))
      a.fill(j, std::min(k, j + group), 0), b.fill(j, std::min(k, j + group), 0);
  }
  for (const Role role : scale_roles(problem.formats())) {
    const Format& format = format_of(role, problem.formats());
    for (std::int64_t s = 0; s < format.blocks(k); ++s) {
      if (is_zero(a, s * format.block_size, format.block_size))
        codes_for(problem, role, output).set(s, format.scale.one());
    }
  }
}

}  // namespace fp4check
