// Short runs in the emulator after a check, for what its own device cannot show: races that a GPU hides, and the limits
// of other architectures.
#pragma once

#include "cli/examine.hpp"

namespace fp4check::cli {

// Adds their new findings to the examination, and says what each pass did.
void add_further_passes(Examination& examination, const VerdictOptions& options);

}  // namespace fp4check::cli
