#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/errors.hpp"
#include "harness/worker/device.hpp"

namespace fp4check::worker {
namespace {

std::uint8_t* pointer(Address address) { return reinterpret_cast<std::uint8_t*>(address); }

class HostDevice final : public Device {
 public:
  std::int64_t page_size() const override { return sysconf(_SC_PAGESIZE); }
  // It only picks the addresses and tells the system nothing, since `ulimit -v` counts reserved addresses too.
  Address reserve(std::int64_t size) override { return std::exchange(next_address_, next_address_ + size); }

  void map(Address address, std::int64_t size) override {
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    if (mmap(pointer(address), size, PROT_READ | PROT_WRITE, kFlags, -1, 0) != pointer(address))
      throw CannotCheck(fmt::format("cannot map {} bytes: {}", size, std::strerror(errno)));
  }

  void unmap(Address address, std::int64_t size) override { munmap(pointer(address), size); }

  // Pages that nothing writes take no memory. Large ones are much quicker to read.
  void fill(Address address, std::int64_t size, std::uint8_t byte) override {
    madvise(pointer(address), size, MADV_HUGEPAGE);
    if (byte != 0) std::memset(pointer(address), byte, size);
  }

  JobResult run(const Job& job) override {
    for (const Piece& piece : job.pieces) std::memcpy(pointer(piece.address), &job.image[piece.position], piece.size);
    JobResult result{.status = job.call(nullptr)};
    for (const Piece& piece : job.pieces) {
      const std::uint8_t* before = &job.image[piece.position];
      const std::uint8_t* after = pointer(piece.address);
      if (piece.is_output) {
        std::memcpy(&job.result[piece.position - job.result_position], after, piece.size);
      } else if (!result.changed_input && std::memcmp(before, after, piece.size) != 0) {
        result.changed_input = std::mismatch(before, before + piece.size, after).first - job.image.data();
      }
    }
    return result;
  }

 private:
  Address next_address_ = Address{0x40} << 40;  // Terabytes from where Linux puts programs, heaps and mappings.
};

}  // namespace

std::unique_ptr<Device> open_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace fp4check::worker
