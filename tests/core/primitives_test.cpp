// primitives_test.cpp: errors, paths, budgets, bytes, text and numbers.
#include <exception>
#include <random>
#include <string>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/numbers.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/core/bytes.hpp"
#include "statekit/core/walk/context.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
namespace detail = statekit::detail;

namespace {

struct OwnError : sk::ConversionError {
  OwnError() : ConversionError("mine") {}
};

}  // namespace

TEST_CASE("an error reads file, path, reason, offset and hint") {
  const sk::DecodeError error(sk::ErrorDetails{
      .reason = "needs 8 bytes", .path = "a[2]", .offset = 9, .hint = "cut?", .file = "run\n.sk"});
  CHECK(std::string(error.what()) == "run\\n.sk: a[2]: needs 8 bytes (offset 9); cut?");
  CHECK(error.path() == "a[2]");
  CHECK_THROWS_WITH(detail::naming_file("f", [] { throw sk::EncodeError("no"); }), "f: no");
}

TEST_CASE("an error keeps its message when derived from, nested or sliced") {
  CHECK(std::string(OwnError().what()) == "mine");
  CHECK_THROWS_WITH(std::throw_with_nested(sk::DecodeError("nested")), "nested");
  const detail::MisfitError both({.reason = "both"});
  CHECK_THROWS_AS(std::throw_with_nested(both), sk::DecodeError);
  CHECK_THROWS_AS(std::throw_with_nested(both), sk::ConversionError);
  CHECK(std::string(std::runtime_error(both).what()) == "both");
}

TEST_CASE("a walk names where it stands, and limits depth") {
  detail::WalkContext context(detail::Activity::Decoding, 2);
  const std::array<std::string_view, 2> names{"layers", "a.b"};
  detail::PathFrame outer(context);
  outer.name_by(names.data());
  outer.at(0);
  detail::PathFrame inner(context);
  inner.at(2);
  CHECK(context.path() == "layers[2]");
  outer.at(1);
  CHECK(context.path(".x") == "['a.b'][2].x");
  CHECK_THROWS_AS(detail::PathFrame(context), sk::DecodeError);
  CHECK(context.depth() == 2);
}

TEST_CASE("a budget is exact, and a product cannot wrap past it") {
  detail::Budget budget({.max_bytes = 100}, 0);
  CHECK(!budget.try_charge(std::uint64_t{1} << 63U, 2));
  budget.charge(25, 4);
  CHECK_THROWS_WITH(budget.charge(1), StartsWith("needs 1 more bytes, 0 remain"));
}

TEST_CASE("bytes grow, shrink and copy") {
  sk::Bytes bytes(detail::bytes_of("ab"));
  const sk::Bytes copy = bytes;
  bytes.push_back(std::byte{'c'});
  bytes.resize(5, std::byte{'-'});
  CHECK(detail::chars_of(bytes) == "abc--");
  CHECK(bytes != copy);
  bytes.resize(2);
  CHECK(bytes == copy);
}

TEST_CASE("UTF-8 is checked at every position in a word") {
  for (std::size_t before = 0; before < 18; ++before) {
    const std::string lead(before, 'a');
    for (const char* good : {"", "\xC2\x80", "\xED\x9F\xBF", "\xF4\x8F\xBF\xBF"}) {
      CHECK(detail::is_utf8(lead + good));
    }
    for (const char* bad : {"\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xE2\x82",
                            "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xFF-eight-more"}) {
      CHECK(!detail::is_utf8(lead + bad));
    }
  }
}

TEST_CASE("a short copy is exact at each size, and sees each high byte") {
  for (std::size_t size = 0; size <= 64; ++size) {
    for (std::size_t high = 0; high <= size; ++high) {
      std::string from(size, '\0');
      for (std::size_t at = 0; at < size; ++at) from[at] = static_cast<char>(at == high ? 200 : at);
      std::string to(size, '?');
      if (detail::copy_short(to.data(), from) != (high == size) || to != from) FAIL(size);
    }
  }
}

TEST_CASE("text from a file is made safe to show") {
  CHECK(detail::printable("é\x1B\\\xC2\x9B\xFF") == R"(é\x1b\\\xc2\x9b\xff)");
  CHECK(detail::printable("aéb", 2) == "aé...");
  CHECK(detail::quote("'é", 9, true) == R"('\'\xc3\xa9')");
  CHECK(detail::concat("a", -1, std::string("b"), 0.1F) == "a-1b0.1");
}

TEST_CASE("varints survive, and refuse a cut or an overflow") {
  std::mt19937_64 random(1);
  std::array<char, detail::max_varint_size> buffer{};
  for (unsigned shift = 0; shift < 64; ++shift) {
    const std::uint64_t number = (random() | std::uint64_t{1} << 63U) >> shift;
    const char* end = detail::write_varint(buffer.data(), number);
    std::uint64_t read = 0;
    CHECK(end == buffer.data() + detail::varint_size(number));
    CHECK(detail::read_varint(buffer.data(), end - 1, read) == nullptr);
    CHECK((detail::read_varint(buffer.data(), end, read) == end && read == number));
    CHECK(detail::zigzag(detail::unzigzag(number)) == number);
  }
  buffer.fill('\x80');
  buffer.back() = 2;
  std::uint64_t read = 0;
  CHECK(detail::read_varint(buffer.data(), buffer.data() + buffer.size(), read) == nullptr);
}

TEST_CASE("an integer is a double only if it is exact") {
  using detail::Integer;
  CHECK(detail::exact_double(Integer::of(INT64_MIN)) == -0x1p63);
  CHECK(detail::exact_double(Integer::of(std::uint64_t{0x1FFFFFFFFFFFFF} << 7U)) == 0x1p60 - 128);
  CHECK(!detail::exact_double(Integer::of((std::int64_t{1} << 53U) + 1)));
  CHECK(detail::exact_double(Integer::from_bytes(std::string(127, '\0') + '\x40')) == 0x1p1022);
  CHECK(!detail::exact_double(Integer::from_bytes(std::string(128, '\0') + '\1')));
  CHECK(detail::to_text(Integer::of(INT64_MIN)) == "-9223372036854775808");
}

TEST_CASE("narrow rounds as a cast does, subnormals included") {
  std::mt19937_64 random(2);
  std::size_t same = 0;
  for (int round = 0; round < 2000; ++round) {
    const double number = std::ldexp(static_cast<double>(static_cast<std::int64_t>(random())),
                                     static_cast<int>(random() % 280) - 220);
    same += detail::same_bits(detail::widen(detail::narrow(number)), static_cast<float>(number));
  }
  CHECK(same == 2000);
}

TEST_CASE("a hash index finds colliding entries after one is erased") {
  detail::HashIndex index;
  std::vector<std::uint64_t> entries;
  const auto hash = [](std::uint64_t entry) { return ~(entry % 3); };  // They wrap around.
  for (std::uint64_t entry = 0; entry < 40; ++entry) {
    index.insert(hash(entry), entries.size());
    entries.push_back(entry);
  }
  index.erase(hash(7), 7);
  entries.erase(entries.begin() + 7);
  for (std::uint64_t entry = 0; entry < 40; ++entry) {
    const std::size_t at =
        index.find(hash(entry), [&](std::size_t position) { return entries[position] == entry; });
    CHECK(at == (entry == 7 ? detail::HashIndex::absent : entry - (entry > 7 ? 1 : 0)));
  }
}
