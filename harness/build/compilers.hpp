// Which compiler builds a language, and what the environment makes of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fp4check {

enum class Language : std::uint8_t { kCuda, kCxx, kC };

// $CC or $CXX, which may hold a launcher or flags too, as in "ccache g++".
[[nodiscard]] std::vector<std::string> host_compiler(Language language);

// What a build can depend on apart from its command and its files. Most of it is the compiler's own account of its
// version, options and search paths, which shows the effect of any variable that it or a wrapper reads.
[[nodiscard]] std::string describe_compiler(Language language, const std::string& stand_in);

}  // namespace fp4check
