// Makes spread calls, with their telling rows where large shapes go wrong.
#pragma once

#include <string>

#include "harness/call.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {

// Where an index or an offset into a dense tensor outgrows 32 bits.
struct Boundary {
  Role role = Role::kA;
  int bits = 31;
  bool counts_bytes = true;  // Otherwise elements.

  // Of the row that the output reads, or of the output itself: its first place, and the one after its last.
  std::pair<std::int64_t, std::int64_t> places_of(const Call& call, const Shape& shape, const Output& output) const;
  bool is_passed(const Call& call, const Shape& shape) const;
  // The last size along that axis which does not pass it; 0 if there is none.
  std::int64_t last_size_before(const Call& call, Shape shape, std::int64_t Shape::* size) const;
  [[nodiscard]] std::string describe() const;
};

// Those that the call's tensors pass. Of two for one tensor, the further one comes later.
[[nodiscard]] std::vector<Boundary> boundaries_passed(const Call& call);

// Has the settings of `like`, whose own shape and values do not matter. `also` is one more output to judge.
[[nodiscard]] Call spread_over(const Shape& shape, const Call& like, std::int64_t work, const Contract& contract,
                               std::optional<Output> also = {});

// The same problem as an ordinary call, in the smallest shape that holds it.
[[nodiscard]] Call gathered(const Call& spread, const Contract& contract);

// The longest of M, L and N, by how many of the contract's multiples it holds.
[[nodiscard]] Dimension longest_axis(const Shape& shape, const Contract& contract);

}  // namespace fp4check
