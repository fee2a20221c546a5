#include "studies/samples.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/refusals.hpp"
#include "properties/cases/rng.hpp"
#include "properties/cases/values/values.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;
using Floats = std::vector<float>;

constexpr Shape kUsualShape{1024, 4096, 1};

Floats gaussians(Size count, Rng& rng) {
  Floats values(round_up(count, 2));
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const float radius = std::sqrt(-2 * std::log(static_cast<float>(1 - rng.fraction())));
    const auto angle = static_cast<float>(2 * std::numbers::pi * rng.fraction());
    values[i] = radius * std::cos(angle);
    values[i + 1] = radius * std::sin(angle);
  }
  values.resize(count);
  return values;
}

// Student's t with three degrees of freedom.
void make_heavy_tailed(Floats& values, Rng& rng) {
  const Floats others = gaussians(3 * std::ssize(values), rng);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] /= std::hypot(others[3 * i], others[3 * i + 1], others[3 * i + 2]) + 1e-6F;
}

double dot(std::span<const float> row, std::span<const float> vector) {
  return std::transform_reduce(row.begin(), row.end(), vector.begin(), 0.0, std::plus(),
                               [](double x, double y) { return x * y; });
}

Problem problem_of(Quantised matrix, std::span<const float> vector) {
  Quantised b = quantise(vector, 1, std::ssize(vector), 1);
  Problem problem;
  problem.shape = {matrix.values.rows, std::ssize(vector), 1};
  problem.alpha = matrix.global_scale * b.global_scale;
  problem.a = std::move(matrix);
  problem.b = std::move(b);
  return problem;
}

// `reshape` gets standard normal values. The answers come out near 1 at every K.
Sample draw_sample(const Shape& shape, std::uint64_t seed,
                   const std::function<void(Floats& a, Floats& b, Rng&)>& reshape = {}) {
  Rng rng(seed);
  Floats a = gaussians(shape.m * shape.k, rng);
  Floats b = gaussians(shape.k, rng);
  if (reshape) reshape(a, b, rng);
  for (float& value : b) value /= std::sqrt(static_cast<float>(shape.k));
  Sample sample{problem_of(quantise(a, shape.m, shape.k, 1), b)};
  for (Size i = 0; i < shape.m; ++i) sample.unquantised.push_back(dot(std::span(a).subspan(i * shape.k, shape.k), b));
  return sample;
}

Sample scale_range_sample(int bits, std::uint64_t seed) {
  return draw_sample(kUsualShape, seed, [bits](Floats& a, Floats& /*b*/, Rng& rng) {
    for (auto block = a.begin(); block != a.end(); block += kNvfp4.block_size) {
      const auto factor = static_cast<float>(std::exp2(-bits * rng.fraction()));
      std::for_each_n(block, kNvfp4.block_size, [factor](float& value) { value *= factor; });
    }
  });
}

// As in a language model's activations: one channel in 128 is thirty times the others.
void add_outliers(Floats& a, Floats& b, Rng& rng) {
  for (std::size_t j = 0; j < b.size(); ++j) {
    if (!rng.one_in(128)) continue;
    b[j] *= 30;
    for (std::size_t at = j; at < a.size(); at += b.size()) a[at] *= 4;
  }
}

}  // namespace

void steer_cancellation(Problem& problem, double ratio, std::uint64_t seed) {
  Rng rng(seed);
  std::vector<Size> order(problem.shape.k);
  std::iota(order.begin(), order.end(), 0);
  rng.shuffle(order);
  std::vector<Size> terms(problem.shape.k);
  for (Size i = 0; i < problem.shape.m; ++i) {
    Size magnitude = 0;
    for (Size j = 0; j < problem.shape.k; ++j) {
      const double term = problem.a.value(i, j, 0) * problem.a.scale_at(i, j, 0) * problem.b.value(0, j, 0) *
                          problem.b.scale_at(0, j, 0);
      terms[j] = static_cast<Size>(term * 0x1p20);
      magnitude += std::abs(terms[j]);
    }
    Size excess = std::reduce(terms.begin(), terms.end()) - std::llround(static_cast<double>(magnitude) / ratio);
    for (const Size j : order) {
      if (std::abs(excess - 2 * terms[j]) >= std::abs(excess)) continue;
      excess -= 2 * terms[j];
      problem.a.values.codes(i, 0).negate(j, j + 1);
    }
  }
}

