// convert_test.cpp: the converter table, signatures, and function and deferred Values.
#include <complex>
#include <cstdint>
#include <future>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "statekit/convert/signature.hpp"
#include "support/catch.hpp"

namespace {

namespace sk = statekit;
using enum sk::ArgType;
using sk::ArgType;
using sk::DType;
using sk::Kind;
using sk::Value;
using Result = std::optional<Value>;

constexpr std::int64_t odd_large = (std::int64_t{1} << 53) + 1;  // No double holds it.
constexpr std::uint64_t unsigned_max = std::numeric_limits<std::uint64_t>::max();

Value tuple(std::vector<Value> elements = {}) { return Value::tuple(std::move(elements)); }
Value list(std::vector<Value> elements = {}) { return Value::list(std::move(elements)); }

template <class T>
Value tensor(std::vector<T> elements, const sk::Shape& shape = {-1}) {
  return sk::Tensor::from(std::move(elements), shape);
}
template <class T>
Value scalar(T element) {
  return tensor(std::vector{element}, sk::Shape());
}

Result cast(ArgType from, ArgType to, const Value& value) {
  return sk::get_converter_by_type(sk::combine_types_for_type_cast(from, to))(value);
}

ArgType sequence_of(ArgType element, ArgType first) {
  return static_cast<ArgType>(static_cast<int>(element) + static_cast<int>(first) - 1);
}

std::string shown(const Result& result) { return result ? sk::repr(*result) : "nothing"; }

static_assert(sk::combine_types_for_type_cast(Int, TupleInt) == (2 << 16 | 9));
static_assert(std::is_same_v<decltype(sk::get_converter_by_type(Int)), sk::Converter<>>);
constexpr sk::Converter<> swap_ints =
    sk::get_converter_by_type(sk::combine_types_for_type_cast(ListInt, TupleInt));

TEST_CASE("A plain converter takes exactly its kinds, alone and in its own container") {
  const std::vector<Value> samples{true, 3, 0.1, tensor<float>({1}), "text", {}, Value::bytes("b")};
  const std::vector<std::pair<ArgType, std::string>> taken{
      {Bool, "x......"},   {Int, ".x....."}, {Float, "..x...."}, {Number, "xxx...."},
      {Tensor, "...x..."}, {Str, "....x.."}, {Any, "xxxxxxx"}};
  for (const auto& [type, marks] : taken) {
    const auto in_tuple = sk::get_converter_by_type(sequence_of(type, TupleBool));
    const auto in_list = sk::get_converter_by_type(sequence_of(type, ListBool));
    const Value& good = samples[marks.find('x')];
    CHECK(in_tuple(tuple()) == Result(tuple()));
    CHECK(in_list(list()) == Result(list()));
    CHECK_FALSE(in_tuple(list({good})));
    CHECK_FALSE(in_list(tuple({good})));
    CHECK_FALSE(in_tuple(good));
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const Value& sample = samples[index];
      CAPTURE(sk::enum_name(type), sample);
      const auto expect = [fits = marks[index] == 'x'](const Value& value) {
        return fits ? Result(value) : Result();
      };
      const ArgType tuple_type = sequence_of(type, TupleBool);
      const ArgType list_type = sequence_of(type, ListBool);
      CHECK(sk::get_converter_by_type(type)(sample) == expect(sample));
      CHECK(sk::get_converter_by_type(type)(Value::ref(sample)) == expect(sample));
      CHECK(in_tuple(tuple({good, sample})) == expect(tuple({good, sample})));
      CHECK(in_list(list({good, sample})) == expect(list({good, sample})));
      CHECK(cast(list_type, tuple_type, list({good, sample})) == expect(tuple({good, sample})));
      CHECK(cast(tuple_type, list_type, tuple({good, sample})) == expect(list({good, sample})));
      CHECK(cast(type, tuple_type, sample) == expect(tuple({sample})));
      CHECK(cast(type, list_type, sample) == expect(list({sample})));
    }
  }
  CHECK(swap_ints(list({1, 2})) == Result(tuple({1, 2})));
}

