// What a build found at each path that it looked at. Finding nothing counts too: a header may appear there.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

struct BuildInput {
  std::string path;
  std::string content;  // Where a link leads, and then a file's hash, "folder" or nothing.
  std::string stamp;    // While a file's stamp stays the same it need not be read. Empty proves nothing.

  bool operator==(const BuildInput&) const = default;
};

[[nodiscard]] BuildInput look_at(const std::string& path);

// The same inputs with their present stamps, unless the content of one has changed.
[[nodiscard]] std::optional<std::vector<BuildInput>> unless_changed(std::vector<BuildInput> inputs);

// Damaged text reads as no inputs at all.
[[nodiscard]] std::string inputs_to_text(const std::vector<BuildInput>& inputs);
[[nodiscard]] std::vector<BuildInput> inputs_from_text(std::string_view text);

}  // namespace fp4check
