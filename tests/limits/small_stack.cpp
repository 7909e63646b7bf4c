// small_stack.cpp: the limits that only C++ types reach, with little memory, time and stack.
#include <pthread.h>
#include <sys/resource.h>

#include <cstdint>
#include <cstdio>
#include <set>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "statekit/binary/encoding.hpp"
#include "statekit/value/flatten.hpp"

namespace {

namespace sk = statekit;
using sk::Value;

int failures = 0;

void check(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  ++failures;
}

bool hits(std::string_view limit, sk::detail::Action action) {
  try {
    action();
  } catch (const sk::Error& error) {
    return error.details().hint.ends_with(limit);
  }
  return false;
}

Value nest(int levels) {
  Value value;
  while (levels-- > 0) value = Value::tuple({Value::ref(Value::record("R", {{"a", value}}))});
  return value;
}

void check_deep_values() {
  const Value deep = nest(20'000);
  check(deep == nest(20'000), "a deep Value compares, and is destroyed");
  check(sk::repr(deep).size() < 200, "a deep Value prints");
  check(hits("max_depth", [&] { sk::encode(deep); }), "a deep Value is not encoded");
  check(hits("max_depth", [&] { sk::flatten(deep); }), "a deep Value is not flattened");
  check(hits("max_depth", [&] { Value::set_of({deep}); }), "a deep Value is not hashed");
}

struct Tree {
  std::vector<Tree> children;
};

void check_deep_structs() {
  Tree tree;
  for (int levels = 2; levels < 256; levels += 2) tree = {{tree}};
  const Tree again = sk::decode<Tree>(sk::encode(tree));
  check(sk::equal(tree, again) && !sk::repr(again).empty(), "the deepest struct comes back");
  const sk::Bytes deeper = sk::encode(Tree{{tree}}, {.limits = {.max_depth = 258}});
  check(hits("max_depth", [&] { sk::decode<Tree>(deeper); }), "a deeper struct is refused");
}

struct Sets {
  std::set<Sets> inner;
  bool operator<(const Sets& other) const { return inner.size() < other.inner.size(); }
};

void check_sets_inside_sets() {
  Sets sets;
  for (int levels = 0; levels < 60; ++levels) sets = {{sets}};
  check(sk::equal(sets, sk::decode<Sets>(sk::encode(sets))), "sets inside sets are sorted in time");
}

void check_a_raised_depth() {
  const Value deep = nest(20'000);
  check(hits("larger stack", [&] { sk::encode(deep, {.limits = {.max_depth = 100'000}}); }),
        "a depth that the stack cannot hold is refused");
}

void check_colliding_keys() {
  using Set = std::unordered_set<std::uint64_t>;
  using Map = std::unordered_map<std::uint64_t, bool>;
  const auto keys_apart = [](std::uint64_t distance) {
    std::vector<std::uint64_t> keys(20'000);
    for (std::size_t at = 0; at < keys.size(); ++at) keys[at] = at * distance;
    return keys;
  };
  const auto dict_of = [](const std::vector<std::uint64_t>& keys) {
    Value dict = Value::dict();
    for (const std::uint64_t key : keys) dict.set(key, true);
    return sk::encode(dict);
  };
  const std::vector<std::uint64_t> plain = keys_apart(1);
  const Set set = sk::decode<Set>(sk::encode(plain));
  const Map map = sk::decode<Map>(dict_of(plain));
  check(set.size() == plain.size() && map.size() == plain.size(), "ordinary keys load");
  check(hits("max_bytes", [&] { sk::decode<Set>(sk::encode(keys_apart(set.bucket_count()))); }),
        "keys that fall in one bucket of a set are refused");
  check(hits("max_bytes", [&] { sk::decode<Map>(dict_of(keys_apart(map.bucket_count()))); }),
        "keys that fall in one bucket of a map are refused");
  using Multiset = std::unordered_multiset<std::uint64_t>;
  // Spending the default budget a third time would take too long under an emulator.
  const sk::LoadOptions tight{.limits = {.max_bytes = 1U << 20U}};
  const std::size_t buckets = sk::decode<Multiset>(sk::encode(plain), tight).bucket_count();
  check(hits("max_bytes", [&] { sk::decode<Multiset>(sk::encode(keys_apart(buckets)), tight); }),
        "keys that fall in one bucket of a multiset are refused");
  std::vector<std::uint64_t> repeats(500'000);
  for (std::size_t at = 0; at < repeats.size(); ++at) repeats[at] = at % 2;
  check(sk::decode<Multiset>(sk::encode(repeats)).count(1) == repeats.size() / 2,
        "equal keys are no collision");
  struct WeakHash {
    std::size_t operator()(std::uint64_t key) const { return key % 256; }
  };
  const auto weak =
      sk::decode<std::unordered_set<std::uint64_t, WeakHash>>(sk::encode(plain), tight);
  check(weak.size() == plain.size(), "a user's weak hash is not held against the file");
}

void* run(void* /*unused*/) {
  check_deep_values();
  check_deep_structs();
  check_sets_inside_sets();
  check_a_raised_depth();
  check_colliding_keys();
  return nullptr;
}

}  // namespace

int main() {
  const rlimit memory{1U << 30U, 1U << 30U};
  const rlimit seconds{60, 60};  // This only tells an answer from a blow-up.
  pthread_attr_t attributes;
  pthread_t thread;
  check(::setrlimit(RLIMIT_AS, &memory) == 0 && ::setrlimit(RLIMIT_CPU, &seconds) == 0 &&
            ::pthread_attr_init(&attributes) == 0 &&
            ::pthread_attr_setstacksize(&attributes, 512U << 10U) == 0 &&
            ::pthread_create(&thread, &attributes, &run, nullptr) == 0 &&
            ::pthread_join(thread, nullptr) == 0,
        "the confined thread runs");
  return failures;
}
