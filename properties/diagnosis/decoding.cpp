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
        own_row_(codes_for(probe.problem(), role, probe.output())),
        place_(place_of(column, role, probe.problem().formats())) {}

  // What the failing case has at this column.
  Code own_code() const { return own_row_[place_]; }
  std::uint8_t own_byte() const { return own_row_.data()[place_ / own_.codes_per_column()]; }

  double meaning(Size code) const { return own_.type->decode(static_cast<Code>(code)); }
  void put(Size code, Call& call) const { matrix_of(call.problem, role_).set_column(place_, static_cast<Code>(code)); }

  const ElementType& type() const { return *own_.type; }
  Call one_term_with(Size code) const { return probe_.one_term_with(role_, column_, code).first; }
  std::optional<double> misreading(Size code) const { return probe_.misreading(role_, column_, code); }

  // Whether the code's wrong value is multiplied by the other factors, as a value is.
  bool acts_as_a_factor(Size code) const {
    return probe_.halves_with(role_ == Role::kSfb ? Role::kSfa : Role::kSfb, one_term_with(code));
  }

  // A misreading with the other half of the byte in place, which a table of bytes may get wrong.
  std::optional<double> misreading_of_byte() const {
    if (own_.codes_per_column() == 1) return std::nullopt;
    Call call = probe_.one_term(column_);
    const Size first = place_ - place_ % own_.codes_per_column();
    for (Size j = first; j < first + own_.codes_per_column(); ++j)
      matrix_of(call.problem, role_).set_column(j, own_row_[j]);
    return unless_right(probe_.measure(call), meaning(own_code()));
  }

  std::vector<Size> wrong_codes() const {
    std::vector<Size> codes;
    for (Size code = 0; code < own_.type->code_count(); ++code) {
      const bool legal = is_scale(role_) ? probe_.contract().allows_scale(type(), code) : !type().is_nan(code);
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

std::string place_text(Role role, Size column, const Format& format) {
  const Size block_size = format.block_size;
  if (is_scale(role)) return column < block_size ? "" : fmt::format(" in block {}", column / block_size);
  if (column == 0 || (column == 1 && format.value.bits() == 4)) return column == 0 ? "" : " in the high nibble";
  return fmt::format(" at k = {}", column);
}

// For a code that is right alone, and may be wrong beside the other code of its byte.
Explanation explain_byte(const Decoder& decoder, Role role, Size column) {
  const std::optional<double> acts_as = is_scale(role) ? std::nullopt : decoder.misreading_of_byte();
  // No table holds finer numbers than these, which come from the other operand.
  if (!acts_as || (*acts_as != 0 && grain_of(*acts_as) < kE4m3.least_exponent())) return std::nullopt;
  return diagnosed("equivalence", {kMisdecoded, role, "byte"}, "in {} byte 0x{:02X}, the {} nibble acts as {}, not {}",
                   name_of(role), decoder.own_byte(), column % 2 == 0 ? "low" : "high", number(*acts_as),
                   number(decoder.meaning(decoder.own_code())));
}

// For E8M0 codes that are wrong alike from an end of the contract's range on, at one end or both.
std::optional<std::string> describe_lost_ends(const Probe& probe, const Decoder& decoder,
                                              const std::vector<Size>& wrong) {
  if (&decoder.type() != &kE8m0 || wrong.size() < 2) return std::nullopt;
  const auto middle = std::ranges::lower_bound(wrong, kE8m0.one());
  std::vector<std::string> ends;
  for (const std::span<const Size> run : {std::span(wrong.begin(), middle), std::span(middle, wrong.end())}) {
    if (run.empty()) continue;
    const bool is_low = run.front() < kE8m0.one();
    const bool is_an_end = is_low ? run.front() == probe.contract().least_scale(kE8m0)
                                  : run.back() == probe.contract().largest_scale(kE8m0);
    const std::optional<double> first = decoder.misreading(run.front()), last = decoder.misreading(run.back());
    if (!is_an_end || run.back() - run.front() + 1 != std::ssize(run) || !first || !last || !same(*first, *last))
      return std::nullopt;
    ends.push_back(fmt::format("{} {} act as {}", is_low ? "below" : "above", is_low ? run.back() + 1 : run.front() - 1,
                               number(*first)));
  }
  return fmt::format("E8M0 codes {}", fmt::join(ends, " and those "));
}

Explanation explain_code(const Probe& probe, Role role, Size column) {
  const Decoder decoder(probe, role, column);
  const Code code = decoder.own_code();
  const std::optional<double> acts_as = decoder.misreading(code);
  if (!acts_as) return explain_byte(decoder, role, column);
  if (!decoder.acts_as_a_factor(code)) return std::nullopt;
  // One decoder often serves both operands.
  const Role partner =
      is_scale(role) ? (role == Role::kSfa ? Role::kSfb : Role::kSfa) : (role == Role::kA ? Role::kB : Role::kA);
  const Formats formats = probe.problem().formats();
  const bool has_twin = contains(input_roles(formats), partner) && &type_of(partner, formats) == &decoder.type();
  const std::optional<double> partner_acts_as = has_twin ? probe.misreading(partner, column, code) : std::nullopt;
  const bool shared = partner_acts_as && same(*partner_acts_as, *acts_as);

  std::vector<Size> others = decoder.wrong_codes();
  // Two faults of one decoder are told apart by the codes that they touch.
  const auto cause = [&](Role owner) { return Cause{kMisdecoded, owner, std::to_string(others.front())}; };
  Diagnosis diagnosis{"equivalence", {cause(role)}};
  if (shared) diagnosis.causes.push_back(cause(partner));
  if (const std::optional<std::string> end = describe_lost_ends(probe, decoder, others)) {
    diagnosis.text = fmt::format("{}, in {}", *end, shared ? "sfa and sfb" : name_of(role));
    return diagnosis;
  }
  std::erase(others, code);
  diagnosis.text = fmt::format(
      fmt::runtime(is_scale(role) ? "{} byte 0x{:02X}{} acts as {}, not {}" : "{} code 0x{:X}{} acts as {}, not {}"),
      name_of(role), code, place_text(role, column, format_of(role, formats)), number(*acts_as),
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
  Call call = probe.one_term(column);
  x.put(x.own_code(), call);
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
    for (const Role role : input_roles(probe.problem().formats())) {
      if (type_of(role, probe.problem().formats()).is_wide()) continue;  // explain_activations has looked at those.
      if (Explanation explanation = explain_code(probe, role, column)) return explanation;
    }
  }
  return std::nullopt;
}

Explanation explain_pair(const Probe& probe) {
  const std::span roles = input_roles(probe.problem().formats());
  for (const Size column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) continue;
    for (std::size_t first = 0; first < roles.size(); ++first) {
      for (std::size_t second = first + 1; second < roles.size(); ++second) {
        if (Explanation explanation = explain_product(probe, roles[first], roles[second], column)) return explanation;
      }
    }
  }
  return std::nullopt;
}

}  // namespace fp4check::diagnosis
