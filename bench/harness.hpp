// harness.hpp: enters a contestant under the name "workload/operation/contestant".
//
// To add a workload, write a source file whose functions call `measure` or `measure_codec`, enter
// them with `at_start`, and list the file in meson.build. run.py compares every contestant with the
// one called "statekit".
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <benchmark/benchmark.h>

namespace bench {

/// The calls of `operator new` that this thread has made.
std::size_t allocation_count();

/// Has `main` call `function`. Use it as `const bool entered = at_start(...)`.
bool at_start(void (*function)());

using Turn = std::function<void(benchmark::State&)>;

/// Has `main` run `turn` many times, in rotation with the other contestants at its operation.
void enter(const std::string& name, Turn turn);

/// Times `run`, and reports its allocations and the size of the message that it makes or reads.
template <class Run>
void measure(const std::string& name, std::size_t bytes, const Run& run) {
  enter(name, [=](benchmark::State& state) {
    run();
    const std::size_t before = allocation_count();
    run();
    const std::size_t allocations = allocation_count() - before;
    for ([[maybe_unused]] auto iteration : state) run();
    state.counters["bytes"] = static_cast<double>(bytes);
    state.counters["allocations"] = static_cast<double>(allocations);
  });
}

inline void require(bool holds, const std::string& name) {
  if (!holds) throw std::runtime_error(name + ": what was decoded differs from what was encoded");
}

/// Checks and times both directions of a codec, which holds the state and a buffer to reuse:
///
///   encode()               gives the bytes, as a string_view of that buffer
///   decode(bytes, use)     makes a fresh object, passes it to `use` and destroys it
///   matches(object)        whether the object equals the state
template <class Codec, class... Arguments>
void measure_codec(const std::string& workload, const std::string& contestant,
                   Arguments&&... arguments) {
  const auto codec = std::make_shared<Codec>(std::forward<Arguments>(arguments)...);
  const std::string bytes(codec->encode());
  codec->decode(bytes, [&](const auto& object) {
    require(codec->matches(object), workload + "/" + contestant);
  });
  measure(workload + "/encode/" + contestant, bytes.size(), [=] {
    benchmark::DoNotOptimize(codec->encode());
    benchmark::ClobberMemory();
  });
  measure(workload + "/decode/" + contestant, bytes.size(), [=] {
    codec->decode(bytes, [](const auto& object) { benchmark::DoNotOptimize(&object); });
  });
}

}  // namespace bench
