// own_objects.hpp: statekit's own objects inside a pickle, whose states are messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "statekit/binary/read/reader.hpp"
#include "statekit/formats/numpy/arrays.hpp"
#include "statekit/formats/pickle/python_objects.hpp"
#include "statekit/formats/pickle/record_shapes.hpp"

namespace statekit::formats::detail::dialects {

using namespace pickle;  // NOLINT(*-using-namespace)

/// docs/format.md specifies these pickles, under "Detached messages".
class OwnObjects {
 public:
  explicit OwnObjects(Resolver& resolver)
      : resolver_(resolver), graph_(resolver.graph()), context_(resolver.context()) {}

  /// Empty if the call is not one that statekit's objects write.
  std::optional<Value> object(const Call& call) {
    const Slots arguments = call.arguments;
    const bool takes_one = call.is_bare() && arguments.size() == 1;
    switch (call.known()) {
      case Known::OwnTensor:
        return takes_one ? from_state(arguments[0], call.callee) : std::nullopt;
      case Known::OwnStorage:
        return takes_one ? storage(arguments[0]) : std::nullopt;
      case Known::OwnValue:
        return takes_one ? content_of(arguments[0]) : std::nullopt;
      case Known::OwnDType:
        if (!takes_one || arguments[0].type != Type::Int || arguments[0].payload >= dtype_count) {
          return std::nullopt;
        }
        return Value::enum_member("DType", dtype_name(static_cast<DType>(arguments[0].payload)));
      case Known::OwnMember:
        return member(call);
      case Known::OwnRecord:
        return record(call);
      // An instance of a bound class is made blank or new, and is then given its state.
      case Known::OwnBlank:
        return call.has_states(1) && arguments.size() == 1
                   ? from_state(call.states[0], arguments[0])
                   : std::nullopt;
      case Known::Unknown:
        return call.has_states(1) && arguments.empty() ? from_state(call.states[0], call.callee)
                                                       : std::nullopt;
      default:
        return std::nullopt;
    }
  }

 private:
  [[gnu::noinline]] std::optional<Value> storage(Slot buffer) {
    std::optional<FileContent> content = binary_content(resolver_, buffer);
    if (!content) return std::nullopt;
    const Shape shape{content->bytes.size()};
    auto bytes = context_.storage(std::move(*content), widest_alignment);
    return numpy::tensor_value(context_, make_tensor(std::move(bytes), DType::UInt8, shape));
  }

  [[gnu::noinline]] Value content_of(Slot variable) {
    const PathFrame frame(context_);
    const Value holder = resolver_.convert_to_unpack(variable);
    const Value* const content = holder.kind() == Kind::Record ? holder.find("value") : nullptr;
    return content != nullptr ? *content : holder;
  }

  [[gnu::noinline]] std::optional<Value> member(const Call& call) {
    const Slots names = call.arguments;
    if ((!call.is_bare() && !call.has_states(1)) || names.size() != 2 || !names[0].is_text() ||
        !names[1].is_text()) {
      return std::nullopt;
    }
    context_.grow(graph_.text(names[0]).size() + graph_.text(names[1]).size() +
                  cost::pickled_container);
    Value made = Value::enum_member(graph_.text(names[0]), graph_.text(names[1]));
    if (call.is_bare()) return made;
    const Slot state = call.states[0];
    const Slots note = state.type == Type::Dict ? graph_.entries(state) : Slots();
    if (note.size() != 2 || !graph_.is_text(note[0], "_note") || note[1].type != Type::Dict)
      return std::nullopt;
    const PathFrame frame(context_);
    const Value entries = resolver_.convert_to_unpack(note[1]);
    return entries.kind() == Kind::Dict ? with_note(made, ValueAccess::target(entries)) : made;
  }

  /// `Record(type name, None, version)`, with its fields as the state.
  [[gnu::noinline]] std::optional<Value> record(const Call& call) {
    const Slots given = call.arguments;
    if ((!call.is_bare() && !call.has_states(1)) || given.size() != 3 || !given[0].is_text() ||
        given[1].type != Type::None || given[2].type != Type::Int ||
        given[2].payload > std::uint64_t{std::numeric_limits<int>::max()}) {
      return std::nullopt;
    }
    if (!call.is_bare() && call.states[0].type != Type::Dict) return std::nullopt;
    Resolver::Fields fields(resolver_);
    if (!call.is_bare()) fields.add_state(call.states[0]);
    return fields.finish(graph_.text(given[0]), static_cast<int>(given[2].payload));
  }

