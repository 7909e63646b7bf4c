// shapes.hpp: the data of the `agents`, `particles`, `floats` and `ids` workloads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace bench {

struct Point {
  float x = 0;
  float y = 0;
  float z = 0;

  friend bool operator==(const Point&, const Point&) = default;
};

enum class Mood : std::uint8_t { Idle, Moving, Fighting, Fleeing };

struct Agent {
  std::uint32_t id = 0;
  Point position;
  Mood mood = Mood::Idle;
  std::optional<double> reward;
  std::vector<std::uint16_t> items;
  std::map<std::string, int> counters;

  friend bool operator==(const Agent&, const Agent&) = default;
};

struct Particle {
  float x = 0;
  float y = 0;
  float z = 0;
  float vx = 0;
  float vy = 0;
  float vz = 0;
  std::int32_t id = 0;

  friend bool operator==(const Particle&, const Particle&) = default;
};

template <class Archive>
void serialize(Archive& archive, Point& point) {
  archive(point.x, point.y, point.z);
}

template <class Archive>
void serialize(Archive& archive, Agent& agent) {
  archive(agent.id, agent.position, agent.mood, agent.reward, agent.items, agent.counters);
}

template <class Archive>
void serialize(Archive& archive, Particle& one) {
  archive(one.x, one.y, one.z, one.vx, one.vy, one.vz, one.id);
}

inline float random_float(std::mt19937& random) {
  return static_cast<float>(random() % 2'000'000) / 1000 - 1000;
}

/// All but the ids is random. Half have a reward, and each has 0 to 7 items.
inline std::vector<Agent> many_agents() {
  std::mt19937 random(2);
  std::vector<Agent> agents(10'000);
  std::uint32_t id = 0;
  for (Agent& agent : agents) {
    agent.id = id++;
    agent.position = {random_float(random), random_float(random), random_float(random)};
    agent.mood = static_cast<Mood>(random() % 4);
    if (random() % 2 == 0) agent.reward = static_cast<double>(random()) / 7;
    agent.items.resize(random() % 8);
    for (std::uint16_t& item : agent.items) item = static_cast<std::uint16_t>(random() % 5000);
    for (const char* name : {"gold", "health"})
      agent.counters[name] = static_cast<int>(random() % 1000);
  }
  return agents;
}

/// Their ids count from 0.
inline std::vector<Particle> many_particles() {
  std::mt19937 random(3);
  std::vector<Particle> particles(100'000);
  std::int32_t id = 0;
  for (Particle& one : particles) {
    for (float* part : {&one.x, &one.y, &one.z, &one.vx, &one.vy, &one.vz})
      *part = random_float(random);
    one.id = id++;
  }
  return particles;
}

inline std::vector<float> many_floats() {
  std::mt19937 random(4);
  std::vector<float> floats(1'000'000);
  for (float& number : floats) number = random_float(random);
  return floats;
}

inline std::vector<std::int32_t> many_ids() {
  std::mt19937 random(5);
  std::vector<std::int32_t> ids(1'000'000);
  for (std::int32_t& id : ids) id = static_cast<std::int32_t>(random() % 50'000);
  return ids;
}

/// Calls `measure(name, state)` for each workload.
template <class Measure>
void for_each_shape(const Measure& measure) {
  measure("agents", many_agents());
  measure("particles", many_particles());
  measure("floats", many_floats());
  measure("ids", many_ids());
}

}  // namespace bench
