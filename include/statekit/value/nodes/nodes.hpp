// nodes.hpp: how each kind of Value is held, and unchecked access to it.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_NODES_NODES_HPP
#define STATEKIT_DETAIL_VALUE_NODES_NODES_HPP

#include <array>
#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/base/numbers.hpp"
#include "statekit/core/base/text.hpp"
#include "statekit/value/nodes/node_array.hpp"

namespace statekit::detail {

inline constexpr KindSet keyed_kinds = kind_set(Kind::Dict, Kind::Record);
inline constexpr KindSet indexed_kinds = kind_set(Kind::List, Kind::Tuple, Kind::Slice);
inline constexpr KindSet element_kinds = indexed_kinds | kind_set(Kind::Set);
/// The kinds whose whole content is `ValueAccess::text`.
inline constexpr KindSet textual_kinds = kind_set(Kind::Str, Kind::Bytes, Kind::Enum);

/// A node whose content may follow it in one allocation.
struct ExtendedNode : Node {
  struct Extra {
    std::size_t bytes;
  };

  static void* operator new(std::size_t size) { return ::operator new(size); }
  static void* operator new(std::size_t size, Extra extra) {
    return ::operator new(size + extra.bytes);
  }
  // The default would be told the wrong size.
  static void operator delete(void* memory) { ::operator delete(memory); }
  static void operator delete(void* memory, Extra /*extra*/) { ::operator delete(memory); }
};

/// A node with `extra` bytes behind it; in a block if `blocks` is given and has one for it.
template <class Specific>
STATEKIT_INLINE Specific* make_node(std::size_t extra, NodeBlocks* blocks) {
  static_assert(alignof(Specific) <= NodeBlocks::alignment);
  void* room = blocks != nullptr ? blocks->take(sizeof(Specific) + extra) : nullptr;
  if (room == nullptr) return new (ExtendedNode::Extra{extra}) Specific;
  auto* node = ::new (room) Specific;
  node->block = blocks->block();
  return node;
}

struct TextNode final : ExtendedNode {
  static TextNode* make(std::string_view text, NodeBlocks* blocks = nullptr) {
    auto* node = make_node<TextNode>(text.size(), blocks);
    char* const behind = reinterpret_cast<char*>(node + 1);
    if (text.size() <= 64) {
      copy_short(behind, text);
    } else {
      std::memcpy(behind, text.data(), text.size());
    }
    node->size = text.size();
    return node;
  }

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(this + 1), size};
  }

  std::size_t size = 0;
};

template <class Content>
struct BoxNode final : Node {
  explicit BoxNode(Content boxed) : content(std::move(boxed)) {}
  Content content;
};

struct RefNode;

/// The caller knows the kind. Readers need a Value that is no ref: see `target`.
struct ValueAccess {
  template <class Payload>
  STATEKIT_INLINE static Value scalar(Kind kind, Payload payload, std::uint8_t form = 0) {
    std::uint64_t low = 0;
    std::memcpy(&low, static_cast<const void*>(&payload), sizeof payload);
    return of_words(kind, form, low, 0);
  }

  /// Whole words can stay in registers; bytes that are stored apart would stall the next move.
  STATEKIT_INLINE static Value of_words(Kind kind, std::uint64_t form, std::uint64_t low,
                                        std::uint64_t high) {
    high |= form << 48U | std::uint64_t{static_cast<std::uint8_t>(kind)} << 56U;
    Value value;
    const WordPair words{low, high};
    std::memcpy(static_cast<void*>(&value.raw_), &words, sizeof words);
    return value;
  }

  /// Takes over the node's first reference.
  static Value adopt(Kind kind, Node* node) {
    return scalar(kind, static_cast<void*>(node), Value::node_form);
  }

  template <class Content>
  static Value box(Kind kind, Content content) {
    return adopt(kind, new BoxNode<Content>(std::move(content)));
  }

  /// For a str, bytes, an enum member's symbol, and a wide int, which is never inline.
  STATEKIT_INLINE static Value text(Kind kind, std::string_view content,
                                    NodeBlocks* blocks = nullptr) {
    const std::size_t size = content.size();
    if (size > Value::inline_size) return adopt(kind, TextNode::make(content, blocks));
    const char* at = content.data();
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    if (size >= 8) {
      low = load_raw<std::uint64_t>(at);
      high = load_raw<std::uint64_t>(at + size - 8) >> 8U >> 8 * (15 - size);
    } else if (size >= 4) {
      low = load_raw<std::uint32_t>(at) | std::uint64_t{load_raw<std::uint32_t>(at + size - 4)}
                                              << 8 * (size - 4);
    } else {
      for (std::size_t index = size; index-- != 0;)
        low = low << 8U | static_cast<unsigned char>(at[index]);
    }
    return of_words(kind, size, low, high);
  }

