// The suites of the plan. To add one, write its function in a file of this folder and give it a row here.
#pragma once

#include <array>
#include <string_view>

#include "properties/cases/suites/planner.hpp"

namespace fp4check::suites {

using AddCases = void(Planner&);
AddCases k_sweep, m_sweep, l_sweep, n_sweep, crossings, large;                    // sizes.cpp
AddCases patterns, scale_bytes, ranges, largest_sums, long_rows;                  // values.cpp
AddCases state, placements, alignments, streams, random_cases, listed, promised;  // calls.cpp

struct Suite {
  std::string_view name;
  AddCases* add_cases;
  std::string_view finds;
};

// They run in this order and draw from one stream of random numbers, so a new row changes the cases of those below it.
inline constexpr auto kSuites = std::to_array<Suite>({
    // First, so that a kernel that caches its inputs is found out before that spoils other cases.
    {"state", state, "inputs cached by address, and leftovers of an earlier call"},
    {"patterns", patterns, "wrong decoding, rounding, overflow and skipped terms"},
    {"scale bytes", scale_bytes, "one scale decoded wrongly, or read from the wrong slot of a tile"},
    {"ranges", ranges, "lost bits, subnormals and outliers of activations, and E8M0 or E4M3 codes decoded wrongly"},
    {"K sweep", k_sweep, "tails of blocks, vector loads and pipeline stages"},
    {"largest sums", largest_sums, "an integer sum that overflows on the longest rows"},
    {"M sweep", m_sweep, "tails of row tiles, and the limits of a grid"},
    {"L sweep", l_sweep, "batch offsets, and the limits of a grid"},
    {"N sweep", n_sweep, "tails of token tiles, and a path for some number of tokens with faults of its own"},
    {"crossings", crossings, "a path for many rows, long rows or many batches with its own tails or decoder"},
    {"placements", placements, "assumed strides, padding that is read, and 32-bit offsets"},
    {"streams", streams, "work on the wrong stream, or that a graph cannot capture"},
    {"random", random_cases, "faults that need several settings at once"},
    {"alignments", alignments, "a vector load or store that needs a better aligned base than the contract gives"},
    {"listed shapes", listed, "a special path for one shape, or a condition for it that is too loose"},
    {"large", large, "a path that is taken only when the work fills a GPU"},
    // Last, since a failure on the values of these two often cannot be shrunk.
    {"promised calls", promised, "a special path that ignores a layout, an output type or alpha"},
    {"long rows", long_rows, "errors that grow with K on dense data"},
});

// Parts of suites that also serve shapes which the user gives.
void concentrate_on(Planner& plan, const Shape& shape, int rounds, Size budget);
void add_promised_calls(Planner& plan, const std::vector<Shape>& shapes);

}  // namespace fp4check::suites