  /// A message, or `(message, objects, storages, attributes)`.
  [[gnu::noinline]] std::optional<Value> from_state(Slot state, Slot type) {
    const Slots parts = state.type == Type::Tuple ? graph_.elements(state) : Slots(&state, 1);
    const bool is_detached =
        parts.size() == 4 && parts[1].type == Type::Tuple && parts[2].type == Type::Tuple;
    if ((state.type == Type::Tuple && !is_detached) || !is_message(parts[0])) return std::nullopt;
    const FileContent message = require_binary(resolver_, parts[0], "a message");
    if (!is_detached) return decode(message, {}, 0);

    std::vector<Value> attachments;
    Value attributes;
    const std::size_t measure = context_.begin_measure();
    {
      const Resolver::Fields cuts_cycles(resolver_);
      for (const Slot list : parts.subspan(1, 2)) {
        for (const Slot slot : graph_.elements(list)) {
          context_.grow(cost::pickled_container);
          const Value part = resolver_.convert(slot);
          // Any other tensor that stands for a storage may be copied.
          if (part.kind() == Kind::Tensor && !slot.is_call_of(Known::OwnStorage)) {
            context_.budget.charge(tensor_of(part).nbytes());
          }
          // The message may use an object many times, which only a ref makes cheap.
          has_cut_cycle_ = has_cut_cycle_ || part.type_name() == cycle_type;
          attachments.push_back(part.is_ref() ? part : Value::ref(part));
        }
      }
      attributes = resolver_.convert(parts[3]);
    }
    Value made = decode(message, attachments, context_.end_measure(measure));
    if (has_cut_cycle_ && !graph_.elements(parts[1]).empty()) made = as_inert(made, type);
    if (attributes.is_none()) return made;
    if (made.kind() != Kind::Record || attributes.kind() != Kind::Dict) {
      graph_.refuse_slot("None, or the attributes of a record", parts[3]);
    }
    context_.grow(cost::pickled_record);
    return with_note(made, Value::dict({{note_key::attributes, attributes}}));
  }

  /// An object that may hold the marker of a cycle no longer fits its class, so it is named as
  /// other inert records are.
  [[gnu::noinline]] Value as_inert(const Value& made, Slot type) {
    if (made.kind() != Kind::Record) return made;
    const std::string name = class_name(graph_, type).value_or("statekit.Call");
    context_.grow(cost::pickled_record + name.size());
    return Value::record(name, {made.items().begin(), made.items().end()});
  }

  /// Protocols up to 2 spell bytes as text, in which the first byte of the magic takes two.
  [[nodiscard]] bool is_message(Slot slot) const {
    if (slot.type == Type::Bytes) return has_state_magic(bytes_of(graph_.text(slot)));
    const Slots given = slot.is_call_of(Known::Encode) ? graph_.call(slot).arguments : Slots();
    return !given.empty() && given[0].type == Type::Str &&
           graph_.text(given[0]).starts_with(latin1_to_utf8(wire::magic));
  }

  /// It is read within what is left of this reading's limits.
  [[gnu::noinline]] Value decode(const FileContent& message, const std::vector<Value>& attachments,
                                 std::size_t height_of_attachments) {
    const std::uint64_t allowed = context_.budget.left();
    const LoadOptions options{.limits = {context_.max_depth(), allowed}};
    const Input input{message.bytes, nullptr, attachments};
    statekit::detail::Reader reader(input, options);
    Value made = reader.read_body([&] { return make_whole<Value>(reader); });
    context_.require_room(reader.context().end_measure(0) + height_of_attachments);
    context_.grow(allowed - reader.context().allowance() + cost::pickled_record);
    // What it shares within itself is not tallied, so it must not be hashed as a key.
    ++context_.tally.tensors;
    return made;
  }

  Resolver& resolver_;
  const Graph& graph_;
  ParseContext& context_;
  bool has_cut_cycle_ = false;
};

}  // namespace statekit::formats::detail::dialects
