// slots.hpp: where an operator's argument lives, as a C++ value, for the length of a call.
//
// A slot is filled by `read`, which is the shortcut, or else by `take`, from what the signature
// gave. `get<Parameter>()` then needs no GIL.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/detached.hpp"
#include "statekit/python/operators/shortcuts.hpp"

namespace statekit::python::detail {

template <class T>
concept AnyObject = std::is_same_v<T, py::handle> || std::is_same_v<T, py::object>;

template <class T>
inline constexpr bool is_span = false;
template <class Element, std::size_t Extent>
inline constexpr bool is_span<std::span<Element, Extent>> = true;

/// A class that `bind` or `py::class_` may have made a Python class for.
template <class T>
concept InstanceType = std::is_class_v<T> && !std::derived_from<T, py::handle> && !is_span<T> &&
                       (Bindable<T> || core::In<T, core::Category::Unsupported>);

template <class T>
struct PointedAt : std::type_identity<void> {};
template <class T>
struct PointedAt<T*> : std::type_identity<T> {};
template <class T>
struct PointedAt<std::shared_ptr<T>> : std::type_identity<T> {};

template <class T, class Target = std::remove_const_t<typename PointedAt<T>::type>>
concept InstancePointer = std::is_class_v<Target> && InstanceType<Target>;

template <class T>
concept OwnedInstance = std::is_same_v<T, std::unique_ptr<typename T::element_type>> &&
                        InstanceType<typename T::element_type>;

/// For any type that a Value converts to.
template <class T>
class ArgumentSlot {
  static_assert(!std::derived_from<T, py::handle>,
                "statekit: of Python's types, an operator takes only py::handle and py::object");

 public:
  // Not defaulted, here and below, or a tuple of slots would first fill them with zeros.
  ArgumentSlot() noexcept {}

  [[gnu::always_inline]] bool read([[maybe_unused]] PyObject* object,
                                   [[maybe_unused]] const Shortcuts& shortcuts) {
    if constexpr (PlainSequence<T>) {
      return read_plain(object, shortcuts, held_.emplace());
    } else if constexpr (FastScalar<T> || std::is_same_v<T, std::string>) {
      return read_plain(object, shortcuts.alone, held_.emplace());
    } else {
      return false;
    }
  }

  void take(const Value& converted) { held_.emplace(converted.as<T>()); }

  template <class Parameter>
  T&& get() {
    return std::move(*held_);
  }

 private:
  std::optional<T> held_;
};

template <>
class ArgumentSlot<std::string_view> {
 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) {
    return read_plain(object, shortcuts.alone, text_);
  }

  void take(const Value& converted) { text_ = (owner_ = converted).as<std::string_view>(); }

  template <class Parameter>
  std::string_view get() {
    return text_;
  }

 private:
  std::string_view text_;
  Value owner_;
};

template <>
class ArgumentSlot<const char*> {
 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) {
    return read_plain(object, shortcuts.alone, text_) && is_whole();
  }

  void take(const Value& converted) {
    text_ = converted.as<std::string>();
    if (!is_whole())
      throw ConversionError("expected a str that a C string can hold, found a null character");
  }

  template <class Parameter>
  const char* get() {
    return text_.c_str();
  }

 private:
  [[nodiscard]] bool is_whole() const { return text_.find('\0') == std::string::npos; }

  std::string text_;
};

/// A `statekit.Tensor` is lent as it is to a parameter that is a const reference.
template <>
class ArgumentSlot<Tensor> {
 public:
  ArgumentSlot() noexcept {}

  [[gnu::always_inline]] bool read(PyObject* object, const Shortcuts& shortcuts) {
    if (!core::includes(shortcuts.alone, Kind::Tensor)) return false;
    if (!is_tensor_object(object)) return read_array(object);
    tensor_ = &tensor_of(object);
    return true;
  }

  void take(const Value& converted) { tensor_ = &own_.emplace(converted.as<Tensor>()); }

