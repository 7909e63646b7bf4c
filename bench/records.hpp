// records.hpp: the data of the `record` and `records` workloads, in no library's types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace bench {

/// `device` and `dtype` are the numbers of statekit's enumerators.
struct Properties {
  std::vector<std::int64_t> shape;
  std::uint8_t device = 0;
  std::uint8_t dtype = 0;
  int device_id = 0;

  friend bool operator==(const Properties&, const Properties&) = default;
};

struct Parameter {
  std::string name;
  bool requires_grad = true;
  bool layerwise_parallel = false;
  Properties properties;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

template <class Archive>
void serialize(Archive& archive, Properties& properties) {
  archive(properties.shape, properties.device, properties.dtype, properties.device_id);
}

template <class Archive>
void serialize(Archive& archive, Parameter& row) {
  archive(row.name, row.requires_grad, row.layerwise_parallel, row.properties);
}

inline Properties one_record() { return {{32, 3, 128, 4096}, 1, 11, 1}; }

struct Workload {
  const char* name;
  std::size_t count;
  bool mixed_ranks;  ///< From 1 to 4 at random, which no branch predictor learns; else all 4.
};

inline constexpr std::array<Workload, 3> record_workloads{
    {{"records", 10'000, false}, {"records mixed", 10'000, true}, {"records x10", 100'000, false}}};

/// Names have about 40 characters. The flags, the dimensions, the device and the dtype are random.
inline std::vector<Parameter> many_records(const Workload& workload) {
  constexpr std::array<std::int64_t, 8> dimensions{1, 3, 32, 64, 128, 4096, 11008, 32000};
  constexpr std::array parts{".self_attn.q_proj.weight", ".self_attn.o_proj.bias",
                             ".mlp.gate_proj.weight", ".input_layernorm.weight"};
  std::mt19937 random(1);
  std::vector<Parameter> rows;
  for (std::size_t index = 0; index < workload.count; ++index) {
    Parameter row;
    row.name = "model.layers." + std::to_string(index) + parts[random() % parts.size()];
    row.requires_grad = random() % 4 != 0;
    row.layerwise_parallel = random() % 4 == 0;
    row.properties.shape.resize(workload.mixed_ranks ? 1 + random() % 4 : 4);
    for (std::int64_t& size : row.properties.shape) size = dimensions[random() % dimensions.size()];
    row.properties.device = static_cast<std::uint8_t>(random() % 2);
    row.properties.dtype = static_cast<std::uint8_t>(9 + random() % 3);
    row.properties.device_id = static_cast<int>(random() % 8);
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace bench
