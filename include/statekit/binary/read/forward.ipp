// forward.ipp: the compiled part of forward.hpp.
#pragma once

#include "statekit/binary/read/forward.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::string name_stored_key(const void* subject, std::size_t index) {
  const std::string_view key = *static_cast<const std::string_view*>(subject);
  const unsigned tag = static_cast<std::uint8_t>(key[0]);
  if (tag < wire::small_limit) return concat("[", tag, "]");
  if (tag == wire::Str) {
    std::uint64_t size = 0;
    read_varint(key.data() + 1, key.data() + key.size(), size);
    return name_in_path(key.substr(key.size() - size));
  }
  if (wire::kinds[tag] == Kind::Str) return name_in_path(key.substr(1));
  if (wire::kinds[tag] != Kind::Int || tag == wire::WideInt) return concat("[entry ", index, "]");
  return concat("[", to_text(unpack_integer(key.data() + 1, tag - wire::Number)), "]");
}

STATEKIT_FUNC bool Reader::skip() {
  const std::size_t tensors = tensor_count_;
  Discard discard(context_);
  forward(discard);
  return tensor_count_ != tensors;
}

}  // namespace statekit::detail
