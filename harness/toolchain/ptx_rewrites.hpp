// The rewrites that the table in ptx_lowering.cpp chooses from.
//
// Each returns statements that sm_80 has and that give the instruction's result, or nothing when it does not know the
// form. The caller adds the guard and a scope. A name that starts with `#` is a scratch register or label of that
// scope. Every source is read before a destination is written, since the two may be one register.
#pragma once

#include <optional>
#include <string>

#include "harness/toolchain/ptx_instruction.hpp"

namespace fp4check {

using Rewrite = std::optional<std::string>;

// ptx_conversions.cpp
[[nodiscard]] Rewrite rewrite_minifloat_conversion(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_ue8m0_conversion(const PtxInstruction& instruction);

// ptx_arithmetic.cpp
[[nodiscard]] Rewrite rewrite_mixed_precision(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_packed_f32(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_three_input_extremum(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_f32_reduction(const PtxInstruction& instruction);

// ptx_memory.cpp
[[nodiscard]] Rewrite rewrite_wide_access(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_bulk_zeroing(const PtxInstruction& instruction);
[[nodiscard]] Rewrite rewrite_single_cta_copy(const PtxInstruction& instruction);

}  // namespace fp4check
