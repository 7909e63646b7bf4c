// foreign.hpp: the three kinds of Value that live only in memory.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "statekit/core/base/type_id.hpp"
#include "statekit/reflect/types/type_name.hpp"

namespace statekit {

class Value;

/// An object that statekit carries without looking inside. Two are equal if they are one object.
class Opaque {
 public:
  /// Wraps `object`, and keeps it alive. A `Value` can be made from the result.
  template <class T>
  static std::shared_ptr<const Opaque> of(std::shared_ptr<T> object);

  Opaque() = default;
  Opaque(const Opaque&) = delete;
  Opaque& operator=(const Opaque&) = delete;
  virtual ~Opaque() = default;

  /// The name of the object's type.
  [[nodiscard]] virtual std::string_view type_name() const = 0;
  /// The object's address, which is its identity.
  [[nodiscard]] virtual const void* address() const = 0;
  /// The object as that type, or null if it is not one.
  [[nodiscard]] virtual std::shared_ptr<void> cast(const std::type_info& type) const = 0;

  /// The object as a `T`, or null if it is not one.
  template <class T>
  [[nodiscard]] std::shared_ptr<T> get() const {
    return std::static_pointer_cast<T>(cast(detail::type_id<T>()));
  }
};

/// Something that C++ can call with Values. See `make_function` and `call`.
class Function {
 public:
  Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  virtual ~Function() = default;

  /// The name under which it is printed.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Runs it. `keywords` is a dict with str keys, or None.
  [[nodiscard]] virtual Value call(std::span<const Value> arguments,
                                   const Value& keywords) const = 0;
  /// The function that takes this one's inputs, its output and the output's gradient, and gives the
  /// inputs' gradients; null if there is none.
  [[nodiscard]] virtual std::shared_ptr<const Function> backward() const { return nullptr; }
};

/// A Value that is still being computed. See `make_deferred` and `wait`.
class Deferred {
 public:
  Deferred() = default;
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  virtual ~Deferred() = default;

  /// Whether `wait` would not block.
  [[nodiscard]] virtual bool ready() const = 0;
  /// Blocks until there is a result, or throws the producer's error. Any thread may call it.
  [[nodiscard]] virtual Value wait() const = 0;
};

namespace detail {

/// A C++ object of a known type.
class OpaqueObject final : public Opaque {
 public:
  /// `type` and `name` have static storage.
  OpaqueObject(std::shared_ptr<void> object, const std::type_info& type, std::string_view name)
      : object_(std::move(object)), type_(type), name_(name) {}

  [[nodiscard]] std::string_view type_name() const override { return name_; }
  [[nodiscard]] const void* address() const override { return object_.get(); }
  [[nodiscard]] std::shared_ptr<void> cast(const std::type_info& type) const override {
    return type == type_ ? object_ : nullptr;
  }

 private:
  std::shared_ptr<void> object_;
  const std::type_info& type_;
  std::string_view name_;
};

}  // namespace detail

template <class T>
std::shared_ptr<const Opaque> Opaque::of(std::shared_ptr<T> object) {
  static_assert(!std::is_const_v<T>, "statekit: an opaque value hands its object out mutably");
  return std::make_shared<detail::OpaqueObject>(std::move(object), detail::type_id<T>(),
                                                detail::type_name<T>);
}

}  // namespace statekit
