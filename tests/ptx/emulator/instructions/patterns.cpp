// Expands the table's patterns into forms.
#include <algorithm>
#include <cmath>

#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {
namespace {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

struct Expansion {
  std::string name;
  std::vector<std::string> choices;
};

void expand(std::string_view pattern, Expansion done, std::vector<Expansion>& all) {
  const std::size_t open = pattern.find('<');
  done.name += pattern.substr(0, open);
  if (open == std::string_view::npos) {
    all.push_back(std::move(done));
    return;
  }
  const std::size_t close = pattern.find('>');
  for (const std::string& choice : split(pattern.substr(open + 1, close - open - 1), ',')) {
    Expansion next = done;
    next.name += choice;
    next.choices.push_back(choice);
    expand(pattern.substr(close + 1), std::move(next), all);
  }
}

Form make_form(const Expansion& expansion, std::string signature, std::string_view body) {
  Form form{.name = expansion.name, .body = std::string(body), .single_instruction = body.empty()};
  const std::string opcode = split(form.name, ' ').front();
  const std::vector<std::string> parts = split(opcode, '.');
  for (std::string* text : {&signature, &form.body}) {
    replace_all(*text, "$op", opcode);
    if (text->find("$bits") != std::string::npos) {
      replace_all(*text, "$bits", std::to_string(Type::named(parts.back()).bytes() * 8));
    }
    for (std::size_t i = 0; i < expansion.choices.size(); ++i) {
      replace_all(*text, fmt::format("${}", i + 1), expansion.choices[i]);
    }
  }
  std::vector<Type>* side = &form.results;
  std::string operands;
  for (const std::string& word : split(signature, ' ')) {
    if (word == "=") {
      side = &form.sources;
      continue;
    }
    operands += fmt::format("{} %{}{}", operands.empty() ? "" : ",", side == &form.results ? 'd' : 's', side->size());
    side->push_back(Type::named(word == "T" || word == "W" ? parts.back() : word == "D" ? parts.end()[-2] : word));
    if (word == "W") side->back().bits *= 2;
  }
  if (form.single_instruction) form.body = opcode + operands + ";";
  if (form.sources.size() == 1 && form.sources[0].bytes() <= 2) form.tuples = bit(form.sources[0].bytes() * 8);
  return form;
}

}  // namespace

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

Type Type::named(std::string_view name) {
  if (name == "pred") return {.kind = Kind::kPredicate};
  const std::vector<std::string> parts = split(name, 'x');
  const int lanes = parts.size() > 1 ? std::stoi(parts[1]) : 1;
  if (parts[0] == "bf16") return {Kind::kFloat, 16, 7, lanes};
  const int bits = std::stoi(parts[0].substr(1));
  switch (name[0]) {
    case 'f': return {Kind::kFloat, bits, bits == 16 ? 10 : bits == 32 ? 23 : 52, lanes};
    case 'r': return {Kind::kRandom, bits, 0, lanes};
    case 'n': return {Kind::kCount, bits, 0, lanes};
    default: return {Kind::kInteger, bits, 0, lanes};
  }
}

double Type::decode(uint64_t code) const {
  const uint64_t magnitude = code & (sign() - 1);
  const int exponent = static_cast<int>(magnitude >> fraction);
  const uint64_t significand = (magnitude & (bit(fraction) - 1)) | (exponent == 0 ? 0 : bit(fraction));
  double value = std::ldexp(static_cast<double>(significand), std::max(exponent, 1) - bias() - fraction);
  if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
  return (code & sign()) != 0 ? -value : value;
}

Table& Table::add(std::string_view pattern, std::string_view signature, std::string_view body) {
  std::vector<Expansion> expansions;
  expand(pattern, {}, expansions);
  latest_ = forms_.size();
  for (const Expansion& expansion : expansions) forms_.push_back(make_form(expansion, std::string(signature), body));
  return *this;
}

Table& Table::tuples(std::size_t count) {
  for (Form& form : latest()) form.tuples = count;
  return *this;
}

Table& Table::restrict_to(const Form::Restriction& restriction) {
  for (Form& form : latest()) form.restriction = restriction;
  return *this;
}

Table& Table::within(const Approximation& approximation) {
  for (Form& form : latest()) form.approximation = approximation;
  return *this;
}

Table& Table::declare(std::string_view declarations) {
  for (Form& form : latest()) form.declarations = declarations;
  return *this;
}

Table& Table::blackwell(const decltype(Form::definition)& definition) {
  for (Form& form : latest()) {
    form.on_sm90 = false;
    form.definition = definition;
  }
  return *this;
}

const std::vector<Form>& sm90_forms() {
  static const Table catalogue = [] {
    Table table;
    add_integer_forms(table);
    add_float_forms(table);
    add_memory_forms(table);
    return table;
  }();
  return catalogue.forms();
}

}  // namespace fp4check::testing
