// rows_test.cpp: packed rows are an ordinary list of records to everyone, in fewer bytes.
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "binary/general_walk.hpp"
#include "statekit/binary/restoring.hpp"
#include "support/temp_dir.hpp"

namespace binary_test {
namespace {

/// Its memory is a row.
struct Dense {
  std::array<float, 2> position{};
  std::int32_t id = 0;
  std::uint16_t mask = 0;
  bool alive = false;
  std::int8_t charge = 0;
};

struct Hashed {
  std::uint32_t hash = 0;
};

struct Pair {
  float x = 0;
  double y = 0;
};

struct Loose {
  bool alive = false;
  std::uint64_t id = 0;
  std::array<Pair, 2> ends{};
  std::optional<std::int64_t> score;
  std::vector<std::int16_t> cells;
  sk::Shape shape;
};

/// A `Dense` with one field gone, one new, one renamed, two widened, and all in another order.
struct Evolved {
  std::int64_t number = 0;
  float mass = 2;
  std::vector<double> position;
  bool alive = false;
  std::int8_t charge = 0;
};

struct Checked {
  std::int32_t id = 0;
  int twice = 0;
};

struct Demanding {
  std::int32_t id = 0;
  float mass = 0;
};

struct Rescaled {
  std::int32_t id = 0;
};

/// Its position is behind a setter, so `load_into` makes each one in its first pass.
class Guarded {
 public:
  [[nodiscard]] std::vector<float> position() const { return position_; }
  void set_position(std::vector<float> position) { position_ = std::move(position); }

 private:
  std::vector<float> position_;
};

}  // namespace
}  // namespace binary_test

template <>
struct statekit::describe<binary_test::Evolved> {
  static constexpr std::string_view name = "Dense";
  static constexpr auto fields =
      std::tuple{field("number", &binary_test::Evolved::number).was("id")};
};

template <>
struct statekit::describe<binary_test::Checked> {
  static constexpr std::string_view name = "Dense";
  static void after_load(binary_test::Checked& row) { row.twice = 2 * row.id; }
  static void validate(const binary_test::Checked& row) {
    if (row.id < 0) throw std::invalid_argument("expected an id");
  }
};

template <>
struct statekit::describe<binary_test::Demanding> {
  static constexpr std::string_view name = "Dense";
  static constexpr auto fields =
      std::tuple{field("mass", &binary_test::Demanding::mass).required()};
};

template <>
struct statekit::describe<binary_test::Rescaled> {
  static constexpr std::string_view name = "Dense";
  static constexpr int version = 1;
  static void upgrade(Value& stored, int /*from*/) {
    stored.set("id", stored.at("id").as<int>() / 1000);
  }
};

template <>
struct statekit::describe<binary_test::Guarded> {
  static constexpr std::string_view name = "Dense";
  static constexpr auto fields = std::tuple{
      field("position", &binary_test::Guarded::position, &binary_test::Guarded::set_position)};
};

