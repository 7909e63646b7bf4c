// core.cpp: a program that needs only statekit's headers. It prints their version and what it
// loads.
#include <cstdio>

#include "run.hpp"

int main() {
  statekit::save("run.sk", sample_run());
  const auto run = statekit::load<Run>("run.sk");
  std::printf("%d.%d.%d step %d\n", STATEKIT_VERSION_MAJOR, STATEKIT_VERSION_MINOR,
              STATEKIT_VERSION_PATCH, static_cast<int>(run.step));
  return statekit::equal(run, sample_run()) ? 0 : 1;
}
