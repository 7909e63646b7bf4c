// format_test.cpp: the bytes are those of docs/format.md, and equal state always gives them.
#include <array>
#include <bit>
#include <complex>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace binary_test {
namespace {

std::string golden(const std::string& name) {
  return sk::testing::read_whole(STATEKIT_SOURCE_DIR "/tests/golden/v1/" + name + ".sk");
}

class RandomState {
 public:
  explicit RandomState(unsigned seed) : random_(seed) {}

  Value value(int depth) {
    if (!refs_.empty() && below(8) == 0) return refs_[below(refs_.size())];
    Value made = depth == 0 || below(3) == 0 ? leaf() : container(depth - 1);
    while (below(5) == 0) made = refs_.emplace_back(Value::ref(made));
    return made;
  }

  /// Any view of one block of memory.
  Tensor view() {
    constexpr std::array dtypes{sk::DType::UInt8, sk::DType::Int16, sk::DType::Complex64};
    const sk::DType dtype = dtypes[below(dtypes.size())];
    sk::Shape shape;
    sk::Shape strides;
    for (std::size_t rank = below(4); rank != 0; --rank) {
      shape.push_back(static_cast<std::int64_t>(below(12) == 0 ? 0 : 1 + below(3)));
      strides.push_back(static_cast<std::int64_t>(below(9)) - 3);
    }
    const auto offset = static_cast<std::int64_t>(18 + below(40));
    return Tensor::borrow(memory_->data(), {.shape = {128}, .dtype = dtype}, memory_)
        .view(shape, strides, offset);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  Value integer() {
    const std::uint64_t bits = random_() >> below(64);
    return below(3) == 0 ? Value(static_cast<std::int64_t>(~bits)) : Value(bits);
  }

  Value real() {
    return below(2) == 0 ? Value(std::bit_cast<double>(random_()))
                         : Value(std::bit_cast<float>(static_cast<std::uint32_t>(random_())));
  }

  Value leaf() {
    switch (below(8)) {
      case 0:
        return below(3) == 0 ? Value() : Value(below(2) == 0);
      case 1:
        return real();
      case 2:
        return std::string(below(100), 'a') + std::string(below(2), '\xFF');
      case 3:
        return Value::enum_member("E", std::to_string(below(200)));
      case 4:
        return view();
      default:
        return integer();
    }
  }

  Value container(int depth) {
    const std::size_t filling = below(5);
    std::vector<Value> children(below(6));
    for (Value& child : children) {
      child = filling == 0 ? integer() : (filling == 1 ? real() : value(depth));
      if (below(10) == 0) child = refs_.emplace_back(Value::ref(child));
    }
    const std::size_t kind = below(5);
    if (kind < 2) return kind == 0 ? Value::list(children) : Value::tuple(children);
    if (kind == 2) return Value::set_of(children);
    Value made = kind == 3 ? Value::dict() : Value::record("R", {}, static_cast<int>(below(3)));
    for (const Value& child : children) {
      made.set(kind == 3 ? value(0) : Value(std::to_string(below(9))), child);
    }
    return made;
  }

  std::mt19937_64 random_;
  std::vector<Value> refs_;
  std::shared_ptr<std::vector<std::uint64_t>> memory_ = [&] {
    auto words = std::make_shared<std::vector<std::uint64_t>>(128);
    for (std::uint64_t& word : *words) word = random_();
    return words;
  }();
};

TEST_CASE("A whole message is as the format's example shows it") {
  const Value point = Value::record("P", {{"x", 1}, {"w", Tensor::from<std::uint8_t>({7, 8})}});
  CHECK(encoded(point) == unhex("89 53 4b 0a 01 00 46 00 00 00 00 00 32 00 00 00 00 00 1d 00 00 00 "
                                "00 00 80 01 cf 00 ff 01 07 01 50 00 01 78 01 77 01 02 01 05 01 02 "
                                "00 00 0a 18 f3 2d 00 00 00 00 00 00 00 00 00 00 00 00 00 00 07 08 "
                                "58 e6 d5 01"));
}

TEST_CASE("Each value has one encoding") {
  const Value shared = Value::ref(5);
  const std::vector<std::pair<Value, std::string_view>> cases{
      {Value(), "c0"},
      {Value::list({false, true, Value::ellipsis()}), "c8 03 c1 c2 c3"},
      {63, "3f"},
      {64, "d0 40"},
      {65535, "d1 ff ff"},
      {65536, "d2 00 00 01 00"},
      {-128, "d4 80"},
      {-129, "d5 7f ff"},
      {Value::int_from_bytes(sk::detail::bytes_of(unhex("00 00 00 00 00 00 00 00 01 00"))),
       "c4 09 00 00 00 00 00 00 00 00 01"},
      {-0.0, "d8 00 00 00 80"},
      {0.1, "d9 9a 99 99 99 99 99 b9 3f"},
      {std::complex<double>(1, 2), "c5 00 00 00 00 00 00 f0 3f 00 00 00 00 00 00 00 40"},
      {"ab", "42 61 62"},
      {"\xFF", "c7 01 ff"},
      {Value::list(), "c8 00"},
      {Value::list({1, 200}), "e0 02 01 c8"},
      {Value::tuple({-1, 200}), "f5 02 ff ff c8 00"},
      {Value::list({1.0, 2.0}), "e8 02 00 00 80 3f 00 00 00 40"},
      {Value::list({1, 2.0}), "c8 02 01 d8 00 00 00 40"},
      {Value::list({-1, ~std::uint64_t{0}}), "c8 02 d4 ff d3 ff ff ff ff ff ff ff ff"},
      {Value::set_of({"a", 2, -1}), "ca 03 d4 ff 02 41 61"},
      {Value::dict({{"b", 1}, {"a", 2}}), "cb 02 41 62 01 41 61 02"},
      {Value::slice(1, 2), "cc 01 02 c0"},
      {Value::list({Value::enum_member("E", "A"), Value::record("R")}), "c8 02 a0 81"},
      {Tensor(), "da"},
      {Value::list({shared, 1, shared}), "c8 03 dc 05 01 dd 00"},
      {Value::list({Value::ref(shared), shared}), "c8 02 dc dc 05 dd 01"},
      // An identity that nothing shares leaves no trace.
      {Value::list({shared, 300}), "e1 02 05 00 2c 01"},
      {Value::list({Value::list({Value::ref(1), 300}), shared, shared}),
       "c8 03 e1 02 01 00 2c 01 dc 05 dd 00"},
  };
  for (const auto& [value, body] : cases) {
    INFO(body);
    const std::string message = encoded(value);
    CHECK(split(message).body == unhex(body));
    CHECK(sealed(split(message)) == message);
    CHECK((decoded(message) == value));
  }
}

TEST_CASE("The golden files are read, and written again") {
  for (const auto& [name, value] : sample_values()) {
    INFO(name);
    CHECK((decoded(golden(name)) == value));
    CHECK((encoded(value) == golden(name)));
    CHECK((encoded(decoded(golden(name))) == golden(name)));
  }
}

TEST_CASE("A struct, its Value and what they decode to give the same bytes") {
  const std::string bytes = golden("model");
  CHECK((encoded(sample_model()) == bytes));
  CHECK((encoded(sk::to_value(sample_model())) == bytes));
  CHECK((encoded(decoded(bytes)) == bytes));
  const Model model = decoded_model(bytes);
  CHECK((encoded(model) == bytes));
  CHECK(model.layers[0] == model.layers[2]);
  CHECK(model.layers[0]->weight.shares_storage(model.layers[1]->weight));
  CHECK(model.extras[0].same_ref(model.extras[1]));
  CHECK(model.choice.index() == 1);
}

TEST_CASE("A variant takes each number of a packed array on its own") {
  using Numbers = std::vector<std::variant<std::int8_t, double>>;
  CHECK(sk::decode<Numbers>(encoded(Value::list({1, 300, 2}))) ==
        Numbers{std::int8_t{1}, 300.0, std::int8_t{2}});
}

TEST_CASE("Longer spellings of a value are read too") {
  const Value expected = Value::list({1, "a", Value::list(), Value::set_of({1, 2})});
  CHECK(
      (decoded(sealed({unhex("c8 84 00 c4 02 01 00 dc c6 01 61 e3 00 ca 02 02 01")})) == expected));
}

TEST_CASE("Random state comes back equal, and gives the same bytes again") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    const Value value = RandomState(seed).value(4);
    const std::string message = encoded(value);
    const Value again = decoded(message);
    REQUIRE((again == value));
    REQUIRE((encoded(again) == message));
    REQUIRE((encoded(RandomState(seed).value(4)) == message));
  }
}

