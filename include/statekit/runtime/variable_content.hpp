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

#include "statekit/runtime/content_sink.hpp"
#include "statekit/runtime/held_type.hpp"

namespace statekit::detail {

/// Data that no C++ type has been committed to. Threads may use it freely.
class Untyped {
 public:
  /// Gives the state of an opaque value that is a live object of another language.
  using Walk = void (*)(AnySink&, const Value& object);
  using Convert = std::shared_ptr<void> (*)(ValueSource&);

  struct Data {
    Value value;
    Walk walk = nullptr;
  };

  /// `objects` and `options` are those of the load that the data came from.
  explicit Untyped(Data data, std::shared_ptr<SharedObjects> objects = nullptr,
                   const LoadOptions& options = {})
      : data_(std::move(data)),
        objects_(objects ? std::move(objects) : std::make_shared<SharedObjects>()),
        options_(options) {}

  [[nodiscard]] const LoadOptions& options() const { return options_; }
  [[nodiscard]] SharedObjects& objects() const { return *objects_; }

  [[nodiscard]] Data data() const {
    const std::lock_guard guard(objects_->lock);
    return data_;
  }

  /// From now on `live`, which was made from the data, stands for it.
  void hand_over(Data live) {
    const std::lock_guard guard(objects_->lock);
    std::swap(data_, live);
  }

  template <class Out>
  void emit(Out& sink) const {
    std::unique_lock guard(objects_->lock);
    const Data data = data_;
    const bool was_read = !objects_->history.empty();
    guard.unlock();
    if (data.walk != nullptr) {
      SinkTo<Out> any(sink);
      data.walk(any, data.value);
    } else if (was_read) {
      LoadedSink<Out>(sink, *objects_).walk(data.value);
    } else {
      emit_value(sink, data.value);
    }
  }

  /// The object itself, if the data is an opaque value that is one of this type.
  [[nodiscard]] std::shared_ptr<void> foreign(const std::type_info& type) const {
    const Value value = data().value;
    if (value.kind() != Kind::Opaque) return nullptr;
    return value.as<std::shared_ptr<const Opaque>>()->cast(type);
  }

  /// What `view` reads: the Value as it was loaded, or a live object's state of the moment.
  template <class Builder = ValueBuilder>
  [[nodiscard]] Data readable() const {
    Data now = data();
    if (now.walk == nullptr) return now;
    const auto walk = [&](AnySink& sink) { now.walk(sink, now.value); };
    return {StateTaker<Builder>(options_.limits.max_depth).take(walk), now.walk};
  }

  /// `data` read as `type`. Equal data is read once, and the result lasts as long as this does.
  template <class Builder = ValueBuilder>
  std::shared_ptr<void> view(const Data& data, const std::type_info& type, Convert convert) {
    const std::lock_guard guard(objects_->lock);
    for (const View& known : views_) {
      if (*known.type == type && known.source == data.value) return known.object;
    }
    Fitting fitting(Activity::Converting, options_, 0);
    // A live object changes under its identity, so what was made for that before is of no use.
    if (data.walk == nullptr) fitting.share_objects(objects_);
    const std::size_t first = objects_->history.size();
    ValueSource source(fitting, data.value);
    std::shared_ptr<void> object;
    try {
      object = convert(source);
      fitting.finish();
      note_first_states<Builder>(*objects_, first, options_.limits.max_depth);
    } catch (...) {
      for (const std::size_t id : std::span(objects_->history).subspan(first))
        objects_->made[id] = {};
      throw;
    }
    views_.push_back({&type, data.value, object});
    return object;
  }

  /// All that `view` has made, which references may still point to.
  [[nodiscard]] std::vector<std::shared_ptr<void>> viewed() const {
    std::vector<std::shared_ptr<void>> all;
    for (const View& known : views_) all.push_back(known.object);
    return all;
  }

 private:
  struct View {
    const std::type_info* type;
    Value source;
    std::shared_ptr<void> object;
  };

  Data data_;
  std::shared_ptr<SharedObjects> objects_;
  LoadOptions options_;
  std::vector<View> views_;
};

/// Has either a `type` and an `object`, or `untyped` data.
struct VariableContent {
  const HeldType* type = nullptr;
  std::shared_ptr<void> object{};
  std::unique_ptr<Untyped> untyped{};
  std::vector<std::shared_ptr<void>> former_views{};

  template <class Out>
  void emit(Out& sink) const {
    if (untyped) return untyped->emit(sink);
    if (type->emit == nullptr) {
      return emit_value(sink, std::make_shared<OpaqueObject>(object, type->type, type->name));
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
  [[nodiscard]] Value state() const {
    Trail trail(Activity::Converting, options().limits.max_depth);
    Builder builder(trail);
    emit(builder);
    return builder.take();
  }

  [[nodiscard]] LoadOptions options() const { return untyped ? untyped->options() : LoadOptions(); }

  /// Whether the content alone would be taken for an empty variable's None.
  [[nodiscard]] bool reads_as_empty() const {
    if (untyped) return extension<Value>::reads_as_empty(untyped->data().value);
    return type->emit != nullptr && type->reads_as_empty(object.get());
  }
};

}  // namespace statekit::detail
