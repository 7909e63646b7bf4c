// main.cpp: runs the contestants in paired turns, and counts allocations for them.
//
// Usage: benchmarks [TURNS] [options of Google Benchmark]
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <map>
#include <new>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace {

thread_local std::size_t allocations = 0;

std::vector<void (*)()>& entries() {
  static std::vector<void (*)()> functions;
  return functions;
}

/// The contestants, by "workload/operation".
std::map<std::string, std::vector<std::pair<std::string, bench::Turn>>> contests;

/// Google Benchmark runs them in this order, so the turns that are compared are close in time.
void register_turns(int turns) {
  std::mt19937 order(0);
  for (auto [operation, contestants] : contests) {
    for (int turn = 0; turn < turns; ++turn) {
      std::shuffle(contestants.begin(), contestants.end(), order);
      for (const auto& [name, run] : contestants) benchmark::RegisterBenchmark(name.c_str(), run);
    }
  }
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

bool bench::at_start(void (*function)()) {
  entries().push_back(function);
  return true;
}

void bench::enter(const std::string& name, Turn turn) {
  contests[name.substr(0, name.rfind('/'))].emplace_back(name, std::move(turn));
}

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const auto function : entries()) function();
  register_turns(argc > 1 ? std::stoi(argv[1]) : 1);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
