// The pairs of formats that a kernel is studied in.
#pragma once

#include <span>
#include <vector>

#include "studies/samples.hpp"

namespace fp4check {

// Those that take some layer, if they are few; else one for each format of the layers. Never empty.
[[nodiscard]] std::vector<Formats> pairs_to_study(std::vector<Formats> offered, std::span<const Setting> layers);

// Also true if there are no layers.
[[nodiscard]] bool takes_some_layer(const Formats& pair, std::span<const Setting> layers);

}  // namespace fp4check