TEST_CASE("Type takes a dtype, and nothing else") {
  const auto convert = sk::get_converter_by_type(Type);
  CHECK(convert(DType::BFloat16) == Result(DType::BFloat16));
  CHECK_FALSE(convert("float32"));
  CHECK_FALSE(convert(Value::enum_member("Device", "CPU")));
  CHECK_FALSE(convert(Value::enum_member("DType", "Float128")));
}

TEST_CASE("Casts keep every value, or give nothing") {
  using std::int64_t;
  struct Case {
    ArgType from;
    ArgType to;
    Value input;
    Result expected;
  };
  const Value matrix = tensor<int64_t>({1, 2, 3, 4}, {2, 2});
  const Value column = sk::Tensor::from<int64_t>({1, 2, 3, 4}).view({2}, {-2}, 3);
  const Value on_gpu = sk::Tensor::borrow(
      &odd_large, {.shape = {1}, .device = sk::Device::GPU, .dtype = DType::Int64});
  const std::vector<Case> cases{
      {Number, TupleInt, 2, tuple({2})},
      {Number, ListInt, true, list({true})},
      {Float, TupleInt, 2.5, tuple({2.5})},
      {Float, ListInt, 2, {}},
      {Bool, TupleInt, true, tuple({true})},
      {Bool, ListInt, 1, {}},
      {Int, Float, 3, Value(3.0)},
      {Int, Float, true, Value(1.0)},
      {Int, Float, odd_large - 1, Value(0x1p53)},
      {Int, Float, odd_large, {}},
      {Int, Float, 3.0, {}},
      {Number, Float, 0.5, Value(0.5)},
      {Number, Float, odd_large, {}},
      {Int, ListFloat, 2, list({2.0})},
      {Number, TupleFloat, 0.5, tuple({0.5})},
      {ListInt, ListFloat, list({1, 0.5}), list({1.0, 0.5})},
      {ListNumber, TupleFloat, list({true, 2, 0.5}), tuple({1.0, 2.0, 0.5})},
      {TupleInt, ListFloat, tuple(), list()},
      {TupleInt, TupleFloat, tuple({1, odd_large}), {}},
      {TupleInt, TupleFloat, list({1}), {}},
      {TupleNumber, TupleFloat, tuple({1, "2"}), {}},
      {Str, Type, "float32", Value(DType::Float32)},
      {Str, Type, "torch.bfloat16", Value(DType::BFloat16)},
      {Str, Type, "float33", {}},
      {Str, Type, DType::Int8, {}},
      {Int, Tensor, odd_large, scalar(odd_large)},
      {Int, Tensor, true, scalar(int64_t{1})},
      {Int, Tensor, unsigned_max, {}},
      {Float, Tensor, 0.1, scalar(0.1)},
      {Float, Tensor, 1, {}},
      {Bool, Tensor, true, scalar(true)},
      {Number, Tensor, true, scalar(true)},
      {Number, Tensor, -2, scalar(int64_t{-2})},
      {Number, Tensor, 1e300, scalar(1e300)},
      {Number, Tensor, "1", {}},
      {TupleInt, Tensor, tuple({true, 2}), tensor<int64_t>({1, 2})},
      {TupleInt, Tensor, list({1}), {}},
      {ListInt, Tensor, list({1, unsigned_max}), {}},
      {ListInt, Tensor, list(), tensor<int64_t>({}, {0})},
      {TupleFloat, Tensor, tuple({0.1, 0.2}), tensor<double>({0.1, 0.2})},
      {TupleFloat, Tensor, tuple(), tensor<double>({}, {0})},
      {ListFloat, Tensor, list({0.1, 2}), {}},
      {TupleBool, Tensor, tuple({true, false}), tensor<bool>({true, false})},
      {ListBool, Tensor, list(), tensor<bool>({}, {0})},
      {ListNumber, Tensor, list({true, 2, 0.5}), tensor<double>({1, 2, 0.5})},
      {TupleNumber, Tensor, tuple({true, 2}), tensor<int64_t>({1, 2})},
      {TupleNumber, Tensor, tuple({odd_large, 0.5}), {}},
      {Tensor, Int, tensor<int64_t>({7}, {1, 1, 1}), Value(7)},
      {Tensor, Int, scalar(unsigned_max), Value(unsigned_max)},
      {Tensor, Int, tensor<int64_t>({1, 2}), {}},
      {Tensor, Int, tensor<int64_t>({}, {0}), {}},
      {Tensor, Int, sk::Tensor(), {}},
      {Tensor, Int, on_gpu, {}},
      {Tensor, Int, 1, {}},
      {Tensor, Float, scalar(0.1), Value(0.1)},
      {Tensor, Bool, tensor<bool>({true, true}), {}},
      {Tensor, TupleInt, scalar(5), tuple({5})},
      {Tensor, TupleInt, column, tuple({4, 2})},
      {Tensor, TupleInt, matrix, {}},
      {Tensor, TupleInt, tensor<float>({}, {0}), tuple()},
      {Tensor, ListFloat, tensor<double>({0.1, 0.2}), list({0.1, 0.2})},
  };
  for (const Case& row : cases) {
    const Result result = cast(row.from, row.to, row.input);
    CAPTURE(sk::enum_name(row.from), sk::enum_name(row.to), row.input, shown(result));
    CHECK(result == row.expected);
  }
}

