// damage_test.cpp: damaged, malformed and oversized input is refused, and says where.
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"

namespace binary_test {
namespace {

std::string symbol_table(const std::string& symbol) {
  return "\x01" + varint(symbol.size()) + symbol;
}

/// Lists of two, each of which holds the one before it twice.
std::string doubling(std::size_t levels) {
  std::string body = repeated(unhex("dc c8 02"), levels) + unhex("dc c0");
  for (std::size_t level = levels; level != 0; --level) body += "\xDD" + varint(level);
  return body;
}

void mutate(Parts& parts, std::mt19937& random) {
  std::string& bytes = random() % 4 == 0 ? parts.tables : parts.body;
  if (bytes.empty()) return;
  const std::size_t at = random() % bytes.size();
  switch (random() % 7) {
    case 0:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
      break;
    case 1:
      bytes[at] = static_cast<char>(0xC0 + random() % 64);
      break;
    case 2:
      bytes[at] = static_cast<char>(random() % 8);
      break;
    case 3:
      bytes.erase(at, 1 + random() % 4);
      break;
    case 4:
      bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 12));
      break;
    case 5:
      bytes.replace(at, 1, varint((~std::uint64_t{0} >> (random() % 64)) + random() % 2));
      break;
    default:
      random() % 2 == 0 ? bytes.insert(at, "\xDC")
                        : bytes.replace(at, 1, "\xDD" + varint(random() % 4));
  }
}

struct Tree {
  std::vector<Tree> children;
  std::vector<int> numbers;
  std::shared_ptr<std::shared_ptr<std::vector<int>>> outer;
  std::shared_ptr<std::vector<int>> inner;
};

struct Wide {
  std::array<std::int64_t, 512> numbers{};
};

struct Link {
  std::shared_ptr<Link> previous;
  std::variant<std::vector<int>, std::shared_ptr<std::vector<bool>>, bool> content;
};

TEST_CASE("Every truncation and every flipped bit is refused with an offset") {
  std::string message = encoded(sample_model());
  for (std::size_t size = 0; size < message.size(); ++size) {
    INFO(size);
    const std::string error = refusal(message.substr(0, size));
    REQUIRE_THAT(error, ContainsSubstring(size == 0 ? "empty" : "was the file cut short?"));
  }
  CHECK_THAT(refusal(message + '\0'), ContainsSubstring("was something appended"));
  for (std::size_t bit = 0; bit < 8 * message.size(); ++bit) {
    INFO(bit);
    std::string damaged = message;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    REQUIRE_THAT(refusal(damaged), ContainsSubstring("(offset "));
  }
}

TEST_CASE("Damage to a tensor names it, unless tensors are not verified") {
  std::string message = encoded(sample_model());
  message[message.size() - 9] ^= 1;
  CHECK_THAT(refusal(message), StartsWith("layers[4].weight: the tensor's 12 bytes do not match"));
  CHECK_THROWS_WITH(decoded_model(message), StartsWith("layers[4].weight: the tensor's"));
  CHECK(decoded_model(message, {.verify_tensors = false}).layers[4]->weight.numel() == 3);
}

TEST_CASE("A header that this version does not know is refused by name") {
  std::string message = encoded(Value(1));
  message[5] = 4;
  CHECK_THAT(refusal(message), ContainsSubstring("unknown feature 2 (offset 5)"));
  message[4] = 3;
  CHECK_THAT(refusal(message), ContainsSubstring("found version 3 (offset 4)"));
  CHECK_THAT(refusal(message.insert(3, "\r")), ContainsSubstring("rewritten as text"));
}

