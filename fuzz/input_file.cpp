#include "fuzz/input_file.hpp"

#include <fmt/core.h>

#include "base/json_text.hpp"
#include "base/refusals.hpp"
#include "base/text.hpp"
#include "harness/stored_json.hpp"

namespace fp4check::fuzz {
namespace {

using namespace stored;

// Format 2 adds tokens, other formats than NVFP4 and their patterns. A file without any is written as format 1.
constexpr int kNewestFormat = 2;

constexpr auto kAlphaKinds = std::to_array<std::string_view>({"one", "power_of_two", "any", "extreme"});
constexpr auto kTensors = std::to_array<std::string_view>({"a", "b", "sfa", "sfb"});

// A constant, so that this file's libFuzzer target need not link the functions that fill the patterns.
constexpr auto kPatternNames = [] {
  std::array<std::string_view, kPatterns.size()> names;
  std::ranges::transform(kPatterns, names.begin(), [](Pattern pattern) { return row_of(pattern).name; });
  return names;
}();

Json to_json(const Stretch& stretch) { return {{"first", stretch.first}, {"count", stretch.count}}; }

Stretch read_stretch(const Json& json) {
  return {read_number(json, "first", -kMaxM, kMaxM), read_number(json, "count", 0, kMaxM)};
}

Json to_json(const Step& step) {
  const Recipe& recipe = step.recipe;
  Call settings = settings_of(step);
  settings.problem.alpha = step.alpha.value_or(1);
  Json json = settings_json(settings);
  json["pattern"] = kPatternNames.at(std::ranges::find(kPatterns, recipe.values.pattern) - kPatterns.begin());
  json["alpha_kind"] = spell(recipe.values.alpha, kAlphaKinds);
  json["alpha_given"] = step.alpha.has_value();
  json["seed"] = recipe.values.seed;
  json["relation"] = spell(recipe.relation, kRelationNames);
  json["edits"] = Json::array();
  for (const Edit& edit : step.edits) {
    json["edits"].push_back({{"tensor", spell(edit.role, kTensors)},
                             {"byte", edit.byte},
                             {"rows", to_json(edit.rows)},
                             {"columns", to_json(edit.columns)},
                             {"batches", to_json(edit.batches)}});
  }
  return json;
}

const Json::array_t& list_of(const Json& json, std::string_view what, std::size_t least, std::size_t most) {
  if (!json.is_array() || json.size() < least || json.size() > most)
    throw Malformed(fmt::format("there must be a list of {} to {} {}", least, most, what));
  return json.get_ref<const Json::array_t&>();
}

Step read_step(const Json& json) {
  const Call settings = read_settings(json);

  const auto seed = static_cast<std::uint64_t>(read_number(json, "seed", 0, std::numeric_limits<std::int64_t>::max()));
  const ValueRecipe values{kPatterns[read_name<std::size_t>(json.at("pattern"), kPatternNames)],
                           read_name<AlphaKind>(json.at("alpha_kind"), kAlphaKinds), settings.problem.output, seed,
                           settings.problem.formats()};
  Step step{{settings.problem.shape, values, settings.placement, settings.launch,
             read_name<Relation>(json.at("relation"), kRelationNames)}};
  if (json.at("alpha_given").get<bool>()) step.alpha = settings.problem.alpha;
  for (const Json& edit : list_of(json.at("edits"), "edits", 0, kMostEdits)) {
    step.edits.push_back({read_name<Role>(edit.at("tensor"), kTensors),
                          static_cast<std::uint8_t>(read_number(edit, "byte", 0, 255)), read_stretch(edit.at("rows")),
                          read_stretch(edit.at("columns")), read_stretch(edit.at("batches"))});
  }
  return step;
}

InputFile read_file(const Json& json, const std::string& name) {
  constexpr std::size_t kMostInputsOfAFile = 1 << 20;
  if (const std::int64_t format = read_number(json, "fp4check_inputs", 1, 1 << 30); format > kNewestFormat)
    fail("{}: it has format {}, and this fp4check reads up to format {}; upgrade fp4check", name, format,
         kNewestFormat);
  InputFile file{read_number(json, "drawn", 0, std::int64_t{1} << 62)};
  for (const Json& steps : list_of(json.at("inputs"), "inputs", 0, kMostInputsOfAFile)) {
    Input& input = file.inputs.emplace_back();
    for (const Json& step : list_of(steps, "steps", 1, kMostSteps)) input.steps.push_back(read_step(step));
  }
  return file;
}

}  // namespace

std::string to_text(const InputFile& file) {
  const auto is_of_format_1 = [](const Input& input) {
    return std::ranges::all_of(input.steps, [](const Step& step) {
      return fits_format_1(settings_of(step)) && contains(patterns_for(Formats()), step.recipe.values.pattern);
    });
  };
  const int format = std::ranges::all_of(file.inputs, is_of_format_1) ? 1 : kNewestFormat;
  std::string text = fmt::format(R"({{"fp4check_inputs": {}, "drawn": {}, "inputs": [)", format, file.drawn);
  for (const Input& input : file.inputs) {
    Json steps = Json::array();
    for (const Step& step : input.steps) steps.push_back(to_json(step));
    text += (text.ends_with('[') ? "\n" : ",\n") + steps.dump();
  }
  return text + "\n]}\n";
}

InputFile parse_input_file(std::string_view text, const std::string& name) {
  const auto refusal = [&name](const std::exception& cause) {
    return InputError(fmt::format("{}: this corpus file is damaged: {}. Restore it, or remove it: it holds no finding",
                                  name, printable(cause.what())));
  };
  try {
    return read_file(parse_json<Json>(text, name + ": this corpus file"), name);
  } catch (const Malformed& error) {
    throw refusal(error);
  } catch (const Json::exception& error) {
    throw refusal(error);
  }
}

}  // namespace fp4check::fuzz
