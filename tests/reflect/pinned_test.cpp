// pinned_test.cpp: types that cannot be moved, as they hold an atomic or a mutex.
#include <array>
#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "statekit/binary/files.hpp"
#include "support/both_ways.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

struct Counters {
  std::atomic<int> hits{0};
  std::atomic<double> rate{0.5};
};

struct Guarded {
  std::string name;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<int> cache{1, 2};
  Counters counters;
};

class Account {
 public:
  [[nodiscard]] bool knows_itself() const { return self_ == this; }

 private:
  friend struct sk::describe<Account>;
  int balance_ = 0;
  std::mutex mutex_;
  const Account* self_ = nullptr;
};

struct Bank {
  std::vector<Account> rows;
  std::list<Account> linked;
  std::map<std::string, Account> named;
  std::optional<Account> spare;
  std::variant<int, Account> either;
  std::shared_ptr<Account> shared;
};

}  // namespace

template <>
struct statekit::describe<Guarded> {
  static constexpr auto fields =
      std::tuple{skip(&Guarded::mutex), skip(&Guarded::changed), skip(&Guarded::cache)};
};

template <>
struct statekit::describe<Account> {
  static constexpr auto fields = std::tuple{field("balance", &Account::balance_),
                                            skip(&Account::mutex_), skip(&Account::self_)};
  static void after_load(Account& account) { account.self_ = &account; }
};

template <>
struct statekit::adapt<std::atomic<short>> {
  static std::string get_state(const std::atomic<short>& number) {
    return std::to_string(number.load());
  }
  static std::atomic<short> from_state(const std::string& text) {
    if (text.empty()) throw std::invalid_argument("no digits");
    return {static_cast<short>(std::stoi(text))};
  }
};

TEST_CASE("An atomic is its content") {
  CHECK(round_trip(std::atomic<int>(3)) == "3");
  CHECK(round_trip(Counters{7, 0.25}) == "Counters(hits=7, rate=0.25)");
  CHECK_FALSE(sk::equal(Counters{7, 0.25}, Counters{8, 0.25}));
  const Value list = Value::list({1, 2});
  CHECK(read_as<std::vector<std::atomic<int>>>(list) == "[1, 2]");
  CHECK(read_as<std::array<std::atomic<int>, 2>>(list) == "[1, 2]");
  CHECK(read_as<std::unique_ptr<std::atomic<bool>>>(true) == "True");
  CHECK(refusal<Counters>(Value::dict({{"hits", 0.5}})) == "hits: expected int32, found float");
}

TEST_CASE("A user's adapter for an atomic wins") {
  using Shorts = std::vector<std::atomic<short>>;
  CHECK(round_trip(std::atomic<short>(12)) == "'12'");
  CHECK(read_as<Shorts>(Value::list({"5"})) == "['5']");
  CHECK(refusal<Shorts>(Value::list({"5", ""})) == "[1]: no digits");
}

TEST_CASE("An aggregate with a skipped mutex is returned") {
  Guarded guarded;
  guarded.name = "a name that is too long to be held inline";
  guarded.counters.hits = 4;
  std::stringstream stream;
  sk::save(stream, guarded);
  auto loaded = sk::load<Guarded>(stream);
  CHECK(sk::equal(loaded, guarded));
  CHECK(loaded.cache == std::vector{1, 2});
  CHECK(std::unique_lock(loaded.mutex, std::try_to_lock).owns_lock());
  CHECK(refusal<Guarded>(Value::dict({{"name", ""}}), {.strict = true}) ==
        "missing fields: counters");
}

TEST_CASE("A class with a skipped mutex is read where it will stay") {
  const Value account = Value::dict({{"balance", 9}});
  const Value stored = Value::dict({{"rows", Value::list({account})},
                                    {"linked", Value::list({account})},
                                    {"named", Value::dict({{"ann", account}})},
                                    {"spare", account},
                                    {"either", account},
                                    {"shared", account}});
  const auto bank = sk::decode<std::unique_ptr<Bank>>(sk::encode(stored));
  for (const Account* read :
       {&bank->rows.at(0), &bank->linked.front(), &bank->named.at("ann"), &bank->spare.value(),
        &std::get<1>(bank->either), bank->shared.get()}) {
    CHECK(sk::repr(*read) == "Account(balance=9)");
    CHECK(read->knows_itself());
  }
  CHECK(misfit<std::map<std::string, Account>>(Value::dict({{"ann", 1}})) ==
        "ann: expected Account, found int");
}
