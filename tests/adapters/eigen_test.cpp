// eigen_test.cpp: Eigen's dense types as fields, and as views.
#include "statekit/adapters/eigen.hpp"

#include <any>
#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/statekit.hpp"
#include "support/conversion.hpp"

namespace sk = statekit;
using sk::DType;
using sk::Tensor;
using sk::Value;

namespace {

using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Floats = std::vector<float>;

struct Linear {
  Eigen::MatrixXf weight;
  Eigen::Vector2f bias;
};

struct Window {
  Eigen::Map<Eigen::MatrixXf> samples;
};

/// Each of these passes whatever it is given to a matrix's constructor.
struct Wrapped {
  std::optional<Eigen::VectorXf> bias;
  std::optional<Eigen::Array22f> mask;
  std::tuple<Eigen::MatrixXf> alone;
  std::variant<Eigen::Vector2f> only;
  std::array<std::optional<Eigen::VectorXf>, 2> gates;
};

struct WithArray {
  int sizes[2];  // NOLINT(*-c-arrays)
  std::optional<Eigen::VectorXf> bias;
};

struct Biased : Linear {
  std::optional<Eigen::VectorXf> extra;
  std::optional<std::any> scratch;
};

/// Its state is a temporary, which is gone before the tensors are written.
struct Scale {
  float factor = 0;
};

Tensor grid() { return Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3}); }

Value linear(const Tensor& weight, const Tensor& bias) {
  return Value::dict({{"weight", weight}, {"bias", bias}});
}

}  // namespace

template <>
struct statekit::describe<Biased> {
  using bases = statekit::bases<Linear>;
  static constexpr auto fields = std::tuple{field("extra", &Biased::extra), skip(&Biased::scratch)};
};

template <>
struct statekit::adapt<Scale> {
  static Eigen::MatrixXf get_state(Scale scale) {
    return Eigen::MatrixXf::Constant(2, 2, scale.factor);
  }
  static Scale from_state(const Eigen::MatrixXf& state) { return {state(0, 0)}; }
};

template <class T>
  requires(T::RowsAtCompileTime == 7)
struct statekit::adapt<T> {
  static std::string get_state(const T& /*unused*/) { return "own"; }
};

TEST_CASE("Eigen's types are stored by rows and columns, whatever their storage order") {
  const Linear layer{.weight = Eigen::MatrixXf{{1, 2, 3}, {4, 5, 6}}, .bias = {7, 8}};
  const sk::Bytes bytes = sk::encode(layer);
  const Linear again = sk::decode<Linear>(bytes);
  CHECK(again.weight(0, 2) == 3);
  CHECK(sk::equal(again, layer));
  CHECK_FALSE(sk::equal(again, Linear{layer.weight, {7, 9}}));
  const Value stored = sk::decode<Value>(bytes);
  CHECK(stored.at("weight").as<Tensor>() == grid());
  CHECK(stored.at("bias").as<Tensor>() == Tensor::from<float>({7, 8}));

  CHECK(sk::encode(layer.weight) == sk::encode(grid()));
  CHECK(sk::encode(sk::from_value<Rows>(grid())) == sk::encode(grid()));
  CHECK(sk::from_value<Rows>(grid().transpose(0, 1))(2, 0) == 3);
  CHECK(sk::from_value<Eigen::Array<float, 2, 3>>(grid())(1, 0) == 4);
  CHECK(through_value(Eigen::MatrixXf(0, 3)).cols() == 3);
}

TEST_CASE("A struct may hold Eigen's types in an optional, a tuple or a variant") {
  const Eigen::Vector2f pair(7, 8);
  const Wrapped wrapped{pair, {}, {pair}, pair, {{{}, pair}}};
  const Wrapped again = through_value(wrapped);
  CHECK(sk::equal(again, wrapped));
  CHECK((again.bias == pair && !again.mask && again.gates[1] == pair));
  CHECK((through_value(WithArray{{1, 2}, pair}).bias == pair));
  CHECK((through_value(Biased{{pair, pair}, pair, {}}).extra == pair));
}

TEST_CASE("Eigen's scalars have their dtypes") {
  const auto stored = [](auto scalar) {
    const Eigen::Array<decltype(scalar), 1, Eigen::Dynamic> row{{scalar}};
    CHECK((through_value(row)(0) == scalar));
    return sk::to_value(row).template as<Tensor>();
  };
  CHECK(stored(true) == Tensor::from({true}));
  CHECK(stored(std::int64_t{-3}) == Tensor::from<std::int64_t>({-3}));
  CHECK(stored(std::complex(1.0, 2.0)) == Tensor::from({std::complex(1.0, 2.0)}));
  CHECK(stored(Eigen::half(1.5F)) == Tensor::from({sk::float16(1.5)}));
  CHECK(stored(Eigen::bfloat16(1.5F)) == Tensor::from({sk::bfloat16(1.5)}));

  const unsigned char two = 2;
  CHECK_THAT((misfit<Eigen::Array<bool, 1, Eigen::Dynamic>>(
                 Tensor::borrow(&two, {.shape = {1}, .dtype = DType::Bool}))),
             ContainsSubstring("of 0 or 1"));
}

