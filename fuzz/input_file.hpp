// The file in which a hunt keeps its inputs between runs. docs/fuzzing.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuzz/input.hpp"

namespace fp4check::fuzz {

struct InputFile {
  std::int64_t drawn = 0;  // By all runs so far. The next goes on from there, and does not draw the same again.
  std::vector<Input> inputs;
};

[[nodiscard]] std::string to_text(const InputFile& file);

// An InputError names the file and what is wrong with it.
[[nodiscard]] InputFile parse_input_file(std::string_view text, const std::string& name);

}  // namespace fp4check::fuzz
