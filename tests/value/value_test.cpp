// value_test.cpp: making, reading, editing, comparing and printing Values.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>
#include <sstream>
#include <thread>
#include <vector>

#include "statekit/binary/encoding.hpp"
#include "statekit/value/flatten.hpp"
#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Kind;
using sk::Value;

namespace {

struct Socket {};

/// Values that all differ, each with its text.
std::vector<std::pair<Value, std::string>> samples() {
  return {{{}, "None"},
          {true, "True"},
          {1, "1"},
          {-1, "-1"},
          {UINT64_MAX, "18446744073709551615"},
          {sk::detail::Int128{1} << 64U, "18446744073709551616"},
          {1.0, "1.0"},
          {0.0, "0.0"},
          {-0.0, "-0.0"},
          {std::nan(""), "nan"},
          {std::complex(1.0, 0.0), "(1+0j)"},
          {"", "''"},
          {"1", "'1'"},
          {"fourteen bytes", "'fourteen bytes'"},
          {"fifteen letters", "'fifteen letters'"},
          {Value::bytes("1"), "b'1'"},
          {Value::list({1}), "[1]"},
          {Value::list({true}), "[True]"},
          {Value::tuple({1}), "(1,)"},
          {Value::set_of({2, 1, 2}), "{1, 2}"},
          {Value::set_of(), "set()"},
          {Value::dict(), "{}"},
          {Value::dict({{"a", 1}}), "{'a': 1}"},
          {Value::slice(1, {}), "slice(1, None, None)"},
          {Value::ellipsis(), "Ellipsis"},
          {Kind::Int, "Kind.Int"},
          {Value::record("Row", {{"a", 1}}), "Row(a=1)"},
          {Value::record("Row", {{"a", 1}}, 2), "Row(a=1)"}};
}

/// A list whose two elements are one Value, `levels` times over.
Value doubled(int levels) {
  Value value = 0;
  for (int level = 0; level < levels; ++level) value = Value::ref(Value::list({value, value}));
  return value;
}

}  // namespace

TEST_CASE("values compare by kind and by bits, and so do keys") {
  const auto first = samples();
  const auto second = samples();
  Value dict = Value::dict();
  for (std::size_t at = 0; at < first.size(); ++at) {
    CHECK(sk::repr(first[at].first) == first[at].second);
    dict.set(first[at].first, at);
    for (std::size_t other = 0; other < second.size(); ++other) {
      if ((first[at].first == second[other].first) != (at == other)) FAIL(at << " and " << other);
    }
  }
  for (std::size_t at = 0; at < second.size(); ++at) {
    CHECK(dict.at(second[at].first) == at);
    CHECK(dict.at(Value::ref(second[at].first)) == at);
  }
  CHECK(Value::dict({{"a", 1}, {"b", 2}}) == Value::dict({{"b", 2}, {"a", 1}}));
}

TEST_CASE("a value is read by key or index") {
  const Value value = Value::dict({{"a", Value::list({3, "x"})}, {0, 2.5}, {"\xFF", nullptr}});
  CHECK(value.at("a").at(0) == 3);
  CHECK(value.at(std::string("a")).at(std::size_t{1}).as<std::string_view>() == "x");
  CHECK(value.at(0).as<float>() == 2.5F);
  CHECK(value.at("\xFF").is_none());
  CHECK((value.contains("a") && !value.contains("b") && value.at("a").contains("x")));
  CHECK(value.find("b") == nullptr);
  CHECK(value.type_name() == "dict");
  CHECK_THROWS_WITH(value.at("b"), "dict has no key 'b'; it has ['a', 0, b'\\xff']");
  CHECK_THROWS_AS(value.at("a").at(2), sk::NotFoundError);
  CHECK_THROWS_AS(value.at("a").at(-1), sk::NotFoundError);
  CHECK_THROWS_AS(value.at("a").at("x"), sk::ConversionError);
  CHECK_THROWS_AS(value.at(0).size(), sk::ConversionError);
  CHECK_THROWS_AS(value.at("a").items(), sk::ConversionError);
}

TEST_CASE("edits keep the order, and never show in a copy") {
  const Value original = Value::dict({{"a", Value::list({1})}, {"b", 2}, {"c", 3}});
  Value copy = original;
  CHECK(copy.items().data() == original.items().data());
  Value list = copy.at("a");
  list.push_back(list);
  list.set(0, "first");
  copy.set("a", list);
  CHECK((copy.erase("b") && !copy.erase("b") && !list.erase(2) && list.erase(0)));
  copy.set("b", copy);
  CHECK(sk::repr(copy) == "{'a': ['first', [1]], 'c': 3, 'b': {'a': ['first', [1]], 'c': 3}}");
  CHECK(sk::repr(original) == "{'a': [1], 'b': 2, 'c': 3}");
  CHECK_THROWS_AS(list.set(1, 0), sk::NotFoundError);
  CHECK_THROWS_AS(copy.push_back(1), sk::ConversionError);

  Value set = Value::set_of({3, 1});
  for (const int element : {2, 3}) set.push_back(element);
  CHECK((set.erase(1) && set.contains(2) && !set.contains(2.0)));
  CHECK(sk::repr(set) == "{2, 3}");
}

TEST_CASE("a record's edits show in its text, and its names are text") {
  Value record = sk::to_value(sk::TensorProperties{});
  record.erase("shape");
  record.set("note", 1);
  CHECK(sk::repr(record) ==
        "TensorProperties(device=Device.CPU, dtype=DType.Float32, device_id=0, note=1)");
  CHECK_THROWS_AS(record.set(1, 1), sk::ConversionError);
  CHECK_THROWS_AS(Value::record("\xFF"), sk::ConversionError);
}

