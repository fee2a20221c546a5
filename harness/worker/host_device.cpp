#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "harness/worker/device.hpp"
#include "reference/errors.hpp"

namespace fp4check::worker {
namespace {

std::uint8_t* pointer(Address address) { return reinterpret_cast<std::uint8_t*>(address); }

Address map_pages(Address address, std::int64_t size, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address == 0 ? 0 : MAP_FIXED);
  void* pages = mmap(pointer(address), size, protection, flags, -1, 0);
  if (pages == MAP_FAILED) throw CannotCheck(fmt::format("cannot map {} bytes: {}", size, std::strerror(errno)));
  return reinterpret_cast<Address>(pages);
}

class HostDevice final : public Device {
 public:
  std::int64_t page_size() const override { return sysconf(_SC_PAGESIZE); }
  Address reserve(std::int64_t size) override { return map_pages(0, size, PROT_NONE); }
  void map(Address address, std::int64_t size) override { map_pages(address, size, PROT_READ | PROT_WRITE); }
  void unmap(Address address, std::int64_t size) override { map_pages(address, size, PROT_NONE); }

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
};

}  // namespace

std::unique_ptr<Device> open_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace fp4check::worker
