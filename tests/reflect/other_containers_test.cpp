// other_containers_test.cpp: Abseil's and Boost's containers, and classes that only look like one.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>

#include "support/both_ways.hpp"

namespace sk = statekit;
namespace bc = boost::container;
using sk::Value;
using sk::detail::Encodable;

namespace {

struct Row {
  bc::static_vector<int, 2> cells;
};

template <class Element, std::size_t Size, class Base>
class Derived : public Base {
 public:
  using Base::Base;
  void swap(Derived& other) noexcept;
  char tag = 0;
};

/// It has the whole interface of what it wraps.
template <class Element, std::size_t Size, class Inner>
class Wrapper {
 public:
  using value_type = Element;
  using allocator_type = typename Inner::allocator_type;
  using iterator = typename Inner::iterator;
  Wrapper();
  Wrapper(iterator first, iterator last);
  iterator begin();
  iterator end();
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t max_size() const;
  [[nodiscard]] allocator_type get_allocator() const;
  void clear();
  void resize(std::size_t size);
  void erase(iterator first, iterator last);
  void push_back(Element element);
  void emplace_back(Element element);

  Inner inner;
  char tag = 0;
};

template <class Inner>
constexpr bool hides_no_member =
    sk::detail::SequenceShaped<Wrapper<int, 4, Inner>> && !Encodable<Wrapper<int, 4, Inner>> &&
    !Encodable<Derived<int, 4, Inner>>;

static_assert(hides_no_member<std::vector<int>>);
static_assert(hides_no_member<absl::InlinedVector<int, 4>>);
static_assert(hides_no_member<bc::small_vector<int, 4>>);
static_assert(hides_no_member<bc::static_vector<int, 4>>);
static_assert(!Encodable<Derived<int, 4, bc::flat_map<int, int>>>);
static_assert(!Encodable<Derived<int, 4, absl::flat_hash_map<int, int>>>);

template <class Other, class Standard>
void check_stored_as(const Standard& standard) {
  const Other other(standard.begin(), standard.end());
  CHECK(round_trip(other) == sk::repr(standard));
  CHECK(sk::encode(other) == sk::encode(standard));
}

}  // namespace

TEST_CASE("Other libraries' sequences are stored as vectors are") {
  check_stored_as<absl::InlinedVector<int, 2>>(std::vector{1, 2, 3});
  check_stored_as<absl::InlinedVector<std::byte, 17>>(std::vector{std::byte{7}});
  check_stored_as<bc::small_vector<std::string, 2>>(std::vector<std::string>{"a", "b", "c"});
  check_stored_as<bc::small_vector<bool, 2>>(std::vector{true, false});
  check_stored_as<bc::static_vector<double, 2>>(std::vector{0.5, 1.5});
}

TEST_CASE("Too many elements for a fixed capacity are an error") {
  const Value three = Value::list({1, 2, 3});
  const Value rows = Value::list({Value::record("Row", {{"cells", Value::list({1})}}),
                                  Value::record("Row", {{"cells", three}})});
  CHECK(refusal<std::vector<Row>>(rows) == "[1].cells: expected at most 2 elements, found 3");
  CHECK(refusal<boost::circular_buffer<int>>(three) == "expected at most 0 elements, found 3");
  CHECK(refusal<bc::static_vector<std::byte, 2>>(sk::to_value(std::vector<std::byte>(3))) ==
        "expected at most 2 elements, found 3");
}

TEST_CASE("Other libraries' sets and maps are stored as the standard's are") {
  std::map<int, std::string> ordered;
  for (int key = -150; key < 150; ++key) ordered[key] = std::to_string(key);
  const std::unordered_map<int, std::string> unordered(ordered.begin(), ordered.end());
  check_stored_as<bc::flat_map<int, std::string>>(ordered);
  check_stored_as<absl::flat_hash_map<int, std::string>>(unordered);
  check_stored_as<absl::flat_hash_map<int, std::string, std::hash<int>>>(unordered);
  check_stored_as<bc::flat_set<std::string>>(std::set<std::string>{"b", "a", "ab"});
  check_stored_as<absl::flat_hash_set<int>>(std::set{3, 1, 2});
  check_stored_as<bc::flat_multimap<int, int>>(std::multimap<int, int>{{1, 3}, {1, 2}, {0, 9}});
  CHECK(read_as<bc::flat_map<int, int>>(Value::dict({{2, 0}, {"1", 5}})) == "{1: 5, 2: 0}");
  CHECK(refusal<bc::flat_map<int, int>>(Value::dict({{1, 0}, {"1", 5}})) ==
        "expected distinct keys, found one that repeats");
  CHECK(refusal<bc::flat_set<int>>(Value::list({1, 1})) ==
        "expected distinct keys, found one that repeats");
}
