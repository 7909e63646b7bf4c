// program.cpp: a little of everything, for the toolchains that do not build all the tests.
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

enum class Activation : std::uint8_t { Relu, Gelu };

struct Config {
  int width = 0;
  Activation activation = Activation::Relu;
  std::optional<double> dropout;
  std::variant<int, std::string> seed;
  std::map<int, std::string> labels;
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
