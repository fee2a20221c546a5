#include "weights/safetensors.hpp"

#include "base/files.hpp"
#include "tests/reference/support.hpp"

namespace fp4check {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Safetensors = TestInFolder;

std::string length_bytes(std::uint64_t length) {
  std::string bytes;
  for (int i = 0; i < 8; ++i) bytes += static_cast<char>(length >> (8 * i));
  return bytes;
}

std::string file_of(const std::string& header, std::size_t data_bytes = 0) {
  return length_bytes(header.size()) + header + std::string(data_bytes, 'd');
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

std::span<const std::uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

std::string error_of(const std::string& file) {
  return input_error_of([&] { std::ignore = parse_safetensors(bytes_of(file), "model"); });
}

std::string error_of_tensor(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return error_of(file_of("{" + entry("t", dtype, shape, offsets) + "}", 4));
}

TEST_F(Safetensors, ReadsBackWhatWasWritten) {
  write_safetensors(folder() / "case", {.metadata = {{"format", "1"}, {"note", "\"é\"\n"}, {"path", "a\xFF"}},
                                        .tensors = {{"bytes", {"U8", {1, 3}, bytes_of("abc")}},
                                                    {"empty", {"F16", {0, 5}, {}}},
                                                    {"nibbles", {"F4", {2, 2}, bytes_of("de")}},
                                                    {"scalar", {"F64", {}, bytes_of("12345678")}}}});
  const TensorFile file = read_safetensors(folder() / "case");
  EXPECT_EQ(file.metadata, (decltype(file.metadata){{"format", "1"}, {"note", "\"é\"\n"}, {"path", "a\uFFFD"}}));
  ASSERT_EQ(file.tensors.size(), 4);
  EXPECT_THAT(file.tensors.at("bytes").bytes, ElementsAre('a', 'b', 'c'));
  EXPECT_THAT(file.tensors.at("empty").shape, ElementsAre(0, 5));
  EXPECT_EQ(file.tensors.at("nibbles").dtype, "F4");
  EXPECT_THAT(file.tensors.at("nibbles").bytes, ElementsAre('d', 'e'));
  EXPECT_TRUE(file.tensors.at("scalar").shape.empty());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(file.tensors.at("scalar").bytes.data()) % 8, 0);
}

TEST_F(Safetensors, WritesTheBytesThatTheFormatDefines) {
  write_safetensors(folder() / "case", {.tensors = {{"a", {"U8", {1}, bytes_of("x")}}}});
  EXPECT_EQ(read_file(folder() / "case", 100),
            length_bytes(56) + R"({"a":{"data_offsets":[0,1],"dtype":"U8","shape":[1]}}   x)");
}

TEST_F(Safetensors, RefusesToWriteWhatCouldNotBeRead) {
  const auto error_writing = [&](const TensorFile& file) {
    return input_error_of([&] { write_safetensors(folder() / "case", file); });
  };
  EXPECT_THAT(error_writing({.tensors = {{"a", {"F32", {2}, bytes_of("x")}}}}), HasSubstr("needs 8 bytes but has 1"));
  EXPECT_THAT(error_writing({.tensors = {{"a", {"U8", {-1, -1}, bytes_of("x")}}}}), HasSubstr("negative"));
  EXPECT_THAT(error_writing({.tensors = {{"__metadata__", {"U8", {0}, {}}}}}), HasSubstr("cannot be named"));
  EXPECT_THAT(error_writing({.metadata = {{"\xFE", ""}, {"\xFF", ""}}}), HasSubstr("twice"));
  EXPECT_TRUE(std::filesystem::is_empty(folder()));
}

TEST_F(Safetensors, AcceptsWhatOtherWritersProduce) {
  const std::string bytes = file_of(R"({"__metadata__":null,)" + entry("a", "F6_E2M3", "4", "2,5") + "," +
                                        entry("b", "BF16", "", "0,2") + "," + entry("c", "I8", "0", "2,2") + "}  ",
                                    5);
  const TensorFile file = parse_safetensors(bytes_of(bytes), "model");
  EXPECT_EQ(file.tensors.at("a").bytes.data(), file.tensors.at("b").bytes.data() + 2);
  EXPECT_TRUE(parse_safetensors(bytes_of(file_of("{}")), "model").tensors.empty());
}

TEST_F(Safetensors, SaysThatEveryPrefixOfAFileIsCutOff) {
  const std::string whole = file_of("{" + entry("t", "U8", "4", "0,4") + "}", 4);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error_of(whole.substr(0, size)), StartsWith("model: the file is cut off")) << size;
  }
}