  template <class Parameter>
  decltype(auto) get() {
    if constexpr (std::is_same_v<Parameter, const Tensor&>) {
      return *tensor_;
    } else {
      if (!own_) own_.emplace(*tensor_);
      return static_cast<Parameter&&>(*own_);
    }
  }

 private:
  [[gnu::noinline]] bool read_array(PyObject* object) {
    if (!py::type::handle_of(object).is(if_imported<"numpy", "ndarray">())) return false;
    try {
      tensor_ = &own_.emplace(package().to_tensor(object, false));
      return true;
    } catch (const ConversionError&) {
      return false;
    }
  }

  const Tensor* tensor_ = nullptr;
  std::optional<Tensor> own_;
};

/// For a `Tensor&`. It refuses an array that can only be copied, as writes to it would be lost.
class OutputSlot : public ArgumentSlot<Tensor> {
 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) {
    given_ = object;
    return ArgumentSlot::read(object, shortcuts) && !is_copy();
  }

  void take(const Value& converted) {
    ArgumentSlot::take(converted);
    if (!is_copy()) return;
    throw ConversionError(
        ErrorDetails{.reason = "expected an array to write to, found one that cannot be viewed",
                     .hint = "pass one that is aligned and in the machine's byte order"});
  }

 private:
  /// Two views of an array overlap, and two copies do not. A capsule can be converted only once.
  bool is_copy() {
    if (is_tensor_object(given_) || PyCapsule_CheckExact(given_) || !package().is_array(given_))
      return false;
    const Tensor& tensor = get<const Tensor&>();
    return tensor.numel() != 0 && !tensor.shares_storage(package().to_tensor(given_, false));
  }

  PyObject* given_ = nullptr;
};

template <class T>
class ArgumentSlot<std::optional<T>> {
 public:
  ArgumentSlot() noexcept {}

  [[gnu::always_inline]] bool read(PyObject* object, const Shortcuts& shortcuts) {
    is_none_ = object == Py_None;
    return is_none_ ? core::includes(shortcuts.alone, Kind::None) : inner_.read(object, shortcuts);
  }

  void take(const Value& converted) {
    is_none_ = converted.is_none();
    if (!is_none_) inner_.take(converted);
  }

  template <class Parameter>
  std::optional<T> get() {
    if (is_none_) return std::nullopt;
    return inner_.template get<T>();
  }

 private:
  bool is_none_ = false;
  ArgumentSlot<T> inner_;
};

/// What holds the elements of a span. A shape holds a few integers without allocating.
template <class Element, std::size_t Extent>
using SpanOwner = std::conditional_t<
    Extent != std::dynamic_extent, std::array<Element, Extent == std::dynamic_extent ? 0 : Extent>,
    std::conditional_t<std::is_same_v<Element, std::int64_t>, Shape, std::vector<Element>>>;

template <class Element, std::size_t Extent>
class ArgumentSlot<std::span<Element, Extent>>
    : public ArgumentSlot<SpanOwner<std::remove_const_t<Element>, Extent>> {
  using Owner = SpanOwner<std::remove_const_t<Element>, Extent>;
  static_assert(std::is_const_v<Element>,
                "statekit: Python would not see a change to a span; make its elements const");
  static_assert(!std::is_same_v<Owner, std::vector<bool>>,
                "statekit: take bools as a std::vector<bool>, or a std::array");

 public:
  ArgumentSlot() noexcept {}

  template <class Parameter>
  std::span<Element, Extent> get() {
    const Owner& owner = ArgumentSlot<Owner>::template get<Owner>();
    return std::span<Element, Extent>(owner.data(), owner.size());
  }
};

/// The argument itself. Its parameter's type is `Any`, so `read` always succeeds.
template <AnyObject T>
class ArgumentSlot<T> {
 public:
  bool read(PyObject* object, const Shortcuts& /*shortcuts*/) {
    object_ = py::reinterpret_borrow<py::object>(object);
    return true;
  }

  void take(const Value& /*converted*/) {}

  template <class Parameter>
  const py::object& get() {
    return object_;
  }

 private:
  py::object object_;
};

