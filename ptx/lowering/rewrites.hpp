// The rewrites that the table in lowering.cpp chooses from.
//
// Each returns statements that sm_80 has and that give the instruction's result, or nothing when it does not know the
// form. The caller adds the guard and a scope. A name that starts with `#` is a scratch register or label of that
// scope. Every source is read before a destination is written, since the two may be one register.
#pragma once

#include <optional>
#include <string>

#include "ptx/syntax/instruction_text.hpp"

namespace fp4check::ptx {

using Rewrite = std::optional<std::string>;

// conversions.cpp
[[nodiscard]] Rewrite rewrite_minifloat_conversion(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_ue8m0_conversion(const InstructionText& instruction);

// arithmetic.cpp
[[nodiscard]] Rewrite rewrite_mixed_precision(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_packed_f32(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_three_input_extremum(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_f32_reduction(const InstructionText& instruction);

// memory.cpp
[[nodiscard]] Rewrite rewrite_wide_access(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_bulk_zeroing(const InstructionText& instruction);
[[nodiscard]] Rewrite rewrite_single_cta_copy(const InstructionText& instruction);

}  // namespace fp4check::ptx