  STATEKIT_INLINE static Value integer(const Integer& number) {
    if (!number.wide.empty()) return adopt(Kind::Int, TextNode::make(number.wide));
    return scalar(Kind::Int, number.bits,
                  number.fits<std::int64_t>() ? std::uint8_t{0} : Value::unsigned_form);
  }

  /// A float, a double or an integer of at most 64 bits.
  template <class Number>
  STATEKIT_INLINE static Value number(Number value) {
    if constexpr (std::is_same_v<Number, float>) {
      return scalar(Kind::Float, widen(value));
    } else if constexpr (std::is_same_v<Number, double>) {
      return scalar(Kind::Float, value);
    } else {
      return integer(Integer::of(static_cast<integer_t<Number>>(value)));
    }
  }

  static Value ref(Value target, std::shared_ptr<const void> token);

  /// `target`, which is a bare dict, record or enum member, with a note: see note.hpp.
  static Value noted(Value target, Value note);

  /// Whether it is a ref or has a note, and so is a `RefNode` around another Value.
  static bool is_wrapped(const Value& value) noexcept { return value.raw_.form >= Value::ref_form; }
  static bool is_noted(const Value& value) noexcept { return value.raw_.form == Value::noted_form; }

  /// What a Value is inside its refs and its note, if it has any.
  static const Value& target(const Value& value) noexcept;

  /// The note inside any refs, or null.
  static const Value* note(const Value& value) noexcept;

  static bool on_heap(const Value& value) noexcept { return value.on_heap(); }

  /// A float, or an int of at most 64 bits, that remembers `dtype`.
  static Value with_dtype(const Value& number, DType dtype) {
    Value result = target(number);
    result.raw_.bytes[dtype_byte] = static_cast<char>(static_cast<int>(dtype) + 1);
    return result;
  }

  static std::optional<DType> number_dtype(const Value& value) noexcept {
    if (!is_number(value) || value.raw_.bytes[dtype_byte] == 0) return std::nullopt;
    return static_cast<DType>(value.raw_.bytes[dtype_byte] - 1);
  }

  /// Equal bits mean equal Values. For Values that are not on the heap, so does the converse. A
  /// number's dtype does not count.
  static bool same_bits(const Value& left, const Value& right) noexcept {
    const auto ours = std::bit_cast<std::array<std::uint64_t, 2>>(left.raw_);
    const auto theirs = std::bit_cast<std::array<std::uint64_t, 2>>(right.raw_);
    return ours[0] == theirs[0] &&
           (ours[1] == theirs[1] || ((ours[1] ^ theirs[1]) >> 8U == 0 && is_number(left)));
  }

  template <class Payload>
  static Payload payload(const Value& value) noexcept {
    return load_raw<Payload>(value.raw_.bytes.data());
  }

  template <class Specific = Node>
  static const Specific& node(const Value& value) noexcept {
    return *static_cast<const Specific*>(value.node());
  }

  template <class Content>
  static const Content& boxed(const Value& value) noexcept {
    return node<BoxNode<Content>>(value).content;
  }

  static std::string_view text(const Value& value) noexcept {
    return value.on_heap() ? node<TextNode>(value).text()
                           : std::string_view(value.raw_.bytes.data(), value.raw_.form);
  }

  static Integer integer(const Value& value) noexcept {
    if (value.on_heap()) return Integer::from_bytes(text(value));
    return value.raw_.form == Value::unsigned_form ? Integer::of(payload<std::uint64_t>(value))
                                                   : Integer::of(payload<std::int64_t>(value));
  }

  /// The node, which `value` now holds alone. A ref gives way to its target; a note stays.
  template <class Specific>
  static Specific& edit(Value& whole) {
    Value& value = is_wrapped(whole) ? edit_wrapped(whole) : whole;
    if (value.node()->references.load(std::memory_order_acquire) != 1) {
      value = adopt(value.kind(), new Specific(node<Specific>(value)));
    }
    return *static_cast<Specific*>(value.node());
  }

