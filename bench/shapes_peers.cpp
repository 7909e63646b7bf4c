// shapes_peers.cpp: the positional codec, protobuf and cereal on the workloads of shapes.hpp.
#include <cstdint>
#include <vector>

#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>

#include "cereal_codec.hpp"
#include "harness.hpp"
#include "positional_codec.hpp"
#include "protobuf_codec.hpp"
#include "shapes.hpp"
#include "shapes.pb.h"

namespace bench {
namespace {

proto::Agents to_message(const std::vector<Agent>& agents) {
  proto::Agents message;
  for (const Agent& agent : agents) {
    proto::Agent& added = *message.add_rows();
    added.set_id(agent.id);
    added.mutable_position()->set_x(agent.position.x);
    added.mutable_position()->set_y(agent.position.y);
    added.mutable_position()->set_z(agent.position.z);
    added.set_mood(static_cast<proto::Mood>(agent.mood));
    if (agent.reward) added.set_reward(*agent.reward);
    added.mutable_items()->Add(agent.items.begin(), agent.items.end());
    for (const auto& [name, count] : agent.counters) (*added.mutable_counters())[name] = count;
  }
  return message;
}

proto::Particles to_message(const std::vector<Particle>& particles) {
  proto::Particles message;
  for (const Particle& particle : particles) {
    proto::Particle& added = *message.add_rows();
    added.set_x(particle.x);
    added.set_y(particle.y);
    added.set_z(particle.z);
    added.set_vx(particle.vx);
    added.set_vy(particle.vy);
    added.set_vz(particle.vz);
    added.set_id(particle.id);
  }
  return message;
}

proto::FloatList to_message(const std::vector<float>& floats) {
  proto::FloatList message;
  message.mutable_values()->Add(floats.begin(), floats.end());
  return message;
}

proto::IdList to_message(const std::vector<std::int32_t>& ids) {
  proto::IdList message;
  message.mutable_values()->Add(ids.begin(), ids.end());
  return message;
}

const bool entered = at_start([] {
  for_each_shape([]<class T>(const char* workload, const T& state) {
    measure_codec<PositionalCodec<T>>(workload, "positional", state);
    measure_codec<ProtobufCodec<decltype(to_message(state))>>(workload, "protobuf",
                                                              to_message(state));
    measure_codec<CerealCodec<T>>(workload, "cereal", state);
  });
});

}  // namespace
}  // namespace bench
