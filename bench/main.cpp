// main.cpp: runs all benchmarks, and counts allocations for them.
#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

#include "harness.hpp"

namespace {

thread_local std::size_t allocations = 0;

std::vector<void (*)()>& entries() {
  static std::vector<void (*)()> functions;
  return functions;
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  void* memory = std::malloc(size == 0 ? 1 : size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

std::size_t bench::allocation_count() { return allocations; }

bool bench::at_start(void (*enter)()) {
  entries().push_back(enter);
  return true;
}

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const auto enter : entries()) enter();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
