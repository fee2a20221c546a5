// Turns a sketch, which a pattern has drawn for one token in E2M1 values and E4M3 scales, into a problem of any formats
// and tokens. NVFP4 dequantises exactly to 16 bits, so the rows that were exact stay so.
#pragma once

#include "properties/cases/values/draft.hpp"

namespace fp4check::values {

// Its blocks are the longer of the two formats'.
[[nodiscard]] Problem blank_sketch(const Shape& shape, const Formats& formats);

void carry_over(Draft& draft, Carry carry, std::int64_t tokens, const Formats& formats);

}  // namespace fp4check::values
