// Measures what the kernel takes each code and scale byte to mean, one term at a time.
#include <fmt/format.h>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

class Decoder {
 public:
  Decoder(const Probe& probe, Role role, Size column)
      : probe_(probe),
        role_(role),
        column_(column),
        own_(matrix_of(probe.problem(), role)),
        own_row_(own_.codes(is_vector(role) ? 0 : probe.row(), probe.batch())),
        place_(is_scale(role) ? column / probe.problem().block_size() : column) {}

  // What the failing case has at this column.
  Code own_code() const { return own_row_[place_]; }
  std::uint8_t own_byte() const { return own_row_.data()[place_ / own_.codes_per_byte()]; }

  double meaning(Size code) const { return own_.type->decode(static_cast<Code>(code)); }
  void put(Size code, Call& call) const { matrix_of(call.problem, role_).set_column(place_, static_cast<Code>(code)); }

  Call one_term_with(Size code) const {
    Call call = probe_.one_term(column_);
    put(code, call);
    return call;
  }

  // What a code acts as, if that is not what it means.
  std::optional<double> misreading(Size code) const {
    return unless_right(probe_.measure(one_term_with(code)), meaning(code));
  }

  // Whether the code's wrong value is multiplied by the other factors, as a value is.
  bool acts_as_a_factor(Size code) const {
    return probe_.halves_with(role_ == Role::kSfb ? Role::kSfa : Role::kSfb, one_term_with(code));
  }

  // A misreading with the other half of the byte in place, which a table of bytes may get wrong.
  std::optional<double> misreading_of_byte() const {
    Call call = probe_.one_term(column_);
    const Size first = place_ - place_ % own_.codes_per_byte();
    for (Size j = first; j < first + own_.codes_per_byte(); ++j)
      matrix_of(call.problem, role_).set_column(j, own_row_[j]);
    return unless_right(probe_.measure(call), meaning(own_code()));
  }

  std::vector<Size> wrong_codes() const {
    std::vector<Size> codes;
    for (Size code = 0; code < own_.type->code_count(); ++code) {
      const bool legal = !is_scale(role_) || probe_.contract().allows_scale(static_cast<Code>(code));
      if (code == own_code() || (legal && misreading(code))) codes.push_back(code);
    }
    return codes;
  }

 private:
  static std::optional<double> unless_right(std::optional<double> seen, double right) {
    return seen && !same(*seen, right) ? seen : std::nullopt;
  }

  const Probe& probe_;
  Role role_;
  Size column_;
  const CodeMatrix& own_;
  ConstCodeRow own_row_;
  Size place_;  // Of the column's code in that row.
};

std::string place_text(Role role, Size column, Size block_size) {
  if (is_scale(role)) return column < block_size ? "" : fmt::format(" in block {}", column / block_size);
  if (column <= 1) return column == 0 ? "" : " in the high nibble";
  return fmt::format(" at k = {}", column);
}

// For a code that is right alone, and may be wrong beside the other code of its byte.
Explanation explain_byte(const Decoder& decoder, Role role, Size column) {
  const std::optional<double> acts_as = is_scale(role) ? std::nullopt : decoder.misreading_of_byte();
  if (!acts_as) return std::nullopt;
  return diagnosed("equivalence", {kMisdecoded, role, "byte"}, "in {} byte 0x{:02X}, the {} nibble acts as {}, not {}",
                   name_of(role), decoder.own_byte(), column % 2 == 0 ? "low" : "high", number(*acts_as),
                   number(decoder.meaning(decoder.own_code())));
}

Explanation explain_code(const Probe& probe, Role role, Size column) {
  const Decoder decoder(probe, role, column);
  const std::uint8_t code = decoder.own_code();
  const std::optional<double> acts_as = decoder.misreading(code);
  if (!acts_as) return explain_byte(decoder, role, column);
  if (!decoder.acts_as_a_factor(code)) return std::nullopt;
  // One decoder often serves both operands.
  const Role partner =
      is_scale(role) ? (role == Role::kSfa ? Role::kSfb : Role::kSfa) : (role == Role::kA ? Role::kB : Role::kA);
  const std::optional<double> partner_acts_as = Decoder(probe, partner, column).misreading(code);
  const bool shared = partner_acts_as && same(*partner_acts_as, *acts_as);

  std::vector<Size> others = decoder.wrong_codes();
  // Two faults of one decoder are told apart by the codes that they touch.
  const auto cause = [&](Role owner) { return Cause{kMisdecoded, owner, std::to_string(others.front())}; };
  Diagnosis diagnosis{"equivalence", {cause(role)}};
  if (shared) diagnosis.causes.push_back(cause(partner));
  std::erase(others, code);
  diagnosis.text = fmt::format(
      fmt::runtime(is_scale(role) ? "{} byte 0x{:02X}{} acts as {}, not {}" : "{} code 0x{:X}{} acts as {}, not {}"),
      name_of(role), code, place_text(role, column, probe.problem().block_size()), number(*acts_as),
      number(decoder.meaning(code)));
  if (*acts_as != 0 && *acts_as == -decoder.meaning(code)) diagnosis.text += ": its sign is lost";
  if (!others.empty())
    diagnosis.text +=
        fmt::format("; {} {} wrong too", describe_indices(others, 0, true), others.size() == 1 ? "is" : "are");
  if (shared) diagnosis.text += fmt::format("; the same holds for {}", name_of(partner));
  return diagnosis;
}

Explanation explain_product(const Probe& probe, Role first, Role second, Size column) {
  const Decoder x(probe, first, column);
  const Decoder y(probe, second, column);
  Call call = x.one_term_with(x.own_code());
  y.put(y.own_code(), call);
  const double x_value = x.meaning(x.own_code());
  const double y_value = y.meaning(y.own_code());
  const std::optional<double> seen = probe.measure(call);
  if (!seen || !probe.context().judge.run(call).failed()) return std::nullopt;
  return diagnosed("equivalence", {kWrongProduct, first, std::string(name_of(second))},
                   "{} {} and {} {} are right alone, but their product acts as {}, not {}", name_of(first),
                   number(x_value), name_of(second), number(y_value), number(*seen), number(x_value * y_value));
}

}  // namespace

Explanation explain_decoding(const Probe& probe) {
  for (const Size column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) continue;  // Then the column is at fault, not a code.
    for (const Role role : kInputRoles) {
      if (Explanation explanation = explain_code(probe, role, column)) return explanation;
    }
  }
  return std::nullopt;
}

Explanation explain_pair(const Probe& probe) {
  for (const Size column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) continue;
    for (std::size_t first = 0; first < kInputRoles.size(); ++first) {
      for (std::size_t second = first + 1; second < kInputRoles.size(); ++second) {
        if (Explanation explanation = explain_product(probe, kInputRoles[first], kInputRoles[second], column))
          return explanation;
      }
    }
  }
  return std::nullopt;
}

}  // namespace fp4check::diagnosis
