// streams_test.cpp: saving to and loading from streams, and following either with a callback.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "saving/any_format.hpp"
#include "statekit/binary/files.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace sk = statekit;
using namespace statekit::testing;
using sk::Value;

/// It cannot seek, and has at most seven bytes at hand. It is full at `capacity`.
class Pipe : public std::streambuf {
 public:
  std::string content;
  std::size_t capacity = std::string::npos;

 private:
  int_type overflow(int_type letter) override {
    if (content.size() == capacity) return traits_type::eof();
    content += traits_type::to_char_type(letter);
    return letter;
  }

  int_type underflow() override {
    if (taken_ == content.size()) return traits_type::eof();
    char* next = &content[taken_];
    taken_ = std::min(content.size(), taken_ + 7);
    setg(next, next, content.data() + taken_);
    return traits_type::to_int_type(*next);
  }

  std::size_t taken_ = 0;
};

std::string message_of(const Value& state) {
  std::ostringstream stream;
  sk::save(stream, state);
  return stream.str();
}

TEST_CASE("Messages follow one another in a stream that cannot seek") {
  Pipe pipe;
  std::iostream stream(&pipe);
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  sk::save(stream, weights(0, 30'000));
  sk::save(stream, 42);
  save_any(stream, Value("last"));
  stream << "rest";

  const Value first = sk::load(stream);
  CHECK(sk::load<int>(stream) == 42);
  CHECK(load_any(stream).content == Value("last"));
  CHECK(stream.get() == 'r');
  CHECK((first == weights(0, 30'000)));
  CHECK(reinterpret_cast<std::uintptr_t>(first.at("b").as<sk::Tensor>().bytes().data()) % 64 == 0);
}

TEST_CASE("A stream gets the bytes that a file does, in every format") {
  const std::string name = GENERATE(from_range(file_names()));
  CAPTURE(name);
  const TempDir dir;
  const Value state = weights(1, 70'000);
  save_any(dir / name, state, options_for(name));
  std::ifstream file(dir / name, std::ios::binary);
  Pipe pipe;
  std::iostream stream(&pipe);
  if (is_index(name)) {
    CHECK_THROWS_WITH(load_any(file), ContainsSubstring("load it by its path"));
    CHECK_THROWS_WITH(save_any(stream, state, {.format = "sharded"}), EndsWith("save to a path"));
    return;
  }
  save_any(stream, state, {.format = std::string(load_any(file).format)});
  CHECK((pipe.content == read_whole(dir / name)));
  CHECK((load_any(stream).content == state));
}

TEST_CASE("A stream that is cut short, or lies about its length, is refused") {
  const std::string message = message_of(weights(0, 10));
  for (std::size_t size = 0; size < message.size(); ++size) {
    CHECK_THROWS_AS(sk::load(std::istringstream(message.substr(0, size))), sk::DecodeError);
  }
  std::string lying = message;
  lying.replace(sk::detail::wire::total_length_at, 6, 6, '\xFF');
  CHECK_THROWS_WITH(sk::load(std::istringstream(lying)), StartsWith("needs 281474976710655 bytes"));
  lying.replace(sk::detail::wire::total_length_at, 6, 6, '\0');
  CHECK_THROWS_AS(sk::load(std::istringstream(lying)), sk::DecodeError);
  CHECK_THROWS_WITH(sk::load(std::istringstream("<!DOCTYPE html><html><head></head></html>")),
                    ContainsSubstring("HTML"));
}

TEST_CASE("No more of a stream is read than the limit allows") {
  for (const std::string& content : {message_of(weights(0, 1000)), std::string(3000, 'x')}) {
    std::istringstream stream(content);
    CHECK_THROWS_WITH(
        load_any(stream, {.limits = {.max_bytes = 500}}),
        EndsWith("limit of 500 bytes; if you trust the input, raise limits.max_bytes"));
    CHECK(stream.tellg() <= 501);
  }
}

TEST_CASE("A stream that fails is an error, and one that cannot be saved to is untouched") {
  const TempDir dir;
  CHECK_THROWS_AS(sk::save(std::ofstream(dir / "missing/a"), 1), sk::IoError);
  CHECK_THROWS_AS(sk::load(std::ifstream(dir / "missing")), sk::IoError);
  Pipe pipe;
  std::ostream stream(&pipe);
  CHECK_THROWS_AS(sk::save(stream, weights(0, 1), {.limits = {.max_depth = 0}}), sk::EncodeError);
  CHECK_THROWS_WITH(save_any(stream, Value(1), {.format = "pt"}),
                    StartsWith("expected one of the formats statekit, safetensors"));
  CHECK(pipe.content.empty());
  pipe.capacity = 10;
  CHECK_THROWS_AS(sk::save(stream, 1), sk::IoError);
}

/// The calls of a callback.
struct Reports {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> calls;

  sk::Progress callback() {
    calls.clear();
    return [this, thread = std::this_thread::get_id()](std::uint64_t done, std::uint64_t total) {
      REQUIRE(std::this_thread::get_id() == thread);
      calls.emplace_back(done, total);
    };
  }

  void check(std::size_t fewest, std::uint64_t size) const {
    REQUIRE(calls.size() >= fewest);
    for (std::size_t at = 0; at + 1 < calls.size(); ++at) {
      CHECK(calls[at].first <= calls[at + 1].first);
      CHECK((calls[at].first < calls[at].second || calls[at].second == 0));
      CHECK(calls[at].first != calls[at].second);
    }
    CHECK(calls.back() == std::pair(size, size));
  }
};

constexpr std::int64_t large = 4'500'000;

TEST_CASE("Progress rises to the size of the files, in every format") {
  const std::string name = GENERATE(from_range(file_names()));
  CAPTURE(name);
  const TempDir dir;
  Reports reports;
  sk::formats::WriteOptions options = options_for(name);
  options.progress = reports.callback();
  save_any(dir / name, weights(0, large), options);
  std::uint64_t size = 0;
  for (const std::string& file : dir.names()) size += std::filesystem::file_size(dir / file);
  reports.check(4, size - (is_index(name) ? std::filesystem::file_size(dir / name) : 0));
  CHECK(reports.calls.front().second >= 3 * large);
  CHECK(reports.calls.front().second <= size);

  load_any(dir / name, {.mmap = false, .progress = reports.callback()});
  reports.check(4, size);
  load_any(dir / name, {.mmap = true, .progress = reports.callback()});
  reports.check(name == "m.sk" ? 2 : 1, size);
  if (is_index(name)) return;
  std::ifstream stream(dir / name, std::ios::binary);
  const Value loaded = load_any(stream, {.progress = reports.callback()}).content;
  reports.check(4, size);
  CHECK((loaded == weights(0, large)));
}

struct Cancelled {};

TEST_CASE("A callback that throws, even in its last call, leaves the old checkpoint") {
  const std::string name = GENERATE(from_range(file_names()));
  const std::uint64_t percent = GENERATE(0U, 50U, 100U);
  CAPTURE(name, percent);
  const sk::Progress cancel = [&](std::uint64_t done, std::uint64_t total) {
    if (100 * done >= percent * total) throw Cancelled();
  };
  const TempDir dir;
  sk::formats::WriteOptions options = options_for(name);
  save_any(dir / name, weights(0, 10), options);
  const std::vector<std::string> before = dir.names();
  options.progress = cancel;
  CHECK_THROWS_AS(save_any(dir / name, weights(1, 100'000), options), Cancelled);
  CHECK(dir.names() == before);
  CHECK(load_any(dir / name) == weights(0, 10));
  CHECK_THROWS_AS(load_any(dir / name, {.progress = cancel}), Cancelled);
}

TEST_CASE("A load is cancelled while threads verify it") {
  const TempDir dir;
  sk::save(dir / "m.sk", weights(0, large), {.durable = false});
  const auto cancel = [](std::uint64_t done, std::uint64_t total) {
    if (done != total) throw Cancelled();
  };
  CHECK_THROWS_AS(sk::load(dir / "m.sk", {.progress = cancel}), Cancelled);
}

TEST_CASE("Options own their callback, and an empty one is none") {
  const auto calls = std::make_shared<int>(0);
  sk::SaveOptions copy;
  {
    const sk::SaveOptions options{.progress = [calls](auto, auto) { ++*calls; }};
    copy = options;
  }
  sk::save(std::ostringstream(), 1, copy);
  CHECK(*calls == 2);
  copy.progress = std::function<void(std::uint64_t, std::uint64_t)>();
  CHECK_FALSE(copy.progress);
  CHECK(calls.use_count() == 1);
}

}  // namespace