TEST_CASE("Tensors of every dtype become scalars and sequences of their own kind") {
  for (const DType dtype : sk::enum_values<DType>()) {
    const std::string name(sk::dtype_name(dtype));
    CAPTURE(name);
    const auto [kind, one] = [&]() -> std::pair<ArgType, Value> {
      if (name == "Bool") return {Bool, true};
      if (name.find("Int") != std::string::npos) return {Int, 1};
      if (name.starts_with("Complex")) return {Any, std::complex<double>(1)};
      return {Float, 1.0};
    }();
    const Value ones = sk::Tensor::from<double>({1, 1}).to(dtype);
    const Value single = sk::Tensor::from<double>({1}).to(dtype);
    for (const ArgType type : {Bool, Int, Float, Number, Any}) {
      const bool fits = type == kind || type == Any || (type == Number && kind != Any);
      const auto expect = [&](const Value& value) { return fits ? Result(value) : Result(); };
      if (type != Any) CHECK(cast(Tensor, type, single) == expect(one));
      CHECK(cast(Tensor, sequence_of(type, TupleBool), ones) == expect(tuple({one, one})));
      CHECK(cast(Tensor, sequence_of(type, ListBool), ones) == expect(list({one, one})));
    }
  }
}

TEST_CASE("An unknown key throws, and names both halves") {
  CHECK_THROWS_WITH(cast(Float, Int, 1.0),
                    "there is no cast from Float to Int; Int can be cast from Tensor");
  CHECK_THROWS_AS(cast(Str, Tensor, "x"), sk::NotFoundError);
  for (const std::int64_t key : {0L, 23L, -1L, 2L << 16, 99L << 16 | 2, 1L << 40 | 2}) {
    CHECK_THROWS_AS(sk::get_converter_by_type(key), sk::NotFoundError);
  }
}

TEST_CASE("A key comes apart again") {
  constexpr std::int32_t key = sk::combine_types_for_type_cast(ListInt, TupleInt);
  static_assert(sk::split_types_for_type_cast(key) == std::pair(ListInt, TupleInt));
  CHECK(static_cast<ArgType>(key >> sk::type_cast_shift) == ListInt);
  CHECK(static_cast<ArgType>(key & sk::type_cast_mask) == TupleInt);
  for (const std::int64_t wrong : {0L, 2L, -1L, 2L << 16, 99L << 16 | 2, 1L << 40 | 2}) {
    CHECK_THROWS_AS(sk::split_types_for_type_cast(wrong), sk::NotFoundError);
  }
}

