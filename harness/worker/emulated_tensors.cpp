#include "harness/worker/emulated_tensors.hpp"

#include <algorithm>

namespace fp4check::worker {
namespace {

std::int64_t output_bytes(const fp4check_tensor& c) { return c.type == FP4CHECK_F32 ? 4 : 2; }

}  // namespace

EmulatedTensors::EmulatedTensors(const Job& job, emulator::GlobalMemory& memory) : job_(job), memory_(memory) {
  const PlacedTensor& c = job.tensors[index_of(Role::kC)];
  const std::int64_t bytes = output_bytes(c.descriptor);
  if (c.size == job.shape.outputs() * bytes) return;
  gaps_.assign(job.result.size(), 1);
  for (std::int64_t index = 0; index < job.shape.outputs(); ++index) {
    const auto [row, token, batch] = job.shape.output_at(index);
    const Address address =
        c.base() + row * c.descriptor.row_stride + token * c.descriptor.col_stride + batch * c.descriptor.batch_stride;
    const Piece& piece = std::ranges::upper_bound(c.pieces, address, {}, &Piece::address)[-1];
    std::fill_n(&gaps_[piece.position - job.result_position + (address - piece.address)], bytes, 0);
  }
}

void EmulatedTensors::remove() {
  for (const Address begin : regions_) memory_.remove(begin);
  regions_.clear();
}

void EmulatedTensors::place(bool decoy, std::uint64_t writer) {
  remove();
  const auto poisoned_outputs = job_.image.subspan(job_.result_position, job_.result.size());
  outputs_.assign(poisoned_outputs.begin(), poisoned_outputs.end());
  if (decoy) decoys_.resize(job_.image.size(), kDecoyByte);
  // The emulator refuses to write to inputs, so they need no copy.
  std::uint8_t* inputs = decoy ? decoys_.data() : const_cast<std::uint8_t*>(job_.image.data());
  for (std::size_t role = 0; role < job_.tensors.size(); ++role) {
    const PlacedTensor& tensor = job_.tensors[role];
    for (const Piece& piece : tensor.pieces) {
      const Address begin = tensor.has_slack ? piece.address : std::max(piece.address, tensor.base());
      const Address end =
          std::min(piece.address + piece.size, tensor.has_slack ? ~Address{0} : tensor.base() + tensor.size);
      const std::size_t position =
          piece.position + (begin - piece.address) - (piece.is_output ? job_.result_position : 0);
      // Weights are older than the caller's last launch, so a kernel may read them before it waits for that.
      const bool is_watched =
          piece.is_output || (writer != 0 && (role == index_of(Role::kB) || role == index_of(Role::kSfb)));
      memory_.add({std::string(name_of(static_cast<Role>(role))), begin, end - begin,
                   (piece.is_output ? outputs_.data() : inputs) + position, piece.is_output,
                   piece.is_output && !gaps_.empty() ? &gaps_[position] : nullptr, tensor.base(),
                   static_cast<Address>(tensor.size),
                   is_watched ? std::make_shared<emulator::History>(end - begin, true, writer) : nullptr});
      regions_.push_back(begin);
    }
  }
}

void EmulatedTensors::collect() const { std::ranges::copy(outputs_, job_.result.begin()); }

}  // namespace fp4check::worker
