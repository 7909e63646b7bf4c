// run.hpp: the state that each consumer saves and loads.
#pragma once

#include <cstdint>
#include <vector>

#include <statekit/statekit.hpp>

struct Run {
  std::int64_t step = 0;
  statekit::Tensor weight;
};

inline Run sample_run() {
  return {.step = 7, .weight = statekit::Tensor::from(std::vector<float>{1, 2, 3}, {3})};
}
