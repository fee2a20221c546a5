// One job of a hunt: draws, runs and keeps inputs until the ledger says stop.
#pragma once

#include <functional>

#include "fuzz/input_file.hpp"
#include "fuzz/ledger.hpp"
#include "fuzz/stream.hpp"

namespace fp4check::fuzz {

struct HuntOptions {
  Stream stream;
  std::optional<std::int64_t> most_cases;  // It stops by itself once it has so many.
  bool fail_fast = false;
  bool guided = true;  // If not, it keeps nothing and every input is a fresh one.
  int cores = usable_cores();
  std::vector<Case> saved;    // Findings of earlier runs, inside the contract.
  std::vector<Shape> shapes;  // To start from, beside the contract's.
  InputFile earlier;
  std::function<void(const InputFile&)> keep;  // Called now and then, and at the end.
};

// Throws CannotCheck where the kernel cannot be run, and whatever `keep` throws.
void hunt(Judge& judge, Ledger& ledger, const HuntOptions& options);

}  // namespace fp4check::fuzz
