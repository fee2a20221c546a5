// Keeps what a GPU gave, for machines that have none.
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {
namespace {

std::ifstream open_recording(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return file;
}

}  // namespace

std::string digest(const Form& form, const Bytes& output) {
  const Bytes bytes = canonical(form, output);
  uint64_t state = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], 8);
    // Each step is a bijection, and the shift keeps flips of two top bits from cancelling.
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    state = (state ^ state >> 32) * 0xBF58476D1CE4E5B9;
  }
  return fmt::format("{:016x}", state);
}

// outputs.bin holds, for each form, the line "name<tab>size" and then that many bytes.
void write_recording(const std::string& directory, std::span<const Bytes> outputs) {
  std::filesystem::create_directories(directory);
  std::ofstream digests(directory + "/h100.tsv"), all(directory + "/outputs.bin", std::ios::binary);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Form& form = sm90_forms()[i];
    if (outputs[i].empty()) continue;
    if (!form.approximation) digests << form.name << '\t' << digest(form, outputs[i]) << '\n';
    all << form.name << '\t' << outputs[i].size() << '\n';
    all.write(reinterpret_cast<const char*>(outputs[i].data()), std::ssize(outputs[i]));
  }
  if (!digests.flush() || !all.flush()) throw std::runtime_error("cannot write to " + directory);
}

std::map<std::string, std::string> read_digests(const std::string& path) {
  std::ifstream file = open_recording(path);
  std::map<std::string, std::string> digests;
  for (std::string name; std::getline(file, name, '\t');) std::getline(file, digests[name]);
  return digests;
}

std::map<std::string, Bytes> read_outputs(const std::string& path) {
  std::ifstream file = open_recording(path);
  std::map<std::string, Bytes> outputs;
  for (std::string name, size; std::getline(file, name, '\t') && std::getline(file, size);) {
    Bytes& bytes = outputs[name] = Bytes(std::stoul(size));
    if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
      throw std::runtime_error(path + " is cut short");
    }
  }
  return outputs;
}

}  // namespace fp4check::testing