TEST_CASE("a dict agrees with a plain list of items through random edits") {
  std::mt19937 random(3);
  for (const unsigned key_count : {16U, 300U}) {
    Value dict = Value::dict();
    std::vector<Value::Item> model;
    for (int round = 0; round < 2000; ++round) {
      const auto number = random() % key_count;
      const Value key = number % 2 == 0 ? Value(number) : Value(std::to_string(number));
      const auto known = std::find_if(model.begin(), model.end(),
                                      [&](const Value::Item& item) { return item.first == key; });
      const bool present = known != model.end();
      if (dict.contains(key) != present || (present && dict.at(key) != known->second)) FAIL(round);
      if (random() % 2 == 0) {
        dict.erase(key);
        if (present) model.erase(known);
      } else {
        dict.set(key, round);
        (present ? *known : model.emplace_back(key, 0)).second = round;
      }
    }
    CHECK(std::ranges::equal(dict.items(), model));
  }
}

TEST_CASE("ints of any width survive their bytes") {
  std::mt19937 random(4);
  for (int round = 0; round < 300; ++round) {
    sk::Bytes bytes;
    constexpr std::array<std::uint8_t, 5> edges{0, 1, 0x7F, 0x80, 0xFF};
    for (auto size = random() % 20; size > 0; --size)
      bytes.push_back(std::byte{edges[random() % 5]});
    const Value number = Value::int_from_bytes(bytes);
    const bool negative = !bytes.empty() && bytes[bytes.size() - 1] >= std::byte{0x80};
    bytes.resize(24, negative ? std::byte{0xFF} : std::byte{0});
    CHECK(Value::int_from_bytes(bytes) == number);
    CHECK(Value::int_from_bytes(number.int_to_bytes()) == number);
    CHECK(sk::repr(number).starts_with('-') == negative);
  }
}

TEST_CASE("reads see through a ref, and an edit leaves it behind") {
  const Value ref = Value::ref(Value::list({1}));
  Value copy = ref;
  CHECK((ref.kind() == Kind::List && ref.at(0) == 1 && ref == Value::list({1})));
  CHECK(copy.same_ref(ref));
  CHECK(!copy.same_ref(Value::ref(Value::list({1}))));
  copy.push_back(2);
  CHECK((!copy.is_ref() && ref.size() == 1));
}

TEST_CASE("tensors and opaque objects are shared, not copied") {
  const auto tensor = sk::Tensor::from(std::vector{1.0F, 2.0F});
  CHECK(Value(tensor).as<sk::Tensor>().shares_storage(tensor));
  CHECK(Value(tensor) == Value(tensor.clone()));
  const auto socket = std::make_shared<Socket>();
  const Value opaque = sk::Opaque::of(socket);
  CHECK(opaque.as<std::shared_ptr<Socket>>() == socket);
  CHECK(opaque == sk::Opaque::of(socket));
  CHECK(opaque != sk::Opaque::of(std::make_shared<Socket>()));
  CHECK(sk::repr(opaque) == "<opaque Socket>");
}

TEST_CASE("threads read one value and edit their own copies") {
  Value shared = Value::dict();
  for (int key = 0; key < 50; ++key) shared.set(key, Value::list({key}));
  std::atomic<int> right = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int key = 0; key < 50; ++key) {
        Value copy = shared;
        copy.erase(key);
        right += copy.size() == 49 && shared.at(key).at(0) == key ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 200);
}

TEST_CASE("any depth compares, prints and is destroyed") {
  const auto nest = [] {
    Value value;
    for (int level = 0; level < 30'000; ++level) {
      value = Value::list({Value::ref(Value::dict({{"a", value}}))});
    }
    return value;
  };
  const Value deep = nest();
  CHECK(deep == nest());
  CHECK(sk::repr(deep).size() < 200);
}

TEST_CASE("a value that doubles at each level costs little, or is refused") {
  const Value vast = doubled(60);
  CHECK(vast == doubled(60));
  CHECK(sk::repr(vast).size() < 5000);
  CHECK_THROWS_WITH(Value::set_of({vast}),
                    StartsWith("expected a key or a set element of at most"));
  CHECK_THROWS_WITH(sk::flatten(vast, {.max_bytes = 100'000}), ContainsSubstring("max_bytes"));
}

TEST_CASE("keys that share their content are charged for each time") {
  const Value shared = Value::ref(std::string(10'000, 'a'));
  std::vector<Value> keys(100);
  for (std::size_t at = 0; at < keys.size(); ++at) keys[at] = Value::tuple({at, shared});
  const sk::LoadOptions options{.limits = {.max_bytes = 500'000}};
  CHECK(sk::decode(sk::encode(Value::list(keys)), options).size() == 100);
  CHECK_THROWS_WITH(sk::decode(sk::encode(Value::set_of(keys)), options),
                    ContainsSubstring("max_bytes"));
}

TEST_CASE("repr cuts what is long, and escapes what is not text") {
  CHECK_THAT(sk::repr(std::vector<float>(1000, 0.1F)),
             StartsWith("[0.1, 0.1, ") && EndsWith("0.1, ... 984 more]"));
  CHECK(sk::repr(std::string(1000, 'a')) == "'" + std::string(120, 'a') + "...'");
  std::ostringstream stream;
  stream << Value("it's\n\x1B") << ' ' << Kind::Str << ' ' << sk::Bytes();
  CHECK(stream.str() == R"('it\'s\n\x1b' Str b'')");
}