TEST_CASE("A number's dtype is kept by copies, and ignored by comparisons") {
  const Value narrow = sk::detail::number_in_dtype(Value(3), DType::Int32);
  const Value wide = sk::detail::number_in_dtype(narrow, DType::Int64);
  CHECK(narrow.dtype() == DType::Int32);
  CHECK(Value::ref(wide).dtype() == DType::Int64);
  CHECK(cast(Int, TupleInt, narrow)->at(0).dtype() == DType::Int32);
  CHECK(sk::Signature("f", {{"x", Number}}).bind({wide})[0].dtype() == DType::Int64);
  CHECK(tensor<float>({1}).dtype() == DType::Float32);
  CHECK_FALSE(Value(3).dtype());
  CHECK_FALSE(Value("fourteen bytes").dtype());

  CHECK(list({narrow, wide}) == list({3, 3}));
  CHECK(narrow != Value(4));
  CHECK(narrow != sk::detail::number_in_dtype(narrow, DType::Float32));
  CHECK(Value("12345678a") != Value("12345678b"));  // They differ only where a dtype would be.
  CHECK(Value::dict({{narrow, 1}, {wide, 2}, {3, 3}}).size() == 1);
  CHECK(Value::set_of({narrow, wide, 3}).size() == 1);
  Value large = Value::dict();
  for (int key = 0; key < 100; ++key) large.set(key, key);
  CHECK(large.at(narrow) == Value(3));
}

Result doubled(const Value& value) {
  return value.kind() == Kind::Int ? Result(2 * value.as<int>()) : Result();
}

TEST_CASE("convert_sequence takes any element type, or a converter") {
  CHECK(sk::convert_sequence<Kind::List, Kind::Tuple, doubled>(list({1, 2})) ==
        Result(tuple({2, 4})));
  CHECK_FALSE(sk::convert_sequence<Kind::List, Kind::List, doubled>(list({1, "2"})));
  const auto pairs = &sk::convert_sequence<Kind::List, Kind::Tuple, TupleInt>;
  CHECK(pairs(list({tuple({1, 2})})) == Result(tuple({tuple({1, 2})})));
  CHECK_FALSE(pairs(list({1})));
}

TEST_CASE("A signature binds positions, keywords, defaults and casts") {
  const sk::Signature sum(
      "sum", {{.name = "x", .type = Tensor},
              {.name = "axis", .type = TupleInt, .casts = {Int, ListInt, Tensor}, .optional = true},
              {.name = "scale", .type = Float, .casts = {Int}, .default_value = 1},
              {.name = "keepdim", .type = Bool, .default_value = false, .keyword_only = true}});
  const Value x = tensor<double>({1, 2});
  const auto bound = [&](const std::vector<Value>& positional, std::vector<Value::Item> keywords) {
    const sk::Arguments arguments = sum.bind(positional, Value::dict(std::move(keywords)));
    return tuple({arguments.begin(), arguments.end()});
  };
  CHECK(bound({x}, {}) == tuple({x, {}, 1.0, false}));
  CHECK(bound({x, {}, 2}, {}) == tuple({x, {}, 2.0, false}));
  CHECK(bound({}, {{"keepdim", true}, {"x", x}}) == tuple({x, {}, 1.0, true}));
  for (const Value& axis : {Value(1), list({1}), tuple({1}), scalar(1)}) {
    CHECK(sum.bind({x, axis})["axis"] == tuple({1}));
    CHECK(sum.bind(tuple({x}), Value::dict({{"axis", axis}}))[1] == tuple({1}));
  }
  CHECK(sum.bind({x}).size() == 4);

  CHECK_THROWS_WITH(bound({x, list({1, 2.5})}, {}),
                    "sum(): axis: expected tuple of int, int, list of int, tensor or None, "
                    "found list [1, 2.5]");
  CHECK_THROWS_WITH(bound({{}}, {}), "sum(): x: expected tensor, found None");
  CHECK_THROWS_WITH(bound({}, {}),
                    "sum(): x: expected tensor, but this required argument is missing");
  CHECK_THROWS_WITH(bound({x, 0, 1, true}, {}),
                    "sum(): expected at most 3 positional arguments, found 4; "
                    "keepdim is keyword-only");
  CHECK_THROWS_WITH(bound({x}, {{"x", x}}), "sum(): x: it was given both by position and by name");
  CHECK_THROWS_WITH(bound({x}, {{"dim", 0}}),
                    "sum(): there is no argument 'dim'; it takes x, axis, scale, keepdim");
  CHECK_THROWS_AS(bound({x}, {{1, 0}}), sk::ConversionError);
  CHECK_THROWS_AS(sum.bind(x), sk::ConversionError);
  CHECK_THROWS_AS(sum.bind({x}).at("dim"), sk::NotFoundError);
  CHECK_THROWS_AS(sum.bind({x}).at(4), sk::NotFoundError);
  CHECK_THROWS_WITH(sum.bind({x, unsigned_max}).get<std::vector<int>>("axis"),
                    StartsWith("sum(): axis[0]: "));
}

