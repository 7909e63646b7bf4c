// scope_test.cpp: Variable and Scope.
#include "statekit/runtime/scope.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/golden.hpp"
#include "statekit/binary/files.hpp"
#include "statekit/runtime/param_value.hpp"

namespace sk = statekit;

namespace {

using Names = std::vector<std::string>;

struct Counter {
  int count = 0;
};
using SharedCounter = std::shared_ptr<Counter>;

struct Holder {
  sk::Variable slot;
  SharedCounter counter;
};

struct Hidden;
struct Guarded {
  std::vector<std::optional<std::unique_ptr<std::mutex>>> locks;
};
struct Tree {
  std::vector<Tree> children;
};
struct Fixed {
  const int size;
};

static_assert(sk::detail::Decodable<Tree> && sk::detail::Decodable<Holder>);
static_assert(sk::detail::Encodable<Fixed> && !sk::detail::Decodable<Fixed>);
static_assert(!sk::detail::Encodable<Guarded> && !sk::detail::Encodable<int*>);
static_assert(!sk::detail::Encodable<std::shared_ptr<Hidden>>);
static_assert(!sk::detail::Encodable<std::shared_ptr<void>>);
static_assert(!sk::detail::Encodable<std::variant<char, signed char>>);
static_assert(!sk::detail::Encodable<std::map<int, std::function<void()>>>);

template <class T>
T reloaded(const T& object) {
  return sk::decode<T>(sk::encode(object));
}

/// A Counter as a newer program stores it.
sk::Value newer_counter() { return sk::Value::record("Counter", {{"count", 1}, {"extra", 7}}); }

/// A loaded scope whose variables "a" and "b" share one Counter.
sk::Scope sharing_scope(const sk::Value& counter) {
  const sk::Value shared = sk::Value::ref(counter);
  sk::Scope scope;
  scope.create_var("a")->set(shared);
  scope.create_var("b")->set(sk::Value::list({shared}));
  return reloaded(scope);
}

const SharedCounter& counter_a(const sk::Scope& scope) {
  return scope.get_var("a")->get<SharedCounter>();
}
const SharedCounter& counter_b(const sk::Scope& scope) {
  return scope.get_var("b")->get<std::vector<SharedCounter>>().at(0);
}

}  // namespace

TEST_CASE("A Variable holds one type at a time") {
  sk::Variable variable;
  CHECK(!variable.is_type<int>());
  CHECK_THROWS_AS(variable.get<int>(), sk::NotFoundError);
  CHECK(variable.get_mutable<int>() == 0);
  variable.get_mutable<int>() = 3;
  CHECK((variable.is_type<int>() && !variable.is_type<std::int64_t>()));
  CHECK_THROWS_WITH(variable.get_mutable<double>(),
                    StartsWith("expected float64, found a variable that holds int32"));
  CHECK(variable.get<int>() == 3);
  CHECK(variable.as<double>() == 3);
  CHECK((std::ostringstream() << variable).str() == "Variable(value=3)");
  variable.set("text");
  CHECK(variable.get<std::string>() == "text");
  variable.clear();
  CHECK(variable.empty());
}

TEST_CASE("An empty Variable and one that holds None stay apart") {
  CHECK(reloaded(sk::Variable()).empty());
  for (const sk::Variable& none : {sk::Variable(sk::Value()), sk::Variable(SharedCounter())}) {
    CHECK(none != sk::Variable());
    CHECK(reloaded(reloaded(none)).get<SharedCounter>() == nullptr);
  }
}

TEST_CASE("What cannot be encoded can be held, and says where it is when saved") {
  sk::Scope scope;
  scope.create_var("io")->get_mutable<Guarded>().locks.resize(2);
  scope.create_var("lock")->emplace<std::mutex>();
  CHECK(scope.get_var("io")->get<Guarded>().locks.size() == 2);
  CHECK(sk::repr(*scope.get_var("lock")) == "Variable(value=<opaque mutex>)");
  CHECK_THROWS_AS(sk::encode(scope), sk::EncodeError);
  CHECK_THROWS_WITH(sk::encode(scope), StartsWith("variables.io.value: expected state that can be "
                                                  "stored, found opaque Guarded"));
  const auto again = sk::from_value<sk::Scope>(sk::to_value(scope));
  CHECK(again == scope);
  CHECK(&again.get_var("io")->get<Guarded>() == &scope.get_var("io")->get<Guarded>());
  CHECK_THROWS_AS(sk::Variable(sk::Value(1)).get<Guarded>(), sk::ConversionError);
}

