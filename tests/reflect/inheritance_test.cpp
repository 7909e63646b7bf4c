// inheritance_test.cpp: the fields of bases, and the members that a `describe` does not list.
#include <memory>
#include <string>
#include <vector>

#include "statekit/binary/encoding.hpp"
#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

// NOLINTBEGIN(*-c-arrays)
struct Body {
  virtual ~Body() = default;
  int id = 0;
  int cache = 0;
};
struct Ball : Body {
  int radius = 1;
};
struct Marble : Ball {
  int color = 2;
};
struct Listing : Body {
  int radius = 1;
};
struct Shadowing : Body {
  int id = 0;
};
struct Recycling : Body {
  int serial = 0;
};
struct Skipping : Body {};
struct Detached : Body {};

class Titled {
 public:
  [[nodiscard]] int title() const { return title_; }
  void set_title(int title) { title_ = title; }

 private:
  int title_ = 0;
};
struct Found : Titled, Body {};
struct Declared : Body, Titled {};

struct Left : virtual Body {};
struct Right : virtual Body {};
struct Diamond : Left, Right {};
struct Twins : Ball, Listing {};

template <class T>
struct Boxed {
  virtual ~Boxed() = default;
  T content{};
};
struct Crate : Boxed<int> {};

struct Weights {
  sk::Tensor weight;
  int rank = 0;
};
struct Tag {};
struct Linear : Weights, Tag {
  int width = 0;
};
struct Built : Weights {
  Built() {}  // NOLINT(*-use-equals-default): it must be no aggregate.
};

struct Node;
struct Edge {
  std::vector<Node> ends;
  char kind[2]{};
};
struct Node : Tag {
  int count = 0;
  std::string label;
  float table[2][100]{};
  std::vector<Edge> edges;
  int scratch = 0;
};

struct Reordered {
  int first = 1;
  int cells[2]{};
};
// NOLINTEND(*-c-arrays)

/// A description that lists nothing.
struct Bare {
  static constexpr auto fields = std::tuple{};
};

}  // namespace

// It comes before that of its base.
template <>
struct statekit::describe<Ball> {
  static constexpr auto fields = std::tuple{field("radius", &Ball::radius)};
};
template <>
struct statekit::describe<Body> {
  static constexpr auto fields = std::tuple{field("id", &Body::id).was("key"), skip(&Body::cache)};
  using subtypes = sk::subtypes<Ball, Marble>;
};
template <>
struct statekit::describe<Marble> {
  static constexpr auto fields = std::tuple{field("color", &Marble::color)};
};
template <>
struct statekit::describe<Listing> {
  static constexpr auto fields =
      std::tuple{field("radius", &Listing::radius), field("number", &Listing::id)};
};
template <>
struct statekit::describe<Shadowing> {
  static constexpr auto fields = std::tuple{field("id", &Shadowing::id)};
};
template <>
struct statekit::describe<Recycling> {
  static constexpr auto fields = std::tuple{field("serial", &Recycling::serial).was("id")};
};
template <>
struct statekit::describe<Skipping> {
  static constexpr auto fields = std::tuple{skip(&Skipping::id)};
};
template <>
struct statekit::describe<Detached> {
  using bases = sk::bases<>;
};
template <>
struct statekit::describe<Titled> {
  static constexpr auto fields = std::tuple{field("title", &Titled::title, &Titled::set_title)};
};
template <>
struct statekit::describe<Found> : Bare {};
template <>
struct statekit::describe<Declared> {
  using bases = sk::bases<Titled, Body>;
};
template <>
struct statekit::describe<Left> : Bare {};
template <>
struct statekit::describe<Right> {
  static constexpr auto fields = describe<Body>::fields;
};
template <>
struct statekit::describe<Diamond> {
  using bases = sk::bases<Left, Right>;
};
template <>
struct statekit::describe<Twins> : Bare {};
template <class T>
struct statekit::describe<Boxed<T>> {
  static constexpr auto fields = std::tuple{field("content", &Boxed<T>::content)};
};
template <>
struct statekit::describe<Crate> : Bare {};
template <>
struct statekit::describe<Linear> {
  static constexpr auto fields = std::tuple{field("width", &Linear::width)};
};
template <>
struct statekit::describe<Built> {
  static constexpr auto fields = std::tuple{field("rank", &Built::rank)};
};
template <>
struct statekit::describe<Edge> {
  static constexpr auto fields = std::tuple{field("kind", &Edge::kind)};
};
template <>
struct statekit::describe<Node> {
  static constexpr auto fields = std::tuple{field("label", &Node::label).was("name"),
                                            field("table", &Node::table), skip(&Node::scratch)};
};
template <>
struct statekit::describe<Reordered> {
  static constexpr auto fields =
      std::tuple{field("cells", &Reordered::cells), field("first", &Reordered::first)};
};

