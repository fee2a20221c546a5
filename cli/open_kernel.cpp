#include "cli/open_kernel.hpp"

#include "base/refusals.hpp"
#include "base/text.hpp"
#include "properties/returned_types.hpp"

namespace fp4check::cli {
namespace {

void require_room_for(const Shape& shape, const Contract& contract, const Device& device) {
  require_within_limits(shape, contract.b_rows, "the shapes to try");
  std::int64_t inputs = 0;
  for (const auto& [a, b] : contract.operands) {
    const auto row = [&shape](const Format* format) {
      return format->row_bytes(shape.k) + 2 * format->blocks(shape.k);
    };
    inputs = std::max(inputs, (shape.m * row(a) + round_up(shape.n, contract.b_rows) * row(b)) * shape.l);
  }
  const std::int64_t bytes = inputs + 64 * shape.outputs();
  // The host holds the problem, its image, the shared copy and, while shrinking, a second of each.
  const std::int64_t host_need = 6 * bytes;
  const std::int64_t gpu_need = device.needs_gpu ? 4 * bytes : 0;
  const std::int64_t gpu_has = gpu_need > 0 ? find_gpu().gpu->memory_bytes : 0;
  const bool host_short = host_need > host_memory_bytes();
  if (!host_short && gpu_need <= gpu_has) return;
  const std::string limits = host_short ? memory_limits() : "";
  fail("the shape {} needs {} MiB of {} memory to check, and there are {} MiB{}; try a smaller one", to_string(shape),
       (host_short ? host_need : gpu_need) >> 20, host_short ? "host" : "GPU",
       (host_short ? host_memory_bytes() : gpu_has) >> 20, limits.empty() ? "" : " under `" + limits + "`");
}

std::vector<Omission> beyond_a_contest_file(const Contract& whole, const Contract& part) {
  std::vector<Omission> lost;
  const auto lose = [&lost](Omission::Kind kind, std::string name) {
    lost.push_back({kind, std::move(name), "a contest file cannot be given it", false});
  };
  if (whole.alpha != part.alpha) lose(Omission::Kind::kFeature, "alpha");
  if (whole.operands != part.operands || whole.max_n != part.max_n)
    lose(Omission::Kind::kFeature, "other formats and tokens");
  if (whole.k_multiple != part.k_multiple) lose(Omission::Kind::kFeature, "odd K");
  if (contains(whole.scale_layouts, Tiling::k8x4) != contains(part.scale_layouts, Tiling::k8x4))
    lose(Omission::Kind::kFeature, "8x4 scales");
  for (const Shape& shape : whole.shapes) {
    if (!contains(part.shapes, shape)) lose(Omission::Kind::kShape, to_string(shape));
  }
  return lost;
}

std::vector<Omission> beyond_a_function(const Contract& whole, const Contract& part, const Convention& convention) {
  std::vector<Omission> lost;
  const auto lose = [&lost](std::string name, std::string reason) {
    lost.push_back({Omission::Kind::kFeature, std::move(name), std::move(reason), false});
  };
  const auto lacks = [](std::string_view name) { return fmt::format("the function has no parameter `{}`", name); };
  if (whole.alpha != part.alpha) lose("alpha", lacks("alpha"));
  if (whole.k_multiple != part.k_multiple) lose("odd K", "a function reads K off a tensor of bytes");
  if (whole.operands != part.operands) lose("tokens with scales", lacks("x_scales"));
  for (const Role role : kScaleRoles) {
    const std::string operand = is_vector(role) ? "x" : "weight";
    const auto has_scales = [role](const Formats& pair) { return format_of(role, pair).has_scales; };
    if (std::ranges::none_of(part.operands, has_scales)) continue;
    if (!convention.scales(role).are_taken) lose(operand + " scales other than 1", lacks(operand + "_scales"));
    if (whole.tilings_of(role) != part.tilings_of(role))
      lose("8x4 scales of " + operand, lacks(operand + "_scale_layout") + " to tell them from 128x4");
  }
  for (const OutputType type : whole.outputs) {
    if (whole.outputs != Contract().outputs && !contains(part.outputs, type))
      lose(fmt::format("{} outputs", name_of(type)), "the function picks its own type, and never that one");
  }
  for (const Shape& shape : whole.shapes) {
    if (!contains(part.shapes, shape))
      lost.push_back(
          {Omission::Kind::kShape, to_string(shape), "a function takes no odd K, and no L where max_l is 1"});
  }
  return lost;
}

// Twice, since what a function's contract leaves out depends on its operands.
Contract read_contract(const Convention& convention, DeviceKind device,
                       const std::function<Contract(const Contract& defaults)>& read) {
  const Contract contract = read(convention.defaults(device));
  return convention.names_its_tensors ? read(convention.defaults(device, contract.operands)) : contract;
}

void choose_contract(OpenKernel& kernel, const KernelOptions& options, const std::optional<Contract>& fallback,
                     bool prefer_fallback) {
  const std::string& name = kernel.runner->source().name;
  const Convention& convention = kernel.runner->source().convention;
  DeviceKind device = options.device.value_or(fallback ? fallback->device : DeviceKind::kCuda);
  std::optional<Contract> declared;
  if (const std::optional<std::string>& text = kernel.runner->declared_contract()) {
    declared = read_contract(convention, options.device.value_or(DeviceKind::kCuda), [&](const Contract& defaults) {
      return parse_contract(*text, fmt::format("the contract of {}", name), defaults);
    });
    if (options.device && declared->device != device) {
      fail("{} declares device = \"{}\", so it cannot run with --device {}", name, name_of(declared->device),
           options.compile.emulated ? "emulated" : name_of(device));
    }
    device = declared->device;
  }
  if (options.contract || (!declared && !fallback)) {
    kernel.contract_origin = options.contract.value_or(std::string(convention.default_contract));
    kernel.contract = read_contract(convention, device, [&](const Contract& defaults) {
      // A function that says nothing is taken for a linear layer while a model decodes.
      if (!options.contract && convention.names_its_tensors)
        return parse_contract("max_l = 1\nmax_n = 16", "", defaults);
      return load_contract(kernel.contract_origin, defaults);
    });
  } else {
    const bool own = declared && !prefer_fallback;
    kernel.contract = own ? *declared : *fallback;
    kernel.contract_origin = own ? "its own" : "the saved case's";
  }
  if (options.device || (declared && !options.contract)) kernel.contract.device = device;
}

OpenKernel load(const std::string& name, const KernelOptions& options, StatusLine& status,
                const std::optional<Contract>& fallback, bool prefer_fallback) {
  RunnerOptions runner_options{.timeout = options.timeout,
                               .on_build = [&status] { status.show("compiling"); },
                               .traced = options.traced,
                               .sanitizer = options.sanitizer,
                               .is_unhurried = !options.traced && (!options.shapes.empty() || options.is_replay),
                               .gpu = options.gpu};
  if (options.verbose) {
    runner_options.on_print = [&status](std::string_view text) {
      status.clear();
      fmt::print(stderr, "{}", printable(text));
    };
  }
  if (options.compile.emulated && options.sanitizer)
    throw InputError("--sanitize needs a GPU; the emulator has checks of its own");
  status.show("building and loading");
  OpenKernel kernel{std::make_unique<Runner>(prepare_kernel(name, options.compile), runner_options)};

  choose_contract(kernel, options, fallback, prefer_fallback);
  return kernel;
}

// Only its contract tells whether a kernel is for the CPU, so it is loaded for the emulator first.
OpenKernel load_without_a_gpu(const std::string& name, const KernelOptions& options, StatusLine& status,
                              const std::optional<Contract>& fallback, bool prefer_fallback) {
  KernelOptions emulated = options;
  emulated.compile.emulated = true;
  {
    OpenKernel kernel = load(name, emulated, status, fallback, prefer_fallback);
    if (kernel.contract.device == DeviceKind::kCuda) return kernel;
  }
  return load(name, options, status, fallback, prefer_fallback);
}

}  // namespace

bool falls_back_on_emulation(const KernelOptions& options) {
  return options.may_emulate && !options.device && !options.sanitizer && !find_gpu().gpu && why_no_emulator().empty();
}

OpenKernel open_kernel(const std::string& name, const KernelOptions& options, StatusLine& status,
                       const std::optional<Contract>& fallback, bool prefer_fallback) {
  if (options.compile.architecture && !options.compile.emulated && !falls_back_on_emulation(options))
    throw InputError("--arch is for --device emulated; to build for a GPU, give --flag=-arch=...");
  const bool is_for_the_cpu = prefer_fallback && fallback && fallback->device == DeviceKind::kCpu;
  const bool falls_back = falls_back_on_emulation(options) && !is_for_the_cpu && may_hold_ptx(name);
  OpenKernel kernel = (falls_back ? load_without_a_gpu : load)(name, options, status, fallback, prefer_fallback);
  for (const Formats& pair : options.operands) {
    if (!contains(kernel.contract.operands, pair))
      fail("--operands: the contract of {} does not have {}; add it to its `operands`", name, to_string(pair));
  }
  if (!options.operands.empty())
    std::erase_if(kernel.contract.operands, [&](const Formats& pair) { return !contains(options.operands, pair); });
  const Contract whole = kernel.contract;
  Convention convention = kernel.runner->source().convention;
  convention.settle_on(whole);
  kernel.runner->set_convention(convention);
  kernel.contract = convention.expressible_part(whole);
  if (options.sanitizer && kernel.contract.device == DeviceKind::kCpu)
    fail("--sanitize is for GPU kernels, and {} runs on the CPU", name);
  kernel.runner->use(kernel.contract.device);
  const auto is_spread = [&](const Shape& shape) {
    return options.spreads && needs_spreading(shape, kernel.contract.b_rows);
  };
  for (const std::vector<Shape>& shapes : {options.shapes, kernel.contract.shapes}) {
    for (const Shape& shape : shapes) {
      if (is_spread(shape)) require_within_spread_limits(shape, kernel.contract.b_rows, "the shapes to try");
      if (!is_spread(shape)) require_room_for(shape, kernel.contract, kernel.runner->device());
    }
  }
  std::vector<Shape> whole_shapes = options.shapes;
  std::erase_if(whole_shapes, is_spread);
  kernel.contract = learn_returned_types(*kernel.runner, kernel.contract, whole_shapes);
  kernel.runner->begin_case(Isolation::kNewProcess);  // Those calls must leave nothing behind for the ones that count.
  kernel.not_asked = convention.names_its_tensors ? beyond_a_function(whole, kernel.contract, convention)
                                                  : beyond_a_contest_file(whole, kernel.contract);
  return kernel;
}

reports::DeviceReport report_on_emulator(const std::string& architecture, const std::string& target) {
  const std::string origin = target.empty() || target == architecture ? "" : ", from PTX for " + target;
  return {reports::DeviceReport::kEmulated, fmt::format("an emulated {}{}", architecture, origin)};
}

reports::DeviceReport report_on_device(const OpenKernel& kernel) {
  const std::optional<std::string>& architecture = kernel.runner->source().emulated;
  return architecture ? report_on_emulator(*architecture, kernel.runner->emulated_target())
                      : report_on_device(kernel.contract.device);
}

reports::DeviceReport report_on_device(DeviceKind kind) {
  const std::string word(name_of(kind));
  if (kind == DeviceKind::kCpu) return {word, processor_name()};
  const auto& gpu = find_gpu().gpu;
  return {word, gpu ? gpu->name : "no GPU", gpu ? gpu->driver : ""};
}

}  // namespace fp4check::cli
