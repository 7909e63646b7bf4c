// variable_content.hpp: what a Variable holds: an object of a C++ type, or data that has none yet.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "statekit/runtime/sharing/content_sink.hpp"
#include "statekit/runtime/sharing/held_type.hpp"

namespace statekit::detail {

/// Data that no C++ type has been committed to. Threads may use it freely.
class Untyped {
 public:
  using Convert = std::shared_ptr<void> (*)(ValueSource&);

  /// `objects` and `options` are those of the load that the data came from.
  explicit Untyped(Value value, std::shared_ptr<SharedObjects> objects = nullptr,
                   const LoadOptions& options = {});

  [[nodiscard]] const LoadOptions& options() const { return options_; }
  [[nodiscard]] SharedObjects& objects() const { return *objects_; }

  [[nodiscard]] Value value() const {
    const std::lock_guard guard(value_lock_);
    return value_;
  }

  /// From now on the opaque object `live`, which was made from the data, stands for it, unless
  /// another came first.
  void hand_over(Value live) {
    const std::lock_guard guard(value_lock_);
    if (value_.kind() != Kind::Opaque) std::swap(value_, live);
  }

  template <class Out>
  void emit(Out& sink) const {
    LoadedSink<Out>(sink, *objects_).walk(value());
  }

  /// The object itself, if the data is an opaque value that is one of this type.
  [[nodiscard]] std::shared_ptr<void> foreign(const std::type_info& type) const;

  /// The data as `convert` reads it. Live objects inside it fill `shared_ptr`s as they are; where
  /// that does not fit, their states are read.
  template <class Builder = ValueBuilder>
  std::shared_ptr<void> read(const std::type_info& type, Convert convert) {
    Value data = value();
    if (const std::shared_ptr<LiveState> live = live_state_of(data)) {
      data = StateTaker<Builder>(options_.limits.max_depth).take([&](AnySink& sink) {
        live->emit(sink, live->object);
      });
    } else if (objects_->has_live_objects) {
      WalkContext context(Activity::Converting, options_.limits.max_depth);
      Builder builder(context);
      LiveEditsSink<Builder> sink(builder, *objects_);
      emit_value<AnySink>(sink, data);
      data = builder.take();
    }
    try {
      return view<Builder>(data, type, convert);
    } catch (const ConversionError&) {
      const Value state =
          StateTaker<Builder>(options_.limits.max_depth).take([&](AnySink& sink) { emit(sink); });
      if (state == data) throw;
      return view<Builder>(state, type, convert);
    }
  }

  /// `data` read as `type`. Equal data is read once, and the result lasts as long as this does.
  template <class Builder = ValueBuilder>
  std::shared_ptr<void> view(const Value& data, const std::type_info& type, Convert convert) {
    const std::lock_guard guard(objects_->lock);
    for (const View& known : views_) {
      if (*known.type == type && known.source == data) return known.object;
    }
    ReadContext context(Activity::Converting, options_, 0);
    context.share_objects(objects_);
    const std::size_t first = objects_->history.size();
    ValueSource source(context, data);
    std::shared_ptr<void> object;
    try {
      object = convert(source);
      context.finish();
      note_first_states<Builder>(*objects_, first, options_.limits.max_depth);
    } catch (...) {
      for (const std::size_t id : std::span(objects_->history).subspan(first)) {
        objects_->made[id] = {};
      }
      throw;
    }
    views_.push_back({&type, data, object});
    return object;
  }

  /// All that `view` has made, which references may still point to.
  [[nodiscard]] std::vector<std::shared_ptr<void>> viewed() const;

 private:
  struct View {
    const std::type_info* type;
    Value source;
    std::shared_ptr<void> object;
  };

  Value value_;
  mutable std::mutex value_lock_;
  std::shared_ptr<SharedObjects> objects_;
  LoadOptions options_;
  std::vector<View> views_;
};

/// Has either a `type` and an `object`, or `untyped` data.
struct VariableContent {
  const HeldType* type = nullptr;
  std::shared_ptr<void> object{};
  std::unique_ptr<Untyped> untyped{};
  /// What `get` gave while the data had no type, to which references may still point.
  std::vector<std::shared_ptr<void>> former_views{};

  template <class Out>
  void emit(Out& sink) const {
    if (untyped) return untyped->emit(sink);
    if (type->emit == nullptr) {
      return emit_value(sink, std::make_shared<OpaqueObject>(object, type->type(), type->name));
    }
    if constexpr (std::is_same_v<Out, AnySink>) {
      type->emit(sink, object);
    } else {
      SinkTo<Out> any(sink);
      type->emit(any, object);
    }
  }

  /// The state of the moment.
  template <class Builder = ValueBuilder>
  [[nodiscard]] Value state(bool freezes_copies = false) const {
    WalkContext context(Activity::Converting, options().limits.max_depth);
    if (freezes_copies) context.freeze_copies();
    Builder builder(context);
    emit(builder);
    return builder.take();
  }

  [[nodiscard]] LoadOptions options() const { return untyped ? untyped->options() : LoadOptions(); }

  /// Whether the content alone would be taken for an empty variable's None.
  [[nodiscard]] bool reads_as_empty() const {
    if (untyped) return extension<Value>::reads_as_empty(untyped->value());
    return type->emit != nullptr && type->reads_as_empty(object.get());
  }
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/runtime/sharing/variable_content.ipp"
#endif
