// forward.hpp: walks a message into a sink, for readers that have no C++ type to guide them.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/binary/read/reader.hpp"
#include "statekit/reflect/walk/sink.hpp"

namespace statekit::detail {

/// The sink for values that nobody wants. They are still checked.
class Discard : public Sink<Discard> {
 public:
  using Sink::Sink;

  void none() {}
  void ellipsis() {}
  void boolean(bool /*value*/) {}
  void integer(const Integer& /*value*/) {}
  void real(double /*value*/) {}
  void complex(std::complex<double> /*value*/) {}
  void text(std::string_view /*content*/) {}
  void bytes(std::string_view /*content*/) {}
  void member(const Symbol& /*symbol*/) {}
  static std::size_t open(Kind /*kind*/, std::size_t /*count*/) { return 0; }
  void close(Kind /*kind*/, std::size_t /*count*/, std::size_t /*mark*/) {}
  static std::size_t open_record(const Symbol& /*symbol*/) { return 0; }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}
};

template <class Out>
inline constexpr bool discards = std::is_same_v<Out, Discard>;

/// It finds out for itself whether a str is UTF-8, and takes it if so.
template <class Out>
concept ChecksText = requires(Out& sink, std::string_view content, bool is_key) {
  { sink.takes_unchecked(content, is_key) } -> std::same_as<bool>;
};

template <class Out>
STATEKIT_INLINE void Reader::forward_text(Out& sink, bool is_key) {
  if constexpr (ChecksText<Out>) {
    const std::string_view content = raw_text();
    if (!sink.takes_unchecked(content, is_key)) fail_utf8(content);
  } else {
    is_key ? sink.key_text(text()) : sink.text(text());
  }
}

template <class Out>
void charge_container(ReadContext& context, std::size_t children) {
  if constexpr (!discards<Out>)
    context.charge(children + cost::container / cost::child, cost::child);
}

/// The bytes of a stored key as the `subject` of a `PathFrame`. They have been read once already.
[[gnu::cold]] std::string name_stored_key(const void* subject, std::size_t index);

template <class Out>
[[gnu::noinline]] void Reader::forward_marked(Out& sink) {
  const auto forward_content = [&] { forward(sink); };
  if constexpr (discards<Out>) {
    if (!pass_known_marker()) through_shared(forward_content);
  } else {
    const std::shared_ptr<const void> token = marker_token();
    const std::size_t id = sink.open_shared({token.get(), nullptr, token});
    if (id == met_before) return void(pass_known_marker());
    through_shared(forward_content);
    sink.close_shared(id);
  }
}

template <class Out>
[[gnu::noinline]] void Reader::forward_noted(Out& sink) {
  at_ = noted_value(at_);
  const bool wants_note = sink.open_note();
  forward(sink);
  require_note();
  if (!wants_note) return void(skip());
  forward(sink);
  sink.close_note();
}

/// A dict's key or a set's element.
template <class Out>
void Reader::forward_key(Out& sink) {
  if constexpr (discards<Out>) {
    forward(sink);
  } else {
    const char* const begin = at_;
    ++key_depth_;
    forward(sink);
    --key_depth_;
    if (key_depth_ != 0)
      context_.charge(static_cast<std::size_t>(at_ - begin), cost::walked_body_byte);
  }
}

template <class Out>
Symbol Reader::forward_symbol(const StoredSymbol& stored) {
  if constexpr (!discards<Out>) {
    context_.charge(stored.size / 4, 1);  // The sink may have to hash it to know it again.
    count_expansion(stored.size * cost::walked_data_byte);
  }
  return {stored.bytes(), stored.hash, true};
}

template <class Out>
[[gnu::noinline]] void Reader::forward_packed(Out& sink, Kind kind) {
  if (tag() == wire::Rows) return forward_rows(sink);
  context_.require_room(1);
  const unsigned type = tag() % 16;
  const std::size_t width = wire::size_of(type);
  const std::size_t count = take_count(width);
  const char* from = take(count * width);
  if constexpr (!discards<Out>) {
    charge_container<Out>(context_, count);
    const std::size_t mark = sink.open(kind, count);
    for (; from != at_; from += width) {
      type < wire::F32 ? sink.integer(unpack_integer(from, type))
                       : sink.real(unpack_real(from, type));
    }
    sink.close(kind, count, mark);
  }
}

