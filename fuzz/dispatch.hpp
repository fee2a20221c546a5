// Which GPU kernels a user's code launched, for which shapes, and where it changes from one to another.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "harness/contract/contract.hpp"
#include "harness/process/trace.hpp"
#include "reference/problem.hpp"

namespace fp4check::fuzz {

// The sizes seen along one axis.
struct SizeRange {
  std::int64_t least = 0, most = 0;
  std::int64_t multiple = 0;  // Their greatest common divisor.

  void merge(const SizeRange& other);
};

// The shapes of the calls that launched one device function.
struct LaunchedShapes {
  std::int64_t calls = 0;
  SizeRange m, k, l, n{1, 1, 1};
  std::vector<Shape> shapes;  // The first few.

  void merge(const LaunchedShapes& other);
};

struct Side {
  Shape shape;
  std::vector<std::string> kernels;
};

// Two shapes, one allowed step apart, that launch other kernels.
struct Edge {
  Side below, above;
};

struct Dispatch {
  std::map<std::string, LaunchedShapes> kernels;  // By readable name.
  std::vector<Edge> edges;

  void add(const Shape& shape, const std::vector<std::string>& names);
  void add(const Edge& edge);
  void merge(const Dispatch& other);
};

// Without their return types, parameters and anonymous namespaces. Each comes once.
class KernelNames {
 public:
  std::vector<std::string> of(const Trace& trace);

 private:
  std::map<std::string, std::string> known_;
};

// Runs a shape, and gives the kernels that it launched. Nothing if the shape cannot be run.
using LaunchProbe = std::function<std::optional<std::vector<std::string>>(const Shape&)>;

// Faults gather on both sides of an edge. Finds up to one on each side of `start`, along each axis.
[[nodiscard]] std::vector<Edge> find_edges(const Side& start, const Contract& contract, const LaunchProbe& probe);

}  // namespace fp4check::fuzz
