// members.hpp: the members of `Tensor` that its class only declares.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/tensor/tensor.hpp"

#ifndef STATEKIT_DETAIL_TENSOR_MEMORY_MEMBERS_HPP
#define STATEKIT_DETAIL_TENSOR_MEMORY_MEMBERS_HPP

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/tensor/memory/access.hpp"

namespace statekit {

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): all but vector<bool> are moved from.
Tensor Tensor::from(std::vector<T> values, const Shape& shape) {
  const TensorProperties properties{
      .shape = detail::resolve_shape(shape, static_cast<std::int64_t>(values.size())),
      .dtype = dtype_of<T>};
  if constexpr (std::is_same_v<T, bool>) {
    Tensor tensor = detail::allocate_tensor(DType::Bool, properties.shape);
    std::byte* out = tensor.storage_->data;
    for (const bool value : values) *out++ = static_cast<std::byte>(value);
    return tensor;
  } else {
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return borrow(owner->data(), properties, owner);
  }
}

template <class T>
std::span<T> Tensor::span_of() const {
  detail::require_dtype(*this, dtype_of<T>);
  const std::span<std::byte> content = packed_bytes(!std::is_const_v<T>);
  if constexpr (dtype_of<T> == DType::Bool) {
    // Reading any other byte as a `bool` would be undefined behaviour.
    std::byte seen{};
    for (const std::byte value : content) seen |= value;
    if (seen > std::byte{1}) {
      detail::refuse_tensor("expected Bool elements of 0 or 1, found another byte",
                            "to_vector<bool>() reads it as true");
    }
  }
  return {reinterpret_cast<T*>(content.data()), content.size() / sizeof(T)};
}

template <class T>
std::vector<T> Tensor::to_vector() const {
  detail::require_dtype(*this, dtype_of<T>);
  detail::require_host(*this);
  std::vector<T> values;
  values.reserve(static_cast<std::size_t>(numel()));
  detail::for_each_chunk(*this, [&](std::span<const std::byte> chunk) {
    if constexpr (std::is_same_v<T, bool>) {
      for (const std::byte& value : chunk) values.push_back(detail::load_element<bool>(&value));
    } else {
      values.insert(values.end(), reinterpret_cast<const T*>(chunk.data()),
                    reinterpret_cast<const T*>(chunk.data() + chunk.size()));
    }
  });
  return values;
}

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/memory/members.ipp"
#endif

#endif
