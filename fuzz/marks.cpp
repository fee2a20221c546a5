#include "fuzz/marks.hpp"

#include <bit>
#include <cmath>

namespace fp4check::fuzz {
namespace {

using Size = std::int64_t;

enum class Kind : std::uint8_t { kPath = 1, kKernel, kBlock, kGrid, kBoundShare, kTrait };

template <typename... Parts>
Mark mixed(Parts... parts) {
  Mark mark = 0x243F6A8885A308D3U;
  ((mark = std::rotl((mark ^ static_cast<Mark>(parts)) * 0x9E3779B97F4A7C15U, 29)), ...);
  return mark;
}

Mark mark_of(std::string_view text) {
  Mark mark = 0;
  for (const char letter : text) mark = mixed(mark, letter);
  return mark;
}

int magnitude(Size size) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size))); }
int evenness(Size size) { return std::min(std::countr_zero(static_cast<std::uint64_t>(size)), 8); }

// Equal for calls that launch the same kernels in the same order; 0 if they launch none.
Mark path_of(const Trace& trace) {
  Mark path = 0;
  for (std::size_t i = 0; i < trace.launches.size(); ++i) {
    // How often a loop launches its kernel is no other path.
    const auto earlier = std::span(trace.launches).first(i);
    if (std::ranges::count(earlier, trace.launches[i].symbol, &KernelLaunch::symbol) == 0)
      path = mixed(Kind::kPath, path, mark_of(trace.launches[i].symbol));
  }
  return path;
}

void add_launches(const Trace& trace, std::vector<Mark>& marks) {
  if (trace.launches.empty()) return;
  marks.push_back(path_of(trace));
  for (const auto& [symbol, size] : trace.launches) {
    const Mark kernel = mixed(Kind::kKernel, mark_of(symbol));
    marks.push_back(kernel);
    marks.push_back(
        mixed(Kind::kBlock, kernel, size.block[0], size.block[1], size.block[2], magnitude(size.shared_bytes)));
    marks.push_back(
        mixed(Kind::kGrid, kernel, magnitude(size.grid[0]), magnitude(size.grid[1]), magnitude(size.grid[2])));
  }
}

// The most that any output took of the room that its bound gave it, in sixteenths.
int bound_share(const PreparedCall& prepared, const Observation& observation) {
  double most = 0;
  for (std::size_t i = 0; i < observation.outputs.size(); ++i) {
    const Allowance& allowance = prepared.allowances[i];
    if (allowance.evidence != Evidence::kBounded || observation.outputs[i] == allowance.answer) continue;
    const double answer = decode(allowance.answer, prepared.image.output);
    const double error = decode(observation.outputs[i], prepared.image.output) - answer;
    const double share = error / ((error > 0 ? allowance.high : allowance.low) - answer);
    if (share > most) most = std::min(share, 1.0);
  }
  return static_cast<int>(std::ceil(16 * most));
}

Mark layout_trait(const TensorPlacement& tensor) {
  if (tensor.far_axis) return 1;
  if (tensor.tiling != Tiling::kLinear) return mixed(tensor.tiling, tensor.batch_gap > 0, tensor.broadcast);
  if (tensor.order != kUsualOrder) return mixed(tensor.order[0], tensor.order[1]);
  return mixed(tensor.step > 1, tensor.row_gap > 0, tensor.batch_gap > 0, tensor.broadcast);
}

std::vector<Mark> traits_of(const Call& call, Pattern pattern) {
  const Shape& shape = call.problem.shape;
  const float alpha = call.problem.alpha;
  std::vector<Mark> traits{mixed(shape.k % call.problem.block_size()),
                           mixed(call.problem.blocks() % 16),
                           mixed(magnitude(shape.k)),
                           mixed(evenness(shape.k)),
                           mixed(shape.m % 16),
                           mixed(magnitude(shape.m)),
                           mixed(evenness(shape.m)),
                           mixed(shape.l <= 8 ? shape.l : 8 + magnitude(shape.l)),
                           mixed(call.problem.output),
                           mixed(alpha == 1, alpha < 0, std::abs(alpha) > 1),
                           mixed(call.launch),
                           mixed(pattern)};
  if (call.placement.has_token_axis)
    traits.insert(traits.end(), {mixed(shape.n <= 17 ? shape.n : 17 + magnitude(shape.n)), mixed(evenness(shape.n))});
  if (call.problem.formats() != Formats())
    traits.push_back(mixed(index_of(call.problem.a.format), index_of(call.problem.b.format)));
  for (const Role role : kRoles) {
    const TensorPlacement& tensor = call.placement[role];
    traits.push_back(layout_trait(tensor));
    traits.push_back(mixed(tensor.guard, tensor.alignment >= 16));
  }
  for (std::size_t i = 0; i < traits.size(); ++i) traits[i] = mixed(Kind::kTrait, i, traits[i]);
  return traits;
}

}  // namespace

Marks marks_of(const Call& call, Pattern pattern, const PreparedCall& prepared, const Observation& observation) {
  Marks marks;
  add_launches(observation.trace, marks.behaviour);
  for (const std::uint32_t place : observation.trace.places) marks.behaviour.push_back(mark_of_place(place));
  const Mark path = path_of(observation.trace);
  const Shape& shape = call.problem.shape;
  if (const int share = bound_share(prepared, observation); share > 0)
    marks.traits.push_back(mixed(Kind::kBoundShare, path, share, magnitude(shape.k), call.problem.output));

  const std::vector<Mark> traits = traits_of(call, pattern);
  marks.traits.reserve(traits.size() * (traits.size() + 1) / 2 + 3);
  marks.traits.push_back(mixed(Kind::kTrait, path, 'K', shape.k % 512));
  marks.traits.push_back(mixed(Kind::kTrait, path, 'M', shape.m % 256));
  // A special path mostly asks for some size along every axis at once.
  const Mark region = mixed(path, magnitude(shape.m) / 2, magnitude(shape.k) / 2, magnitude(shape.l - 1));
  for (std::size_t i = 0; i < traits.size(); ++i) {
    marks.traits.push_back(mixed(region, traits[i]));
    for (std::size_t j = 0; j < i; ++j) marks.traits.push_back(traits[i] + traits[j]);
  }
  return marks;
}

}  // namespace fp4check::fuzz
