// emit.hpp: walks a Value into a sink.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_EMIT_HPP
#define STATEKIT_DETAIL_VALUE_WALK_EMIT_HPP

#include <complex>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/reflect/walk/sink.hpp"
#include "statekit/reflect/walk/sort_key.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/value/nodes/table.hpp"

namespace statekit::detail {

/// Sorts a set's elements, and drops those that repeat.
std::vector<Value> sorted_distinct(std::vector<Value> elements, std::size_t max_depth = any_depth);

template <class Out>
void emit_value(Out& sink, const Value& value);

/// A Value as the `subject` of a `PathFrame`.
[[gnu::cold]] std::string name_value_key(const void* subject, std::size_t index);

template <class Out>
void emit_elements(Out& sink, Kind kind, std::span<const Value> elements) {
  PathFrame frame(sink.context());
  const std::size_t mark = sink.open(kind, elements.size());
  for (std::size_t index = 0; index < elements.size() && !sink.elides(index); ++index) {
    frame.at(index);
    emit_value(sink, elements[index]);
  }
  frame.at_no_child();
  sink.close(kind, elements.size(), mark);
}

template <class Out>
void emit_items(Out& sink, PathFrame& frame, const Table& table, bool with_keys) {
  for (std::size_t index = 0; index < table.items().size() && !sink.elides(index); ++index) {
    const auto& [key, value] = table.items()[index];
    if (with_keys) emit_value(sink, key);
    frame.name_by(&name_value_key, &key);
    frame.at(index);
    emit_value(sink, value);
    frame.at_no_child();
  }
}

std::string pack_record_symbol(const RecordNode& record);

template <class Out>
void emit_record(Out& sink, const RecordNode& record) {
  const std::string packed = record.symbol.is_none() ? pack_record_symbol(record) : std::string();
  const Symbol symbol = packed.empty()
                            ? Symbol{ValueAccess::text(record.symbol), record.symbol_hash}
                            : make_symbol(packed, false);
  PathFrame frame(sink.context());
  const std::size_t mark = sink.open_record(symbol);
  emit_items(sink, frame, record.table, false);
  sink.close_record(symbol, record.table.items().size(), mark);
}

/// "function relu", "opaque Socket".
[[gnu::cold]] std::string describe_foreign(const Value& value);

template <class Out>
[[gnu::noinline]] void emit_foreign(Out& sink, const Value& value) {
  if constexpr (std::is_same_v<Out, SortKey>) {
    sink.address(value.kind(), foreign_address(value));
  } else {
    const std::string found = describe_foreign(value);
    sink.unstorable(concat("<", found, ">"),
                    concat("expected state that can be stored, found ", found),
                    "it lives only in memory");
  }
}

template <class Out>
[[gnu::noinline]] void emit_noted(Out& sink, const RefNode& noted) {
  const bool wants_note = sink.open_note();
  emit_value(sink, noted.target);
  if (!wants_note) return;
  emit_value(sink, noted.note);
  sink.close_note();
}

template <class Out>
void emit_value(Out& sink, const Value& value) {
  using Access = ValueAccess;
  if (sink.takes_whole(value)) return;
  if (Access::is_noted(value)) return emit_noted(sink, Access::node<RefNode>(value));
  if (value.is_ref()) {
    const auto& ref = Access::node<RefNode>(value);
    const std::size_t id = sink.open_shared({ref.token.get(), nullptr, ref.token});
    if (id == met_before) return;
    // A ref directly around a ref counts as a level, so that a chain of them is bounded.
    std::optional<PathFrame> frame;
    if (ref.target.is_ref()) frame.emplace(sink.context());
    emit_value(sink, ref.target);
    frame.reset();
    return sink.close_shared(id);
  }
  switch (value.kind()) {
    case Kind::None:
      return sink.none();
    case Kind::Ellipsis:
      return sink.ellipsis();
    case Kind::Bool:
      return sink.boolean(Access::payload<bool>(value));
    case Kind::Int:
      return sink.integer(Access::integer(value));
    case Kind::Float:
      return sink.real(Access::payload<double>(value));
    case Kind::Complex:
      return sink.complex(Access::boxed<std::complex<double>>(value));
    case Kind::Str:
      return sink.text(Access::text(value));
    case Kind::Bytes:
      return sink.bytes(Access::text(value));
    case Kind::Enum:
      return sink.member(make_symbol(Access::text(value), false));
    case Kind::Tensor:
      return sink.tensor(Access::boxed<Tensor>(value));
    case Kind::Record:
      return emit_record(sink, Access::node<RecordNode>(value));
    case Kind::List:
    case Kind::Tuple:
    case Kind::Set:
    case Kind::Slice:
      return emit_elements(sink, value.kind(), Access::node<ListNode>(value).elements);
    case Kind::Dict: {
      const Table& table = Access::node<DictNode>(value).table;
      PathFrame frame(sink.context());
      const std::size_t mark = sink.open(Kind::Dict, table.items().size());
      emit_items(sink, frame, table, true);
      return sink.close(Kind::Dict, table.items().size(), mark);
    }
    default:
      return emit_foreign(sink, value);
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/emit.ipp"
#endif

#endif
