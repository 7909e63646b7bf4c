// libtorch_probe.cpp: the adapter for libtorch. test_libtorch.py builds this, and runs each step.
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <exception>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "statekit/adapters/torch.hpp"
#include "statekit/formats.hpp"
#include "statekit/tensor/dlpack.hpp"

namespace sk = statekit;

namespace {

#define EXPECT(...) ((__VA_ARGS__) ? void() : throw std::logic_error("false: " #__VA_ARGS__))
#define EXPECT_REFUSAL(call, text) EXPECT(refusal([&] { call; }).find(text) != std::string::npos)

template <class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const sk::ConversionError& error) {
    return error.what();
  }
  return "";
}

/// As `Net` in test_libtorch.py.
struct Net : torch::nn::Module {
  torch::nn::Conv2d conv = register_module("conv", torch::nn::Conv2d(2, 3, 2));
  torch::nn::BatchNorm2d norm = register_module("norm", torch::nn::BatchNorm2d(3));
  torch::nn::Linear head =
      register_module("head", torch::nn::Linear(torch::nn::LinearOptions(3, 3).bias(false)));
  at::Tensor tied = register_parameter("tied", head->weight);

  at::Tensor forward(const at::Tensor& input) {
    return head(norm(conv(input)).mean({2, 3})).matmul(tied);
  }
};

struct Batch {
  at::Tensor input;
  std::vector<at::Tensor> others;
};

at::Tensor grid() { return at::arange(6, at::kFloat).reshape({2, 3}); }

/// Loads Python's weights, takes a step of training, and saves them for Python.
void train() {
  const auto net = std::make_shared<Net>();
  const void* memory = net->tied.data_ptr();
  sk::load_state_dict(*net, sk::formats::load("from_python.pt"));
  EXPECT(net->head->weight.data_ptr() == memory && net->tied.requires_grad());
  net->forward(sk::formats::load<Batch>("batch.pt").input).square().sum().backward();
  for (const at::Tensor& parameter : net->parameters()) {
    parameter.detach().sub_(parameter.grad() / 8);
    parameter.grad().zero_();  // A tied one comes twice.
  }
  sk::formats::save("from_cpp.pt", sk::state_dict(*net));
}

/// Prints why Python's weights are refused.
void refuse(const sk::LoadOptions& options) {
  Net net;
  const sk::Bytes before = sk::encode(sk::state_dict(net));
  const std::string reason =
      refusal([&] { sk::load_state_dict(net, sk::formats::load("from_python.pt"), options); });
  EXPECT(reason.empty() == (sk::encode(sk::state_dict(net)) != before));
  std::cout << reason;
}

void fields() {
  sk::formats::save("again.pt",
                    sk::decode<Batch>(sk::encode(sk::formats::load<Batch>("batch.pt"))));
}

void views() {
  const at::Tensor source = grid();
  const sk::Tensor view = sk::as_tensor(source.t());  // Of shape (3, 2), with no copy.
  sk::as_torch(view).mul_(2);
  EXPECT(source.equal(grid() * 2));
  EXPECT(view.data_ptr() == source.data_ptr() && view.strides() == sk::Shape{1, 3});
  EXPECT(sk::adapt<at::Tensor>::get_state(source).data<float>().data() == source.data_ptr());
  EXPECT(!sk::as_tensor(at::Tensor()).defined() && !sk::as_torch(sk::Tensor()).defined());

  Net net;
  const sk::Tensor weight = sk::as_tensor(net.tied);
  const sk::Tensor before = weight.clone();
  net.to(at::kDouble);
  EXPECT(weight == before && weight.dtype() == sk::DType::Float32);

  const sk::Tensor frozen = sk::Tensor::borrow(before.data<float>().data(), before.properties());
  sk::as_torch(frozen).zero_();
  EXPECT(weight == before);
  EXPECT(sk::as_torch(sk::as_tensor(grid()).view({6}, {-1}, 5)).equal(grid().flatten().flip(0)));

  const at::Tensor conjugate = at::complex(grid(), grid()).conj();
  EXPECT(sk::as_torch(sk::as_tensor(conjugate)).equal(at::complex(grid(), -grid())));
  EXPECT(sk::as_torch(sk::as_tensor(at::imag(conjugate))).equal(-grid()));
  EXPECT(sk::as_tensor(conjugate).is_read_only());
}

void dlpack() {
  const at::Tensor source = grid().t();
  const sk::Tensor tensor = sk::from_dlpack(at::toDLPackVersioned(source));
  const at::Tensor back = at::fromDLPackVersioned(sk::to_dlpack<DLManagedTensorVersioned>(tensor));
  EXPECT(back.data_ptr() == source.data_ptr() && back.equal(source));
  EXPECT(at::fromDLPack(sk::to_dlpack<DLManagedTensor>(tensor)).equal(source));

  const float constant = 1;
  auto* managed = sk::to_dlpack<DLManagedTensorVersioned>(sk::Tensor::borrow(&constant, {}));
  EXPECT(managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY && managed->version.major == 1);
  EXPECT(sk::from_dlpack(managed).is_read_only());
}

void refusals() {
  EXPECT_REFUSAL(sk::as_tensor(grid().to_sparse()), "expected a dense torch tensor");
  EXPECT_REFUSAL(sk::as_tensor(grid().to(at::kMeta)), "meta device");
  EXPECT_REFUSAL(sk::as_tensor(at::empty({1}, at::kBits8)), "expected");
  const at::Tensor shrunk = grid();
  shrunk.storage().set_nbytes(8);
  EXPECT_REFUSAL(sk::as_tensor(shrunk), "expected a storage of 24 bytes, found 8");
  EXPECT_REFUSAL(sk::from_value<Batch>(sk::Value::dict()), "missing fields: input");

  Net net;
  const sk::Value state = sk::state_dict(net);
  net.norm->running_mean.set_data(at::zeros({1}).expand({3}));
  EXPECT_REFUSAL(sk::load_state_dict(net, state), "norm.running_mean: expected a tensor whose");
  net.register_buffer("lazy", grid().to(at::kMeta));
  EXPECT_REFUSAL(sk::state_dict(net), "lazy: expected a tensor with data");
}

/// The state may be nested, and may view the module itself.
void own_state() {
  torch::nn::Module outer;
  const auto linear = outer.register_module("linear", torch::nn::Linear(2, 2));
  const at::Tensor weight = linear->weight.clone();
  const at::Tensor bias = linear->bias.clone();
  const sk::Value inner = sk::Value::dict(
      {{"weight", sk::as_tensor(linear->weight.t())}, {"bias", sk::as_tensor(linear->bias)}});
  sk::load_state_dict(outer, sk::Value::dict({{"linear", inner}}));
  EXPECT(linear->weight.equal(weight.t()) && linear->bias.equal(bias));
}

}  // namespace

int main(int /*count*/, char** arguments) try {
  const std::map<std::string, void (*)()> steps{
      {"train", train},
      {"refuse", [] { refuse({}); }},
      {"allow", [] { refuse({.allow_missing_tensors = true, .allow_unknown_tensors = true}); }},
      {"strict", [] { refuse({.strict = true}); }},
      {"fields", fields},
      {"views", views},
      {"dlpack", dlpack},
      {"refusals", refusals},
      {"own_state", own_state}};
  steps.at(arguments[1])();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
