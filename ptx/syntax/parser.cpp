#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "ptx/syntax/instruction_text.hpp"
#include "ptx/syntax/syntax.hpp"
#include "ptx/syntax/unsupported.hpp"

namespace fp4check::ptx {
namespace {

constexpr std::uint64_t kMaxVariableBytes = std::uint64_t{1} << 34;

std::string_view joined(std::string_view first, std::string_view last) { return {first.begin(), last.end()}; }

// Without its quotes. nvcc writes bytes outside ASCII as octal escapes.
std::string unquoted(std::string_view literal) {
  std::string text;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    const std::string_view digits = literal.substr(i + 1, 3);
    if (literal[i] == '\\' && digits.size() == 3 && digits.find_first_not_of("01234567") == digits.npos) {
      text += static_cast<char>(std::stoi(std::string(digits), nullptr, 8));
      i += 3;
    } else {
      text += literal[i] == '\\' ? literal[++i] : literal[i];
    }
  }
  return text;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Syntax module() && {
    while (!lexer_.at_end()) directive();
    return std::move(syntax_);
  }

 private:
  int small_integer() { return static_cast<int>(lexer_.integer()); }
  bool at_variable() const { return lexer_.at_dot() && space_named(lexer_.peek().substr(1)); }

  void directive() {
    if (lexer_.accept(".version")) {
      lexer_.take();
    } else if (lexer_.accept(".target")) {
      syntax_.target = lexer_.name();
      while (lexer_.accept(",")) lexer_.name();
    } else if (lexer_.accept(".address_size")) {
      lexer_.expect("64");
    } else if (lexer_.accept(".file")) {
      const int number = small_integer();
      syntax_.sources.name_file(number, unquoted(lexer_.take()));
      while (lexer_.accept(",")) lexer_.integer();
    } else if (lexer_.accept(".section")) {
      lexer_.skip_past("}");
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else {
      const bool is_extern = lexer_.accept(".extern");
      if (!lexer_.accept(".visible") && !lexer_.accept(".weak")) lexer_.accept(".common");
      if (!at_variable()) return function();
      const std::size_t first = syntax_.variables.size();
      declaration(syntax_.variables);
      for (std::size_t i = first; i < syntax_.variables.size(); ++i) syntax_.variables[i].is_extern = is_extern;
    }
  }

  // Reads all of a declaration that stands before the name.
  Variable attributes() {
    if (!at_variable()) lexer_.fail("a state space");
    Variable variable{.space = *space_named(lexer_.take().substr(1))};
    bool of_pointee = false;
    while (lexer_.at_dot()) {
      const std::string_view word = lexer_.peek().substr(1);
      const bool is_vector = word == "v2" || word == "v4";
      if (!is_vector && !find_type(word) && !space_named(word) && word != "align" && word != "ptr" &&
          word != "attribute")
        lexer_.fail("a type");
      lexer_.take();
      if (is_vector) variable.elements = word[1] - '0';
      if (word == "ptr") of_pointee = true;
      if (word == "attribute") lexer_.skip_past(")");
      if (const Type* type = find_type(word)) variable.type = type;
      if (word != "align") continue;
      const std::uint64_t alignment = lexer_.integer();
      if (!std::has_single_bit(alignment) || alignment > 1 << 16) lexer_.fail("a small power of two before it");
      if (!of_pointee) variable.alignment = alignment;
    }
    if (variable.type == nullptr || variable.type->bits < 8) lexer_.fail("a type");
    variable.size = variable.elements * variable.type->bytes();
    variable.alignment = std::max(variable.alignment, variable.size);
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = lexer_.name();
    if (lexer_.accept("<")) {
      variable.range = lexer_.integer();
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      const std::uint64_t extent = lexer_.peek() == "]" ? 0 : lexer_.integer();
      if (variable.size > 0 && extent > kMaxVariableBytes / variable.size) lexer_.fail("a smaller array");
      variable.size *= extent;
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) initial_values(variable.initial);
    variable.size = std::max<std::uint64_t>(variable.size, variable.initial.size() * variable.type->bytes());
    return variable;
  }

  void initial_values(std::vector<Operand>& values) {
    const Lexer::Nesting nesting(lexer_);
    if (lexer_.accept("{")) {
      do initial_values(values);
      while (lexer_.accept(","));
      lexer_.expect("}");
    } else if (lexer_.accept("generic")) {
      lexer_.expect("(");
      values.push_back(operand());
      lexer_.expect(")");
      if (lexer_.peek() == "+") values.back().value = lexer_.integer();
    } else {
      values.push_back(operand());
    }
  }

  void declaration(std::vector<Variable>& variables) {
    const Variable common = attributes();
    do variables.push_back(declarator(common));
    while (lexer_.accept(","));
    lexer_.expect(";");
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> list;
    if (!lexer_.accept("(")) return list;
    while (!lexer_.accept(")")) {
      list.push_back(declarator(attributes()));
      lexer_.accept(",");
    }
    return list;
  }

  void function() {
    Function function{.is_entry = lexer_.accept(".entry")};
    if (!function.is_entry && !lexer_.accept(".func")) lexer_.fail("a function or a variable");
    function.results = parameters();
    function.name = lexer_.name();
    function.parameters = parameters();
    const Lexer before = lexer_;
    try {
      definition(function);
    } catch (const Unsupported& error) {
      function.unsupported = error.what();  // That matters only if it is run.
      lexer_ = before;
      function.has_body = skip_definition();
    }
    syntax_.functions.push_back(std::move(function));
  }

  // False if it has no body.
  bool skip_definition() {
    for (int depth = 0; !lexer_.at_end();) {
      if (lexer_.accept(".pragma")) {
        lexer_.skip_past(";");
        continue;
      }
      const std::string_view token = lexer_.take();
      if (token == "{") ++depth;
      if (token == ";" ? depth == 0 : token == "}" && --depth == 0) return token == "}";
    }
    lexer_.fail("the end of a function");
  }

  void definition(Function& function) {
    while (lexer_.at_dot()) {
      const std::string_view word = lexer_.take();
      if (word == ".noreturn" || word == ".explicitcluster") continue;
      if (word == ".reqnctapercluster") {
        function.required_cluster = {1, 1, 1};
        for (std::size_t axis = 0; axis < 3 && (axis == 0 || lexer_.accept(",")); ++axis)
          function.required_cluster.at(axis) = static_cast<std::uint32_t>(lexer_.integer());
        continue;
      }
      if (word == ".pragma") {
        lexer_.skip_past(";");
        continue;
      }
      if (word != ".maxntid" && word != ".reqntid" && word != ".minnctapersm" && word != ".maxnreg" &&
          word != ".maxclusterrank")
        throw Unsupported("the directive " + std::string(word));
      std::uint64_t product = lexer_.integer();
      while (lexer_.accept(",")) product *= lexer_.integer();
      if (word == ".maxntid") function.max_threads = product;
      if (word == ".reqntid") function.required_threads = product;
    }
    place_ = 0;
    function.has_body = !lexer_.accept(";");
    if (function.has_body) function.body = scope();
  }

  SourceMap::Position position() {
    const int file = small_integer();
    const int line = small_integer();
    return {file, line, small_integer()};
  }

  void location() {
    SourceMap& sources = syntax_.sources;
    const std::string_view whole_line = lexer_.rest_of_line();
    const SourceMap::Position at = position();
    std::optional<SourceMap::Position> inlined_at;
    if (lexer_.accept(",")) {
      lexer_.skip_past("inlined_at");
      inlined_at = position();
    }
    // Line 0 marks code that the compiler made up; the line before is the best guess.
    if (std::get<1>(at) == 0 && place_ != 0) {
      place_ = sources.add_guess(place_);
    } else {
      place_ = inlined_at ? sources.add(at, *inlined_at) : sources.add_with_comment(at, whole_line);
    }
  }

  Scope scope() {
    const Lexer::Nesting nesting(lexer_);
    Scope scope;
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      if (lexer_.accept(";")) continue;
      if (lexer_.accept(".loc")) {
        location();
      } else if (lexer_.accept(".pragma")) {
        lexer_.skip_past(";");
      } else if (at_variable()) {
        declaration(scope.variables);
      } else {
        scope.statements.push_back(statement());
      }
    }
    return scope;
  }

