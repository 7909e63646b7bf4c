// hooks_test.cpp: who offers each optional hook. A misspelt one would only make a walk slower.
#include <vector>

#include "statekit/statekit.hpp"
#include "support/catch.hpp"

namespace {

using namespace statekit;          // NOLINT(*-using-namespace)
using namespace statekit::detail;  // NOLINT(*-using-namespace)

struct Row {
  int step = 0;
};

struct Mute : Sink<Mute> {
  void none() {}
};

TEST_CASE("Sinks and sources are told from other classes") {
  STATIC_REQUIRE(IsSink<Writer> && IsSink<ValueBuilder> && IsSink<Printer> && IsSink<AnySink>);
  STATIC_REQUIRE(IsSource<Reader> && IsSource<ValueSource>);
  STATIC_REQUIRE_FALSE(IsSink<Mute> || IsSink<Reader> || IsSource<Writer>);
}

TEST_CASE("The fast paths are found") {
  STATIC_REQUIRE(TakesObject<Writer, const Row> && TakesLeading<Writer, std::vector<Row>>);
  STATIC_REQUIRE(CountsLoadedSize<Writer> && ClosesByType<Writer, Row>);
  STATIC_REQUIRE(TakesObject<Writer, const std::vector<Row>>);
  STATIC_REQUIRE(AppendsLeading<Reader, std::vector<Row>>);
  STATIC_REQUIRE(HasShortcutFor<Writer, const Row> && HasShortcutFor<Reader, Row>);
  STATIC_REQUIRE(TakesObject<Reader, Row> && RemembersMembers<Reader, DType>);
  STATIC_REQUIRE(CopiesNumbers<Reader> && KnowsFieldOrder<Reader>);
  STATIC_REQUIRE(BuildsValues<Reader, ValueBuilder>);
  STATIC_REQUIRE(DeclaresDepth<Shape> && KeepsMarkers<Value> && NamesItsKeys<Value>);
  STATIC_REQUIRE_FALSE(TakesObject<ValueBuilder, const Row> || HasExtension<Row>);
}

}  // namespace
