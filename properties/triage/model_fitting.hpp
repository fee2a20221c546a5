// Chooses the model by which a new fault will be known.
#pragma once

#include "properties/diagnosis/diagnose.hpp"

namespace fp4check {

// The narrowest model that accounts for the shrunk failure and for the most failures on new inputs.
[[nodiscard]] KnownFault fit_model(Judge& judge, const Failure& minimal, const Diagnosis& diagnosis, Trigger trigger,
                                   const KnownFaults& known);

}  // namespace fp4check
