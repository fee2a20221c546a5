// Keeps what a GPU gave, for machines that have none.
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "base/files.hpp"
#include "tests/ptx/emulator/digests.hpp"
#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {

std::string digest(const Form& form, const Bytes& output) { return digest_of(canonical(form, output)); }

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

std::map<std::string, Bytes> read_outputs(const std::string& path) {
  std::istringstream file(read_file(path, kMaxRecordingBytes));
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
