// program.cpp: a little of everything, for the toolchains that do not build all the tests.
#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "statekit/formats.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace sk = statekit;

enum Level { Low, High };
static_assert(sk::enum_values<Level>() == std::array{Low, High});

enum class Phase : std::uint8_t { Warm, Cold };
using AliasOfPhase = Phase;
static_assert(sk::enum_names<AliasOfPhase>()[1] == "Cold");

enum class Activation : std::uint8_t { Relu, Gelu };

struct Config {
  int width = 0;
  Activation activation = Activation::Relu;
  std::optional<double> dropout;
  std::variant<int, std::string> seed;
  std::map<int, std::string> labels;
};

struct __attribute__((packed)) Header {
  char kind;
  std::uint16_t shape[2];  // NOLINT(*-c-arrays)
  std::uint32_t size;
};

struct Linear {
  sk::Tensor weight, bias;
};

struct Model {
  std::vector<Linear> layers;
};

struct Run {
  Config config;
  std::shared_ptr<Model> model, best;
};

void require(bool holds, const std::string& what) {
  if (!holds) throw std::logic_error("wrong: " + what);
}

void check_all() {
  const sk::testing::TempDir dir;
  const Config config{
      4, Activation::Gelu, 0.5, "a text that is longer than 16 bytes", {{7, "cat"}}};
  const auto model = std::make_shared<Model>();
  // The second is large enough to be checked on several threads.
  model->layers = {
      {sk::Tensor::from<float>({1, 2, 3, 4}, {2, 2}), sk::Tensor::from<float>({5})},
      {sk::Tensor::zeros({4096, 4096}, sk::DType::BFloat16), sk::Tensor::from<int>({6})}};

  sk::save(dir / "run.sk", Run{config, model, model});
  const auto run = sk::load<Run>(dir / "run.sk");
  require(sk::equal(run.config, config) && sk::equal(*run.model, *model), "the loaded run");
  require(run.model == run.best, "what is shared");
  require(sk::repr(config).starts_with("Config(width=4, activation=Activation.Gelu,"), "the names");

  for (const char* name :
       {"m.pkl", "m.safetensors", "m.index.json", STATEKIT_HAS_MINIZIP ? "m.pt" : "m.sk"}) {
    sk::formats::save(dir / name, *model);
    require(sk::equal(sk::formats::load<Model>(dir / name), *model), name);
  }
  require(sk::equal(sk::formats::from_json<Config>(sk::formats::to_json(config)), config), "JSON");

  Run target{.config = {}, .model = std::make_shared<Model>(), .best = nullptr};
  sk::load_into(dir / "run.sk", target, {.dtype = sk::DType::Float16});
  int halves = 0;
  sk::for_each_tensor(target, [&](std::string_view /*name*/, sk::Tensor& tensor) {
    halves += tensor.dtype() == sk::DType::Float16 ? 1 : 0;
  });
  require(halves == 3 && target.model == target.best, "the restored run");
  const Header header{'h', {2, 3}, 70000};
  require(sk::repr(sk::decode<Header>(sk::encode(header))) ==
              "Header(kind=104, shape=[2, 3], size=70000)",
          "a packed struct");

  sk::Variable variable;
  variable.set(config);
  require(variable.is_type<Config>() && !variable.is_type<Model>(), "a variable's type");
  const auto opaque = sk::Opaque::of(model);
  require(opaque->get<Model>() == model && !opaque->get<Config>(), "an opaque object's type");

  std::string message;
  try {
    sk::formats::from_json<Config>(R"({"width": "wide"})");
  } catch (const sk::ConversionError& error) {
    message = error.what();
  }
  require(message.starts_with("width: expected int32"), "an error");
}

}  // namespace

int main() {
  try {
    check_all();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
