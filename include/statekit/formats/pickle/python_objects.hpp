// python_objects.hpp: the calls that stand for Python's own types, and inert records for the rest.
#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/literals.hpp"
#include "statekit/formats/pickle/resolver.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::formats::detail::pickle {

/// The content of bytes or a bytearray, in any of their spellings, or of a Python 2 str.
inline std::optional<FileContent> binary_content(Resolver& resolver, Slot slot) {
  const Graph& graph = resolver.graph();
  // The longest spelling is bytearray(_codecs.encode(text, "latin1")).
  for (int calls = 0; calls < 2; ++calls) {
    if (!slot.is_call_of(Known::Bytes) && !slot.is_call_of(Known::Encode)) break;
    const Call call = graph.call(slot);
    const Slots arguments = call.arguments;
    if (!call.is_bare()) return std::nullopt;
    if (arguments.size() == 2 && arguments[0].type == Type::Str &&
        (graph.is_text(arguments[1], "latin1") || graph.is_text(arguments[1], "latin-1"))) {
      return utf8_to_latin1(graph.text(arguments[0]), resolver.context());
    }
    if (slot.known == Known::Encode || arguments.size() > 1) return std::nullopt;
    if (arguments.empty()) return resolver.context().allocate(0);
    const bool repeated = slot.repeated;
    slot = arguments[0];
    slot.repeated = slot.repeated || repeated;
  }
  if (slot.type != Type::Bytes && slot.type != Type::OldStr) return std::nullopt;
  return graph.content(slot, resolver.context());
}

inline FileContent require_binary(Resolver& resolver, Slot slot, std::string_view what) {
  std::optional<FileContent> content = binary_content(resolver, slot);
  if (!content) resolver.graph().refuse_slot(what, slot);
  return std::move(*content);
}

/// `made`, with the note for the dict of `call`. The attributes go to the metadata too.
[[gnu::noinline]] inline Value with_class_and_attributes(Resolver& resolver, const Call& call,
                                                         const Value& made) {
  std::vector<Value::Item> attributes;
  for (const Slot state : call.states) {
    Resolver::Fields fields(resolver);
    fields.add_state(state);
    attributes.insert(attributes.end(), fields.items().begin(), fields.items().end());
  }
  for (const auto& [name, value] : attributes) resolver.set_aside(ValueAccess::text(name), value);

  std::vector<Value::Item> note;
  if (const std::string_view type = resolver.graph().text(call.callee); is_noted_dict_class(type)) {
    note.emplace_back(note_key::type, type);
  }
  if (!attributes.empty())
    note.emplace_back(note_key::attributes, Value::dict(std::move(attributes)));
  if (note.empty() || made.kind() != Kind::Dict) return made;
  resolver.context().grow(note.size(), cost::pickled_record);
  return with_note(made, Value::dict(std::move(note)));
}

/// A dict, an OrderedDict, a Counter or a defaultdict.
[[gnu::noinline]] inline std::optional<Value> dict_call(Resolver& resolver, const Call& call) {
  const Graph& graph = resolver.graph();
  if (!call.elements.empty() || call.arguments.size() > 1) return std::nullopt;
  for (const Slot state : call.states) {
    if (state.type != Type::Dict && state.type != Type::None) return std::nullopt;
  }
  std::vector<Slot> entries;
  if (!call.arguments.empty() && call.known() != Known::DefaultDict) {
    const Slot first = call.arguments[0];
    const std::optional<Slots> pairs = graph.sequence(first);
    if (!pairs && first.type != Type::Dict) return std::nullopt;
    if (!pairs) entries.assign(graph.entries(first).begin(), graph.entries(first).end());
    for (const Slot pair : pairs.value_or(Slots())) {
      const std::optional<Slots> both = graph.sequence(pair);
      resolver.context().budget.charge(sizeof(Slot));
      if (!both || both->size() != 2) return std::nullopt;
      entries.insert(entries.end(), both->begin(), both->end());
    }
  }
  if (!entries.empty()) entries.insert(entries.end(), call.entries.begin(), call.entries.end());
  return with_class_and_attributes(resolver, call,
                                   resolver.dict(entries.empty() ? call.entries : entries));
}

/// A list, a deque, a tuple, a `torch.Size`, a set or a frozenset.
[[gnu::noinline]] inline std::optional<Value> collection_call(Resolver& resolver,
                                                              const Call& call) {
  const Known known = call.known();
  const bool has_state = !call.states.empty() && call.states[0].type != Type::None;
  if (!call.entries.empty() || has_state || call.states.size() > 1 ||
      call.arguments.size() > (known == Known::Deque ? 2U : 1U)) {
    return std::nullopt;
  }
  const std::optional<Slots> first =
      call.arguments.empty() ? Slots() : resolver.graph().sequence(call.arguments[0]);
  if (!first || (!first->empty() && !call.elements.empty())) return std::nullopt;
  const Slots elements = first->empty() ? call.elements : *first;
  if (known == Known::Set || known == Known::FrozenSet) return resolver.set(elements);
  return (known == Known::Tuple ? Value::tuple : Value::list)(resolver.convert_each(elements));
}

