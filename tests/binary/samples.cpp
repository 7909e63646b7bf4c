// samples.cpp: see samples.hpp. The golden files are frozen, and so are these states.
#include "binary/samples.hpp"

#include <array>
#include <complex>
#include <limits>
#include <numeric>

namespace binary_test {
namespace {

Tensor counting(std::size_t count, const sk::Shape& shape = {-1}) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return Tensor::from(std::move(values), shape);
}

Value scalars() {
  const std::string wide = repeated({"\0", 1}, 15) + "\x01";
  const std::string negative_wide = repeated({"\0", 1}, 8) + "\xFF";
  return Value::dict({
      {"constants", Value::list({Value(), false, true, Value::ellipsis()})},
      {"ints", Value::list({0, 63, 64, 256, 65536, std::int64_t{1} << 32, ~std::uint64_t{0}, -1,
                            -129, -32769, std::numeric_limits<std::int64_t>::min()})},
      {"wide", Value::list({Value::int_from_bytes(sk::detail::bytes_of(wide)),
                            Value::int_from_bytes(sk::detail::bytes_of(negative_wide))})},
      {"floats", Value::list({1.5, 0.1, -std::numeric_limits<double>::infinity(),
                              std::complex<double>(1, -2)})},
      {"text", Value::list({"", "h\xC3\xA9llo", repeated("x", 64), Value::bytes(unhex("00 ff"))})},
  });
}

Value containers() {
  std::vector<Value> packed;
  for (const std::int64_t number : {1L, 1L << 8, 1L << 16, 1L << 32}) {
    packed.push_back(Value::list({0, number}));
    packed.push_back(Value::tuple({0, -number}));
  }
  packed.push_back(Value::list({0.5, 1.0}));
  packed.push_back(Value::tuple({0.5, 0.1}));
  std::vector<Value> symbols;
  for (int index = 0; index < 34; ++index) {
    const std::string number = std::to_string(index);
    symbols.push_back(index % 2 == 0 ? Value::enum_member("Code", "C" + number)
                                     : Value::record("Row", {{"f" + number, index}}, index));
  }
  return Value::dict({
      {"empty", Value::list({Value::list(), Value::tuple(), Value::set_of(), Value::dict()})},
      {"packed", Value::list(packed)},
      {"set", Value::set_of({"b", "a", 2, -1, 0.5, Value(), Value::tuple({1, 2})})},
      {"keys", Value::dict({{2, "int"}, {Value::tuple({1, "a"}), "tuple"}, {Value(), "none"}})},
      {"slice", Value::slice(1, Value(), -1)},
      {"symbols", Value::list(symbols)},
  });
}

Value sharing() {
  const Value inner = Value::ref(Value::list({1, 2}));
  const Value outer = Value::ref(Value::dict({{"inner", inner}}));
  return Value::list({outer, outer, inner, Value::ref(inner), Value::ref(Value::list({3}))});
}

Value tensors() {
  std::vector<Value> dtypes;
  for (std::size_t number = 0; number < 20; ++number) {
    Tensor tensor = Tensor::zeros({2}, static_cast<sk::DType>(number));
    tensor.mutable_bytes()[0] = std::byte{1};
    dtypes.emplace_back(tensor);
  }
  const Tensor tied = counting(64, {8, 8});
  const Tensor base = counting(6);
  const Tensor apart = counting(100);
  return Value::dict({
      {"dtypes", Value::list(dtypes)},
      {"tied", Value::list({tied, tied})},
      {"overlapping", Value::list({base.slice(0, 2, 6), base.view({2, 2}, {-1, 2}, 1)})},
      {"apart", Value::list({apart.slice(0, 90, 91), apart.slice(0, 10, 12)})},
      {"transposed", counting(6, {2, 3}).transpose(0, 1)},
      {"broadcast", counting(2).view({3, 2}, {0, 1}, 0)},
      {"scalar", counting(1, {})},
      {"empty", counting(0, {0, 3})},
      {"undefined", Tensor()},
  });
}

}  // namespace