TEST_CASE("Malformed messages with a good checksum say what is wrong, and where") {
  const std::string tensor = unhex("cf 00");
  const std::string storage = unhex("00 00 00 00 c7 4b 67 48");
  const std::vector<std::pair<Parts, std::string>> cases{
      {{""}, "found the end of the body (offset 24)"},
      {{unhex("01 01")}, "found 1 more bytes (offset 25)"},
      {{unhex("c8 02 01 de")}, "[1]: expected a value, found the unknown tag 222 (offset 27)"},
      {{unhex("cb 01 41 6b 41 ff")}, "k: expected a str in UTF-8"},
      {{"\xC8" + varint(std::uint64_t{1} << 45U)}, "needs 35184372088832 bytes, 0 remain (offset"},
      {{"\xE3" + varint(std::uint64_t{1} << 61U)}, "0 remain"},
      {{"\xC7" + repeated("\xFF", 10) + "\x01"}, "expected a varint"},
      {{unhex("cb 02 01 c0 01 c0")}, "expected distinct keys"},
      {{unhex("ca 02 01 d0 01")}, "expected distinct keys"},
      {{unhex("dc c8 01 dd 00")}, "expected a reference to an earlier value"},
      {{unhex("db 00")}, "an object that travels apart"},
      {{unhex("80")}, "expected one of 0 symbols"},
      {{unhex("80 01 02"), symbol_table(unhex("01 52 00 01 61 01 61"))}, "distinct names"},
      {{unhex("a0"), symbol_table(unhex("01 45 80 00 01 61"))}, "distinct names"},
      {{unhex("a0"), symbol_table(unhex("01 45 00"))}, "the symbol of an enum member"},
      {{tensor}, "a message that has none"},
      {{tensor, unhex("00 01 04 01 0b 01 02 00 00"), storage}, "does not fit in its storage"},
      {{tensor, unhex("00 01 04 01 0b 81 02 01 00 00"), storage}, "does not fit in its storage"},
      {{tensor, unhex("00 01 04 01 02 00 00 01"), storage}, "starts, aligned, within a storage"},
      {{tensor, unhex("00 01 04 01 63 00 00 00"), storage}, "the dtype number 99 is unknown"},
      {{tensor, unhex("00 01 7f 01 0b 00 00 00"), storage}, "runs past the end"},
      {{tensor, unhex("00 01 04 01 0b 81") + varint(1U << 30U) + unhex("00 00 00"), storage},
       "raise limits.max_bytes"},
  };
  for (const auto& [parts, expected] : cases) {
    CHECK_THAT(refusal(sealed(parts)), ContainsSubstring(expected));
  }
}

TEST_CASE("A number of a packed array that does not fit has its own path and offset") {
  const Value value = Value::dict({{"ids", Value::list({1, 70000, 2, 3})}});
  CHECK_THROWS_WITH(decoded_model(encoded(value)),
                    "ids[1]: expected int16 (-32768 to 32767), found 70000 (offset 40)");
}

TEST_CASE("Mutations never crash, and what they decode to survives another round") {
  const char* asked = std::getenv("STATEKIT_MUTATIONS");
  const std::size_t rounds = asked != nullptr ? std::stoul(asked) : 4000;
  std::vector<Parts> seeds(4, split(encoded(sample_model())));
  for (const auto& [name, value] : sample_values()) seeds.push_back(split(encoded(value)));
  std::mt19937 random(1);
  std::size_t values = 0;
  std::size_t models = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    INFO(round);
    Parts parts = seeds[round % seeds.size()];
    for (std::size_t count = 1 + random() % 3; count != 0; --count) mutate(parts, random);
    const std::string message = sealed(parts);
    const sk::LoadOptions options{.verify_tensors = false, .limits = {.max_bytes = 1U << 20U}};
    const auto attempt = [&](auto decode, std::size_t& successes) {
      std::string again;
      try {
        again = encoded(decode(message, options));
      } catch (const sk::DecodeError& error) {
        REQUIRE(error.offset().value() <= message.size());
        return again;
      }
      ++successes;
      REQUIRE((encoded(decode(again, {})) == again));
      return again;
    };
    if (const std::string again = attempt(&decoded, values); !again.empty()) {
      REQUIRE((decoded(again) == decoded(message, options)));
    }
    attempt(&decoded_model, models);
  }
  CHECK(values > rounds / 50);
  CHECK(models > rounds / 200);
}

TEST_CASE("Deep input is refused by the name of the limit") {
  for (const std::string_view level : {"c8 01", "dc", "cb 01 01", "cc c0 c0", "80"}) {
    const Parts parts{repeated(unhex(level), 5000) + "\xC0", symbol_table(unhex("01 52 00 01 61"))};
    CHECK_THAT(refusal(sealed(parts)), ContainsSubstring("raise limits.max_depth"));
  }
  const std::string deepest = sealed({repeated(unhex("c8 01"), 255) + unhex("e0 01 01")});
  CHECK((encoded(decoded(deepest)) == deepest));
}

TEST_CASE("What saves under a depth limit loads under it") {
  const auto numbers = std::make_shared<std::vector<int>>(1, 5);
  const auto box = std::make_shared<std::shared_ptr<std::vector<int>>>(numbers);
  for (const Tree& leaf : {Tree{}, Tree{{}, {1}, {}, {}}, Tree{{}, {}, box, numbers}}) {
    const Tree tree{{leaf}, {}, {}, {}};
    const std::string message(sk::detail::chars_of(sk::encode(tree)));
    for (std::size_t depth = 0; depth < 8; ++depth) {
      INFO(depth);
      const sk::Limits limits{.max_depth = depth};
      if (refusal(message, {.limits = limits}) != "no error") {
        CHECK_THROWS_AS(sk::encode(tree, {.limits = limits}), sk::EncodeError);
        CHECK_THROWS_AS(sk::decode<Tree>(message, {.limits = limits}), sk::DecodeError);
        continue;
      }
      CHECK_NOTHROW(sk::encode(tree, {.limits = limits}));
      CHECK_NOTHROW(sk::decode<Tree>(message, {.limits = limits}));
      CHECK((encoded(decoded(message), limits) == message));
    }
  }
}

