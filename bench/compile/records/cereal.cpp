// cereal.cpp: the counterpart of statekit.cpp.
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

struct Properties {
  std::vector<std::int64_t> shape;
  std::uint8_t device = 0;
  std::uint8_t dtype = 0;
  int device_id = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shape, device, dtype, device_id);
  }
};

struct Parameter {
  std::string name;
  bool requires_grad = true;
  bool layerwise_parallel = false;
  Properties properties;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, requires_grad, layerwise_parallel, properties);
  }
};

std::vector<Parameter> round_trip(const std::vector<Parameter>& rows) {
  std::stringstream stream;
  cereal::BinaryOutputArchive output(stream);
  output(rows);
  cereal::BinaryInputArchive input(stream);
  std::vector<Parameter> again;
  input(again);
  return again;
}
