// loss_test.cpp: C++ sees through what only Python needs, keeps it, and is told of what it loses.
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <variant>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats.hpp"

namespace sk = statekit;
using sk::Tensor;
using sk::Value;
using sk::testing::message_of;

namespace {

enum class GoldenPhase : std::uint8_t { WARMUP };
enum class GoldenColour : std::uint8_t { RED };
struct GoldenRun {
  int step = 0;
};
struct Notes {
  std::shared_ptr<std::map<std::string, Tensor>> model, again;
  std::variant<int, std::map<int, int>> milestones;
  std::map<GoldenPhase, std::optional<GoldenColour>> members;
  GoldenRun run;
  Value hooked, known;
};

std::string golden(const std::string& name) {
  return sk::testing::read_whole(STATEKIT_SOURCE_DIR "/tests/golden/v2/" + name + ".sk");
}

std::string encoded(const Value& value) {
  return std::string(sk::detail::chars_of(sk::encode(value)));
}

}  // namespace

TEST_CASE("A struct reads through notes, from a message and from a Value") {
  const sk::LoadOptions strict{.strict = true};
  for (const Notes& notes : {sk::decode<Notes>(golden("notes"), strict),
                             sk::from_value<Notes>(sk::decode(golden("notes")), strict)}) {
    CHECK(notes.model->at("weight").data<std::int8_t>()[1] == 2);
    CHECK(notes.model == notes.again);
    CHECK(std::get<1>(notes.milestones).at(30) == 2);
    CHECK(notes.members.at(GoldenPhase::WARMUP) == GoldenColour::RED);
    CHECK(notes.run.step == 7);
  }
}

TEST_CASE("A Value is read and compared without its note, and edited with it") {
  const Value whole = sk::decode(golden("notes"));
  CHECK(encoded(whole) == golden("notes"));
  const Value& counter = whole.at("milestones");
  CHECK_FALSE(counter.is_ref());
  CHECK(counter == Value::dict({{30, 2}}));
  CHECK(sk::repr(counter) == "{30: 2}");
  CHECK(whole.at("members").contains(GoldenPhase::WARMUP));

  Value model = whole.at("model");
  model.set("bias", 1);
  CHECK(whole.at("model").size() == 1);
  CHECK(sk::detail::attributes_of(sk::decode(encoded(model)))[0].first == "_metadata");
}

TEST_CASE("A message with notes that is cut or changed never crashes a reader") {
  const std::string whole = golden("notes");
  std::size_t refused = 0;
  const auto structure = sk::detail::load_raw<std::uint32_t>(&whole[12]) - 4;
  for (std::size_t at = 24; at < structure; ++at) {
    for (const char tag : {'\xDE', '\xDC', '\xCB', '\xFF'}) {
      std::string message = whole;
      message[at] = tag;
      sk::detail::store_raw(&message[structure],
                            sk::detail::crc32c(sk::detail::bytes_of(message).first(structure)));
      try {
        const Value value = sk::decode(message);
        CHECK(sk::decode(encoded(value)) == value);
        sk::decode<Notes>(message);
      } catch (const sk::DecodeError&) {
        ++refused;
      }
    }
  }
  CHECK(refused > structure);
}

TEST_CASE("A save tells its handler of every loss at once, and a strict one writes nothing") {
  const Tensor tied = sk::testing::grid_of_six();
  const std::map<std::string, Tensor> state{{"a", tied}, {"b", tied.slice(0, 0, 1)}};
  std::vector<std::string> paths;
  const auto note_paths = [&](const std::vector<sk::SaveLoss>& losses) {
    paths.clear();
    for (const sk::SaveLoss& loss : losses) paths.push_back(loss.path);
  };
  std::stringstream stream;
  const std::string refusal = message_of<sk::EncodeError>(
      [&] { sk::formats::save(stream, state, {.format = "pickle", .strict = true}); });
  CHECK_THAT(refusal, ContainsSubstring("strict"));
  CHECK(stream.str().empty());

  sk::formats::save(stream, state, sk::SaveOptions{.strict = true, .on_loss = note_paths});
  CHECK(paths.empty());
  const Value run = sk::decode(golden("notes")).at("run");
  sk::formats::save(stream, Value::dict({{"run", run}}),
                    {.format = "pickle", .on_loss = note_paths});
  CHECK(paths == std::vector<std::string>{"run"});

  const sk::testing::TempDir folder;
  const Tensor wide = tied.view({4, 3}, {0, 1}, 0);
  CHECK_THROWS_AS(sk::formats::save_npy(folder / "a.npy", wide, {.strict = true}), sk::EncodeError);
  CHECK_FALSE(std::filesystem::exists(folder / "a.npy"));
}

TEST_CASE("The record of a dict's subclass is indexed, flattened and fitted by its keys") {
  const Tensor weight = sk::testing::grid_of_six();
  const Value easy = Value::record("easydict.EasyDict",
                                   {{"__entries__", Value::dict({{"w", weight}})}, {"w", weight}});
  const Value bare =
      Value::record("AttributeDict", {{"__entries__", Value::dict({{"w", weight}})}});
  CHECK(bare.at("w") == weight);
  CHECK(sk::flatten(Value::list({easy, bare})) == Value::dict({{"0.w", weight}, {"1.w", weight}}));
  for (Value edited : {easy, bare}) {
    edited.set("w", 2);
    CHECK(sk::flatten(edited) == Value::dict({{"w", 2}}));
    CHECK((edited.erase("w") && !edited.contains("w")));
  }
  using Weights = std::map<std::string, Tensor>;
  CHECK(sk::formats::detail::content_as<Weights>(easy, {}, 0) == Weights{{"w", weight}});
}

TEST_CASE("Entries that many records share are not spelled out without end") {
  Value entries = Value::dict();
  for (int key = 0; key < 100; ++key) entries.set(key, std::string(20'000, 'x'));
  const Value record = Value::record("R", {{"__entries__", Value::ref(entries)}});
  std::stringstream stream;
  CHECK_THAT(message_of<sk::EncodeError>([&] {
               sk::formats::save(stream, std::vector(4000, record),
                                 {.format = "pickle", .strict = true});
             }),
             ContainsSubstring("very many objects share"));
}
