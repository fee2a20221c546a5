// The inputs worth mutating. Its size is bounded, however long the hunt.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "fuzz/input.hpp"
#include "fuzz/marks.hpp"
#include "properties/cases/rng.hpp"

namespace fp4check::fuzz {

// Which marks were seen, in a fixed space. Two may share a bit, so its count is a lower bound.
class MarkSet {
 public:
  // Returns whether the mark is new.
  bool insert(Mark mark);
  std::int64_t size() const { return size_; }

 private:
  static constexpr int kBits = 22;
  std::vector<bool> seen_ = std::vector<bool>(std::size_t{1} << kBits);
  std::int64_t size_ = 0;
};

struct Entry {
  Input input;
  std::int64_t cost = 0;
  std::vector<Comparison> comparisons;
};

class Pool {
 public:
  explicit Pool(std::uint64_t seed) : rng_(seed) {}

  // Counts what an input reached, keeps it if that is worth it, and returns the marks that are new. One that failed
  // is not kept, since most of its offspring would fail too.
  std::vector<Mark> add(const Input& input, const Marks& marks, const std::vector<Comparison>& comparisons,
                        bool passed);

  // An input to mutate, most often one that reached what is seldom reached. Null while there is none.
  std::shared_ptr<const Entry> choose();

  // Most often a comparison whose numbers were never equal. May be null.
  const Comparison* choose_hint(const Entry& entry);

  // Those for the rarest behaviours come first.
  [[nodiscard]] std::vector<Input> inputs() const;

 private:
  struct Behaviour {
    std::int64_t visits = 0;  // Also counts the times that it was chosen, so that one hard to reach again gives way.
    std::shared_ptr<const Entry> example;
  };

  // An input with a new trait. It is chosen only `turns` times, or the same few would be mutated for ever.
  struct Novel {
    std::shared_ptr<const Entry> entry;
    int turns = 0;
  };

  std::shared_ptr<const Entry> choose_novel();

  Rng rng_;
  MarkSet seen_;
  std::vector<Behaviour> behaviours_;
  std::unordered_map<Mark, std::size_t> index_of_;
  std::vector<Novel> novel_;  // The latest that had a new trait.
  std::size_t novel_count_ = 0;
  std::vector<std::size_t> with_turns_;  // Indices into novel_.
};

}  // namespace fp4check::fuzz
