// statekit_codec.hpp: statekit as a contestant of `measure_codec`.
#pragma once

#include <string_view>
#include <utility>

#include "statekit/statekit.hpp"

namespace bench {

template <class T>
class StatekitCodec {
 public:
  explicit StatekitCodec(T state) : state_(std::move(state)) {}

  std::string_view encode() {
    statekit::encode_into(buffer_, state_);
    return {reinterpret_cast<const char*>(buffer_.data()), buffer_.size()};
  }

  template <class Use>
  static void decode(std::string_view bytes, Use use) {
    use(statekit::decode<T>(bytes));
  }

  [[nodiscard]] bool matches(const T& object) const { return object == state_; }

 private:
  T state_;
  statekit::Bytes buffer_;
};

}  // namespace bench
