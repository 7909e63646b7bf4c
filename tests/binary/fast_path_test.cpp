// fast_path_test.cpp: the fast path agrees with the general walks on every kind of container.
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "binary/general_walk.hpp"

namespace binary_test {
namespace {

struct Spot {
  float x = 0;
  std::int16_t y = 0;
};

struct Label {
  std::string text;
};

/// A message of it alone takes the shortest way of all.
struct Flat {
  sk::Shape shape;
  Mode first = Mode::Train;
  Mode second = Mode::Train;
  std::optional<Spot> spot;
  std::variant<std::int32_t, std::uint64_t, std::string> choice;
  std::vector<std::byte> blob;
};

struct Mixed {
  std::optional<double> reward;
  std::variant<std::monostate, Spot, Label, Mode, std::vector<std::uint16_t>> event;
  std::vector<std::vector<std::int8_t>> grid;
  std::map<std::string, Flat> named;
  std::unordered_map<std::int32_t, bool> seen;
  std::set<std::string> tags;
  std::deque<std::optional<std::int64_t>> history;
  std::pair<float, float> range;
  std::tuple<char, std::uint32_t> key;
  std::array<Label, 2> sides;
  std::vector<bool> mask;
};

struct Tree {
  std::vector<Tree> children;
};

using Many = std::vector<Mixed>;

static_assert(detail::WrittenFast<Many> && detail::ReadFast<Many> && !detail::WrittenFast<Tree>);
static_assert(detail::FlatRecord<Flat> && !detail::FlatRecord<Mixed>);
static_assert(detail::TakesObject<detail::Reader, Mixed> &&
              !detail::TakesObject<GeneralReader, Mixed>);
static_assert(detail::AppendsLeading<detail::Reader, Many> &&
              !detail::AppendsLeading<GeneralReader, Many>);
static_assert(detail::TakesLeading<detail::Writer, Many> &&
              !detail::TakesLeading<GeneralWriter, Many>);

TEST_CASE("The fast path writes and reads what the general walks do") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO(seed);
    written_alike(RandomFiller(seed, 2 + seed % 9).make<Many>());
    written_alike(RandomFiller(seed, seed % 4 == 0 ? 300 : 10).make<Flat>());
  }
}

TEST_CASE("The fast path itself takes every kind of container") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    auto mixed = RandomFiller(seed, 4).make<Mixed>();
    mixed.tags = {"b", "a"};
    mixed.history.emplace_front();
    sk::Bytes buffer;
    detail::WalkContext context(detail::Activity::Encoding, 256);
    detail::Writer writer(context, buffer);
    REQUIRE(writer.takes_object(mixed));
    writer.finish();
    const detail::Input input{buffer};
    const sk::LoadOptions options;
    Mixed again;
    REQUIRE(detail::Reader(input, options).takes_object(again));
    REQUIRE(sk::equal(again, mixed));
  }
}