TEST_F(Safetensors, RecognisesOtherFiles) {
  EXPECT_THAT(error_of("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"), HasSubstr("git lfs"));
  EXPECT_THAT(error_of(length_bytes(100'000'001) + "{}"), HasSubstr("past the limit of 100000000"));
  EXPECT_THAT(error_of(length_bytes(UINT64_MAX) + "{}"), HasSubstr("past the limit"));
  EXPECT_THAT(error_of(length_bytes(100'000'000) + "{}"), HasSubstr("cut off"));
  EXPECT_THAT(error_of(file_of("[]")), HasSubstr("does not start with '{'"));
}

TEST_F(Safetensors, RefusesBadJson) {
  for (const std::string& header : {std::string("{"), std::string("{}x"), std::string("{}\0x", 4),
                                    std::string("{\"\xFF\":1}"), std::string(R"({"a":1e999})")}) {
    EXPECT_THAT(error_of(file_of(header)), HasSubstr("not valid JSON")) << header;
  }
  EXPECT_THAT(error_of(file_of(R"({"a":)" + std::string(1'000'000, '['))), HasSubstr("nested"));
  const std::string tensor = entry("t", "U8", "0", "0,0");
  EXPECT_THAT(error_of(file_of("{" + tensor + "," + tensor + "}")), HasSubstr("key 't' twice"));
  EXPECT_THAT(error_of(file_of(R"({"t":{"shape":[],"shape":[]}})")), HasSubstr("key 'shape' twice"));
}

TEST_F(Safetensors, RefusesBadEntries) {
  EXPECT_THAT(error_of(file_of(R"({"\u001b":3})")), HasSubstr("tensor '\\x1b' is not a JSON object"));
  EXPECT_THAT(error_of(file_of(R"({"t":{}})")), HasSubstr("no string 'dtype'"));
  EXPECT_THAT(error_of(file_of(R"({"t":{"dtype":"U8","shape":[]}})")), HasSubstr("no list 'data_offsets'"));
  EXPECT_THAT(error_of(file_of(R"({"__metadata__":[]})")), HasSubstr("not a JSON object"));
  EXPECT_THAT(error_of(file_of(R"({"__metadata__":{"k":1}})")), HasSubstr("value of 'k' is not a string"));
  EXPECT_THAT(error_of_tensor("F5", "4", "0,4"), AllOf(HasSubstr("'t'"), HasSubstr("unknown dtype 'F5'")));
  for (const char* shape : {"-4", "4.0", "\"4\"", "9223372036854775808", "18446744073709551620"}) {
    EXPECT_THAT(error_of_tensor("U8", shape, "0,4"), HasSubstr("whole numbers")) << shape;
  }
}

TEST_F(Safetensors, ChecksSizesAgainstTypeAndShape) {
  EXPECT_THAT(error_of_tensor("F32", "2,3", "0,4"), HasSubstr("tensor 't' (F32 [2, 3]) needs 24 bytes but has 4"));
  EXPECT_THAT(error_of_tensor("F4", "4", "0,4"), HasSubstr("needs 2 bytes"));
  EXPECT_THAT(error_of_tensor("F4", "7", "0,4"), HasSubstr("whole number of bytes"));
  EXPECT_THAT(error_of_tensor("U8", "4611686018427387905,4", "0,4"), HasSubstr("overflows"));
}

TEST_F(Safetensors, ChecksThatTheTensorsTileTheData) {
  for (const char* offsets : {"4,0", "0", "0,2,4"}) {
    EXPECT_THAT(error_of_tensor("U8", "4", offsets), HasSubstr("a start and an end")) << offsets;
  }
  EXPECT_THAT(error_of_tensor("U8", "3", "1,4"), HasSubstr("hole of 1 bytes before tensor 't'"));
  EXPECT_THAT(error_of_tensor("U8", "2", "0,2"), HasSubstr("2 bytes at the end"));
  EXPECT_THAT(error_of(file_of("{" + entry("a", "U8", "3", "0,3") + "," + entry("b", "U8", "2", "2,4") + "}", 4)),
              HasSubstr("tensor 'b' overlaps tensor 'a'"));
}

}  // namespace
}  // namespace fp4check