  /// For `Node::release_children`. Leaves None.
  static void release(Value& child, Node*& dead) noexcept {
    if (!child.on_heap()) return;
    if (Node* node = child.node(); node->release()) node->next_dead = std::exchange(dead, node);
    child.raw_ = {};
  }

 private:
  /// The byte after a number's payload, which is the lowest of its second word.
  static constexpr std::size_t dtype_byte = 8;

  static bool is_number(const Value& value) noexcept {
    return value.kind() == Kind::Int || value.kind() == Kind::Float;
  }

  static Value& edit_wrapped(Value& value);
};

struct RefNode final : Node {
  RefNode(Value content, std::shared_ptr<const void> identity)
      : target(std::move(content)), token(std::move(identity)) {}
  void release_children(Node*& dead) noexcept override {
    ValueAccess::release(target, dead);
    ValueAccess::release(note, dead);
  }

  Value target;
  /// The identity. It is apart from the node so that it can be the one that a message gave.
  std::shared_ptr<const void> token;
  Value note;  ///< Only a node that has no identity has one.
};

/// A list, a tuple, a slice, or a set in `SortKey` order.
struct ListNode final : ExtendedNode {
  ListNode() = default;
  explicit ListNode(std::vector<Value> children) : elements(std::move(children)) {}

  /// `element(index)` gives each, and must not throw.
  template <class Element>
  STATEKIT_INLINE static ListNode* make(std::size_t count, NodeBlocks* blocks, Element element) {
    auto* node = make_node<ListNode>(count * sizeof(Value), blocks);
    auto* behind = reinterpret_cast<Value*>(node + 1);
    for (std::size_t at = 0; at < count; ++at) new (behind + at) Value(element(at));
    node->elements.adopt({behind, count});
    return node;
  }

  STATEKIT_INLINE static ListNode* moved_from(std::span<Value> children,
                                              NodeBlocks* blocks = nullptr) {
    return make(children.size(), blocks, [&](std::size_t at) { return std::move(children[at]); });
  }

  void release_children(Node*& dead) noexcept override {
    for (Value& element : elements) ValueAccess::release(element, dead);
    elements.abandon();
  }

  NodeArray<Value> elements;
};

inline Value ValueAccess::ref(Value target, std::shared_ptr<const void> token) {
  const Kind kind = target.kind();
  if (!token) token = std::make_shared<char>();
  Node* node = new RefNode(std::move(target), std::move(token));
  return scalar(kind, static_cast<void*>(node), Value::ref_form);
}

inline const Value& ValueAccess::target(const Value& value) noexcept {
  const Value* inner = &value;
  while (is_wrapped(*inner)) inner = &node<RefNode>(*inner).target;
  return *inner;
}

inline Value ValueAccess::noted(Value target, Value note) {
  const Kind kind = target.kind();
  auto* made = new RefNode(std::move(target), nullptr);
  made->note = std::move(note);
  return scalar(kind, static_cast<void*>(static_cast<Node*>(made)), Value::noted_form);
}

inline const Value* ValueAccess::note(const Value& value) noexcept {
  const Value* inner = &value;
  while (inner->is_ref()) inner = &node<RefNode>(*inner).target;
  return is_noted(*inner) ? &node<RefNode>(*inner).note : nullptr;
}

[[gnu::noinline]] inline Value& ValueAccess::edit_wrapped(Value& value) {
  const Value* kept = note(value);
  if (kept == nullptr) return value = target(value);
  value = noted(target(value), *kept);
  return static_cast<RefNode*>(value.node())->target;
}

/// The address that makes a function, a deferred value or an opaque object what it is.
inline const void* foreign_address(const Value& value) {
  using Access = ValueAccess;
  switch (value.kind()) {
    case Kind::Function:
      return Access::boxed<std::shared_ptr<const Function>>(value).get();
    case Kind::Deferred:
      return Access::boxed<std::shared_ptr<const Deferred>>(value).get();
    default:
      return Access::boxed<std::shared_ptr<const Opaque>>(value)->address();
  }
}

}  // namespace statekit::detail

inline std::optional<statekit::DType> statekit::Value::dtype() const noexcept {
  using detail::ValueAccess;
  const Value& self = ValueAccess::target(*this);
  if (kind() == Kind::Tensor) return ValueAccess::boxed<Tensor>(self).dtype();
  return ValueAccess::number_dtype(self);
}

#endif
