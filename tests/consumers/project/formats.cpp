// formats.cpp: a program that needs the libraries of the other formats.
#include <statekit/formats.hpp>

#include "run.hpp"

static_assert(STATEKIT_HAS_JSON + STATEKIT_HAS_MINIZIP + STATEKIT_HAS_PROTOZERO == 3);

int main() {
  const statekit::Value weights = statekit::Value::dict({{"weight", sample_run().weight}});
  statekit::formats::save("weights.safetensors", weights);
  statekit::formats::save("run.pt", statekit::formats::load("weights.safetensors"));
  return statekit::equal(statekit::formats::load<Run>("run.pt").weight, sample_run().weight) ? 0
                                                                                             : 1;
}