template <class T>
[[noreturn, gnu::cold, gnu::noinline]] void refuse_as_instance(const Value& found) {
  throw ConversionError(core::concat("expected an instance of ", core::type_name<T>, ", found ",
                                     core::ArgumentSource<Value>::describe(found)));
}

/// The very object in an instance. A frozen copy is given only to a pointer to const.
template <InstancePointer Pointer>
class ArgumentSlot<Pointer> {
  using Target = typename PointedAt<Pointer>::type;

 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) {
    if (object == Py_None) return core::includes(shortcuts.alone, Kind::None);
    if (!shortcuts.is_any) return false;
    if (!is_instance(object, find_class<std::remove_const_t<Target>>())) return read_handle(object);
    const BoundClass* bound = find_bound<std::remove_const_t<Target>>();
    if (bound != nullptr && bound->info->casts_blanks && bound->info->is_blank(object))
      refuse_blank();
    is_frozen_ = !std::is_const_v<Target> && Frozen::is_on(object);
    if (!is_frozen_) pointer_ = py::handle(object).cast<Pointer>();
    return !is_frozen_;
  }

  void take(const Value& converted) {
    if (!is_frozen_) refuse_as_instance<std::remove_const_t<Target>>(converted);
    throw ConversionError(
        ErrorDetails{.reason = "expected an object that may be changed, found a frozen copy",
                     .hint = "pass a copy.copy of it, and assign that"});
  }

  template <class Parameter>
  Pointer&& get() {
    return std::move(pointer_);
  }

 private:
  /// An element of a live container is lent, but never shared.
  bool read_handle([[maybe_unused]] PyObject* object) {
    if constexpr (std::is_pointer_v<Pointer>) {
      if (const BoundClass* bound = find_bound<std::remove_const_t<Target>>())
        pointer_ =
            static_cast<Pointer>(package().address_of_element(object, *bound->info, keeper_));
    }
    return pointer_ != nullptr;
  }

  Pointer pointer_{};
  py::object keeper_;
  bool is_frozen_ = false;
};

/// For a parameter that is a `T&`, and for the object of a method.
template <class T>
class ReferenceSlot : public ArgumentSlot<T*> {
 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) {
    return object != Py_None && ArgumentSlot<T*>::read(object, shortcuts);
  }

  template <class Parameter>
  T& get() {
    return *ArgumentSlot<T*>::template get<T*>();
  }
};

/// The object in an instance, or else one that is made from other data, such as a dict.
template <InstanceType T>
class ArgumentSlot<T> {
  static constexpr bool is_made = core::Decodable<T> && std::is_move_constructible_v<T>;

 public:
  bool read(PyObject* object, const Shortcuts& shortcuts) { return lent_.read(object, shortcuts); }

  void take(const Value& converted) {
    if constexpr (is_made) {
      made_.emplace(converted.as<T>());
    } else {
      lent_.take(converted);
    }
  }

  template <class Parameter>
  decltype(auto) get() {
    if constexpr (!std::is_lvalue_reference_v<Parameter>) {
      return T(get<const T&>());
    } else if constexpr (is_made) {
      return made_ ? std::as_const(*made_) : lent_.template get<Parameter>();
    } else {
      return lent_.template get<Parameter>();
    }
  }

 private:
  ReferenceSlot<const T> lent_;
  std::optional<std::conditional_t<is_made, T, bool>> made_;
};

template <class Parameter>
struct SlotFor : std::type_identity<ArgumentSlot<std::remove_cvref_t<Parameter>>> {};

template <>
struct SlotFor<Tensor&> : std::type_identity<OutputSlot> {};

template <class T>
  requires(!std::is_const_v<T>)
struct SlotFor<T&> : std::type_identity<ReferenceSlot<T>> {
  static_assert(InstanceType<T>,
                "statekit: Python would not see a change to this parameter; take it by value or by "
                "const reference");
};

template <class Parameter>
using slot_t = typename SlotFor<Parameter>::type;

}  // namespace statekit::python::detail
