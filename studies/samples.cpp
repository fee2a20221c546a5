#include "studies/samples.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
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

// Each format of the matrix is made once.
Sample sample_of(const Layer& layer, const Shape& shape, Floats own_tokens, MxRecipe recipe) {
  const auto tokens = std::make_shared<const Floats>(std::move(own_tokens));
  const auto matrices = std::make_shared<std::map<const Format*, Quantised>>();
  Sample sample{[=](const Formats& pair, TokenRange range) {
    if (!matrices->contains(pair.a)) matrices->emplace(pair.a, layer.in_format(*pair.a));
    const Quantised& a = matrices->at(pair.a);
    Quantised b = quantise(std::span(*tokens).subspan(range.first * shape.k, range.count * shape.k), range.count,
                           shape.k, 1, *pair.b, recipe);
    Problem problem;
    problem.shape = {shape.m, shape.k, 1, range.count};
    problem.alpha = a.global_scale * b.global_scale;
    problem.a = a;
    problem.b = std::move(b);
    return problem;
  }};
  if (!layer.read_floats) return sample;
  sample.unquantised = [=] {
    std::vector<double> answers(shape.outputs());
    Floats row(shape.k);
    for (Size i = 0; i < shape.m; ++i) {
      layer.read_floats(i, row);
      for (Size t = 0; t < shape.n; ++t)
        answers[shape.index_of({i, t})] = dot(row, std::span(*tokens).subspan(t * shape.k));
    }
    return answers;
  };
  return sample;
}

using Reshape = std::function<void(Floats& a, Floats& b, Rng&)>;

// `reshape` gets standard normal values. The answers come out near 1 at every K.
Sample draw_sample(const Shape& shape, std::uint64_t seed, MxRecipe recipe, const Reshape& reshape = {}) {
  Rng rng(seed);
  const auto a = std::make_shared<Floats>(gaussians(shape.m * shape.k, rng));
  Floats b = gaussians(shape.k, rng);
  if (reshape) reshape(*a, b, rng);
  for (float& value : b) value /= std::sqrt(static_cast<float>(shape.k));
  const Layer layer{
      [=](const Format& format) { return quantise(*a, shape.m, shape.k, 1, format, recipe); },
      [=](Size first, std::span<float> rows) { std::copy_n(&(*a)[first * shape.k], rows.size(), rows.begin()); }};
  return sample_of(layer, shape, std::move(b), recipe);
}

// One token, and no floats behind it. Each pair is made once.
Sample sample_of_codes(const std::function<Problem(const Formats&)>& make) {
  return {[make, made = std::make_shared<std::map<Formats, Problem>>()](const Formats& pair, TokenRange) {
    if (!made->contains(pair)) made->emplace(pair, make(pair));
    return made->at(pair);
  }};
}

Sample cancelling_sample(int ratio, std::uint64_t seed, MxRecipe recipe) {
  return sample_of_codes([=, plain = draw_sample(kUsualShape, seed, recipe)](const Formats& pair) {
    Problem problem = plain.problem_in(pair, {});
    steer_cancellation(problem, ratio, seed);
    return problem;
  });
}

Sample contest_sample(std::uint64_t seed) {
  return sample_of_codes([seed](const Formats& pair) {
    return make_problem(kUsualShape, {Pattern::kTame, AlphaKind::kOne, OutputType::kF16, seed},
                        Contract().for_pair(pair));
  });
}

Reshape shrinking_blocks(int bits) {
  return [bits](Floats& a, Floats& /*b*/, Rng& rng) {
    for (auto block = a.begin(); block != a.end(); block += kNvfp4.block_size) {
      const auto factor = static_cast<float>(std::exp2(-bits * rng.fraction()));
      std::for_each_n(block, kNvfp4.block_size, [factor](float& value) { value *= factor; });
    }
  };
}

