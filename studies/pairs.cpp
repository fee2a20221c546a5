#include "studies/pairs.hpp"

namespace fp4check {

bool takes_some_layer(const Formats& pair, std::span<const Setting> layers) {
  return layers.empty() || std::ranges::any_of(layers, [&pair](const Setting& layer) { return layer.comes_in(pair); });
}

std::vector<Formats> pairs_to_study(std::vector<Formats> offered, std::span<const Setting> layers) {
  constexpr std::size_t kFew = 4;  // Each costs a whole set of sweeps.
  const Formats first = offered.front();
  std::erase_if(offered, [layers](const Formats& pair) { return !takes_some_layer(pair, layers); });
  if (offered.empty()) return {first};
  if (offered.size() <= kFew) return offered;
  std::vector<Formats> chosen;
  for (const Format* format : kFormats) {
    const auto some = std::ranges::find(offered, format, &Formats::a);
    if (some == offered.end() || std::ranges::count(layers, format, &Setting::stored) == 0) continue;
    chosen.push_back(contains(offered, Formats{format, format}) ? Formats{format, format} : *some);
  }
  return chosen.empty() ? std::vector{offered.front()} : chosen;
}

}  // namespace fp4check