/// dill spells `Ellipsis` and a range as their reprs.
[[gnu::noinline]] inline std::optional<Value> from_repr(Resolver& resolver, std::string_view text) {
  constexpr std::size_t longest = 80;
  if (text == "Ellipsis") return Value::ellipsis();
  if (!text.starts_with("range(") || !text.ends_with(')') || text.size() > longest)
    return std::nullopt;
  std::vector<Value> numbers;
  for (std::size_t at = text.find('(') + 1; at < text.size();) {
    const std::size_t end = std::min(text.find(", ", at), text.size() - 1);
    const auto number = parse_number<std::int64_t>(text.substr(at, end - at));
    if (!number) return std::nullopt;
    numbers.emplace_back(*number);
    at = end + 2;
  }
  if (numbers.size() == 2) numbers.emplace_back(1);
  if (numbers.size() != 3) return std::nullopt;
  Resolver::Fields fields(resolver);
  resolver.context().require_room(1);
  fields.put("__args__", Value::tuple(std::move(numbers)));
  return fields.finish("builtins.range");
}

/// Empty if the call is not one that Python writes for a type of its own.
inline std::optional<Value> python_object(Resolver& resolver, Slot slot, const Call& call) {
  const Slots arguments = call.arguments;
  switch (call.known()) {
    case Known::Dict:
    case Known::DefaultDict:
      return dict_call(resolver, call);
    case Known::List:
    case Known::Deque:
    case Known::Tuple:
    case Known::Set:
    case Known::FrozenSet:
      return collection_call(resolver, call);
    case Known::Bytes:
    case Known::Encode:
      if (const std::optional<FileContent> content = binary_content(resolver, slot)) {
        resolver.context().grow(content->bytes.size());
        return Value::bytes(content->bytes);
      }
      return std::nullopt;
    case Known::Complex:
      if (!call.is_bare() || arguments.size() != 2 || arguments[0].type != Type::Float ||
          arguments[1].type != Type::Float) {
        return std::nullopt;
      }
      resolver.context().grow(cost::pickled_container);
      return ValueAccess::box(Kind::Complex,
                              std::complex(std::bit_cast<double>(arguments[0].payload),
                                           std::bit_cast<double>(arguments[1].payload)));
    case Known::Repr:
      if (!call.is_bare() || arguments.size() != 1 || !arguments[0].is_text()) return std::nullopt;
      return from_repr(resolver, resolver.graph().text(arguments[0]));
    case Known::Slice: {
      if (!call.is_bare() || arguments.size() != 3) return std::nullopt;
      const std::vector<Value> parts = resolver.convert_each(arguments);
      return Value::slice(parts[0], parts[1], parts[2]);
    }
    default:
      return std::nullopt;
  }
}

/// The class in `("module", class, file, source)`, as torch's legacy layout names one, or in the
/// same without "module", as its tar layout does; else `slot`.
inline Slot without_source(const Graph& graph, Slot slot) {
  if (slot.type != Type::External) return slot;
  const std::optional<Slots> id = graph.sequence(graph.id(slot));
  if (id && id->size() == 3 && (*id)[0].type == Type::Global && (*id)[1].type == (*id)[2].type &&
      ((*id)[1].is_text() || (*id)[1].type == Type::None)) {
    return (*id)[0];
  }
  return id && id->size() == 4 && graph.is_text((*id)[0], "module") ? (*id)[1] : slot;
}

/// The name of a global, or of an attribute of one, as old protocols spell a nested class.
inline std::optional<std::string> class_name(const Graph& graph, Slot slot) {
  constexpr int most_nested = 8;
  std::string suffix;
  for (int level = 0; level < most_nested && slot.is_call_of(Known::GetAttribute); ++level) {
    const Call call = graph.call(slot);
    if (!call.is_bare() || call.arguments.size() != 2 || !call.arguments[1].is_text()) break;
    const std::string_view name = graph.text(call.arguments[1]);
    if (name.size() > 255 || !is_utf8(name)) break;
    suffix = concat(".", name, suffix);
    slot = call.arguments[0];
  }
  slot = without_source(graph, slot);
  if (slot.type != Type::Global) return std::nullopt;
  return concat(graph.text(slot), suffix);
}

/// `call` as the later protocols spell it, which have instructions for what copyreg did.
inline Call without_copyreg(const Graph& graph, Call call) {
  const Slots given = call.arguments;
  if (call.known() == Known::NewObject && !given.empty()) {
    call.callee = given[0];
    call.arguments = given.subspan(1);
  } else if (call.known() == Known::Reconstructor && given.size() == 3) {
    call.callee = given[0];  // Then come its built-in base, and its value as one of those.
    call.arguments = given[2].type == Type::None ? Slots() : given.subspan(2);
    if (given[2].type == Type::Dict && call.entries.empty()) {
      call.arguments = {};
      call.entries = graph.entries(given[2]);
    } else if (given[2].type == Type::List && call.elements.empty()) {
      call.arguments = {};
      call.elements = graph.elements(given[2]);
    }
  }
  return call;
}

/// All that the pickle says about an object of a class that the reader does not know.
[[gnu::noinline]] inline Value inert_record(Resolver& resolver, const Call& call) {
  const Graph& graph = resolver.graph();
  const std::optional<std::string> name = class_name(graph, call.callee);
  Resolver::Fields fields(resolver);
  const auto add_each = [&](std::string_view field, Slots slots, auto make) {
    if (!slots.empty()) fields.make(field, [&] { return make(resolver.convert_each(slots)); });
  };
  if (!name) fields.add("__callee__", call.callee);
  add_each("__args__", call.arguments, Value::tuple);
  if (call.keywords.type != Type::None) fields.add("__kwargs__", call.keywords);
  add_each("__elements__", call.elements, Value::list);
  if (!call.entries.empty())
    fields.make("__entries__", [&] { return resolver.dict(call.entries); });
  if (call.states.size() == 1) {
    fields.add_state(call.states[0]);
  } else {
    add_each("__states__", call.states, Value::list);
  }
  return fields.finish(name ? std::string_view(*name) : "statekit.Call");
}

}  // namespace statekit::formats::detail::pickle