namespace {

template <class T>
std::string stored_names() {
  std::string names;
  for (const std::string_view name : sk::detail::field_names<T>) names.append(name).append(" ");
  return names;
}

}  // namespace

TEST_CASE("a described base's fields are stored, alone and through a pointer") {
  auto marble = std::make_unique<Marble>();
  marble->id = 7;
  CHECK(sk::repr(*marble) == "Marble(id=7, radius=1, color=2)");
  CHECK(!sk::equal(*marble, Marble()));
  const sk::Bytes bytes = sk::encode(*marble);
  CHECK(sk::decode<std::unique_ptr<Body>>(bytes)->id == 7);
  CHECK(sk::encode(std::unique_ptr<Body>(std::move(marble))) == bytes);
  CHECK(Value::dict({{"key", 3}, {"radius", 1}}).as<Ball>().id == 3);
}

TEST_CASE("what a derived class says of a base's member prevails") {
  CHECK(stored_names<Listing>() == "radius number ");
  CHECK(stored_names<Skipping>().empty());
  CHECK(stored_names<Detached>().empty());
}

TEST_CASE("a base's field whose name is taken, or was, gets its class's name too") {
  Shadowing shadowing;
  shadowing.id = 1;
  shadowing.Body::id = 2;
  CHECK(sk::repr(through_value(shadowing)) == "Shadowing(Body_id=2, id=1)");
  CHECK(sk::repr(Value::dict({{"id", 5}}).as<Recycling>()) == "Recycling(Body_id=0, serial=5)");
}

TEST_CASE("several bases come as declared, or else by name") {
  Found found;
  found.set_title(4);
  CHECK(sk::repr(through_value(found)) == "Found(id=0, title=4)");
  CHECK(stored_names<Declared>() == "title id ");
}

TEST_CASE("a diamond stores a virtual base once, and another base for each path") {
  CHECK(stored_names<Diamond>() == "id ");
  Twins twins;
  twins.Ball::id = 5;
  twins.Listing::id = 6;
  CHECK(sk::repr(through_value(twins)) == "Twins(id=5, radius=1, Listing_radius=1, number=6)");
}

TEST_CASE("bases are found that are templates or plain aggregates") {
  CHECK(stored_names<Crate>() == "content ");
  CHECK(stored_names<Linear>() == "weight rank width ");
  CHECK(stored_names<Built>() == "weight rank ");
}

TEST_CASE("data may lack all of a base's fields, but not a part that holds tensors") {
  const Value old = Value::record("Linear", {{"width", 3}});
  CHECK(sk::from_value<Linear>(old, {.strict = true}).width == 3);
  CHECK(sk::decode<Linear>(sk::encode(old), {.strict = true}).width == 3);
  const Value partial = Value::record("Linear", {{"rank", 1}, {"width", 3}});
  CHECK_THAT(misfit<Linear>(partial), StartsWith("missing fields: weight"));
  CHECK_THROWS_WITH(sk::decode<Linear>(sk::encode(partial)), StartsWith("missing fields: weight"));
  CHECK_THAT(misfit<Linear>(Value::record("Linear"), {.strict = true}),
             StartsWith("missing fields: width"));
}

TEST_CASE("an aggregate that has a C array keeps the members that are not listed") {
  CHECK(stored_names<Node>() == "count label table edges ");
  Node node;
  node.count = 3;
  node.edges.push_back({{node}, {'a', 'b'}});
  CHECK(through_value(node).edges.at(0).ends.at(0).count == 3);
  CHECK(stored_names<Reordered>() == "cells first ");
}
