// bag.cpp: a Property of 1,000 entries beside protobuf, and its lookup beside unordered_map.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "bag.pb.h"
#include "harness.hpp"
#include "protobuf_codec.hpp"
#include "statekit_codec.hpp"

namespace sk = statekit;

namespace {

constexpr int entry_count = 1000;

std::string name_of(int index) { return "model.layer_" + std::to_string(index) + ".option"; }

void fill(sk::Property& bag, bench::proto::Bag& message) {
  std::mt19937 random(1);
  for (int index = 0; index < entry_count; ++index) {
    std::vector<float> reals(16);
    std::vector<std::int64_t> integers(16);
    std::vector<std::string> texts(4);
    for (float& real : reals) real = std::uniform_real_distribution<float>()(random);
    for (std::int64_t& integer : integers) integer = static_cast<std::int64_t>(random() % 100'000);
    for (std::string& text : texts) text = "value " + std::to_string(random());
    const std::string name = name_of(index);
    bench::proto::Entry& entry = *message.add_entries();
    entry.set_name(name);
    entry.set_kind(index % 6);
    switch (index % 6) {
      case 0:
        bag.set_float(name, reals[0]);
        entry.set_real(reals[0]);
        break;
      case 1:
        bag.set_floats(name, reals);
        entry.mutable_reals()->Add(reals.begin(), reals.end());
        break;
      case 2:
        bag.set_int64(name, integers[0]);
        entry.set_integer(integers[0]);
        break;
      case 3:
        bag.set_int64s(name, integers);
        entry.mutable_integers()->Add(integers.begin(), integers.end());
        break;
      case 4:
        bag.set_string(name, texts[0]);
        entry.set_text(texts[0]);
        break;
      default:
        bag.set_strings(name, texts);
        entry.mutable_texts()->Add(texts.begin(), texts.end());
    }
  }
}

/// Each run looks up the next of the floats' names.
void measure_lookup(const sk::Property& bag) {
  std::unordered_map<std::string, float> map;
  std::vector<std::string> names;
  for (int index = 0; index < entry_count; ++index) {
    map[name_of(index)] = index % 6 == 0 ? bag.get_float(name_of(index)) : 0;
    if (index % 6 == 0) names.push_back(name_of(index));
  }
  const auto cycle = [=](const auto& find) {
    return [=, next = std::make_shared<std::size_t>()] {
      if (++*next == names.size()) *next = 0;
      benchmark::DoNotOptimize(find(names[*next]));
    };
  };
  bench::measure("bag/lookup/statekit", 0,
                 cycle([=](const std::string& name) { return bag.get_float(name); }));
  bench::measure("bag/lookup/unordered_map", 0,
                 cycle([=](const std::string& name) { return map.at(name); }));
}

const bool entered = bench::at_start([] {
  sk::Property bag;
  bench::proto::Bag message;
  fill(bag, message);
  bench::measure_codec<bench::StatekitCodec<sk::Property>>("bag", "statekit", bag);
  bench::measure_codec<bench::ProtobufCodec<bench::proto::Bag>>("bag", "protobuf", message);
  measure_lookup(bag);
});

}  // namespace