template <class Out>
[[gnu::noinline]] void Reader::forward_rows([[maybe_unused]] Out& sink) {
  if constexpr (discards<Out>) {
    StoredRows rows;
    take_rows(rows);
  } else {
    Elements rows(*this);
    charge_container<Out>(context_, rows.size());
    PathFrame frame(context_);
    const std::size_t mark = sink.open(Kind::List, rows.size());
    for (std::size_t index = 0; index < rows.size(); ++index) {
      frame.at(index);
      rows.next();
      forward(sink);
    }
    frame.at_no_child();
    sink.close(Kind::List, rows.size(), mark);
  }
}

template <class Out>
[[gnu::noinline]] void Reader::forward_elements(Out& sink, Kind kind) {
  const std::size_t count = kind == Kind::Slice ? (++at_, 3) : take_count(1);
  charge_container<Out>(context_, count);
  PathFrame frame(context_);
  const std::size_t mark = sink.open(kind, count);
  for (std::size_t index = 0; index < count; ++index) {
    frame.at(index);
    kind == Kind::Set ? forward_key(sink) : forward(sink);
  }
  frame.at_no_child();
  sink.close(kind, count, mark);
}

template <class Out>
[[gnu::noinline]] void Reader::forward_dict(Out& sink) {
  const std::size_t count = take_count(2);
  charge_container<Out>(context_, 2 * count + 4);
  PathFrame frame(context_);
  const std::size_t mark = sink.open(Kind::Dict, count);
  std::string_view key;
  frame.name_by(&name_stored_key, &key);
  for (std::size_t index = 0; index < count; ++index) {
    const char* key_begin = at_;
    if (wire::kinds[tag()] == Kind::Str) [[likely]] {
      forward_text(sink, true);
    } else {
      forward_key(sink);
    }
    key = {key_begin, at_};
    frame.at(index);
    forward(sink);
    frame.at_no_child();
  }
  sink.close(Kind::Dict, count, mark);
}

template <class Out>
[[gnu::noinline]] void Reader::forward_record(Out& sink) {
  const StoredSymbol& stored = take_symbol();
  const Symbol symbol = forward_symbol<Out>(stored);
  const std::size_t count = stored.name_count;
  charge_container<Out>(context_, 2 * count + 4);
  PathFrame frame(context_);
  frame.name_by(&name_symbol_field, &symbol);
  const std::size_t mark = sink.open_record(symbol);
  for (std::size_t index = 0; index < count; ++index) {
    frame.at(index);
    forward(sink);
  }
  frame.at_no_child();
  sink.close_record(symbol, count, mark);
}

template <class Out>
void Reader::forward(Out& sink) {
  if constexpr (TakesRecord<Out, Reader>) {
    if (kind() == Kind::Record && sink.takes_record(*this)) return;
  }
  switch (const Kind kind = wire::kinds[tag()]) {
    case Kind::None:
      return none(), sink.none();
    case Kind::Ellipsis:
      return none(), sink.ellipsis();
    case Kind::Bool:
      return sink.boolean(boolean());
    case Kind::Int:
      return sink.integer(integer());
    case Kind::Float:
      return sink.real(real());
    case Kind::Complex:
      return sink.complex(complex());
    case Kind::Str:
      return forward_text(sink, false);
    case Kind::Bytes:
      return sink.bytes(raw_text());
    case Kind::Dict:
      return forward_dict(sink);
    case Kind::Record:
      return forward_record(sink);
    case Kind::Tensor:
      if constexpr (discards<Out>) {
        pass_tensor();
        return;
      } else {
        return sink.tensor(tensor());
      }
    case Kind::List:
    case Kind::Tuple:
    case Kind::Set:
    case Kind::Slice:
      return tag() >= wire::Rows ? forward_packed(sink, kind) : forward_elements(sink, kind);
    case Kind::Enum:
      return sink.member(forward_symbol<Out>(take_member()));
    case Kind::Opaque: {
      [[maybe_unused]] const Value& attachment = take_attachment();
      if constexpr (!discards<Out>) emit_value(sink, attachment);
      return;
    }
    default:
      return at_note() ? forward_noted(sink) : forward_marked(sink);
  }
}

template <class Builder>
[[gnu::noinline]] Value Reader::build_value() {
  // The reader lets go meanwhile, so that a failure takes the half-built state with it.
  std::shared_ptr<void> held = builder_ ? std::move(builder_) : std::make_shared<Builder>(context_);
  Builder& builder = *static_cast<Builder*>(held.get());
  forward(builder);
  builder_ = std::move(held);
  return builder.take();
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/forward.ipp"
#endif
