// variable_objects.hpp: a Variable's content as a Python object whose changes are never lost.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "host/host_conversion.hpp"
#include "objects/held_objects.hpp"
#include "objects/object_builder.hpp"
#include "objects/object_emitter.hpp"
#include "statekit/runtime/variable.hpp"

namespace statekit::python::detail {

/// Keeps instances of bound classes as they are, so that C++ and Python share them.
inline WalkOptions live_walk() {
  const auto keep_bound = [](py::handle object) -> std::optional<Value> {
    if (Descriptions().of(object.ptr()).bound == nullptr) return std::nullopt;
    return opaque_of(object);
  };
  return {.opaque = true, .intercept = keep_bound};
}

/// The `ErasedEmit` for what `keep_alive` gave.
inline void emit_python_object(core::AnySink& sink, const std::shared_ptr<void>& object) {
  const py::gil_scoped_acquire gil;
  const WalkOptions options = live_walk();
  ObjectEmitter(sink, options).walk(kept_object(object));
}

/// A container or a record that Python may edit while a variable holds it.
class LiveObject final : public Opaque, public HoldsObject {
 public:
  explicit LiveObject(const py::object& object)
      : HoldsObject(object),
        type_name_(Py_TYPE(object.ptr())->tp_name),
        state_(std::make_shared<core::LiveState>(
            core::LiveState{&emit_python_object, keep_alive(object)})) {}

  [[nodiscard]] std::string_view type_name() const override { return type_name_; }
  [[nodiscard]] const void* address() const override { return object().ptr(); }
  [[nodiscard]] std::shared_ptr<void> cast(const std::type_info& type) const override {
    return type == typeid(core::LiveState) ? state_ : nullptr;
  }

 private:
  std::string type_name_;
  std::shared_ptr<core::LiveState> state_;
};

/// Makes the Python object for a loaded Value, sharing objects with the other variables of its
/// load. Python code may give up the GIL, so none runs under the load's lock: bound classes are
/// read into a table of this builder's own, which borrows from the load's and is then added to it.
class LoadedBuilder {
 public:
  LoadedBuilder(core::ReadContext& context, const BuildOptions& options, core::SharedObjects& load)
      : objects_(context, options), load_(load), own_(*context.shared_objects()) {
    objects_.offer_refs_to([this](const Value& ref) { return takes_ref(ref); });
  }

  py::object build(const Value& value) {
    Borrower borrower(objects_.context(), *this);
    core::emit_value(borrower, value);
    core::emit_value(objects_, value);
    for (const std::size_t id : own_.history) publish(own_.made.identity(id), own_.made[id]);
    return objects_.take();
  }

 private:
  bool takes_ref(const Value& value) {
    const auto& token = core::ValueAccess::node<core::RefNode>(value).token;
    if (const std::shared_ptr<void> known =
            publish({token.get(), &typeid(core::LiveState), token}, {})) {
      objects_.push(py::reinterpret_borrow<py::object>(kept_object(known)));
      return true;
    }
    const bool may_be_outdated = class_entry_of(value) && was_read(value);
    if (!may_be_outdated && objects_.takes_as_usual(value)) return true;
    load_.has_live_objects = true;
    const std::shared_ptr<void> made = keep_alive(build_inside(value));
    const std::shared_ptr<void> first =
        publish({token.get(), &typeid(core::LiveState), token}, {made, made, &emit_python_object});
    objects_.push(py::reinterpret_borrow<py::object>(kept_object(first)));
    return true;
  }

  /// Copies the load's objects for the refs that it meets.
  class Borrower : public core::Discard {
   public:
    Borrower(core::WalkContext& context, LoadedBuilder& builder)
        : Discard(context), builder_(builder) {}

    static bool takes_whole(const Value& value) { return value.kind() >= Kind::Function; }
    static void close_shared(std::size_t /*id*/) {}
    static void tensor(const Tensor& /*value*/) {}

    std::size_t open_shared(const core::Identity& identity) {
      if (!seen_.meet(identity).second) return core::met_before;
      auto& theirs = builder_.load_.made;
      auto& ours = builder_.own_.made;
      const std::lock_guard guard(builder_.load_.lock);
      theirs.for_each_at(identity.address, [&](std::size_t id) {
        if (*theirs.identity(id).type == typeid(core::LiveState)) return;
        ours[ours.meet(theirs.identity(id)).first] = theirs[id];
      });
      return 0;
    }

   private:
    LoadedBuilder& builder_;
    core::IdentityMap<bool> seen_;
  };

  /// Whether C++ has an object that was read from this ref.
  bool was_read(const Value& ref) {
    bool found = false;
    own_.made.for_each_at(
        core::ValueAccess::node<core::RefNode>(ref).token.get(),
        [&](std::size_t id) { found = found || !own_.made[id].object.expired(); });
    return found;
  }

  /// What is inside a ref: the state of the C++ object that was read from it, if there is one.
  py::object build_inside(const Value& ref) {
    core::ValueBuilder current(objects_.context());
    const auto& node = core::ValueAccess::node<core::RefNode>(ref);
    const bool is_read = was_read(ref);
    if (is_read) core::LoadedSink(current, load_).walk(ref);
    std::optional<core::PathFrame> frame;
    if (node.target.is_ref()) frame.emplace(objects_.context());
    core::emit_value(objects_,
                     is_read ? Value(core::ValueAccess::target(current.take())) : node.target);
    return objects_.take();
  }

  /// Gives the load's object for the identity, which is that of `made` if it had none.
  std::shared_ptr<void> publish(const core::Identity& identity, const core::MadeObject& made) {
    const std::lock_guard guard(load_.lock);
    const std::size_t id = load_.made.meet(identity).first;
    if (load_.made[id].object.expired()) load_.made[id] = made;
    return load_.made[id].object.lock();
  }

  ObjectBuilder objects_;
  core::SharedObjects& load_;
  core::SharedObjects& own_;
};

/// An object of a bound class is itself; any other is a frozen copy.
inline py::object typed_object(const core::VariableContent& content) {
  const core::HeldType& type = *content.type;
  if (const BoundClass* bound = find_bound_type(type.type(), nullptr))
    return bound->wrap(content.object);
  if (type.pointee != nullptr) {
    if (const BoundClass* bound = find_bound_type(type.pointee_type(), nullptr)) {
      return bound->wrap(type.pointee(content.object.get()));
    }
  }
  return object_of(content.state(/*freezes_copies=*/true), {.frozen = true});
}

/// What Python could change becomes the variable's content from now on.
inline py::object untyped_object(core::Untyped& data) {
  constexpr core::KindSet changeable =
      core::kind_set(Kind::List, Kind::Tuple, Kind::Set, Kind::Dict, Kind::Slice, Kind::Record);
  const Value value = data.value();
  if (value.kind() >= Kind::Function) return object_of(value);
  if (!core::includes(changeable, value.kind())) {
    if (class_entry_of(value)) return object_of(value);
    core::WalkContext context(core::Activity::Converting, data.options().limits.max_depth);
    context.freeze_copies();
    core::ValueBuilder current(context);
    data.emit(current);
    return object_of(current.take());
  }
  data.objects().lock.share_wait();
  const BuildOptions options{.load = data.options()};
  core::ReadContext context(core::Activity::Converting, options.load, 0);
  const py::object object = LoadedBuilder(context, options, data.objects()).build(value);
  context.finish();
  const bool is_bound = Descriptions().of(object.ptr()).bound != nullptr;
  data.hand_over(is_bound ? opaque_of(object) : Value(std::make_shared<LiveObject>(object)));
  return object_of(data.value());
}

}  // namespace statekit::python::detail
