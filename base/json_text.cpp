#include "base/json_text.hpp"

#include <nlohmann/json.hpp>

#include <set>
#include <string>
#include <vector>

#include "base/refusals.hpp"

namespace fp4check {
namespace {

class JsonScreen : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit JsonScreen(std::string_view subject) : subject_(subject) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) fail("{} has the key '{}' twice", subject_, excerpt(name));
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr std::size_t kMaxDepth = 16;  // The deepest file that is read, a hunt's report, needs eight levels.

  bool enter() {
    if (keys_.size() == kMaxDepth) fail("{} is nested more than {} levels deep", subject_, kMaxDepth);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view subject_;
  std::vector<std::set<std::string>> keys_;  // Those met so far in each open object.
};

}  // namespace

void screen_json(std::string_view text, std::string_view subject, JsonComments comments) {
  JsonScreen screen(subject);
  nlohmann::json::sax_parse(text, &screen, nlohmann::json::input_format_t::json, true,
                            comments == JsonComments::kSkipped);
}

}  // namespace fp4check