TEST_CASE("A tensor that an Eigen field cannot hold is an error with its path") {
  const Tensor pair = Tensor::from<float>({7, 8});
  CHECK(sk::from_value<Linear>(linear(grid(), pair.reshape({2, 1}))).bias(1) == 8);
  CHECK(misfit<Linear>(linear(grid(), pair.reshape({1, 2}))) ==
        "bias: expected a tensor of shape (2,), found one of shape (1, 2)");
  CHECK(misfit<Linear>(linear(grid(), grid().reshape({6}))) ==
        "bias: expected a tensor of shape (2,), found one of shape (6,)");
  CHECK(misfit<Linear>(linear(pair, pair)) ==
        "weight: expected a tensor of shape (any, any), found one of shape (2,)");
  CHECK_THAT(misfit<Linear>(linear(grid().to(DType::Float64), pair)),
             StartsWith("weight: expected a tensor of Float32, found one of Float64"));
  CHECK_THAT(misfit<Linear>(linear({}, pair)), StartsWith("weight: expected a tensor with data"));
  CHECK(misfit<Eigen::Matrix<float, 2, Eigen::Dynamic, 0, 2, 2>>(grid()) ==
        "expected a tensor of shape (2, at most 2), found one of shape (2, 3)");
  CHECK_THAT(misfit<Linear>(Value::dict({{"bias", pair}})), StartsWith("missing fields: weight"));
}

