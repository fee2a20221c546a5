#include "cli/open_kernel.hpp"

#include "base/refusals.hpp"
#include "base/text.hpp"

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

std::vector<Omission> inexpressible(const Contract& whole, const Contract& part) {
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

void choose_contract(OpenKernel& kernel, const KernelOptions& options, const std::optional<Contract>& fallback,
                     bool prefer_fallback) {
  const std::string& name = kernel.runner->source().name;
  DeviceKind device = options.device.value_or(fallback ? fallback->device : DeviceKind::kCuda);
  std::optional<Contract> declared;
  if (const std::optional<std::string>& text = kernel.runner->declared_contract()) {
    declared =
        parse_contract(*text, fmt::format("the contract of {}", name), options.device.value_or(DeviceKind::kCuda));
    if (options.device && declared->device != device) {
      fail("{} declares device = \"{}\", so it cannot run with --device {}", name, name_of(declared->device),
           options.compile.emulated ? "emulated" : name_of(device));
    }
    device = declared->device;
  }
  if (options.contract || (!declared && !fallback)) {
    kernel.contract_origin =
        options.contract.value_or(std::string(kernel.runner->source().convention.default_contract));
    kernel.contract = load_contract(kernel.contract_origin, device);
  } else {
    const bool own = declared && !prefer_fallback;
    kernel.contract = own ? *declared : *fallback;
    kernel.contract_origin = own ? "its own" : "the saved case's";
  }
  if (options.device || (declared && !options.contract)) kernel.contract.device = device;
}

}  // namespace

OpenKernel open_kernel(const std::string& name, const KernelOptions& options, StatusLine& status,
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
  if (options.compile.architecture && !options.compile.emulated)
    throw InputError("--arch is for --device emulated; to build for a GPU, give --flag=-arch=...");
  status.show("building and loading");
  OpenKernel kernel{std::make_unique<Runner>(prepare_kernel(name, options.compile), runner_options)};

  choose_contract(kernel, options, fallback, prefer_fallback);
  for (const Formats& pair : options.operands) {
    if (!contains(kernel.contract.operands, pair))
      fail("--operands: the contract of {} does not have {}; add it to its `operands`", name, to_string(pair));
  }
  if (!options.operands.empty())
    std::erase_if(kernel.contract.operands, [&](const Formats& pair) { return !contains(options.operands, pair); });
  const Contract whole = kernel.contract;
  kernel.contract = kernel.runner->source().convention.expressible_part(whole);
  kernel.not_asked = inexpressible(whole, kernel.contract);
  if (options.sanitizer && kernel.contract.device == DeviceKind::kCpu)
    fail("--sanitize is for GPU kernels, and {} runs on the CPU", name);
  kernel.runner->use(kernel.contract.device);
  for (const std::vector<Shape>& shapes : {options.shapes, kernel.contract.shapes}) {
    for (const Shape& shape : shapes) require_room_for(shape, kernel.contract, kernel.runner->device());
  }
  return kernel;
}

reports::DeviceReport report_on_device(DeviceKind kind) {
  const std::string word(name_of(kind));
  if (kind == DeviceKind::kCpu) return {word, processor_name()};
  const auto& gpu = find_gpu().gpu;
  return {word, gpu ? gpu->name : "no GPU", gpu ? gpu->driver : ""};
}

}  // namespace fp4check::cli
