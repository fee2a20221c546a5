#include "harness/process/protocol.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>

#include "base/errors.hpp"
#include "base/machine.hpp"

namespace fp4check::protocol {
namespace {

template <typename Action>
ssize_t without_interruption(Action action) {
  ssize_t result = action();
  while (result < 0 && errno == EINTR) result = action();
  return result;
}

// One byte of data carries the descriptors.
struct DescriptorMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

void Unmap::operator()(std::uint8_t* memory) const { munmap(memory, size); }

Mapping map_shared(int descriptor, std::size_t at, std::size_t size, bool is_writable) {
  void* memory = mmap(nullptr, size, PROT_READ | (is_writable ? PROT_WRITE : 0), MAP_SHARED | MAP_NORESERVE, descriptor,
                      static_cast<off_t>(at));
  if (memory == MAP_FAILED)
    throw CannotCheck(fmt::format("cannot map {} bytes of shared memory: {}", size, std::strerror(errno)));
  return {static_cast<std::uint8_t*>(memory), {size}};
}

bool send_message(int socket, const void* message, std::size_t size) {
  return without_interruption([&] { return send(socket, message, size, MSG_NOSIGNAL); }) == static_cast<ssize_t>(size);
}

bool receive_message(int socket, void* message, std::size_t size) {
  return without_interruption([&] { return recv(socket, message, size, 0); }) == static_cast<ssize_t>(size);
}

bool await_any(std::span<pollfd> watched, double seconds) {
  constexpr double kLongestPoll = 60;
  static const double spin_seconds = usable_cores() >= 4 ? 500e-6 : 0;
  const Stopwatch waited;
  while (true) {
    const double elapsed = waited.seconds();
    const double left = seconds < 0 ? kLongestPoll : std::clamp(seconds - elapsed, 0.0, kLongestPoll);
    if (poll(watched.data(), watched.size(), elapsed < spin_seconds ? 0 : static_cast<int>(std::ceil(left * 1000))) > 0)
      return true;
    if (left == 0) return false;
  }
}

bool send_descriptors(int socket, std::span<const int, 2> descriptors) {
  DescriptorMessage message;
  cmsghdr* part = CMSG_FIRSTHDR(&message.header);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  part->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(part), descriptors.data(), descriptors.size_bytes());
  return without_interruption([&] { return sendmsg(socket, &message.header, MSG_NOSIGNAL); }) == 1;
}

bool receive_descriptors(int socket, std::span<int, 2> descriptors) {
  DescriptorMessage message;
  if (without_interruption([&] { return recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC); }) != 1) return false;
  const cmsghdr* part = CMSG_FIRSTHDR(&message.header);
  if (part == nullptr || part->cmsg_len != CMSG_LEN(descriptors.size_bytes())) return false;
  std::memcpy(descriptors.data(), CMSG_DATA(part), descriptors.size_bytes());
  return true;
}

}  // namespace fp4check::protocol
