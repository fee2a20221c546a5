// A contract is refused with its origin, or is usable and survives being printed.
#include "harness/contract/contract.hpp"

#include <bit>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

std::optional<Contract> read(std::string_view text) {
  return unless_refused<InputError>("c.toml:", [&] { return parse_contract(text, "c.toml"); });
}

template <typename Choice>
bool is_sorted_choice(const std::vector<Choice>& list) {
  return !list.empty() && std::ranges::adjacent_find(list, std::greater_equal()) == list.end();
}

// Returns whether the text is a contract.
bool check_contract(std::string_view input) {
  const std::optional<Contract> contract = read(input);
  if (!contract) return false;
  const Shape smallest = contract->smallest_shape();
  require(within_limits(smallest, contract->b_rows) && contract->allows(smallest), "some shape is allowed");
  for (const Shape& shape : contract->shapes)
    require(within_spread_limits(shape, contract->b_rows), "listed shapes can run");
  require(contract->max_m <= kMaxM && contract->max_k <= kMaxK && contract->max_l <= kMaxL, "the tool's limits hold");
  require(std::has_single_bit(static_cast<std::uint64_t>(contract->alignment)), "an alignment is a power of two");
  require(is_sorted_choice(contract->layouts) && is_sorted_choice(contract->scale_layouts) &&
              is_sorted_choice(contract->outputs),
          "lists are sorted, with each entry once, and never empty");
  const double largest = kE4m3.decode(contract->largest_scale(kE4m3));
  require(largest >= 1 && largest <= contract->max_scale, "the largest scale is from 1 to max_scale");

  require(read(to_toml(*contract)) == contract, "a printed contract reads back the same");
  std::string from_windows = "\xEF\xBB\xBF";
  for (const char c : normalise_text(input, "contract")) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
  require(read(from_windows) == contract, "a byte-order mark and CR LF change nothing");
  return true;
}

}  // namespace

void fuzz_one(std::string_view input) {
  if (!check_contract(input)) return;
  // Edits to bytes seldom take away whole keys.
  for (std::size_t at = input.find('\n'); at != std::string_view::npos; at = input.find('\n', at + 1)) {
    check_contract(input.substr(at + 1));
  }
}

}  // namespace fp4check
