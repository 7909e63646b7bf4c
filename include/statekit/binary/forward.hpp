// forward.hpp: walks a message into a sink, for readers that have no C++ type to guide them.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/binary/reader.hpp"
#include "statekit/reflect/sink.hpp"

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
  void tensor(const Tensor& /*value*/) {}
  static std::size_t open(Kind /*kind*/, std::size_t /*count*/) { return 0; }
  void close(Kind /*kind*/, std::size_t /*count*/, std::size_t /*mark*/) {}
  static std::size_t open_record(const Symbol& /*symbol*/) { return 0; }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}
};

template <class Out>
inline constexpr bool discards = std::is_same_v<Out, Discard>;

/// Roughly what a Value or a Python object costs: for a container, and for each child.
inline constexpr std::size_t container_cost = 64;
inline constexpr std::size_t child_cost = 16;

template <class Out>
void charge_container(Fitting& fitting, std::size_t children) {
  if constexpr (!discards<Out>) fitting.charge(children + container_cost / child_cost, child_cost);
}

/// The bytes of a stored key as the `subject` of a `Step`. They have been read once already.
[[gnu::cold]] inline std::string name_stored_key(const void* subject, std::size_t index) {
  const std::string_view key = *static_cast<const std::string_view*>(subject);
  const unsigned tag = static_cast<std::uint8_t>(key[0]);
  if (tag < wire::small_limit) return concat("[", tag, "]");
  if (tag == wire::Str) {
    std::uint64_t size = 0;
    read_varint(key.data() + 1, key.data() + key.size(), size);
    return name_in_path(key.substr(key.size() - size));
  }
  if (wire::kinds[tag] == Kind::Str) return name_in_path(key.substr(1));
  if (wire::kinds[tag] != Kind::Int || tag == wire::WideInt) return concat("[entry ", index, "]");
  return concat("[", to_text(unpack_integer(key.data() + 1, tag - wire::Number)), "]");
}

template <class Out>
[[gnu::noinline]] void Reader::forward_marked(Out& sink) {
  const auto forward_content = [&] { forward(sink); };
  if constexpr (discards<Out>) {
    if (!pass_known_marker()) through_marker(forward_content);
  } else {
    const std::shared_ptr<const void> token = marker_token();
    const std::size_t id = sink.open_shared({token.get(), nullptr, token});
    if (id == met_before) return void(pass_known_marker());
    through_marker(forward_content);
    sink.close_shared(id);
  }
}

template <class Out>
[[gnu::noinline]] void Reader::forward_packed(Out& sink, Kind kind) {
  const unsigned type = tag() % 16;
  const std::size_t width = wire::size_of(type);
  const std::size_t count = take_count(width);
  const char* from = take(count * width);
  if constexpr (!discards<Out>) {
    charge_container<Out>(fitting_, count);
    const std::size_t mark = sink.open(kind, count);
    for (; from != at_; from += width) {
      type < wire::F32 ? sink.integer(unpack_integer(from, type))
                       : sink.real(unpack_real(from, type));
    }
    sink.close(kind, count, mark);
  }
}

template <class Out>
[[gnu::noinline]] void Reader::forward_elements(Out& sink, Kind kind) {
  const std::size_t count = kind == Kind::Slice ? (++at_, 3) : take_count(1);
  charge_container<Out>(fitting_, count);
  Step step(fitting_);
  const std::size_t mark = sink.open(kind, count);
  const std::size_t as_keys = kind == Kind::Set && !discards<Out> ? 1 : 0;
  key_depth_ += as_keys;
  for (std::size_t index = 0; index < count; ++index) {
    step.at(index);
    forward(sink);
  }
  key_depth_ -= as_keys;
  step.at_no_child();
  sink.close(kind, count, mark);
}

template <class Out>
[[gnu::noinline]] void Reader::forward_dict(Out& sink) {
  const std::size_t count = take_count(2);
  charge_container<Out>(fitting_, 2 * count + 4);
  Step step(fitting_);
  const std::size_t mark = sink.open(Kind::Dict, count);
  std::string_view key;
  step.name_by(&name_stored_key, &key);
  for (std::size_t index = 0; index < count; ++index) {
    const char* key_begin = at_;
    if (wire::kinds[tag()] == Kind::Str) [[likely]] {
      sink.key_text(text());
    } else {
      key_depth_ += discards<Out> ? 0 : 1;
      forward(sink);
      key_depth_ -= discards<Out> ? 0 : 1;
    }
    key = {key_begin, at_};
    step.at(index);
    forward(sink);
    step.at_no_child();
  }
  sink.close(Kind::Dict, count, mark);
}

template <class Out>
[[gnu::noinline]] void Reader::forward_record(Out& sink) {
  const StoredSymbol& stored = take_symbol();
  const Symbol symbol{stored.bytes(), stored.hash, true};
  const std::size_t count = stored.name_count;
  charge_container<Out>(fitting_, 2 * count + 4);
  if constexpr (!discards<Out>) count_expansion(stored.size);
  Step step(fitting_);
  step.name_by(&name_symbol_field, &symbol);
  const std::size_t mark = sink.open_record(symbol);
  for (std::size_t index = 0; index < count; ++index) {
    step.at(index);
    forward(sink);
  }
  step.at_no_child();
  sink.close_record(symbol, count, mark);
}

template <class Out>
void Reader::forward(Out& sink) {
  if constexpr (requires { sink.takes_record(*this); }) {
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
      return sink.text(text());
    case Kind::Bytes:
      return sink.bytes(raw_text());
    case Kind::Dict:
      return forward_dict(sink);
    case Kind::Record:
      return forward_record(sink);
    case Kind::Tensor:
      return sink.tensor(take_tensor(!discards<Out>));
    case Kind::List:
    case Kind::Tuple:
    case Kind::Set:
    case Kind::Slice:
      return tag() >= wire::PackedList ? forward_packed(sink, kind) : forward_elements(sink, kind);
    case Kind::Enum: {
      const StoredSymbol& stored = take_member();
      if constexpr (!discards<Out>) count_expansion(stored.size);
      return sink.member({stored.bytes(), stored.hash, true});
    }
    case Kind::Opaque: {
      [[maybe_unused]] const Value& attachment = take_attachment();
      if constexpr (!discards<Out>) emit_value(sink, attachment);
      return;
    }
    default:
      return forward_marked(sink);
  }
}

inline bool Reader::skip() {
  const std::size_t tensors = tensor_count_;
  Discard discard(fitting_);
  forward(discard);
  return tensor_count_ != tensors;
}

}  // namespace statekit::detail
