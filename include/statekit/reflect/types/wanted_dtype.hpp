// wanted_dtype.hpp: the type of `LoadOptions::dtype`.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>

namespace statekit {

enum class DType : std::uint8_t;
class Tensor;
class Value;

namespace detail {

class ReadContext;

/// Converts the tensors of one load, so that those which shared a storage still do.
class LoadCaster {
 public:
  virtual ~LoadCaster() = default;
  virtual Tensor cast(const Tensor& tensor, ReadContext& context) = 0;
  virtual Value cast_all(const Value& tree, ReadContext& context) = 0;
};

template <class Type>
class FloatCaster;

/// A `std::optional<DType>` that brings its code along, so that only a file which sets it compiles
/// the casts.
class WantedDType {
 public:
  // NOLINTBEGIN(*-explicit-constructor): it is written as an optional is.
  constexpr WantedDType(std::nullopt_t /*none*/ = std::nullopt) {}
  template <std::same_as<DType> Type>
  constexpr WantedDType(Type dtype) : make_(&FloatCaster<Type>::make), dtype_(dtype) {}
  template <std::same_as<DType> Type>
  constexpr WantedDType(std::optional<Type> dtype)
      : WantedDType(dtype ? WantedDType(*dtype) : WantedDType()) {}
  // NOLINTEND(*-explicit-constructor)

  [[nodiscard]] constexpr bool has_value() const { return make_ != nullptr; }
  constexpr explicit operator bool() const { return has_value(); }
  constexpr DType operator*() const { return dtype_; }

  [[nodiscard]] std::shared_ptr<LoadCaster> make_caster() const { return make_(dtype_); }

 private:
  std::shared_ptr<LoadCaster> (*make_)(DType) = nullptr;
  DType dtype_{};
};

}  // namespace detail

}  // namespace statekit
