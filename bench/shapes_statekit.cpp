// shapes_statekit.cpp: statekit on the workloads of shapes.hpp.
#include <utility>

#include "harness.hpp"
#include "shapes.hpp"
#include "statekit_codec.hpp"

namespace bench {
namespace {

const bool entered = at_start([] {
  for_each_shape([]<class T>(const char* workload, T state) {
    measure_codec<StatekitCodec<T>>(workload, "statekit", std::move(state));
  });
});

}  // namespace
}  // namespace bench