TEST_CASE("A loaded Variable is of every type that is stored as it is") {
  const sk::Variable three = reloaded(sk::Variable(3));
  CHECK(three == sk::Variable(3));
  CHECK((three.is_type<int>() && three.is_type<std::int64_t>() && three.is_type<sk::Value>()));
  CHECK((!three.is_type<double>() && !three.is_type<std::string>() && !three.is_type<Counter>()));
  CHECK(!reloaded(sk::Variable(std::int64_t{1} << 40U)).is_type<int>());
  const sk::Variable ints = reloaded(sk::Variable(std::vector<int>{1}));
  CHECK((ints.is_type<std::vector<int>>() && !ints.is_type<std::vector<double>>()));
  const int& narrow = three.get<int>();
  CHECK(three.get<double>() == 3);
  CHECK(&narrow == &three.get<int>());
}

TEST_CASE("get keeps what a type does not know, and get_mutable commits") {
  sk::Variable variable = reloaded(sk::Variable(newer_counter()));
  const auto& counter = variable.get<Counter>();
  CHECK_THROWS_AS(variable.get_mutable<int>(), sk::ConversionError);
  CHECK(reloaded(variable).as<sk::Value>() == newer_counter());
  variable.get_mutable<Counter>().count = 2;
  CHECK(counter.count == 2);
  CHECK(sk::repr(reloaded(variable)) == "Variable(value=Counter(count=2))");

  const auto strict =
      sk::decode<sk::Variable>(sk::encode(sk::Variable(newer_counter())), {.strict = true});
  CHECK_THROWS_WITH(strict.get<Counter>(), ContainsSubstring("unknown fields: extra"));
}

TEST_CASE("Variables of one load share their objects, however many have committed") {
  const bool lossy = GENERATE(false, true);
  const int committed = GENERATE(0, 1, 2, 3);
  const bool changed = GENERATE(false, true);
  CAPTURE(lossy, committed, changed);
  const sk::Scope scope = sharing_scope(lossy ? newer_counter() : sk::to_value(Counter{1}));
  CHECK_THROWS_AS(scope.get_var("a")->get<std::shared_ptr<int>>(), sk::ConversionError);
  if (committed % 2 == 1) scope.get_var("a")->get_mutable<SharedCounter>();
  if (committed / 2 == 1) scope.get_var("b")->get_mutable<std::vector<SharedCounter>>();
  counter_a(scope)->count += changed ? 1 : 0;

  const sk::Scope again = reloaded(scope);
  if (lossy && !changed && committed == 0) {
    CHECK(again.get_var("a")->as<sk::Value>() == newer_counter());
  }
  CHECK(counter_a(again) == counter_b(again));
  CHECK(counter_b(again)->count == (changed ? 2 : 1));
  CHECK(counter_a(scope) == counter_b(scope));
}

TEST_CASE("A Variable shares an object with a typed field beside it") {
  const auto counter = std::make_shared<Counter>();
  Holder holder = reloaded(Holder{sk::Variable(counter), counter});
  holder.counter->count = 5;
  holder = reloaded(holder);
  CHECK(holder.counter->count == 5);
  CHECK(holder.slot.get<SharedCounter>() == holder.counter);
}

TEST_CASE("A missing Variable counts as lost weights") {
  CHECK_THROWS_WITH(sk::decode<Holder>(sk::encode(sk::Value::dict())),
                    ContainsSubstring("missing fields: slot"));
}

TEST_CASE("Lookups go upward, and only create_local_var shadows") {
  const auto root = std::make_shared<sk::Scope>();
  sk::Scope child(root);
  const auto outer = root->create_var("n");
  CHECK(child.create_var("n") == outer);
  CHECK((child.get_local_var("n") == nullptr && child.get_var("x") == nullptr));
  CHECK(child.find_scope("n") == root);
  const auto inner = child.create_local_var("n");
  CHECK((inner != outer && child.get_var("n") == inner && child.create_local_var("n") == inner));
  CHECK(child.find_scope("n")->get_var("n") == inner);
  CHECK((child.find_scope(outer) == root && root->find_scope(inner) == nullptr));
  CHECK((child.new_scope()->root() == root && root->root() == root));
  CHECK((child.erase("n") && !child.erase("n") && child.get_var("n") == outer));
}

TEST_CASE("Variables are listed, renamed and erased locally") {
  sk::Scope scope;
  for (const char* name : {"gen/w", "gen/b", "disc/w", "tmp.0"}) scope.create_var(name);
  CHECK(scope.local_var_names("gen/") == Names{"gen/b", "gen/w"});

  const auto weight = scope.get_var("gen/w");
  scope.rename("gen/w", "w");
  CHECK((scope.get_var("w") == weight && !scope.has_var("gen/w")));
  CHECK_THROWS_WITH(scope.rename("w", "gen/b"), ContainsSubstring("'gen/b', which is taken"));
  CHECK_THROWS_AS(scope.new_scope()->rename("w", "v"), sk::NotFoundError);

  CHECK(scope.create_temp_var().first == "tmp.1");
  CHECK(scope.erase({"tmp.1", "unknown"}) == 1);
  CHECK(scope.rename("w") == "tmp.2");
  CHECK(scope.erase_except({weight}) == 3);
  CHECK(scope.local_var_names() == Names{"tmp.2"});
}