namespace binary_test {
namespace {

using DenseRows = std::vector<Dense>;
using LooseRows = std::vector<Loose>;

bool is_packed(std::string_view message) { return message[4] == 2 && message[24] == '\xDF'; }

DenseRows counting(std::size_t count) {
  DenseRows rows(count);
  std::int32_t id = 0;
  for (Dense& row : rows) {
    row = {{static_cast<float>(id), 0.5F}, 1000 * id, 60'000, id % 3 == 0, 100};
    ++id;
  }
  return rows;
}

template <class T>
std::vector<T> random_rows(unsigned seed, std::size_t count) {
  RandomFiller filler(seed, 1 + seed % 3, true);
  std::vector<T> rows(count);
  for (T& row : rows) row = filler.make<T>();
  return rows;
}

Value rows_of(const Value& usual, const Value& last) {
  std::vector<Value> rows(127, Value::record("R", {{"x", usual}}));
  rows.push_back(Value::record("R", {{"x", last}}));
  return Value::list(rows);
}

/// With the symbols `R(x)` and `E()`.
std::string by_hand(std::string_view body, char version = 2) {
  return sealed({unhex(body), unhex("02 05 01 52 00 01 78 03 01 45 00"), {}, version});
}

TEST_CASE("The golden rows are read, and written again") {
  const std::string golden =
      sk::testing::read_whole(STATEKIT_SOURCE_DIR "/tests/golden/v2/rows.sk");
  LooseRows rows;
  for (std::int16_t at = 0; at < 128; ++at) {
    const Pair end{static_cast<float>(at) / 2, at / 10.0};
    rows.push_back({at % 2 == 1,
                    static_cast<std::uint64_t>(300 * at),
                    {end, Pair{1, 2}},
                    at - 64,
                    {at, 7},
                    {3}});
  }
  CHECK((written_alike(rows) == golden));
}

TEST_CASE("Rows take no more bytes than their memory, and the first version is kept for few") {
  const std::string message = written_alike(counting(1000));
  CHECK(split(message).body.starts_with(unhex("df e8 07 80 c8 02 d8 d6 d1 c1 d0")));
  CHECK(message.size() < 1000 * sizeof(Dense) * 101 / 100);
  CHECK(is_packed(written_alike(counting(128))));
  CHECK(written_alike(counting(127))[4] == 1);
}

TEST_CASE("Only records that agree in everything but their numbers are packed") {
  const Value pair = Value::list({1, 2});
  for (const auto& [usual, last, layout] : std::vector<std::tuple<Value, Value, std::string_view>>{
           {1, 300, "d1"},
           {1, -1, "d4"},
           {1, 1 << 16, "d6"},
           {1, 1U << 31U, "d2"},
           {1, std::uint64_t{1} << 63U, "d3"},
           {0.5, 0.1, "d9"},
           {true, false, "c1"},
           {pair, Value::list({-1, 200}), "c8 02 d5"},
           {Value::tuple({true}), Value::tuple({false}), "c9 01 c1"},
           {Value::list({pair}), Value::list({pair}), "c8 01 c8 02 d0"},
           {1, 1.0, ""},
           {1, true, ""},
           {1, Value(), ""},
           {-1, ~std::uint64_t{0}, ""},
           {"a", "a", ""},
           {pair, Value::tuple({1, 2}), ""},
           {pair, Value::list({1}), ""},
           {Value::list({1, 0.5}), Value::list({1, 0.5}), ""},
           {Value::list(), Value::list(), ""},
           {Value::record("E"), Value::record("E"), ""},
           {Value::list(std::vector<Value>(128, 1)), Value::list(std::vector<Value>(128, 1)), ""},
           {Value::record("A", {{"x", 1}}), Value::record("B", {{"x", 1}}), ""}}) {
    INFO(sk::repr(usual) << " " << sk::repr(last));
    const Value rows = rows_of(usual, last);
    const std::string message = encoded(rows);
    CHECK(is_packed(message) == !layout.empty());
    CHECK(split(message).body.substr(4).starts_with(unhex(layout)));
    CHECK((decoded(message) == rows));
  }
}

TEST_CASE("Identities keep rows from being packed only if they are shared") {
  const std::string plain = encoded(rows_of(Value::list({1, 2}), Value::list({3, 300})));
  const Value number = Value::ref(3);
  const Value rows = rows_of(Value::list({1, 2}), Value::ref(Value::list({number, 300})));
  CHECK((is_packed(plain) && encoded(rows) == plain));

  const Value other = Value::ref("other");
  const Value whole = Value::ref(rows);
  const std::string around = encoded(Value::list({other, whole, other, whole}));
  const Value again = decoded(around);
  CHECK((around[4] == 2 && again.at(3) == rows && again.at(1).same_ref(again.at(3))));
  CHECK((again.at(0).same_ref(again.at(2)) && encoded(again) == around));

  for (const Value& state : {Value::list({rows, number}), rows_of(number, number)}) {
    const std::string message = encoded(state);
    CHECK((message[4] == 1 && decoded(message) == state && encoded(decoded(message)) == message));
  }
}

TEST_CASE("Random rows are written and read alike by every way") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    INFO(seed);
    const DenseRows dense = random_rows<Dense>(seed, 128 + seed);
    const std::string message = written_alike(dense);
    CHECK(is_packed(message));
    CHECK((text_of(sk::encode(std::deque<Dense>(dense.begin(), dense.end()))) == message));
    CHECK(is_message(read_alike<std::vector<Evolved>>(message)));
    CHECK(is_packed(written_alike(random_rows<Loose>(seed, 128))));
  }
}

TEST_CASE("A row that no sample has seen may change the types, or the whole form") {
  DenseRows dense = counting(2'500);
  written_alike(dense);
  dense[1'777].id = -1;
  written_alike(dense);
  dense[1'778].charge = -1;
  written_alike(dense);
  dense.assign(2'500, {});
  dense[1'777].mask = 256;
  written_alike(dense);

  std::vector<Hashed> hashed(9'000, {1U << 20U});
  written_alike(hashed);
  hashed[7'777].hash = ~0U;
  written_alike(hashed);
  const std::string negative =
      encoded(Value::list(std::vector(128, Value::record("Hashed", {{"hash", -70'000}}))));
  CHECK_THAT(read_alike<std::vector<Hashed>>(negative), StartsWith("[0].hash: expected uint32"));

  LooseRows loose = random_rows<Loose>(1, 500);
  loose[333].cells.push_back(1);
  CHECK(written_alike(loose)[4] == 1);
  loose[333] = loose[0];
  loose[333].score.reset();
  CHECK(written_alike(loose)[4] == 1);
}

TEST_CASE("Rows may have symbols that fit in no tag") {
  std::pair<std::vector<Value>, LooseRows> state{{}, random_rows<Loose>(2, 128)};
  for (int at = 0; at < 130; ++at)
    state.first.push_back(Value::enum_member("Filler", std::to_string(at)));
  CHECK(written_alike(state)[4] == 2);
}

TEST_CASE("Rows evolve by the names of their fields") {
  const std::string message = text_of(sk::encode(counting(2'000)));
  const Evolved last = sk::decode<std::vector<Evolved>>(message).back();
  CHECK(sk::equal(last, Evolved{1'999'000, 2, {1'999, 0.5}, false, 100}));
  CHECK_THAT(read_alike<std::vector<Evolved>>(message, {.strict = true}),
             ContainsSubstring("missing fields: [0].mass, [1].mass"));

  Value rows = decoded(text_of(sk::encode(counting(200))));
  std::vector<Value> changed = rows.as<std::vector<Value>>();
  changed[150].set("charge", 200);
  CHECK_THAT(read_alike<DenseRows>(encoded(Value::list(changed))),
             StartsWith("[150].charge: expected int8 (-128 to 127), found 200"));
  changed[20].set("id", std::int64_t{1} << 40);
  CHECK_THAT(read_alike<DenseRows>(encoded(Value::list(changed))), StartsWith("[20].id: expected"));
}

TEST_CASE("Rows keep the rules of required fields, versions and former names") {
  const std::string message = text_of(sk::encode(counting(200)));
  CHECK_THAT(read_alike<std::vector<Demanding>>(message), ContainsSubstring("[0].mass, [1].mass"));
  const auto upgraded = sk::decode<std::vector<Rescaled>>(message);
  CHECK(upgraded.back().id == 199);
  CHECK_THAT(read_alike<DenseRows>(text_of(sk::encode(upgraded))), ContainsSubstring("version"));
  for (const Value& both : {Value::record("Dense", {{"id", 1}, {"number", 2}}),
                            Value::record("Dense", {{"number", 2}, {"id", 1}})})
    CHECK(!is_message(
        read_alike<std::vector<Evolved>>(encoded(Value::list(std::vector(128, both))))));
}

TEST_CASE("Rows may be keys, elements of sets and shared") {
  const Value one = rows_of(1, 2);
  const Value other = rows_of(1, 300);
  const Value state =
      Value::list({Value::set_of({other, one}), Value::dict({{one, 1}, {other, 2}})});
  const std::string message = encoded(state);
  CHECK((message[4] == 2 && decoded(message) == state));

  using Shared = std::array<std::shared_ptr<DenseRows>, 2>;
  const auto rows = std::make_shared<DenseRows>(counting(200));
  const auto again = sk::decode<Shared>(sk::encode(Shared{rows, rows}));
  CHECK((again[0] == again[1] && sk::equal(*again[0], *rows)));
  CHECK(sk::equal(sk::decode<std::array<DenseRows, 2>>(sk::encode(again))[1], *rows));
}

TEST_CASE("Numbers in a long table are converted by the rules for single ones") {
  const Value row = Value::record("Dense", {{"position", Value::list({1, 2})}});
  const std::string message = encoded(Value::list(std::vector(20'000, row)));
  CHECK(sk::decode<std::vector<Evolved>>(message).back().position == std::vector{1.0, 2.0});
}

TEST_CASE("Hooks see each row, and rows that nobody wants are skipped") {
  DenseRows rows = counting(2'000);
  CHECK(sk::decode<std::vector<Checked>>(sk::encode(rows)).back().twice == 3'998'000);
  rows[1'500].id = -1;
  CHECK_THROWS_WITH(sk::decode<std::vector<Checked>>(sk::encode(rows)),
                    StartsWith("[1500]: expected an id"));
  const Value state = Value::dict({{"rows", sk::to_value(rows)}, {"x", 0.5}});
  CHECK(sk::decode<Pair>(encoded(state)).x == 0.5F);
}

TEST_CASE("Rows are restored into the objects that exist") {
  std::vector<Guarded> guarded(1'500);
  sk::decode_into(sk::encode(counting(1'500)), guarded);
  for (std::size_t at = 0; at < guarded.size(); ++at)
    REQUIRE(guarded[at].position() == std::vector{static_cast<float>(at), 0.5F});
}

TEST_CASE("Malformed rows are refused, also where they are skipped") {
  CHECK((decoded(by_hand("df 01 80 c1 01")) == Value::list({Value::record("R", {{"x", true}})})));
  CHECK_THAT(refusal(by_hand("df 01 80 c1 01", 1)), ContainsSubstring("unknown tag 223"));
  for (const auto& [body, reason] : std::vector<std::pair<std::string, std::string>>{
           {"df 02 80 c1 01 02", "expected 0 or 1 for each bool"},
           {"df 00 80 d0", "expected packed rows, found none"},
           {"df 01 81", "expected a record with fields"},
           {"df 01 80 81", "expected a record with fields"},
           {"df 01 80 c8 00 d0", "an array of 1 to 127"},
           {"df 01 80 c8 80 d0", "an array of 1 to 127"},
           {"df 01 d0 00", "expected the layout of a record"},
           {"df 01 80 c0", "expected the layout of a field"},
           {"df 01 80", "expected the layout of a field"},
           {"df 01 82 d0 00", "expected one of 2 symbols"},
           {"df 02 80 d1 00 00 00", "needs 4 bytes, 3 remain"},
           {"df ff ff ff ff 0f 80 d0", "needs 4294967295 bytes"},
           {"df 01 80 " + repeated("c8 7f ", 12) + "d0", "needs 18446744073709551615 bytes"},
           {"df 01 " + repeated("80 ", 300) + "d0 00", "nests deeper"}}) {
    INFO(body);
    CHECK_THAT(refusal(by_hand(body)), ContainsSubstring(reason));
    CHECK_THROWS_WITH(sk::decode<Pair>(by_hand("cb 01 41 7a " + body)), ContainsSubstring(reason));
  }
}

TEST_CASE("Rows are charged for the tags that they lack") {
  const std::string deep =
      by_hand("df 7f " + repeated("80 ", 200) + "d0 " + repeated("00 ", 126) + "00");
  CHECK_THAT(refusal(deep, {.limits = {.max_bytes = 20'000}}),
             ContainsSubstring("needs 25527 more bytes"));

  const LooseRows rows = random_rows<Loose>(3, 128);
  const std::string message = text_of(sk::encode(rows));
  std::size_t limit = message.size();
  while (!is_message(read_alike<LooseRows>(message, {.limits = {.max_bytes = limit}})))
    limit += 499;
  CHECK(limit > message.size() + 128 * sizeof(Loose));
  for (std::size_t depth = 0; depth < 6; ++depth) {
    CHECK((written_by<detail::Writer>(rows, depth) == written_by<GeneralWriter>(rows, depth)));
    const sk::Limits limits{.max_depth = depth, .max_bytes = 1U << 20U};
    CHECK(is_message(read_alike<LooseRows>(message, {.limits = limits})) == (depth >= 4));
  }
}

TEST_CASE("Damaged rows give every way of reading the same result or error") {
  const std::string dense = text_of(sk::encode(counting(128)));
  const std::string loose = text_of(sk::encode(random_rows<Loose>(4, 128)));
  std::size_t read = read_alike_when_damaged<DenseRows>(dense, 1, 200, 60);
  read += read_alike_when_damaged<std::vector<Evolved>>(dense, 2, 200, 60);
  read += read_alike_when_damaged<LooseRows>(loose, 3, 200, 40);
  CHECK((read > 50 && read < 500));

  std::string large = text_of(sk::encode(counting(3'000)));
  large[40'001] = static_cast<char>(large[40'001] ^ 1);
  CHECK_THROWS_WITH(sk::decode<DenseRows>(large), ContainsSubstring("does not match its checksum"));
}

}  // namespace
}  // namespace binary_test
