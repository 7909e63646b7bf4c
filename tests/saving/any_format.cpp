// any_format.cpp: the one source of these tests that compiles the formats.
#include "saving/any_format.hpp"

#include <cstring>
#include <istream>
#include <ostream>

#include "statekit/formats.hpp"

namespace statekit::testing {

void save_any(const std::filesystem::path& path, const Value& state,
              const formats::WriteOptions& options) {
  formats::save(path, state, options);
}

void save_any(std::ostream& stream, const Value& state, const formats::WriteOptions& options) {
  formats::save(stream, state, options);
}

Value load_any(const std::filesystem::path& path, const LoadOptions& options) {
  return formats::load(path, options);
}

formats::Document load_any(std::istream& stream, const LoadOptions& options) {
  return formats::load_document(stream, options);
}

std::vector<std::string> file_names() {
  std::vector<std::string> names{"m.sk", "m.pkl"};
#if STATEKIT_HAS_JSON
  names.insert(names.end(), {"m.safetensors", "m.safetensors.index.json"});
#endif
#if STATEKIT_HAS_MINIZIP
  names.insert(names.end(), {"m.pt", "m.npz"});
#endif
  return names;
}

Value weights(int version, std::int64_t size) {
  Value all = Value::dict();
  int fill = 3 * version;
  for (const char* name : {"a", "b", "c"}) {
    const Tensor tensor = Tensor::zeros({size}, DType::UInt8);
    std::memset(detail::first_element(tensor), ++fill, tensor.nbytes());
    all.set(name, tensor);
  }
  return all;
}

formats::WriteOptions options_for(const std::string& name, bool durable) {
  formats::WriteOptions options{.durable = durable};
  if (is_index(name)) options.max_shard_size = 1;
  return options;
}

}  // namespace statekit::testing