TEST_CASE("A child keeps its parent alive, also one on the stack") {
  std::shared_ptr<sk::Scope> child;
  std::weak_ptr<sk::Variable> scratch;
  {
    sk::Scope root;
    child = root.new_scope();
    sk::Scope sibling(root);
    scratch = sibling.create_var("scratch");
    root.create_var("n")->set(3);
    CHECK(sibling.parent() == child->parent());
    CHECK_THROWS_WITH(root = std::move(sibling), ContainsSubstring("descends from itself"));
  }
  CHECK(child->get_var("n")->get<int>() == 3);
  CHECK(scratch.expired());
}

TEST_CASE("A long chain of scopes is searched, compared, refused and destroyed") {
  auto scope = std::make_shared<sk::Scope>();
  const std::weak_ptr<sk::Variable> top = scope->create_var("top");
  for (int level = 0; level < 50000; ++level) scope = scope->new_scope();
  CHECK(scope->get_var("top") == top.lock());
  CHECK(!sk::equal(scope, scope->parent()));
  CHECK_THROWS_WITH(sk::encode(*scope), ContainsSubstring("limits.max_depth"));
  scope.reset();
  CHECK(top.expired());
}

TEST_CASE("A Scope is saved with its parents and its ties") {
  const sk::Tensor weight = sk::Tensor::from<float>({1, 2, 3, 4});
  const auto root = std::make_shared<sk::Scope>();
  root->create_var("embedding")->set(weight);
  sk::Scope child(root);
  child.create_var("head")->set(weight.slice(0, 1, 3));
  child.create_var("empty");
  child.create_var("counter")->set(Counter{3});
  sk::testing::check_golden("scope.sk", child);
  sk::testing::check_golden("variable.sk", *child.get_var("counter"));

  const sk::testing::TempDir folder;
  sk::save(folder / "scope.sk", child);
  const auto loaded = sk::load<std::shared_ptr<sk::Scope>>(folder / "scope.sk");
  CHECK(*loaded == sk::load<sk::Scope>(folder / "scope.sk"));
  CHECK(loaded->get_var("head")->get<sk::Tensor>().shares_storage(
      loaded->parent()->get_local_var("embedding")->get<sk::Tensor>()));
  loaded->get_var("counter")->get_mutable<Counter>().count = 4;
  CHECK(*loaded != child);
  CHECK(sk::repr(*sk::Scope().new_scope()) ==
        "Scope(variables={}, parent=Scope(variables={}, parent=None))");
}

TEST_CASE("Siblings come back with one parent, which dies with them") {
  sk::Scope root;
  root.create_var("n")->set(1);
  auto siblings = reloaded(std::vector{root.new_scope(), root.new_scope()});
  CHECK(siblings[0]->parent() == siblings[1]->parent());
  const std::weak_ptr<sk::Scope> parent = siblings[0]->parent();
  siblings.clear();
  CHECK(parent.expired());
}

TEST_CASE("A Scope that holds itself, or None for a variable, is refused") {
  const auto scope = std::make_shared<sk::Scope>();
  scope->create_var("self")->set(scope);
  CHECK_THROWS_WITH(sk::encode(*scope), ContainsSubstring("contains itself"));
  CHECK_THAT(sk::repr(*scope), ContainsSubstring("..."));
  scope->erase("self");
  const sk::Value stored = sk::Value::dict({{"variables", sk::Value::dict({{"w", nullptr}})}});
  CHECK_THROWS_WITH(sk::from_value<sk::Scope>(stored),
                    "variables.w: expected Variable, found None");
}

TEST_CASE("A variable that is read as another type names the type to read it as") {
  const sk::Variable shared(std::make_shared<sk::ParamValue>());
  CHECK_THROWS_WITH(shared.get<sk::ParamValue>(),
                    "expected statekit::ParamValue, found a variable that holds "
                    "std::shared_ptr<statekit::ParamValue>; read it with "
                    "get<std::shared_ptr<statekit::ParamValue>>(), or convert a copy with as<T>()");
  CHECK(*shared.get<std::shared_ptr<statekit::ParamValue>>() == shared.as<sk::ParamValue>());
  CHECK_THROWS_WITH(
      sk::Variable("text").get<std::mutex>(),
      "expected mutex, found a variable that holds str; read it with get<std::string>()");
}
