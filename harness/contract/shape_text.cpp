#include "harness/contract/shape_text.hpp"

#include <fmt/core.h>

#include <charconv>
#include <limits>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

Shape parse_shape(std::string_view text, std::string_view origin) {
  const std::string lower = to_lower(text);
  std::string_view rest = lower;
  Shape shape;
  std::vector<std::int64_t*> sizes{&shape.m, &shape.k, &shape.l};
  if (std::ranges::count(lower, 'x') > 2) sizes.push_back(&shape.n);
  for (std::int64_t* size : sizes) {
    const std::size_t cross = size == sizes.back() ? rest.size() : rest.find('x');
    const std::string_view digits = trim(rest.substr(0, cross));
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), *size);
    if (cross == std::string_view::npos || error == std::errc::invalid_argument ||
        end != digits.data() + digits.size()) {
      throw InputError(fmt::format("{}: '{}' is not a shape; write MxKxL, such as 128x256x1, or MxKxLxN for N tokens",
                                   origin, text));
    }
    if (error == std::errc::result_out_of_range) *size = std::numeric_limits<std::int64_t>::max();
    rest.remove_prefix(std::min(rest.size(), cross + 1));
  }
  require_within_spread_limits(shape, 1, origin);
  return shape;
}

}  // namespace fp4check