TEST_CASE("Many copies of one storage count against the budget") {
  using Vectors = std::vector<Eigen::VectorXf>;
  const Tensor tied = Tensor::zeros({10'000}, DType::Float32);
  const sk::LoadOptions tight{.limits = {.max_bytes = 60'000}};
  CHECK(sk::decode<Vectors>(sk::encode(std::vector(2, tied)), tight).size() == 2);
  const sk::Bytes many = sk::encode(std::vector(5, tied));
  CHECK(sk::decode<std::vector<Tensor>>(many, tight).size() == 5);
  CHECK(sk::decode<Vectors>(many).size() == 5);
  CHECK_THROWS_WITH(sk::decode<Vectors>(many, tight), ContainsSubstring("limits.max_bytes"));
}

TEST_CASE("What is made of an Eigen field outlives it") {
  Linear layer{.weight = Eigen::MatrixXf{{1, 2, 3}, {4, 5, 6}}, .bias = {7, 8}};
  const Value value = sk::to_value(layer);
  layer.weight.setZero();
  CHECK(value.at("weight").as<Tensor>() == grid());

  const auto scales = sk::decode<std::vector<Scale>>(sk::encode(std::vector<Scale>{{1}, {2}}));
  CHECK((scales.at(0).factor == 1 && scales.at(1).factor == 2));
}

TEST_CASE("The state of an Eigen field is a view, which is writable if the memory is") {
  Floats memory{1, 4, 2, 5, 3, 6};
  const Window window{{memory.data(), 2, 3}};
  CHECK(sk::to_value(window).at("samples").as<Tensor>() == grid());
  Tensor state = sk::adapt<Eigen::Map<Eigen::MatrixXf>>::get_state(window.samples);
  state.copy_from(Tensor::zeros({2, 3}, DType::Float32));
  CHECK(memory == Floats(6));
  CHECK(sk::adapt<Eigen::Map<const Rows>>::get_state({memory.data(), 2, 3}).is_read_only());
  CHECK_THROWS_WITH(sk::to_value(Window{{nullptr, 2, 3}}), ContainsSubstring("null pointer"));
}

TEST_CASE("Eigen fields are filled and visited where they are") {
  Floats memory(6);
  Window window{{memory.data(), 2, 3}};
  sk::decode_into(sk::encode(Value::dict({{"samples", grid()}})), window);
  CHECK(memory == Floats{1, 4, 2, 5, 3, 6});
  CHECK_THROWS_WITH(
      sk::decode_into(sk::encode(Value::dict({{"samples", grid().transpose(0, 1)}})), window),
      ContainsSubstring("(2, 3)") && ContainsSubstring("(3, 2)"));

  std::variant<int, Eigen::MatrixXf> choice = Eigen::MatrixXf::Zero(2, 3).eval();
  const float* first = std::get<1>(choice).data();
  sk::decode_into(sk::encode(grid()), choice);
  CHECK((std::get<1>(choice).data() == first && first[1] == 4));

  sk::for_each_tensor(window, [](std::string_view /*name*/, Tensor& tensor) {
    tensor.copy_from(Tensor::zeros(tensor.shape(), tensor.dtype()));
  });
  CHECK(memory == Floats(6));
  const auto halve = [](std::string_view /*name*/, Tensor& tensor) {
    tensor = tensor.to(DType::Float16);
  };
  CHECK_THROWS_WITH(sk::for_each_tensor(window, halve), StartsWith("samples: cannot replace"));
  Linear layer{.weight = Eigen::MatrixXf::Zero(1, 1), .bias = {0, 0}};
  CHECK_THROWS_WITH(sk::for_each_tensor(layer, halve),
                    StartsWith("weight: expected a tensor of Float32"));
}

TEST_CASE("A user's own adapt of an Eigen type wins") {
  CHECK(sk::to_value(Eigen::Matrix<float, 7, 1>::Zero().eval()) == Value("own"));
}

TEST_CASE("Eigen and tensors view each other") {
  Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  const Tensor tensor = sk::as_tensor(matrix.rightCols(2));  // Of shape (2, 2), with no copy.
  sk::as_eigen<Eigen::Matrix2f>(tensor)(1, 0) = 9;
  CHECK(matrix(1, 1) == 9);
  CHECK(tensor.to_vector<float>() == Floats{2, 3, 9, 6});
}

TEST_CASE("as_tensor views whatever has memory, and takes an rvalue over") {
  Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  CHECK(sk::as_tensor(matrix) == grid());
  CHECK(sk::as_tensor(matrix).data_ptr() == matrix.data());
  CHECK(sk::as_tensor(matrix.transpose()) == grid().transpose(0, 1));
  CHECK(sk::as_tensor(matrix.row(1)).to_vector<float>() == Floats{4, 5, 6});
  CHECK(sk::as_tensor(matrix.col(1)).to_vector<float>() == Floats{2, 5});
  CHECK(sk::as_tensor(matrix.diagonal()).to_vector<float>() == Floats{1, 5});
  CHECK(sk::as_tensor(Eigen::Ref<Eigen::MatrixXf>(matrix.topRows(1))) == grid().slice(0, 0, 1));
  CHECK_FALSE(sk::as_tensor(matrix.array()).is_read_only());
  CHECK(sk::as_tensor(std::as_const(matrix)).is_read_only());
  CHECK(sk::as_tensor(std::as_const(matrix).row(0)).is_read_only());

  const float* memory = matrix.data();
  const Tensor owner = sk::as_tensor(std::move(matrix));
  matrix = Eigen::MatrixXf::Zero(2, 3);
  CHECK(owner.data_ptr() == memory);
  CHECK(owner == grid());
  CHECK(sk::as_tensor(Eigen::Vector2f(7, 8)) == Tensor::from<float>({7, 8}));
}

TEST_CASE("as_eigen takes any strides, or those of the Stride that it is given") {
  const Tensor all = grid();
  for (const Tensor& view : {all, all.transpose(0, 1), all.slice(1, 1, 3), all.slice(0, 0, 0),
                             all.view({2, 3}, {-3, -1}, 5), all.view({2, 3}, {0, 1}, 0)}) {
    CHECK(sk::as_tensor(Rows(sk::as_eigen<const Eigen::MatrixXf>(view))) == view);
    CHECK(sk::as_tensor(sk::as_eigen<Rows>(view)) == view);
  }
  CHECK(sk::as_eigen<Eigen::VectorXf>(all.slice(1, 1, 2))(1) == 5);
  CHECK(sk::as_eigen<Eigen::RowVectorXf>(all.view({3}, {2}, 0))(2) == 5);

  CHECK(sk::as_eigen<Rows, Eigen::OuterStride<>>(all.slice(1, 1, 3))(1, 0) == 5);
  CHECK(sk::as_eigen<Rows, Eigen::Stride<0, 0>>(all)(1, 0) == 4);
  CHECK_THROWS_WITH((sk::as_eigen<Rows, Eigen::Stride<0, 0>>(all.slice(1, 1, 3))),
                    ContainsSubstring("row-major Map, found the shape (2, 2) with strides (3, 1)"));
  CHECK_THROWS_AS((sk::as_eigen<Eigen::MatrixXf, Eigen::OuterStride<>>(all)), sk::ConversionError);

  const Tensor frozen = Tensor::borrow(all.data<float>().data(), all.properties());
  CHECK(sk::as_eigen<const Rows>(frozen).data() == all.data_ptr());
  CHECK_THROWS_WITH(sk::as_eigen<Rows>(frozen), ContainsSubstring("read-only"));
}
