#include <iostream>

#include <statekit/statekit.hpp>

namespace sk = statekit;

enum class Schedule { Constant, Cosine };
struct Optimizer {  // No macros and no registration.
  double lr = 1e-3;
  std::int64_t step = 0;
  Schedule schedule = Schedule::Constant;
  std::map<std::string, sk::Tensor> moments;
};

int main() {
  Optimizer optimizer{.step = 7, .moments = {{"w", sk::Tensor::zeros({.shape = {2, 3}})}}};
  sk::save("run.sk", optimizer);               // Atomic and checksummed.
  auto again = sk::load<Optimizer>("run.sk");  // Tensors are mapped, not copied.
  std::cout << sk::load("run.sk") << '\n';     // Any file opens without its C++ type.
  return sk::equal(optimizer, again) ? 0 : 1;
}