TEST_CASE("Casts are tried in the order declared") {
  const auto bind = [](std::vector<ArgType> casts) {
    return sk::Signature("f", {{"x", Tensor, std::move(casts)}}).bind({true})[0];
  };
  CHECK(bind({Bool, Int}) == scalar(true));
  CHECK(bind({Int, Bool}) == scalar(std::int64_t{1}));
}

TEST_CASE("A length is required of a sequence, and one element is repeated to it") {
  const sk::Signature pool(
      "pool",
      {{.name = "size", .type = TupleInt, .casts = {ListInt, Tensor}, .length = 2},
       {.name = "scale", .type = ListFloat, .casts = {Int}, .default_value = 1, .length = 3}});
  for (const Value& size :
       {Value(4), tuple({4, 4}), list({4, 4}), scalar(4), tensor<int>({4, 4})}) {
    CHECK(pool.bind({size})[0] == tuple({4, 4}));
  }
  CHECK(pool.bind({4})[1] == list({1.0, 1.0, 1.0}));
  CHECK(pool.bind({4, 0.5})[1] == list({0.5, 0.5, 0.5}));
  for (const Value& size : {tuple(), tuple({4}), list({4, 4, 4}), tensor<int>({4}), Value(0.5)}) {
    CHECK_THROWS_WITH(
        pool.bind({size}),
        StartsWith("pool(): size: expected tuple of 2 ints, list of 2 ints, tensor or int, found"));
  }
}

TEST_CASE("A parameter's own casts come last, and see only what they name") {
  std::vector<Value> seen;
  const auto by_size = [&](const Value& given) -> Result {
    seen.push_back(given);
    return given.size() != 0 ? Result(given.size()) : Result();
  };
  const auto wrong = [](const Value& /*given*/) { return Result("text"); };
  const sk::Signature pad("pad", {{.name = "x",
                                   .type = TupleInt,
                                   .length = 2,
                                   .own_casts = {{Str, by_size, "a word"}, {Bool, wrong}}}});
  CHECK(pad.bind({7})[0] == tuple({7, 7}));
  CHECK(pad.bind({"abc"})[0] == tuple({3, 3}));
  CHECK_THROWS_WITH(pad.bind({""}),
                    "pad(): x: expected tuple of 2 ints, int, a word or bool, found str ''");
  CHECK_THROWS_WITH(pad.bind({true}),
                    "pad(): x: its own cast from bool gave str 'text', which it does not take");
  CHECK(list(seen) == list({"abc", ""}));
}

