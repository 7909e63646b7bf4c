// builder.hpp: the sink that makes a Value.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/reflect/walk/source.hpp"
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_BUILDER_HPP
#define STATEKIT_DETAIL_VALUE_WALK_BUILDER_HPP

#include <complex>
#include <cstddef>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/stack.hpp"
#include "statekit/reflect/walk/read_context.hpp"
#include "statekit/reflect/walk/sink.hpp"
#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

/// Finished values wait on a stack until their container closes.
class ValueBuilder : public Sink<ValueBuilder> {
  using Access = ValueAccess;

 public:
  using Sink::Sink;
  /// Charges the reading for the keys that it expands.
  explicit ValueBuilder(ReadContext& context) : Sink(context), context_(&context) {}

  Value take() { return stack_.take(); }
  STATEKIT_INLINE void push(Value value) { stack_.push(std::move(value)); }

  // The commonest are made in their place: moving a Value that was just written would stall.
  void none() {
    stack_.push_made([] { return Value(); });
  }
  void boolean(bool value) {
    stack_.push_made([&] { return Access::scalar(Kind::Bool, value); });
  }
  void integer(const Integer& value) {
    stack_.push_made([&] { return Access::integer(value); });
  }
  void real(double value) {
    stack_.push_made([&] { return Access::scalar(Kind::Float, value); });
  }
  void text(std::string_view content) {
    stack_.push_made([&] { return Access::text(Kind::Str, content, &blocks_); });
  }

  void ellipsis() { push(Access::scalar(Kind::Ellipsis, 0)); }
  void complex(std::complex<double> value) { push(Access::box(Kind::Complex, value)); }
  void bytes(std::string_view content) { push(Access::text(Kind::Bytes, content, &blocks_)); }
  void tensor(const Tensor& value) { push(Access::box(Kind::Tensor, value)); }
  void member(const Symbol& symbol) { push(layout_of(symbol, Kind::Enum).symbol); }

  // NOLINTBEGIN(*-shadowing-base-method): they replace the sink's defaults.
  bool takes_whole(const Value& value) {
    push(value);
    return true;
  }

  template <class Number>
  void numbers(Kind kind, std::span<const Number> values) {
    const auto element = [&](std::size_t at) { return Access::number(values[at]); };
    stack_.push_made(
        [&] { return Access::adopt(kind, ListNode::make(values.size(), &blocks_, element)); });
  }
  // NOLINTEND(*-shadowing-base-method)

  std::size_t open(Kind /*kind*/, std::size_t /*count*/) { return stack_.size(); }

  void close(Kind kind, std::size_t count, std::size_t mark);

  std::size_t open_record(const Symbol& /*symbol*/) { return stack_.size(); }

  void close_record(const Symbol& symbol, std::size_t count, std::size_t mark);

  // NOLINTBEGIN(*-shadowing-base-method): they replace the sink's defaults.
  static bool open_note() { return true; }

  void close_note();
  // NOLINTEND(*-shadowing-base-method)

  std::size_t open_shared(Identity identity) {
    const auto [id, is_new] = shared_.enter(context(), std::move(identity));
    if (is_new) return id;
    push(shared_[id]);
    return met_before;
  }

  void close_shared(std::size_t id) {
    shared_.leave(context(), id);
    // A token stays the identity. An object does not: it may change, and the Value will not.
    const Identity& identity = shared_.identity(id);
    shared_[id] = Access::ref(take(), identity.type == nullptr ? identity.owner : nullptr);
    push(shared_[id]);
  }

 private:
  /// A symbol's parts as Values, which all its records share.
  struct Layout {
    Value symbol;
    Value type_name;
    int version = 0;
    std::vector<Value> names;
  };

  const Layout& layout_of(const Symbol& symbol, Kind kind);

  /// Hashing or sorting a key spells out all that it shares with others.
  [[gnu::noinline]] void charge_keys(std::span<const Value> children, std::size_t stride) {
    for (std::size_t at = 0; at < children.size(); at += stride) {
      const Value& key = children[at];
      if (!Access::on_heap(key)) continue;
      const bool is_text = includes(textual_kinds, key.kind());
      context_->charge(is_text ? Access::text(Access::target(key)).size() : sort_key_of(key).size(),
                       1);
    }
  }

  void close_set(std::size_t mark);

  [[noreturn, gnu::cold]] void refuse_repeat() const;

  ReadContext* context_ = nullptr;
  NodeBlocks blocks_;
  Stack<Value> stack_;
  SymbolTable symbols_;
  std::vector<Layout> layouts_;
  SharedWalk<Value> shared_;
};

/// Uses up the value that a source stands at, as a Value.
template <class Source>
[[gnu::noinline]] Value read_value(Source& source) {
  if constexpr (BuildsValues<Source, ValueBuilder>) {
    return source.template build_value<ValueBuilder>();
  } else {
    ValueBuilder builder(source.context());
    source.forward(builder);
    return builder.take();
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/builder.ipp"
#endif

#endif
