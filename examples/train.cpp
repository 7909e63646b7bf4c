// train.cpp: fits a small network to sin(x) with Adam, and checkpoints the whole run.
//
// Usage: train STEPS OUT.sk [FROM.sk]    Trains until step STEPS, from FROM.sk if it is given.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include <statekit/statekit.hpp>

namespace sk = statekit;

namespace {

// These four declarations are all that saving and loading need.
enum class Schedule { Constant, Cosine };

struct Moments {
  sk::Tensor mean;
  sk::Tensor variance;
};

struct Optimizer {
  double lr = 1e-3;
  std::int64_t step = 0;
  Schedule schedule = Schedule::Constant;
  std::map<std::string, Moments> moments;
};

struct Run {
  std::map<std::string, sk::Tensor> weights;
  Optimizer optimizer;
  std::mt19937 rng;  // NOLINT(*-random-generator-seed): runs must be repeatable.
  double loss = 1;
};

constexpr std::size_t hidden = 16;
constexpr int batch = 16;
constexpr double horizon = 1000;

using Gradients = std::map<std::string, std::vector<float>>;

Run start() {
  Run run;
  run.optimizer = {.lr = 0.02, .schedule = Schedule::Cosine, .moments = {}};
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (const char* name : {"hidden.weight", "hidden.bias", "output.weight"}) {
    sk::Tensor weight = sk::Tensor::zeros({.shape = {hidden}});
    run.optimizer.moments[name] = {weight.clone(), weight.clone()};
    for (float& element : weight.data<float>()) element = uniform(run.rng);
    run.weights[name] = weight;
  }
  return run;
}

/// Of the mean squared error of `sum(output * tanh(weight * x + bias))` on a random batch.
Gradients gradients(Run& run) {
  const auto weight = run.weights.at("hidden.weight").data<float>();
  const auto bias = run.weights.at("hidden.bias").data<float>();
  const auto output = run.weights.at("output.weight").data<float>();
  std::vector<float> of_weight(hidden);
  std::vector<float> of_bias(hidden);
  std::vector<float> of_output(hidden);
  std::vector<float> active(hidden);
  for (int sample = 0; sample < batch; ++sample) {
    const float x = std::uniform_real_distribution<float>(-3, 3)(run.rng);
    float error = -std::sin(x);
    for (std::size_t unit = 0; unit < hidden; ++unit) {
      active[unit] = std::tanh(weight[unit] * x + bias[unit]);
      error += output[unit] * active[unit];
    }
    run.loss += 0.01 * (static_cast<double>(error * error) - run.loss);
    for (std::size_t unit = 0; unit < hidden; ++unit) {
      const float back = 2 * error / batch * output[unit] * (1 - active[unit] * active[unit]);
      of_weight[unit] += back * x;
      of_bias[unit] += back;
      of_output[unit] += 2 * error / batch * active[unit];
    }
  }
  return {{"hidden.weight", of_weight}, {"hidden.bias", of_bias}, {"output.weight", of_output}};
}

void step(Run& run) {
  Optimizer& optimizer = run.optimizer;
  const auto time = static_cast<double>(++optimizer.step);
  double rate = optimizer.lr * std::sqrt(1 - std::pow(0.999, time)) / (1 - std::pow(0.9, time));
  if (optimizer.schedule == Schedule::Cosine)
    rate *= (1 + std::cos(std::numbers::pi * time / horizon)) / 2;
  for (const auto& [name, gradient] : gradients(run)) {
    const auto weight = run.weights.at(name).data<float>();
    const auto mean = optimizer.moments.at(name).mean.data<float>();
    const auto variance = optimizer.moments.at(name).variance.data<float>();
    for (std::size_t at = 0; at < hidden; ++at) {
      mean[at] += 0.1F * (gradient[at] - mean[at]);
      variance[at] += 0.001F * (gradient[at] * gradient[at] - variance[at]);
      weight[at] -= static_cast<float>(rate) * mean[at] / (std::sqrt(variance[at]) + 1e-8F);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: train STEPS OUT.sk [FROM.sk]");
  Run run = argc > 3 ? sk::load<Run>(argv[3]) : start();
  const std::int64_t first = run.optimizer.step;
  while (run.optimizer.step < std::stoll(argv[1])) step(run);
  sk::save(argv[2], run);
  std::cout << "steps " << first << " to " << run.optimizer.step << ", loss " << run.loss << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
