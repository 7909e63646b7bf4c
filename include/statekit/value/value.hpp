// value.hpp: Value, the dynamic form of any state.
//
//   Value run = Value::dict({{"step", 7}, {"betas", Value::tuple({0.9, 0.99})}});
//   run.set("step", run.at("step").as<int>() + 1);
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/tensor/tensor.hpp"
#include "statekit/value/foreign.hpp"
#include "statekit/value/nodes/raw_value.hpp"

namespace statekit {

/// Any state, in 16 bytes. Copies are cheap and independent: a container is copied when it is first
/// edited. Threads may read one Value freely. References that it hands out last until it is edited
/// or destroyed. Asking a kind for what it lacks is a `ConversionError`.
class Value {
 public:
  /// A key with its value.
  using Item = std::pair<Value, Value>;

  /// None, as are `nullptr` and `std::nullopt`.
  Value() = default;

  // NOLINTBEGIN(*-explicit-constructor): they let literals stand for Values.
  template <class T>
    requires std::is_null_pointer_v<T> || std::is_same_v<T, std::nullopt_t>
  Value(T /*none*/) {}
  /// A bool, an int or a float.
  template <class Number>
    requires std::is_arithmetic_v<Number> || detail::WideInteger<Number>
  Value(Number number);
  /// A str, or bytes if `text` is not UTF-8.
  template <detail::StringLike Text>
  Value(const Text& text);
  /// An enum member, a complex number, bytes or a tensor.
  template <class E>
    requires std::is_enum_v<E>
  Value(E member);
  template <class Real>
  Value(std::complex<Real> number);
  Value(const Bytes& content);
  Value(Tensor tensor);
  /// A function, a deferred value or an opaque object; None for a null pointer.
  template <class T>
    requires std::derived_from<T, Function> || std::derived_from<T, Deferred> ||
             std::derived_from<T, Opaque>
  Value(std::shared_ptr<T> object);
  // NOLINTEND(*-explicit-constructor)

  /// A list of these elements.
  static Value list(std::vector<Value> elements = {});
  /// A tuple of these elements.
  static Value tuple(std::vector<Value> elements = {});
  /// A set, whose elements are kept sorted.
  static Value set_of(std::vector<Value> elements = {});
  /// A dict, in this order. Of equal keys, the first gives the place and the last the value.
  static Value dict(std::vector<Item> items = {});
  /// A record, whose fields have strs as keys.
  static Value record(std::string_view type_name, std::vector<Item> fields = {}, int version = 0);
  /// The member `name` of the enum `type_name`.
  static Value enum_member(std::string_view type_name, std::string_view name);
  /// Bytes that are a copy of `content`.
  static Value bytes(std::span<const std::byte> content);
  static Value bytes(std::string_view content);
  /// Python's `slice(start, stop, step)`.
  static Value slice(Value start, Value stop, Value step = {});
  /// Python's `...`.
  static Value ellipsis();
  /// An int of any width, from two's complement bytes, lowest first.
  static Value int_from_bytes(std::span<const std::byte> bytes);
  /// `target` with an identity, which its copies share: they are stored once, and read into one
  /// `shared_ptr` or Python object. Reads see through it; an edit leaves it behind.
  static Value ref(Value target);

  Value(const Value& other) noexcept : raw_(other.raw_) {
    if (on_heap()) node()->references.fetch_add(1, std::memory_order_relaxed);
  }
  Value(Value&& other) noexcept : raw_(other.raw_) {
    std::memset(static_cast<void*>(&other.raw_), 0, sizeof raw_);  // As None, in one store.
  }
  Value& operator=(Value other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Value() {
    if (on_heap() && node()->release()) detail::Node::destroy(node());
  }

  /// What it holds. A ref has the kind of its target.
  [[nodiscard]] Kind kind() const noexcept { return raw_.kind; }
  /// Whether its kind is `Kind::None`.
  [[nodiscard]] bool is_none() const noexcept { return kind() == Kind::None; }
  /// Whether it has an identity, as `ref` gives one.
  [[nodiscard]] bool is_ref() const noexcept { return raw_.form == ref_form; }
  /// Whether both are refs with one identity.
  [[nodiscard]] bool same_ref(const Value& other) const noexcept;

  /// The number of a container's or a record's children, or of the bytes of a str or of bytes.
  [[nodiscard]] std::size_t size() const;
  /// A dict's value, a record's field, or an element by index. Throws `NotFoundError`.
  template <class Key = Value>
  [[nodiscard]] const Value& at(const Key& key) const;
  /// As `at`, but null if there is none.
  template <class Key = Value>
  [[nodiscard]] const Value* find(const Key& key) const;
  /// Whether a dict or a record has the key; whether a list, tuple or set has the element.
  template <class Key = Value>
  [[nodiscard]] bool contains(const Key& key) const;
  /// A dict's or a record's keys and values, in order.
  [[nodiscard]] std::span<const Item> items() const;
  /// The children of a list, tuple, set or slice.
  [[nodiscard]] std::span<const Value> elements() const;
  /// The type of a record, an enum member or an opaque object; for the rest, the kind's name.
  [[nodiscard]] std::string_view type_name() const;
  /// A record's version.
  [[nodiscard]] int version() const;
  /// An enum member's name.
  [[nodiscard]] std::string_view member_name() const;
  /// A tensor's dtype, or the one that a number was converted under; otherwise nothing. A number's
  /// is neither compared nor stored.
  [[nodiscard]] std::optional<DType> dtype() const noexcept;
  /// An int of any width, as `int_from_bytes` takes it.
  [[nodiscard]] Bytes int_to_bytes() const;

  /// `from_value<T>(*this)`. Also gives a borrowed `std::string_view`, and the `std::shared_ptr` to
  /// a const `Function`, `Deferred` or `Opaque`.
  template <class T>
  [[nodiscard]] T as() const;

  /// Adds or replaces a dict's item or a record's field; replaces an element by index.
  void set(Value key, Value value);
  /// Removes by key or index, or an element of a set; false if there was none.
  bool erase(const Value& key);
  /// Appends to a list or a tuple; adds to a set.
  void push_back(Value element);

  /// Compares kinds and content: floats and tensors by bits, dicts and records in any order.
  friend bool operator==(const Value& left, const Value& right) { return left.equals(right); }

 private:
  friend detail::ValueAccess;

  // A form up to `inline_size` is the length of the text in `bytes`, or 0 for a scalar there.
  static constexpr std::uint8_t inline_size = sizeof(detail::RawValue::bytes);
  static constexpr std::uint8_t unsigned_form = 15;
  static constexpr std::uint8_t node_form = 16;
  static constexpr std::uint8_t ref_form = 17;
  static constexpr std::uint8_t noted_form = 18;

  [[nodiscard]] bool on_heap() const noexcept { return raw_.form >= node_form; }
  [[nodiscard]] detail::Node* node() const noexcept {
    return static_cast<detail::Node*>(detail::load_raw<void*>(raw_.bytes.data()));
  }
  [[nodiscard]] bool equals(const Value& other) const;

  detail::RawValue raw_;
};

static_assert(sizeof(Value) == 16);

}  // namespace statekit

#include "statekit/value/walk/members.hpp"
