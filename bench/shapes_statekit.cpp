// shapes_statekit.cpp: statekit on `agents`, `particles`, `floats` and `ids`.
#include <utility>

#include "harness.hpp"
#include "shapes.hpp"
#include "statekit_codec.hpp"

namespace bench {
namespace {

template <class T>
void measure_shape(const char* workload, T state) {
  measure_codec<StatekitCodec<T>>(workload, "statekit", std::move(state));
}

const bool entered = at_start([] {
  measure_shape("agents", many_agents());
  measure_shape("particles", many_particles());
  measure_shape("floats", many_floats());
  measure_shape("ids", many_ids());
});

}  // namespace
}  // namespace bench
