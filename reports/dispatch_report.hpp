// A hunt's launched kernels and the edges between them, as JSON.
#pragma once

#include "fuzz/dispatch.hpp"
#include "reports/json.hpp"

namespace fp4check::cli {

// Sets and reads the keys `launched` and `edges`.
void write_dispatch(const fuzz::Dispatch& dispatch, Json& json);
[[nodiscard]] fuzz::Dispatch read_dispatch(const Json& json);

}  // namespace fp4check::cli
