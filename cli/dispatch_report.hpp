// A hunt's launched kernels and the edges between them, as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "fuzz/dispatch.hpp"

namespace fp4check::cli {

using Json = nlohmann::ordered_json;

inline constexpr int kReportFormat = 1;

[[nodiscard]] Json shape_json(const Shape& shape);
[[nodiscard]] Shape read_shape(const Json& json);

// Sets and reads the keys `launched` and `edges`.
void write_dispatch(const fuzz::Dispatch& dispatch, Json& json);
[[nodiscard]] fuzz::Dispatch read_dispatch(const Json& json);

}  // namespace fp4check::cli
