// detached.hpp: an object's state as a message, with its tensors and bound objects beside it.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/walks_in_place.hpp"
#include "statekit/python/pybind11/instances.hpp"

namespace statekit::python::detail {

/// For `Writer::copy_to_host_with`. It may be called without the GIL.
inline Tensor copy_to_host(const Tensor& tensor) {
  const py::gil_scoped_acquire gil;
  return package().on_host(tensor);
}

/// Bound objects that are held by `shared_ptr` stay outside the message, where `pickle` and
/// `deepcopy` can see that they are the objects that Python holds too.
class DetachedState {
 public:
  /// `write` is given the writer.
  template <class Write>
  explicit DetachedState(Write write) {
    attachments_.stand_in = [](const core::Identity& identity) {
      const BoundClass* bound =
          identity.owner ? package().find_bound_type(*identity.type, nullptr) : nullptr;
      if (bound == nullptr) return Value();
      const void* object = identity.owner.get();
      if (*identity.type != *bound->info->cpp_type) object = bound->trampoline->object_in(object);
      return package().opaque_of(bound->wrap({identity.owner, object}));
    };
    core::WalkContext context(core::Activity::Encoding, Limits().max_depth);
    core::Writer writer(context, message_);
    writer.attach_to(attachments_);
    writer.copy_to_host_with(&copy_to_host);
    write(writer);
    object_count_ = attachments_.values.size();
    writer.finish();
  }

  [[nodiscard]] const Bytes& message() const { return message_; }
  [[nodiscard]] std::span<const Value> attachments() const { return attachments_.values; }
  /// The attachments after these are storages.
  [[nodiscard]] std::size_t object_count() const { return object_count_; }

 private:
  Bytes message_;
  core::Attachments attachments_;
  std::size_t object_count_ = 0;
};

/// A `DetachedState` makes instances for shared objects as it meets them, which may run Python
/// code. With `AsStaticType`, a record is written as a `T` whatever its dynamic type.
template <bool AsStaticType = false, class T>
void write_in_place(core::Writer& writer, const T& object) {
  const core::WalkInPlace walk =
      WalksInPlace::over(object, core::holds<T, core::Holds::shared_pointer> &&
                                     !core::In<T, core::Category::Extension>);
  if constexpr (AsStaticType) {
    core::emit_fields(writer, object, core::FieldIndices<T>());
  } else {
    core::emit(writer, object);
  }
}

/// Calls `read` with a reader of the message.
template <class Read>
auto read_detached(std::span<const std::byte> message, std::span<const Value> attachments,
                   Read read) {
  const core::Input input{message, nullptr, attachments};
  LoadOptions options;
  // Storages are input too, and what repeats them is allowed in proportion.
  if (!attachments.empty()) {
    std::uint64_t size = message.size();
    for (const Value& value : attachments)
      size += value.kind() == Kind::Tensor ? value.as<Tensor>().nbytes() : 0;
    options.limits.max_bytes = core::Budget({}, size).left() + core::RepeatAllowance::by_default;
  }
  core::Reader reader(input, options);
  return reader.read_body([&] {
    auto result = read(reader);
    reader.context().finish();
    return result;
  });
}

template <class T>
concept HoldsOnlyCopyable =
    !core::holds<T, core::Holds::unique_pointer | core::Holds::pinned_element>;

/// Whether a copy constructor copies a `T`. The trait alone is wrong for a vector of `unique_ptr`.
template <class T>
concept Copyable = HoldsOnlyCopyable<T> && std::is_copy_constructible_v<T>;

/// A shallow copy behind a `Pointer` to its exact type: tensors and shared objects stay shared.
template <class Pointer>
Pointer copy_of(const typename Pointer::element_type& original) {
  using T = typename Pointer::element_type;
  if constexpr (!Copyable<T>) {
    const DetachedState state([&](core::Writer& writer) { write_in_place(writer, original); });
    return read_detached(state.message(), state.attachments(),
                         [](core::Reader& reader) { return core::make_pointee<Pointer>(reader); });
  } else if constexpr (core::is_instance_of<Pointer, std::shared_ptr>) {
    return std::make_shared<T>(original);
  } else {
    return std::make_unique<T>(original);
  }
}

/// The classes that `bind` can make.
template <class T>
concept Bindable =
    std::is_class_v<T> && !std::is_same_v<T, Value> && !std::is_same_v<T, Tensor> &&
    !std::is_same_v<T, Shape> &&
    core::In<T, core::Category::Record, core::Category::Adapted, core::Category::Extension>;

}  // namespace statekit::python::detail
