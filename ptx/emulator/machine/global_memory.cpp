#include "ptx/emulator/machine/global_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <unistd.h>
#include <algorithm>
#include <cstring>

namespace fp4check::ptx::emulator {

void FreeBytes::operator()(U8* bytes) const {
  if (mapped_bytes == 0) {
    delete[] bytes;
  } else {
    munmap(bytes, mapped_bytes);
  }
}

// Not calloc, which writes the zeros in a process that poisons its heap.
LazyBytes lazy_bytes(U64 size) {
  constexpr U64 kFewBytes = 256 << 10;
  if (size < kFewBytes) return {new U8[size](), {0}};
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<U8*>(bytes), {size}};
}

void clear_lazily(U8* bytes, U64 size) {
  const auto page = static_cast<U64>(getpagesize());
  const U64 head = std::min(size, -reinterpret_cast<U64>(bytes) % page), middle = (size - head) / page * page;
  std::memset(bytes, 0, head);
  if (madvise(bytes + head, middle, MADV_DONTNEED) != 0) throw std::bad_alloc();
  std::memset(bytes + head + middle, 0, size - head - middle);
}

void GlobalMemory::add(Region region) {
  const auto index = std::ranges::lower_bound(begins_, region.begin) - begins_.begin();
  begins_.insert(begins_.begin() + index, region.begin);
  regions_.insert(regions_.begin() + index, std::move(region));
}

void GlobalMemory::remove(U64 begin) {
  const auto found = std::ranges::lower_bound(begins_, begin);
  if (found == begins_.end() || *found != begin) return;
  regions_.erase(regions_.begin() + (found - begins_.begin()));
  begins_.erase(found);
}

const Region& GlobalMemory::own(std::string name, U64& next, U64 size, bool is_cleared, bool is_writable) {
  constexpr U64 kGap = 1 << 16;
  const U64 begin = next;
  next += (size / kGap + 2) * kGap;
  constexpr U64 kMostPoisoned = 16 << 20;
  U8* bytes = (owned_[begin] = lazy_bytes(size)).get();
  if (!is_cleared) std::fill_n(bytes, std::min(size, kMostPoisoned), 0xFF);
  add({.name = std::move(name),
       .begin = begin,
       .size = size,
       .bytes = bytes,
       .is_writable = is_writable,
       .history = is_writable ? std::make_shared<History>(size, is_cleared) : nullptr});
  return *find(begin, 0);
}

const Region& GlobalMemory::allocate(std::string name, U64 size, bool is_cleared) {
  return own(std::move(name), next_allocation_, size, is_cleared, true);
}

const Region& GlobalMemory::allocate_constant(std::string name, U64 size) {
  return own(std::move(name), next_constant_, size, true, false);
}

const Region& GlobalMemory::allocate_on_host(std::string name, U64 size) {
  constexpr U64 kAlignment = 256;
  LazyBytes bytes = lazy_bytes(size + kAlignment);
  std::fill_n(bytes.get(), size + kAlignment, 0xFF);
  const U64 begin = (reinterpret_cast<U64>(bytes.get()) / kAlignment + 1) * kAlignment;
  owned_[begin] = std::move(bytes);
  // What the host writes there is not seen, so it counts as written.
  add({.name = std::move(name),
       .begin = begin,
       .size = size,
       .bytes = reinterpret_cast<U8*>(begin),
       .history = std::make_shared<History>(size, true)});
  return *find(begin, 0);
}

bool GlobalMemory::free(U64 begin) {
  constexpr U64 kMostFreed = 1 << 16, kMostKeptBytes = 64 << 20;
  auto owned = owned_.extract(begin);
  if (owned.empty()) return false;
  while (freed_.size() >= kMostFreed || kept_bytes_ > kMostKeptBytes) {
    const auto oldest = freed_.extract(freed_in_order_.front());
    if (oldest.mapped().kept) kept_bytes_ -= oldest.mapped().size;
    freed_in_order_.pop_front();
  }
  const Region& region = *find(begin, 0);
  const bool is_on_host = reinterpret_cast<U64>(region.bytes) == begin;
  freed_[begin] = {region.size, is_on_host ? std::move(owned.mapped()) : nullptr};
  freed_in_order_.push_back(begin);
  if (is_on_host) kept_bytes_ += region.size;
  remove(begin);
  return true;
}

const std::pair<const U64, GlobalMemory::Freed>* GlobalMemory::freed_at(U64 address) const {
  auto found = freed_.upper_bound(address);
  if (found == freed_.begin()) return nullptr;
  --found;
  return address - found->first < found->second.size ? &*found : nullptr;
}

const Region* GlobalMemory::find(U64 address, U64 size) const {
  const auto after = std::ranges::upper_bound(begins_, address) - begins_.begin();
  if (after == 0) return nullptr;
  const Region& region = regions_[after - 1];
  return size <= region.size && address - region.begin <= region.size - size ? &region : nullptr;
}

std::pair<std::string, std::string> GlobalMemory::describe_miss(U64 address, U64 size) const {
  if (const auto* freed = freed_at(address)) {
    return {"freed memory (use after free)",
            fmt::format("offset {} of the {} bytes that it had", address - freed->first, freed->second.size)};
  }
  const Region* nearest = nullptr;
  U64 least = address < 4096 ? 0 : U64{1} << 33;
  for (const Region& region : regions_) {
    const U64 distance = address < region.object_begin
                             ? region.object_begin - address
                             : address - std::min(address, region.object_begin + region.object_size);
    if (distance >= least) continue;
    least = distance;
    nearest = &region;
  }
  if (nearest == nullptr) return {"far from any tensor or allocation", fmt::format("address {:#x}", address)};
  const auto offset = static_cast<S64>(address - nearest->object_begin);
  const char* where = offset + size > nearest->object_size ? "past the end of" : "between the far slices of";
  return {fmt::format("{} {}", offset < 0 ? "before the start of" : where, nearest->name),
          fmt::format("offset {} of its {} bytes", offset, nearest->object_size)};
}

}  // namespace fp4check::ptx::emulator
