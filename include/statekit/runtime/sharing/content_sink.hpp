// content_sink.hpp: walks what a Variable holds into any sink, keeping the identities of its load.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/any_sink.hpp"
#include "statekit/value/value.hpp"
#include "statekit/value/walk/sink_to.hpp"

namespace statekit::detail {

/// Makes Values of erased objects. Those that it meets twice become one ref.
template <class Builder = ValueBuilder>
class StateTaker {
 public:
  explicit StateTaker(std::size_t max_depth) : context_(Activity::Converting, max_depth) {}

  template <class Walk>
  Value take(const Walk& walk) {
    walk(sink_);
    return builder_.take();
  }

 private:
  WalkContext context_;
  Builder builder_{context_};
  SinkTo<Builder> sink_{builder_};
};

/// Notes the state of the objects made from `first` on in the history, to tell later if they
/// changed.
template <class Builder = ValueBuilder>
void note_first_states(SharedObjects& objects, std::size_t first, std::size_t max_depth) {
  StateTaker<Builder> taker(max_depth);
  for (std::size_t at = first; at < objects.history.size(); ++at) {
    const std::size_t id = objects.history[at];
    const std::shared_ptr<void> object = objects.made[id].object.lock();
    if (!object) continue;
    const ErasedEmit emit = objects.made[id].emit;
    Value state = taker.take([&](AnySink& sink) { emit(sink, object); });
    objects.made[id].first_state = std::make_shared<const Value>(std::move(state));
  }
}

/// Null unless `value` is an opaque object that has a state.
inline std::shared_ptr<LiveState> live_state_of(const Value& value) {
  if (value.kind() != Kind::Opaque) return nullptr;
  return value.as<std::shared_ptr<const Opaque>>()->get<LiveState>();
}

/// Walks a loaded Value as it is, but for the refs that another language has made into objects,
/// which it may have edited.
template <class Out>
class LiveEditsSink final : public SinkTo<Out> {
 public:
  LiveEditsSink(Out& out, SharedObjects& objects) : SinkTo<Out>(out), objects_(objects) {}

  bool takes_whole(const Value& value) override {
    if (value.kind() >= Kind::Function) return SinkTo<Out>::takes_whole(value);
    if (!value.is_ref()) return false;
    MadeObject live;
    std::unique_lock guard(objects_.lock);
    objects_.made.for_each_at(ValueAccess::node<RefNode>(value).token.get(), [&](std::size_t id) {
      if (*objects_.made.identity(id).type == type_id<LiveState>()) live = objects_.made[id];
    });
    guard.unlock();
    if (live.kept) live.emit(*this, live.kept);
    return live.kept != nullptr;
  }

 private:
  SharedObjects& objects_;
};

/// Walks a loaded Value, and the live objects in it. A ref that has been read into an object is
/// written with that object's identity, so that it stays one with whatever holds the object, and
/// with that object's state. Only if reading lost something and the object has not changed since,
/// the stored state is kept.
template <class Out>
class LoadedSink final : public SinkTo<Out> {
 public:
  LoadedSink(Out& out, SharedObjects& objects) : SinkTo<Out>(out), objects_(objects) {}

  void walk(const Value& value) { emit_value<AnySink>(*this, value); }

  bool takes_whole(const Value& value) override {
    if (value.kind() >= Kind::Function) return takes_foreign(value);
    if (!value.is_ref()) return false;
    const auto& ref = ValueAccess::node<RefNode>(value);
    const std::vector<Reading> readings = readings_of(ref);
    if (readings.empty()) return false;
    for (const Reading& reading : readings) {
      if (has_changed(reading)) return reading.made.emit(*this, reading.object), true;
    }
    const Reading& last = readings.back();
    if (*last.made.first_state == ref.target) return last.made.emit(*this, last.object), true;
    const std::size_t id = this->open_shared({last.object.get(), last.type, last.object});
    if (id == met_before) return true;
    std::optional<PathFrame> frame;
    if (ref.target.is_ref()) frame.emplace(this->context());
    walk(ref.target);
    frame.reset();
    this->close_shared(id);
    return true;
  }

 private:
  struct Reading {
    std::shared_ptr<void> object;
    const std::type_info* type;
    MadeObject made;
  };

  bool takes_foreign(const Value& value) {
    const std::shared_ptr<LiveState> live = live_state_of(value);
    const bool is_stored = this->context().activity() == Activity::Encoding;
    if (!live || (is_stored && !live->is_complete)) return SinkTo<Out>::takes_whole(value);
    live->emit(*this, live->object);
    return true;
  }

  /// Copies, so that no lock is held while the objects are walked.
  std::vector<Reading> readings_of(const RefNode& ref) {
    std::vector<Reading> readings;
    const std::lock_guard guard(objects_.lock);
    objects_.made.for_each_at(ref.token.get(), [&](std::size_t id) {
      if (std::shared_ptr<void> object = objects_.made[id].object.lock()) {
        readings.push_back({std::move(object), objects_.made.identity(id).type, objects_.made[id]});
      }
    });
    return readings;
  }

  bool has_changed(const Reading& reading) {
    if (!reading.made.first_state) return true;
    try {
      const auto walk = [&](AnySink& sink) { reading.made.emit(sink, reading.object); };
      return *reading.made.first_state != StateTaker<>(this->context().max_depth()).take(walk);
    } catch (const ConversionError&) {
      return true;  // Walking the object itself gives the error its path.
    }
  }

  SharedObjects& objects_;
};

}  // namespace statekit::detail
