#include "harness/worker/emulated_tensors.hpp"

#include <algorithm>

namespace fp4check::worker {
namespace {

std::int64_t output_bytes(const fp4check_tensor& c) { return c.type == FP4CHECK_F32 ? 4 : 2; }

std::vector<std::uint8_t> with_decoys(const Job& job) {
  std::vector<std::uint8_t> image(job.image.begin(), job.image.end());
  for (const Piece& piece : job.pieces) {
    if (piece.has_decoy) std::fill_n(image.data() + piece.position, piece.size, piece.decoy);
  }
  return image;
}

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
  whole_tensors_.clear();
}

void EmulatedTensors::place_whole(Role role, const PlacedTensor& tensor) {
  const Address slack = tensor.has_slack ? kSlack : 0;
  const Address begin = tensor.base() - slack, size = tensor.readable_size + 2 * slack;
  std::uint8_t* bytes = whole_tensors_.emplace_back(emulator::lazy_bytes(size)).get();
  if (*tensor.background != 0) std::fill_n(bytes, size, *tensor.background);
  for (const Piece& piece : tensor.pieces)
    std::copy_n(&job_.image[piece.position], piece.size, bytes + (piece.address - begin));
  memory_.add({std::string(name_of(role)), begin, size, bytes, role == Role::kC, nullptr, tensor.base(),
               static_cast<Address>(tensor.size),
               role == Role::kC ? std::make_shared<emulator::History>(size, true) : nullptr});
  regions_.push_back(begin);
}

void EmulatedTensors::place(bool decoy, std::uint64_t writer) {
  remove();
  const auto poisoned_outputs = job_.image.subspan(job_.result_position, job_.result.size());
  outputs_.assign(poisoned_outputs.begin(), poisoned_outputs.end());
  if (decoy && decoys_.empty()) decoys_ = with_decoys(job_);
  // The emulator refuses to write to inputs, so they need no copy.
  std::uint8_t* inputs = decoy ? decoys_.data() : const_cast<std::uint8_t*>(job_.image.data());
  for (std::size_t role = 0; role < job_.tensors.size(); ++role) {
    const PlacedTensor& tensor = job_.tensors[role];
    if (tensor.background) {
      place_whole(static_cast<Role>(role), tensor);
      continue;
    }
    for (const Piece& piece : tensor.pieces) {
      const Address begin = tensor.has_slack ? piece.address : std::max(piece.address, tensor.base());
      const Address end =
          std::min(piece.address + piece.size, tensor.has_slack ? ~Address{0} : tensor.base() + tensor.readable_size);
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

SampleNote EmulatedTensors::collect(const emulator::Sample& sample) const {
  const PlacedTensor& c = job_.tensors[index_of(Role::kC)];
  const emulator::Region& region = *memory_.find(c.base(), 0);
  const std::int64_t bytes = output_bytes(c.descriptor);
  const auto is_certain = [&sample](const emulator::Record& record) { return sample.is_certain(record.writer); };
  for (const Piece& piece : c.pieces) {
    for (std::int64_t at = 0; at < piece.size; at += bytes) {
      const Address offset = piece.address + at - c.base();
      std::uint8_t* output = &job_.result[piece.position - job_.result_position + at];
      std::copy_n(region.bytes + offset, bytes, output);
      region.history->for_each_record(offset, bytes, [&](const emulator::Record& record, Address, Address) {
        if (!is_certain(record)) std::fill_n(output, bytes, kUnjudgedByte);
      });
    }
  }
  const std::optional<Address> last = region.history->find_last(is_certain);
  return {sample.is_partial(), last ? static_cast<std::int64_t>(*last) / bytes : -1};
}

}  // namespace fp4check::worker
