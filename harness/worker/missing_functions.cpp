// The loader's own lazy binding would end the process without a word to fp4check, and a library that is linked with
// -z now forbids it. So each function is defined, by a library in memory that holds nothing but its symbol.
#include "harness/worker/missing_functions.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "harness/process/protocol.hpp"
#include "harness/worker/worker.hpp"

namespace fp4check::worker {
namespace {

std::vector<std::string> missing_names;

[[noreturn, gnu::noinline]] void refuse_call(std::size_t index) {
  fp4check_worker_end(
      static_cast<int>(protocol::Event::kCannotRun),
      fmt::format("the emulator has no stand-in for {}, which its host code calls", missing_names[index]).c_str());
}

constexpr auto kRefusals = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{+[] { refuse_call(kIndex); }...};
}(std::make_index_sequence<256>());

#ifdef __aarch64__
constexpr Elf64_Half kMachine = EM_AARCH64;
#else
constexpr Elf64_Half kMachine = EM_X86_64;
#endif

struct OneSymbolLibrary {
  Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_type = ET_DYN,
                    .e_machine = kMachine,
                    .e_version = EV_CURRENT,
                    .e_phoff = sizeof(Elf64_Ehdr),
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_phnum = 3};
  std::array<Elf64_Phdr, 3> segments{};
  std::array<Elf64_Dyn, 4> dynamic{};
  std::array<Elf64_Sym, 2> symbols{};
  std::array<Elf64_Word, 6> hash_table{1, 2, 1};  // One bucket, which holds the second of two symbols.
  std::array<char, 256> names{};
};

bool define(const std::string& name, void (*function)()) {
  using Library = OneSymbolLibrary;
  Library library;
  if (name.size() + 2 > library.names.size()) return false;
  const auto segment = [](Elf64_Word type, std::size_t at, std::size_t size) {
    return Elf64_Phdr{type, PF_R | PF_W, at, at, at, size, size, static_cast<Elf64_Xword>(getpagesize())};
  };
  library.segments = {segment(PT_LOAD, 0, sizeof library),
                      segment(PT_DYNAMIC, offsetof(Library, dynamic), sizeof library.dynamic),
                      segment(PT_GNU_STACK, 0, 0)};
  library.dynamic = {{{DT_SYMTAB, {offsetof(Library, symbols)}},
                      {DT_HASH, {offsetof(Library, hash_table)}},
                      {DT_STRTAB, {offsetof(Library, names)}}}};
  library.symbols[1] = {.st_name = 1,
                        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_shndx = SHN_ABS,
                        .st_value = reinterpret_cast<Elf64_Addr>(function)};
  name.copy(&library.names[1], name.size());
  const int file = memfd_create("missing", MFD_CLOEXEC);  // It stays open: the loader tells libraries by their paths.
  return write(file, &library, sizeof library) == sizeof library &&
         dlopen(fmt::format("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr;
}

}  // namespace

bool supply_missing_function(const std::string& error) {
  constexpr std::string_view kUndefined = "undefined symbol: ";
  const std::size_t at = error.find(kUndefined);
  const std::string name = at == error.npos ? "" : error.substr(at + kUndefined.size());
  // Any other would be missing on a GPU too.
  if (!name.starts_with("cu") && !name.starts_with("__cuda")) return false;
  if (missing_names.size() == kRefusals.size() || std::ranges::count(missing_names, name) > 0) return false;
  missing_names.push_back(name);
  return define(name, kRefusals[missing_names.size() - 1]);
}

}  // namespace fp4check::worker