  Statement statement() {
    if (lexer_.peek() == "{") return {.kind = Statement::Kind::kScope, .scope = scope()};
    Instruction instruction{.place = place_ != 0 ? place_ : syntax_.sources.add_ptx_line(lexer_.line())};
    const InstructionHead head = read_head(lexer_);
    if (head.opcode.empty()) lexer_.fail("a name");
    if (head.modifiers.empty() && lexer_.accept(":")) return labelled(head.opcode);
    instruction.guard = head.guard;
    instruction.spelling = instruction.opcode = head.opcode;
    for (const std::string_view word : head.modifiers) {
      instruction.spelling = joined(head.opcode, word);
      if (const Type* type = find_type(word)) {
        instruction.types.push_back(type);
      } else {
        instruction.modifiers.push_back(word);
      }
    }
    in_call_ = instruction.opcode == "call";
    instruction.operands = operands(";");
    return {.instruction = std::move(instruction)};
  }

  Statement labelled(std::string_view label) {
    if (lexer_.peek() == ".callprototype") throw Unsupported("a call through a function pointer");
    if (!lexer_.accept(".branchtargets")) return {.kind = Statement::Kind::kLabel, .label = label};
    return {Statement::Kind::kTargets, label, {.operands = operands(";")}};
  }

  std::vector<Operand> operands(std::string_view closer) {
    const Lexer::Nesting nesting(lexer_);
    std::vector<Operand> list;
    if (lexer_.accept(closer)) return list;
    do {
      list.push_back(operand());
      if (lexer_.accept("|")) list.back() = {.kind = Operand::Kind::kPair, .items = {list.back(), operand()}};
    } while (lexer_.accept(","));
    lexer_.expect(closer);
    return list;
  }

