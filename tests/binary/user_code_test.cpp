// user_code_test.cpp: the shortcuts call a user's code no sooner and no more often than is needed.
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "binary/general_walk.hpp"

namespace binary_test {
namespace {

int user_calls = 0;

struct Upgraded {
  int count = 0;
};

struct CountingLess {
  bool operator()(int left, int right) const { return ++user_calls, left < right; }
};

struct CountingHash {
  std::size_t operator()(int key) const { return ++user_calls, static_cast<std::size_t>(key); }
};

struct Handle {
  Handle() = default;
  Handle(const Handle&) = default;
  ~Handle() { ++user_calls; }
  int number = 0;
};

class Series {
 public:
  [[nodiscard]] std::vector<float> values() const { return ++user_calls, values_; }
  void set_values(std::vector<float> values) { values_ = std::move(values); }

 private:
  std::vector<float> values_ = std::vector<float>(10'000);
};

struct Document {
  std::string text;
};

}  // namespace
}  // namespace binary_test

template <>
struct statekit::describe<binary_test::Upgraded> {
  static constexpr int version = 1;
  static void upgrade(Value& /*stored*/, int /*from*/) { ++binary_test::user_calls; }
};

template <>
struct statekit::describe<binary_test::Handle> {
  static constexpr auto fields = std::tuple{field("number", &binary_test::Handle::number)};
};

template <>
struct statekit::describe<binary_test::Series> {
  static constexpr auto fields =
      std::tuple{field("values", &binary_test::Series::values, &binary_test::Series::set_values)};
};

namespace binary_test {
namespace {

static_assert(!detail::fast_path_of<std::map<std::string, std::unordered_set<int>>>.calls_user);
static_assert(detail::fast_path_of<std::variant<int, std::vector<Upgraded>>>.calls_user);

template <class T>
void check_unseen_when_damaged(const Value& state) {
  using Long = std::pair<T, std::string>;
  std::string message = encoded(Value::tuple({state, std::string(40'000, 'a')}));
  user_calls = 0;
  sk::decode<Long>(message);
  CHECK(std::exchange(user_calls, 0) != 0);
  message[30'000] = 'b';
  CHECK_THROWS_WITH(sk::decode<Long>(message), ContainsSubstring("does not match its checksum"));
  CHECK(user_calls == 0);
}

TEST_CASE("No hook, comparison, hash or destructor sees a long message that is damaged") {
  check_unseen_when_damaged<Upgraded>(Value::record("Upgraded", {{"count", 1}}));
  check_unseen_when_damaged<std::map<int, int, CountingLess>>(
      sk::to_value(std::map<int, int>{{1, 2}, {3, 4}}));
  check_unseen_when_damaged<std::unordered_set<int, CountingHash>>(Value::list({1, 2}));
  check_unseen_when_damaged<Handle>(Value::record("Handle", {{"number", 1}}));
}

TEST_CASE("A getter that copies a container is called once") {
  user_calls = 0;
  sk::encode(Series());
  sk::encode(std::vector<Series>(1));
  CHECK(user_calls == 2);
}

TEST_CASE("A long text is left to the general walk, so that it is never copied in vain") {
  const Document document{std::string(300'000, 'a')};
  sk::Bytes buffer;
  detail::WalkContext context(detail::Activity::Encoding, 256);
  CHECK(!detail::Writer(context, buffer).takes_object(document));
  CHECK(!detail::ShortMessage::write(buffer = sk::encode(document),
                                     Document{std::string(2'000, 'a')}, 256));
  written_alike(document);
}

}  // namespace
}  // namespace binary_test