TEST_CASE("Sharing cannot build a chain past the depth limit, even through a failed alternative") {
  // Each link's content is first tried as ints, inside a marker of its own.
  std::string body = "\xC8" + varint(1000);
  for (std::size_t link = 0; link < 1000; ++link) {
    body += unhex("dc 80") + (link == 0 ? "\xC0" : "\xDD" + varint(2 * link - 2)) +
            unhex("dc c8 01 c2");
  }
  const std::string message = sealed(
      {body, symbol_table(sk::detail::pack_symbol("Link", 0, sk::detail::field_names<Link>))});
  CHECK_THAT(refusal(message), ContainsSubstring("raise limits.max_depth"));
  CHECK_THROWS_WITH(sk::decode<std::vector<std::shared_ptr<Link>>>(message),
                    ContainsSubstring("raise limits.max_depth"));
}

TEST_CASE("Input that expands is refused by the name of the limit") {
  const auto over_limit = ContainsSubstring("raise limits.max_bytes");
  const sk::LoadOptions small{.limits = {.max_bytes = 1U << 20U}};
  SECTION("the input itself") {
    CHECK_THAT(refusal(encoded(Value(1)), {.limits = {.max_bytes = 8}}), over_limit);
  }
  SECTION("repeats, which are free in a Value, but not in its keys") {
    CHECK(decoded(sealed({doubling(100)})).size() == 2);
    CHECK_THAT(refusal(sealed({unhex("ca 01") + doubling(100)})), over_limit);
    CHECK_THAT(refusal(sealed({unhex("cb 01") + doubling(100) + "\xC0"})), over_limit);
  }
  SECTION("keys inside keys") {
    const std::string numbers = "\xE0" + varint(5000) + std::string(5000, '\1');
    CHECK_THAT(refusal(sealed({repeated(unhex("ca 01"), 100) + numbers}), small), over_limit);
  }
  SECTION("one long symbol") {
    const std::string symbol = sk::detail::pack_member_symbol("E", std::string(100'000, 'a'));
    const std::string members = "\xC8" + varint(1000) + std::string(1000, '\xA0');
    CHECK_THAT(refusal(sealed({members, symbol_table(symbol)}), small), over_limit);
  }
  SECTION("repeats in a struct") {
    Value tree = Value::dict();
    for (int level = 0; level < 60; ++level) {
      tree = Value::ref(Value::dict({{"children", Value::list({tree, tree})}}));
    }
    CHECK_THROWS_WITH(sk::decode<Tree>(encoded(tree), small), over_limit);
  }
  SECTION("what a variant reads in vain") {
    using Either = std::variant<Wide, Link>;
    const std::string message =
        encoded(Value::dict({{"unknown", std::string(600'000, 'a')}, {"numbers", 1}}));
    CHECK(sk::decode<Either>(message).index() == 1);
    CHECK_THROWS_WITH(sk::decode<Either>(message, small), over_limit);
  }
  SECTION("empty rows") {
    const std::string rows = "\xC8" + varint(100'000) + repeated(unhex("cb 00"), 100'000);
    CHECK_THROWS_WITH(sk::decode<std::vector<Wide>>(sealed({rows})), over_limit);
  }
}

TEST_CASE("Ordinary state is well within the limit") {
  // 64 times the input is the part of the default limit that grows.
  const auto proportional = [](const std::string& message) {
    return sk::LoadOptions{.limits = {.max_bytes = 64 * message.size()}};
  };
  SECTION("many Values that share one list") {
    Model model;
    model.extras.assign(300, Value::ref(Value::list(std::vector<Value>(1000, Value(1)))));
    const std::string message = encoded(model);
    CHECK(decoded_model(message, proportional(message)).extras.back().size() == 1000);
  }
  SECTION("a set of records") {
    std::vector<Value> points;
    points.reserve(300);
    for (int at = 0; at < 300; ++at) {
      points.push_back(Value::record("Coordinates", {{"latitude", at + 0.1}, {"longitude", 0.5}}));
    }
    const std::string message = encoded(Value::set_of(points));
    CHECK(decoded(message, proportional(message)).size() == 300);
  }
}

}  // namespace
}  // namespace binary_test
