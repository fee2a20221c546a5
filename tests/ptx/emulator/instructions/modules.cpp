// Wraps forms in PTX that loads their operands and stores their results.
#include <algorithm>

#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {
namespace {

std::string register_type(const Type& type) {
  return type.kind == Kind::kPredicate ? "pred" : fmt::format("b{}", std::max<std::size_t>(type.bytes() * 8, 16));
}

// Loads the sources of tuple %i, runs the body and stores the results.
std::string wrap(const Form& form, std::size_t input_offset, std::size_t output_offset) {
  const Record in(form.sources), out(form.results);
  std::string registers, loads, stores;
  for (std::size_t i = 0; i < form.sources.size(); ++i) {
    const Type& type = form.sources[i];
    const std::size_t at = input_offset + in.offset(i);
    registers += fmt::format(".reg .{} %s{};\n", register_type(type), i);
    loads += type.kind == Kind::kPredicate
                 ? fmt::format("ld.global.u8 %h0, [%from+{}];\nsetp.ne.u16 %s{}, %h0, 0;\n", at, i)
                 : fmt::format("ld.global.b{} %s{}, [%from+{}];\n", type.bytes() * 8, i, at);
  }
  for (std::size_t i = 0; i < form.results.size(); ++i) {
    if (form.body.find(fmt::format("%d{}", i)) == std::string::npos) continue;
    const Type& type = form.results[i];
    const std::size_t at = output_offset + out.offset(i);
    registers += fmt::format(".reg .{} %d{};\n", register_type(type), i);
    stores += type.kind == Kind::kPredicate
                  ? fmt::format("selp.u16 %h0, 1, 0, %d{};\nst.global.u8 [%to+{}], %h0;\n", i, at)
                  : fmt::format("st.global.b{} [%to+{}], %d{};\n", type.bytes() * 8, at, i);
  }
  std::string body = form.body;
  replace_all(body, "; ", ";\n");  // So that a line number names one instruction.
  return fmt::format("{}mad.wide.u32 %from, %i, {}, %in;\nmad.wide.u32 %to, %i, {}, %out;\n{}{}\n{}", registers,
                     in.size(), out.size(), loads, body, stores);
}

}  // namespace

std::size_t output_bytes(const Form& form) { return Record(form.results).size() * form.tuples; }

std::string module_of(std::span<const Form> forms) {
  std::string ptx = forms[0].on_sm90 ? ".version 8.3\n.target sm_90\n" : ".version 8.8\n.target sm_100a\n";
  ptx += ".address_size 64\n" + forms[0].declarations + R"(
.visible .entry probe(.param .u64 in, .param .u64 out) {
.reg .pred %p<4>;
.reg .b16 %h<8>;
.reg .b32 %t, %i, %r<8>;
.reg .b64 %in, %out, %from, %to, %x<4>;
ld.param.u64 %in, [in];
ld.param.u64 %out, [out];
cvta.to.global.u64 %in, %in;
cvta.to.global.u64 %out, %out;
mov.u32 %t, %tid.x;
mov.u32 %i, %ctaid.x;
)";
  ptx += fmt::format("mad.lo.u32 %i, %i, {}, %t;\n", kThreadsPerBlock);
  if (forms.size() == 1) return ptx + wrap(forms[0], 0, 0) + "ret;\n}\n";
  std::size_t input_offset = 0, output_offset = 0;
  for (const Form& form : forms) {
    ptx += fmt::format("setp.ge.u32 %p0, %i, {0};\n@%p0 bra AFTER{1};\n{{\n{2}}}\nAFTER{1}:\n", form.tuples,
                       output_offset, wrap(form, input_offset, output_offset));
    input_offset += Record(form.sources).size() * form.tuples;
    output_offset += output_bytes(form);
  }
  return ptx + "ret;\n}\n";
}

Probe probe_of(std::span<const Form> forms) {
  Probe probe{.ptx = module_of(forms), .threads = kThreadsPerBlock};
  for (const Form& form : forms) {
    Record(form.sources).append(probe.input, operands_of(form));
    probe.blocks = std::max(probe.blocks, static_cast<unsigned>(form.tuples / kThreadsPerBlock));
    probe.output_bytes += output_bytes(form);
  }
  return probe;
}

}  // namespace fp4check::testing
