// statekit.cpp: a file that encodes and decodes `records`. run.py times its compilation.
#include <string>
#include <vector>

#include <statekit/binary/encoding.hpp>

struct Parameter {
  std::string name;
  bool requires_grad = true;
  bool layerwise_parallel = false;
  statekit::TensorProperties properties;
};

std::vector<Parameter> round_trip(const std::vector<Parameter>& rows) {
  return statekit::decode<std::vector<Parameter>>(statekit::encode(rows));
}