TEST_CASE("The general walks take over at long containers, and hand their elements back") {
  auto many = RandomFiller(1, 3, true).make<Many>();
  many[1].grid.assign(200, {1, -2});
  many[1].grid[7].assign(20'000, 3);
  many[1].history.assign(128, 5);
  many[2].named["long"].blob.resize(300'000);
  for (int key = 0; key < 127; ++key) many[0].seen[key * 37 % 127 - 60] = true;
  many.resize(130, many[0]);
  written_alike(many);
}

TEST_CASE("The fast path keeps the limits as the general walks do") {
  for (unsigned seed = 0; seed < 8; ++seed) {
    INFO(seed);
    const Many many{RandomFiller(seed, 3).make<Mixed>()};
    const auto flat = RandomFiller(seed, 3).make<Flat>();
    const std::string message = text_of(sk::encode(many));
    const std::string lone = text_of(sk::encode(flat));
    for (std::size_t depth = 0; depth < 7; ++depth) {
      REQUIRE((written_by<detail::Writer>(many, depth) == written_by<GeneralWriter>(many, depth)));
      read_alike<Many>(message, {.limits = {.max_depth = depth, .max_bytes = 1U << 20U}});
      read_alike<Flat>(lone, {.limits = {.max_depth = depth, .max_bytes = 1U << 20U}});
    }
    CHECK_THROWS_WITH(sk::encode(flat, {.limits = {.max_depth = 1}}), StartsWith("shape: nests"));
    std::size_t limit = message.size() - 9;
    while (!is_message(read_alike<Many>(message, {.limits = {.max_bytes = limit}}))) limit += 9;
    CHECK(limit > message.size() + sizeof(Mixed) - 9);
    for (limit = lone.size() - 1; limit < lone.size() + 20; ++limit)
      read_alike<Flat>(lone, {.limits = {.max_bytes = limit}});
  }
}

TEST_CASE("An error deep inside the fast path has its whole path") {
  auto many = RandomFiller(2, 3, true).make<Many>();
  many[2].named["z"].second = static_cast<Mode>(7);
  CHECK_THROWS_WITH(sk::encode(many), StartsWith("[2].named.z.second: expected a member of Mode"));
  CHECK_THROWS_WITH(sk::encode(many[2].named["z"]), StartsWith("second: expected a member"));
}

TEST_CASE("Damaged messages give the fast path the general walk's result or error") {
  std::size_t read = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    INFO(seed);
    const Many many{RandomFiller(seed, 3).make<Mixed>(), RandomFiller(seed + 50, 3).make<Mixed>()};
    read += read_alike_when_damaged<Many>(text_of(sk::encode(many)), seed, 120);
    const auto flat = RandomFiller(seed, 4).make<Flat>();
    read += read_alike_when_damaged<Flat>(text_of(sk::encode(flat)), seed, 60);
  }
  CHECK((read > 100 && read < 1800));
}

TEST_CASE("A lone record has the same bytes in a buffer of any size") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    auto flat = RandomFiller(seed, 12).make<Flat>();
    flat.blob.resize(150 + 7 * seed);
    sk::Bytes buffer;
    buffer.reserve(seed % 2 == 0 ? 0 : 600);
    sk::encode_into(buffer, flat);
    REQUIRE(written_by<GeneralWriter>(flat).starts_with(text_of(buffer)));
  }
}

TEST_CASE("Long arrays of numbers have the bytes of their Values, whatever a sample suggests") {
  using Arrays = std::tuple<std::vector<std::int32_t>, std::string, std::vector<double>>;
  for (const std::int32_t outlier : {0, 300, -1, 70'000}) {
    Arrays arrays{std::vector(9'001, 5), "between", std::vector(5'000, 0.5)};
    std::get<0>(arrays)[4'002] = outlier;
    std::get<2>(arrays)[4'999] = outlier / 7.0;
    const std::string message = written_alike(arrays);
    using Narrow = std::tuple<std::vector<std::uint8_t>, std::string, std::vector<float>>;
    CHECK(is_message(read_alike<Narrow>(message)) == (outlier == 0));
  }
}

TEST_CASE("Damage to a long message is named as such, although it is read first") {
  using State = std::pair<std::vector<Label>, std::vector<std::int32_t>>;
  const std::string message =
      text_of(sk::encode(State{{{"a"}, {"b"}}, std::vector<std::int32_t>(30'000, 1'000)}));
  for (std::size_t at = 24; at < message.size();
       at += at < 50 || at + 30 > message.size() ? 1 : 4'999) {
    std::string damaged = message;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x42);
    INFO(at);
    REQUIRE_THAT(refusal(damaged), ContainsSubstring("does not match its checksum"));
    REQUIRE_THROWS_WITH(sk::decode<State>(damaged), refusal(damaged));
    if (at + 4'999 > message.size() && at + 30 < message.size()) at = message.size() - 29;
  }
}

}  // namespace
}  // namespace binary_test
