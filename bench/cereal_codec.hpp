// cereal_codec.hpp: cereal's binary archive as a contestant of `measure_codec`.
#pragma once

#include <cstddef>
#include <sstream>
#include <string_view>
#include <utility>

#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

namespace bench {

template <class T>
class CerealCodec {
 public:
  explicit CerealCodec(T state) : state_(std::move(state)) {}

  std::string_view encode() {
    stream_.seekp(0);
    cereal::BinaryOutputArchive archive(stream_);
    archive(state_);
    return stream_.view();
  }

  /// Reads in place, since filling a string stream would charge cereal for a copy.
  template <class Use>
  static void decode(std::string_view bytes, Use use) {
    struct Buffer : std::streambuf {
      Buffer(char* data, std::size_t size) { setg(data, data, data + size); }
    } buffer(const_cast<char*>(bytes.data()), bytes.size());
    std::istream stream(&buffer);
    cereal::BinaryInputArchive archive(stream);
    T object;
    archive(object);
    use(object);
  }

  [[nodiscard]] bool matches(const T& object) const { return object == state_; }

 private:
  T state_;
  std::ostringstream stream_;
};

}  // namespace bench