void add_heavy_tails(Floats& a, Floats& b, Rng& rng) {
  make_heavy_tailed(a, rng);
  make_heavy_tailed(b, rng);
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
  std::vector<double> token(problem.shape.k), terms(problem.shape.k);
  for (Size j = 0; j < problem.shape.k; ++j) token[j] = problem.b.element(0, j, 0);
  for (Size i = 0; i < problem.shape.m; ++i) {
    double magnitude = 0;
    for (Size j = 0; j < problem.shape.k; ++j) {
      terms[j] = problem.a.element(i, j, 0) * token[j];
      magnitude += std::abs(terms[j]);
    }
    double excess = std::accumulate(terms.begin(), terms.end(), 0.0) - magnitude / ratio;
    for (const Size j : order) {
      if (std::abs(excess - 2 * terms[j]) >= std::abs(excess)) continue;
      excess -= 2 * terms[j];
      problem.a.values.codes(i, 0).negate(j, j + 1);
    }
  }
}

std::vector<Setting> synthetic_settings(std::uint64_t seed, MxRecipe recipe) {
  Rng seeds(seed);
  std::vector<Setting> settings;
  const auto add = [&](Point point, const std::function<Sample(std::uint64_t own_seed)>& make) {
    settings.push_back({std::move(point), std::bind_front(make, seeds.next())});
  };
  const auto add_drawn = [&](const Point& point, const Reshape& reshape = {}) {
    add(point,
        [shape = point.shape, recipe, reshape](std::uint64_t own) { return draw_sample(shape, own, recipe, reshape); });
  };
  for (const Size k : {64, 256, 1024, 4096, 16384, 65536})
    add_drawn({Sweep::kK, std::to_string(k), static_cast<double>(k), {k > 16384 ? 512 : 1024, k, 1}});
  for (const int bits : {0, 4, 8, 12, 16})
    add_drawn({Sweep::kScaleRange, std::to_string(1 << bits), std::exp2(bits), kUsualShape}, shrinking_blocks(bits));
  for (const int ratio : {1, 16, 256, 4096, 65536}) {
    add({Sweep::kCancellation, std::to_string(ratio), static_cast<double>(ratio), kUsualShape},
        [ratio, recipe](std::uint64_t own) { return cancelling_sample(ratio, own, recipe); });
  }
  for (const OutputType output : Contract().outputs) {
    add({Sweep::kOutput, std::string(name_of(output)), 0, kUsualShape, output},
        [seed, recipe](std::uint64_t) { return draw_sample(kUsualShape, seed, recipe); });
  }
  const auto distribution = [](const char* name) { return Point{Sweep::kDistribution, name, 0, kUsualShape}; };
  add_drawn(distribution("gaussian"));
  add_drawn(distribution("heavy-tailed"), add_heavy_tails);
  add_drawn(distribution("outlier channels"), add_outliers);
  add(distribution("contest"), contest_sample);
  return settings;
}

std::vector<Setting> layer_settings(const std::vector<StoredLayer>& layers, const Tokens& tokens) {
  const auto shared = std::make_shared<const Tokens>(tokens);
  const Size count = tokens.given.empty() ? tokens.gaussians : std::ssize(tokens.given);
  std::vector<Setting> settings;
  for (const StoredLayer& stored : layers) {
    if (!tokens.given.empty() && std::ssize(tokens.given.front()) != stored.k) {
      fail(
          "--vector has {} elements, and the tensor {} has K = {}; choose those that fit with --tensor, or give "
          "--transpose",
          tokens.given.front().size(), stored.name, stored.k);
    }
    require_within_limits({stored.m, stored.k, 1}, 1, "the tensor " + stored.name);
    const Shape shape{stored.m, stored.k, 1, count};
    const auto make = [stored, shape, shared] {
      Rng rng(shared->seed);
      Floats all = shared->given.empty() ? gaussians(shape.n * shape.k, rng) : Floats();
      for (const Floats& token : shared->given) all.insert(all.end(), token.begin(), token.end());
      return sample_of(stored.load(), shape, std::move(all), shared->recipe);
    };
    settings.push_back({{Sweep::kLayer, stored.name, 0, shape}, make, stored.format});
  }
  return settings;
}

}  // namespace fp4check