TEST_CASE("A faulty signature is refused when it is made") {
  CHECK_THROWS_WITH(sk::Signature("f", {{.name = "a", .type = Int, .length = 2}}),
                    "f(): a: expected a tuple or a list as the type that has a length, found int");
  CHECK_THROWS_WITH(sk::Signature("f", {{.name = "a", .own_casts = {{Str}}}}),
                    "f(): a: its own cast from str has no function");
  CHECK_THROWS_WITH(sk::Signature("f", {{"a", Int, {Str}}}),
                    StartsWith("f(): a: there is no cast from Str to Int"));
  CHECK_THROWS_WITH(sk::Signature("f", {{"a"}, {"a"}}), "f(): a: it is declared twice");
  CHECK_THROWS_WITH(sk::Signature("f", {{.name = "a", .type = Int, .default_value = 0.5}}),
                    "f(): a: expected int, found float 0.5");
  CHECK_THROWS_WITH(sk::Signature("f", {{.name = "a", .keyword_only = true}, {.name = "b"}}),
                    ContainsSubstring("follows a keyword-only"));
}

TEST_CASE("A deferred tensor passes without waiting, and casts wait for it") {
  std::promise<sk::Tensor> promise;
  const Value pending = sk::make_deferred(promise.get_future());
  const auto deferred = pending.as<std::shared_ptr<const sk::Deferred>>();
  const sk::Arguments arguments = sk::Signature("f", {{"x", Tensor}}).bind({pending});
  CHECK(arguments[0] == pending);
  CHECK_FALSE(sk::get_converter_by_type(Int)(pending));
  CHECK_FALSE(deferred->ready());
  promise.set_value(sk::Tensor::from({4, 5}));
  CHECK(deferred->ready());
  CHECK(cast(Tensor, TupleInt, pending) == Result(tuple({4, 5})));
  CHECK(arguments.get<sk::Tensor>("x").numel() == 2);
}

TEST_CASE("wait replaces results at any depth, keeps sharing and rethrows") {
  const Value seven = sk::make_deferred(std::async(std::launch::async, [] { return 7; }));
  const Value nested = sk::make_deferred(std::async([=] { return list({seven}); }));
  Value shared = Value::ref(list({nested}));
  for (int level = 0; level < 60; ++level) shared = tuple({shared, shared});
  Value result = sk::wait(Value::dict({{"a", 1}, {"b", shared}})).at("b");
  for (int level = 0; level < 59; ++level) result = Value(result.at(1));
  CHECK(result.at(0) == list({list({7})}));
  CHECK(result.at(0).same_ref(result.at(1)));

  const Value failing = sk::make_deferred(std::async([] { throw std::range_error("lost"); }));
  CHECK_THROWS_AS(sk::wait(list({failing})), std::range_error);
  CHECK_THROWS_AS(sk::wait(failing), std::range_error);
  CHECK_THROWS_AS(sk::make_deferred(std::future<int>()), sk::ConversionError);
}

TEST_CASE("A C++ callable becomes a function, with a backward") {
  const Value backward = sk::make_function(
      "d_square", [](double x, const Value&, double dout) { return 2 * x * dout; });
  const Value square = sk::make_function("square", [](double x) { return x * x; }, backward);
  CHECK(sk::call(square, {3}) == Value(9.0));
  CHECK(sk::call(sk::backward_of(square), {3.0, 9.0, 0.5}) == Value(3.0));
  CHECK(sk::backward_of(backward).is_none());
  CHECK(sk::repr(square) == "<function square>");
  CHECK_THROWS_WITH(sk::call(square), "square(): expected 1 argument, found 0");
  CHECK_THROWS_WITH(sk::call(square, {"3"}), StartsWith("square(): arguments[0]: expected"));
  CHECK_THROWS_AS(sk::call(square, {3}, Value::dict({{"k", 1}})), sk::ConversionError);
  CHECK_THROWS_WITH(sk::call(3), "expected a function, found int");

  const Value echo = sk::make_function("echo", [](std::span<const Value> all, const Value& named) {
    return tuple({all.size(), named});
  });
  CHECK(sk::call(echo, {1, 2}, Value::dict({{"k", 1}})) == tuple({2, Value::dict({{"k", 1}})}));
  CHECK(sk::call(sk::make_function("nothing", [] {})).is_none());
}

}  // namespace
