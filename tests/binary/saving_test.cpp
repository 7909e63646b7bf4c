// saving_test.cpp: files, what they store of tensors, and messages whose tensors travel apart.
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace binary_test {
namespace {

using sk::testing::read_whole;
using sk::testing::TempDir;
using sk::testing::write_whole;

struct Node {
  std::shared_ptr<Node> next;
};

struct Slot {
  int index = 0;
  sk::TensorProperties properties;
};

Tensor filled(std::size_t count, float value) {
  return Tensor::from(std::vector<float>(count, value));
}

/// Makes writes past a size fail, as a full disk does.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t size) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lowered{size, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &lowered);
  }
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;
  ~SizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_CASE("A file holds what encode gives") {
  const TempDir folder;
  for (const auto& [name, value] : sample_values()) {
    sk::save(folder / name, value, {.durable = false});
    CHECK((read_whole(folder / name) == encoded(value)));
    for (const bool mmap : {true, false}) CHECK((sk::load(folder / name, {.mmap = mmap}) == value));
  }
}

TEST_CASE("A failed save leaves the old file, and nothing else") {
  const TempDir folder;
  const Value old = "old";
  sk::save(folder / "run.sk", old);
  SECTION("the state cannot be stored") {
    const auto node = std::make_shared<Node>();
    node->next = node;
    CHECK_THROWS_WITH(sk::save(folder / "run.sk", node),
                      ContainsSubstring("run.sk: next: expected a tree or a graph without cycles"));
    sk::Bytes buffer = sk::encode(old);
    CHECK_THROWS_AS(sk::encode_into(buffer, node), sk::EncodeError);
    CHECK(buffer.empty());
    node->next.reset();
  }
  SECTION("the disk is full") {
    const auto save_too_much = [&] {
      const SizeLimit limit(4096);
      sk::save(folder / "run.sk", Value(filled(100'000, 1)));
    };
    CHECK_THROWS_AS(save_too_much(), sk::IoError);
  }
  CHECK((sk::load(folder / "run.sk") == old));
  CHECK(folder.names() == std::vector<std::string>{"run.sk"});
}

TEST_CASE("An error inside plain records has its whole path") {
  Slot slot;
  slot.properties.dtype = std::bit_cast<sk::DType>(std::uint8_t{99});
  CHECK_THROWS_WITH(sk::encode(slot), StartsWith("properties.dtype: expected a member of DType"));
  CHECK_THROWS_WITH(sk::encode(std::vector{Slot(), slot}), StartsWith("[1].properties.dtype: "));
  CHECK_NOTHROW(sk::encode(Slot(), {.limits = {.max_depth = 3}}));
  CHECK_THROWS_AS(sk::encode(Slot(), {.limits = {.max_depth = 2}}), sk::EncodeError);
}

TEST_CASE("Loaded tensors are aligned and private, and outlive their file") {
  const TempDir folder;
  const std::filesystem::path path = folder / "run.sk";
  sk::save(path, Value::list({Tensor::from<std::uint8_t>({1}), filled(100'000, 1)}));
  const std::string saved = read_whole(path);
  const Value loaded = sk::load(path, {.mmap = GENERATE(true, false)});
  auto weight = loaded.at(1).as<Tensor>();
  CHECK(reinterpret_cast<std::uintptr_t>(weight.bytes().data()) % 64 == 0);
  // It views the file's image, where its checksum follows it.
  CHECK(sk::detail::load_raw<std::uint32_t>(weight.bytes().data() + weight.nbytes() + 4) ==
        sk::detail::crc32c(weight.bytes()));

  weight.data<float>()[0] = 2;
  CHECK((read_whole(path) == saved));
  sk::save(path, loaded);
  CHECK((sk::load(path) == loaded));
  std::filesystem::remove(path);
  CHECK(weight.data<float>().front() == 2);
  CHECK(weight.data<float>().back() == 1);
}

TEST_CASE("A storage that is verified in pieces is covered to its end") {
  std::string message = encoded(Value(filled(4'500'000, 1)));
  CHECK(refusal(message) == "no error");
  message[message.size() - 5] ^= 1;
  CHECK_THAT(refusal(message), ContainsSubstring("do not match their checksum"));
}

TEST_CASE("A file that is something else says what it is") {
  const TempDir folder;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"},
      {"<!DOCTYPE html><html><body>Not found</body></html>", "HTML"}};
  for (const auto& [content, expected] : cases) {
    write_whole(folder / "m.sk", content);
    CHECK_THROWS_WITH(sk::load(folder / "m.sk"),
                      ContainsSubstring("m.sk: ") && ContainsSubstring(expected));
  }
  CHECK_THROWS_AS(sk::load(folder / "absent.sk"), sk::IoError);
}

TEST_CASE("Only the bytes that tensors use are stored, and only once") {
  const Tensor big = filled(1'000'000, 1);
  CHECK(encoded(Value(big.slice(0, 0, 10))).size() < 200);
  CHECK(encoded(Value(big.view({10}, {100'000}, 0))).size() < 200);
  CHECK(encoded(Value(big.view({1000, 10}, {0, 1}, 0))).size() < 200);
  CHECK(encoded(Value(big.view({100, 100}, {1, 1}, 0))).size() < 1000);
  CHECK(encoded(Value::list({big.slice(0, 0, 2), big.slice(0, 999'998, 1'000'000)})).size() < 200);

  const Tensor tied = filled(1000, 1);
  const std::string message = encoded(Value::dict({{"emb", tied}, {"head", tied}}));
  CHECK(message.size() < 4200);
  const Value again = decoded(message);
  again.at("emb").as<Tensor>().data<float>()[3] = 5;
  CHECK(again.at("head").as<Tensor>().to_vector<float>()[3] == 5);
}

TEST_CASE("A detached message keeps ties, whatever the alignment of its buffers") {
  namespace detail = sk::detail;
  const Tensor tied = Tensor::from({1.0F, 2.0F});
  const Value value = Value::list({tied, tied});
  sk::Bytes message;
  detail::Attachments attachments;
  detail::WalkContext context(detail::Activity::Encoding, 8);
  detail::Writer writer(context, message);
  writer.attach_to(attachments);
  detail::emit(writer, value);
  detail::finish_in_memory(writer, message);
  REQUIRE(attachments.values.size() == 1);
  CHECK(attachments.values[0].as<Tensor>().shares_storage(tied));
  CHECK_THAT(refusal(detail::chars_of(message)), ContainsSubstring("taken out of a pickle"));

  const std::int64_t shift = GENERATE(0, 1);
  Tensor buffer = Tensor::zeros({9}, sk::DType::UInt8).slice(0, shift, shift + 8);
  std::ranges::copy(tied.bytes(), buffer.mutable_bytes().begin());
  const std::vector<Value> buffers{buffer};
  const auto again = detail::decode_input<Value>({message, nullptr, buffers}, {});
  CHECK((again == value));
  CHECK(again.at(0).as<Tensor>().shares_storage(again.at(1).as<Tensor>()));
  CHECK(again.at(0).as<Tensor>().shares_storage(buffer) == (shift == 0));
}

}  // namespace
}  // namespace binary_test
