#include "fuzz/dispatch.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <numeric>

#include "base/text.hpp"
#include "base/words.hpp"

namespace fp4check::fuzz {
namespace {

// Code that compiles a kernel for each shape would fill the list without end.
constexpr std::size_t kMostKernels = 256;
constexpr std::size_t kMostEdges = 64;
constexpr std::size_t kMostShapes = 16;

std::string readable(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (!demangled) return printable(symbol);
  std::string name = replace_all(demangled.get(), "(anonymous namespace)::", "");
  if (name.starts_with("void ")) name.erase(0, std::string_view("void ").size());
  int depth = 0;
  for (std::size_t end = name.size(); name.ends_with(')') && end-- > 0;) {
    if (name[end] == ')') ++depth;
    if (name[end] == '(' && --depth == 0) return printable(name.substr(0, end));
  }
  return printable(name);
}

}  // namespace

void SizeRange::merge(const SizeRange& other) {
  *this = {least == 0 ? other.least : std::min(least, other.least), std::max(most, other.most),
           std::gcd(multiple, other.multiple)};
}

void LaunchedShapes::merge(const LaunchedShapes& other) {
  if (calls == 0) n = {};
  calls += other.calls;
  n.merge(other.n);
  m.merge(other.m);
  k.merge(other.k);
  l.merge(other.l);
  for (const Shape& shape : other.shapes) {
    if (shapes.size() < kMostShapes && !contains(shapes, shape)) shapes.push_back(shape);
  }
}

void Dispatch::add(const Shape& shape, const std::vector<std::string>& names) {
  const auto only = [](std::int64_t size) { return SizeRange{size, size, size}; };
  for (const std::string& name : names) {
    if (kernels.size() < kMostKernels || kernels.contains(name))
      kernels[name].merge({1, only(shape.m), only(shape.k), only(shape.l), only(shape.n), {shape}});
  }
}

void Dispatch::add(const Edge& edge) {
  const auto is_same = [&edge](const Edge& other) {
    return other.below.shape == edge.below.shape && other.above.shape == edge.above.shape;
  };
  if (edges.size() < kMostEdges && std::ranges::none_of(edges, is_same)) edges.push_back(edge);
}

void Dispatch::merge(const Dispatch& other) {
  for (const auto& [name, reach] : other.kernels) {
    if (kernels.size() < kMostKernels || kernels.contains(name)) kernels[name].merge(reach);
  }
  for (const Edge& edge : other.edges) add(edge);
}

std::vector<std::string> KernelNames::of(const Trace& trace) {
  if (known_.size() > kMostKernels) known_.clear();
  std::vector<std::string> names;
  for (const KernelLaunch& launch : trace.launches) {
    auto found = known_.find(launch.symbol);
    if (found == known_.end()) found = known_.emplace(launch.symbol, readable(launch.symbol)).first;
    if (!contains(names, found->second)) names.push_back(found->second);
  }
  return names;
}

}  // namespace fp4check::fuzz