Model sample_model() {
  const Tensor weight = counting(6, {2, 3});
  const auto first = std::make_shared<Layer>(Layer{"first", Mode::Eval, weight});
  const auto second = std::make_shared<Layer>(Layer{"second", Mode::Train, weight.transpose(0, 1)});
  const auto third = std::make_shared<Layer>(Layer{"third", Mode::Train, counting(3)});
  const Value note = Value::ref(Value::dict({{Value::tuple({1, "a"}), Value::set_of({1, "b"})}}));
  return {.layers = {first, second, first, nullptr, third},
          .metrics = {{"loss", 0.1}, {"accuracy", 0.5}},
          .tags = {"b", "c", "a"},
          .maybe = std::optional<int>(),
          .choice = std::int64_t{7},
          .ids = {-300, 2},
          .elapsed = std::chrono::milliseconds(1500),
          .random = std::minstd_rand(1),
          .boxes = {std::make_shared<int>(1), std::make_shared<int>(300)},
          .extras = {note, note}};
}

std::vector<std::pair<std::string, Value>> sample_values() {
  return {{"scalars", scalars()},
          {"containers", containers()},
          {"sharing", sharing()},
          {"tensors", tensors()}};
}

std::string text_of(const sk::Bytes& bytes) { return std::string(sk::detail::chars_of(bytes)); }

std::string encoded(const Value& value, const sk::Limits& limits) {
  return text_of(sk::encode(value, {.limits = limits}));
}

std::string encoded(const Model& model) { return text_of(sk::encode(model)); }

// The copies end where the message does, so that AddressSanitizer sees any read past it.
Value decoded(std::string_view message, const sk::LoadOptions& options) {
  return sk::decode(std::vector<unsigned char>(message.begin(), message.end()), options);
}

Model decoded_model(std::string_view message, const sk::LoadOptions& options) {
  return sk::decode<Model>(std::vector<unsigned char>(message.begin(), message.end()), options);
}

std::string refusal(std::string_view message, const sk::LoadOptions& options) {
  try {
    decoded(message, options);
  } catch (const sk::DecodeError& error) {
    return error.offset() ? error.what() : "an error that says nowhere";
  }
  return "no error";
}

std::string unhex(std::string_view digits) {
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 3) {
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
  }
  return bytes;
}

std::string varint(std::uint64_t number) {
  std::array<char, sk::detail::max_varint_size> bytes{};
  return {bytes.data(), sk::detail::write_varint(bytes.data(), number)};
}

std::string repeated(std::string_view part, std::size_t count) {
  std::string whole;
  while (count-- != 0) whole += part;
  return whole;
}

Parts split(std::string_view message) {
  const std::size_t structure = sk::detail::load_raw<std::uint32_t>(&message[12]);
  const std::size_t tables = sk::detail::load_raw<std::uint32_t>(&message[18]);
  return {std::string(message.substr(24, tables - 25)),
          std::string(message.substr(tables, structure - 4 - tables)),
          std::string(message.substr(std::min(message.size(), (structure + 15) / 16 * 16)))};
}

std::string sealed(const Parts& parts) {
  const std::size_t tables = 24 + parts.body.size() + 1;
  const std::size_t structure = tables + parts.tables.size() + 4;
  const std::size_t storages = parts.storages.empty() ? structure : (structure + 15) / 16 * 16;
  std::string message = unhex("89 53 4b 0a") + parts.version + '\0';
  const auto append = [&](std::uint64_t number, std::size_t size) {
    message.append(reinterpret_cast<const char*>(&number), size);
  };
  for (const std::size_t length : {storages + parts.storages.size(), structure, tables}) {
    append(length, 6);
  }
  message += parts.body + "\xFF" + parts.tables;
  append(sk::detail::crc32c(sk::detail::bytes_of(message)), 4);
  message.resize(storages);
  return message + parts.storages;
}

}  // namespace binary_test