  Operand operand() {
    if (lexer_.accept("{")) return {.kind = Operand::Kind::kList, .items = operands("}")};
    if (in_call_ && lexer_.accept("(")) return {.kind = Operand::Kind::kList, .items = operands(")")};
    if (lexer_.accept("[")) {
      std::vector<Operand> items = operands("]");
      if (items.size() == 1) return std::move(items[0]);
      return {.kind = Operand::Kind::kList, .items = std::move(items)};
    }
    const bool negated = lexer_.accept("!");
    if (!lexer_.at_name() || lexer_.peek() == "WARP_SZ") {
      if (negated) lexer_.fail("a predicate");
      return lexer_.number();
    }
    Operand operand{.kind = Operand::Kind::kName, .negated = negated, .name = lexer_.take()};
    // As in %tid.x.
    while (lexer_.at_dot() && lexer_.peek().begin() == operand.name.end()) {
      operand.name = joined(operand.name, lexer_.take());
    }
    if (lexer_.peek() == "+" || lexer_.peek() == "-") operand.value = lexer_.integer();
    return operand;
  }

  Lexer lexer_;
  Syntax syntax_;
  Place place_ = 0;
  bool in_call_ = false;
};

}  // namespace

std::optional<Space> space_named(std::string_view word) {
  if (word == "global") return Space::kGlobal;
  if (word == "shared" || word == "shared::cta" || word == "shared::cluster") return Space::kShared;
  if (word == "local") return Space::kLocal;
  if (word == "const") return Space::kConst;
  if (word == "param" || word == "param::entry" || word == "param::func") return Space::kParam;
  if (word == "reg") return Space::kRegister;
  return std::nullopt;
}

Syntax parse(std::string_view text) {
  Syntax syntax = Parser(text).module();
  syntax.has_pairs = text.find(".cta_group::2") != text.npos;
  return syntax;
}

}  // namespace fp4check::ptx