std::vector<Setting> synthetic_settings(std::uint64_t seed) {
  Rng seeds(seed);
  std::vector<Setting> settings;
  const auto add = [&](Point point, const std::function<Sample(std::uint64_t own_seed)>& make) {
    settings.push_back({std::move(point), [make, own = seeds.next()] { return std::vector{make(own)}; }});
  };
  for (const Size k : {64, 256, 1024, 4096, 16384, 65536}) {
    const Shape shape{k > 16384 ? 512 : 1024, k, 1};
    add({Sweep::kK, std::to_string(k), static_cast<double>(k), shape},
        [shape](std::uint64_t own) { return draw_sample(shape, own); });
  }
  for (const int bits : {0, 4, 8, 12, 16})
    add({Sweep::kScaleRange, std::to_string(1 << bits), std::exp2(bits), kUsualShape},
        std::bind_front(scale_range_sample, bits));
  for (const int ratio : {1, 16, 256, 4096, 65536}) {
    add({Sweep::kCancellation, std::to_string(ratio), static_cast<double>(ratio), kUsualShape},
        [ratio](std::uint64_t own) {
          Sample sample{draw_sample(kUsualShape, own).problem};
          steer_cancellation(sample.problem, ratio, own);
          return sample;
        });
  }
  for (const OutputType output : Contract().outputs) {
    add({Sweep::kOutput, std::string(name_of(output)), 0, kUsualShape, output},
        [seed](std::uint64_t) { return draw_sample(kUsualShape, seed); });
  }
  const auto distribution = [](const char* name) { return Point{Sweep::kDistribution, name, 0, kUsualShape}; };
  add(distribution("gaussian"), [](std::uint64_t own) { return draw_sample(kUsualShape, own); });
  add(distribution("heavy-tailed"), [](std::uint64_t own) {
    return draw_sample(kUsualShape, own, [](Floats& a, Floats& b, Rng& rng) {
      make_heavy_tailed(a, rng);
      make_heavy_tailed(b, rng);
    });
  });
  add(distribution("outlier channels"), [](std::uint64_t own) { return draw_sample(kUsualShape, own, add_outliers); });
  add(distribution("contest"), [](std::uint64_t own) {
    return Sample{make_problem(kUsualShape, {Pattern::kTame, AlphaKind::kOne, OutputType::kF16, own}, Contract())};
  });
  return settings;
}

std::vector<Setting> layer_settings(const std::vector<StoredLayer>& layers, const std::vector<Floats>& vectors,
                                    std::uint64_t seed) {
  const auto given = std::make_shared<const std::vector<Floats>>(vectors);
  std::vector<Setting> settings;
  for (const StoredLayer& stored : layers) {
    if (!vectors.empty() && std::ssize(vectors.front()) != stored.k) {
      fail(
          "--vector has {} elements, and the tensor {} has K = {}; choose those that fit with --tensor, or give "
          "--transpose",
          vectors.front().size(), stored.name, stored.k);
    }
    const Shape shape{stored.m, stored.k, 1};
    require_within_limits(shape, 1, "the tensor " + stored.name);
    const auto make = [stored, given, seed] {
      Rng rng(seed);
      const std::vector<Floats> own = given->empty() ? std::vector<Floats>(1, gaussians(stored.k, rng)) : *given;
      const Layer layer = stored.load();
      std::vector<Sample> samples;
      samples.reserve(own.size());
      for (const Floats& vector : own) samples.push_back({problem_of(layer.matrix, vector)});
      Floats row(stored.k);
      for (Size i = 0; layer.original_row && i < stored.m; ++i) {
        layer.original_row(i, row);
        for (std::size_t v = 0; v < own.size(); ++v) samples[v].unquantised.push_back(dot(row, own[v]));
      }
      return samples;
    };
    settings.push_back({{Sweep::kLayer, stored.name, 0, shape}, make});
  }
  return settings;
}

}  // namespace fp4check