TEST_CASE("Hundreds of symbols are each stored once") {
  std::vector<Value> members;
  members.reserve(600);
  for (int at = 0; at < 600; ++at)
    members.push_back(Value::enum_member("E", std::to_string(at % 300)));
  const std::string message = encoded(Value::list(members));
  CHECK(split(message).tables.starts_with(varint(300)));
  CHECK((decoded(message) == Value::list(members)));
}

TEST_CASE("Random views that overlap keep their distance") {
  using sk::detail::extent_of;
  using sk::detail::first_element;
  std::size_t overlaps = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    RandomState random(seed);
    const std::vector<Tensor> views{random.view(), random.view(), random.view()};
    const Value value = Value::list({views.begin(), views.end()});
    const Value again = decoded(encoded(value));
    REQUIRE((again == value));
    const auto ours = extent_of(views[0]);
    const auto theirs = extent_of(views[1]);
    if (ours.empty() || theirs.empty() || ours.data() >= theirs.data() + theirs.size() ||
        theirs.data() >= ours.data() + ours.size()) {
      continue;
    }
    ++overlaps;
    REQUIRE(first_element(again.at(0).as<Tensor>()) - first_element(again.at(1).as<Tensor>()) ==
            first_element(views[0]) - first_element(views[1]));
  }
  CHECK(overlaps > 10);
}

}  // namespace
}  // namespace binary_test
