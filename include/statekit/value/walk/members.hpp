// members.hpp: the members of `Value` that its class only declares.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_MEMBERS_HPP
#define STATEKIT_DETAIL_VALUE_WALK_MEMBERS_HPP

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/value/walk/editing.hpp"

namespace statekit {

template <class Number>
  requires std::is_arithmetic_v<Number> || detail::WideInteger<Number>
Value::Value(Number number) {
  using detail::ValueAccess;
  if constexpr (detail::In<Number, detail::Category::Unsupported>) {
    detail::explain_unsupported<Number>();
  } else if constexpr (detail::WideInteger<Number>) {
    *this = to_value(number);
  } else if constexpr (std::is_same_v<Number, bool>) {
    *this = ValueAccess::scalar(Kind::Bool, number);
  } else {
    *this = ValueAccess::number(number);
  }
}

template <detail::StringLike Text>
Value::Value(const Text& text)
    : Value(detail::ValueAccess::text(detail::is_utf8(text) ? Kind::Str : Kind::Bytes, text)) {}

template <class E>
  requires std::is_enum_v<E>
Value::Value(E member) : Value(statekit::to_value(member)) {}

template <class Real>
Value::Value(std::complex<Real> number) : Value(statekit::to_value(number)) {}

inline Value::Value(const Bytes& content) : Value(bytes(content)) {}

inline Value::Value(Tensor tensor)
    : Value(detail::ValueAccess::box(Kind::Tensor, std::move(tensor))) {}

template <class T>
  requires std::derived_from<T, Function> || std::derived_from<T, Deferred> ||
           std::derived_from<T, Opaque>
Value::Value(std::shared_ptr<T> object) {
  using detail::ValueAccess;
  if (!object) return;
  if constexpr (std::derived_from<T, Function>) {
    *this = ValueAccess::box<std::shared_ptr<const Function>>(Kind::Function, std::move(object));
  } else if constexpr (std::derived_from<T, Deferred>) {
    *this = ValueAccess::box<std::shared_ptr<const Deferred>>(Kind::Deferred, std::move(object));
  } else {
    *this = ValueAccess::box<std::shared_ptr<const Opaque>>(Kind::Opaque, std::move(object));
  }
}

inline Value Value::bytes(std::span<const std::byte> content) {
  return bytes(detail::chars_of(content));
}

inline Value Value::bytes(std::string_view content) {
  return detail::ValueAccess::text(Kind::Bytes, content);
}

inline Value Value::ellipsis() { return detail::ValueAccess::scalar(Kind::Ellipsis, 0); }

inline bool Value::same_ref(const Value& other) const noexcept {
  using detail::ValueAccess;
  return is_ref() && other.is_ref() &&
         ValueAccess::node<detail::RefNode>(*this).token ==
             ValueAccess::node<detail::RefNode>(other).token;
}

inline std::span<const Value::Item> Value::items() const {
  const Value& self = detail::require_kind(*this, detail::keyed_kinds, "a dict or a record");
  return detail::ValueAccess::node<detail::DictNode>(self).table.items();
}

inline std::span<const Value> Value::elements() const {
  const Value& self = detail::require_kind(*this, detail::element_kinds, "a list, tuple or set");
  return detail::ValueAccess::node<detail::ListNode>(self).elements;
}

inline std::size_t Value::size() const {
  if (detail::includes(detail::keyed_kinds, kind())) return items().size();
  if (detail::includes(detail::element_kinds, kind())) return elements().size();
  return detail::ValueAccess::text(detail::require_kind(*this,
                                                        detail::kind_set(Kind::Str, Kind::Bytes),
                                                        "a container or text"))
      .size();
}

template <class Key>
const Value* Value::find(const Key& key) const {
  using namespace detail;  // NOLINT(*-using-namespace)
  const Value& self =
      require_kind(*this, keyed_kinds | indexed_kinds, "a dict, record, list or tuple");
  if (!includes(keyed_kinds, kind())) {
    const std::size_t index = element_index(key, self.size());
    return index < self.size() ? &self.elements()[index] : nullptr;
  }
  const Table& table = ValueAccess::node<DictNode>(self).table;
  std::size_t position = 0;
  if constexpr (StringLike<Key>) {
    position = table.find(KeyView(key, Kind::Str));
    if (position == Table::absent && !is_utf8(key))
      position = table.find(KeyView(key, Kind::Bytes));
  } else {
    position = table.find(KeyView(static_cast<const Value&>(key)));
  }
  if (position != Table::absent) return &table.items()[position].second;
  const Value* entries = kind() == Kind::Record ? entries_of(self) : nullptr;
  return entries != nullptr ? entries->find(key) : nullptr;
}

template <class Key>
const Value& Value::at(const Key& key) const {
  const Value* found = find(key);
  if (found == nullptr) detail::refuse_key(*this, key);
  return *found;
}

template <class Key>
bool Value::contains(const Key& key) const {
  if (!detail::includes(detail::element_kinds, kind())) return find(key) != nullptr;
  const Value& wanted = key;
  if (kind() == Kind::Set) return detail::search_set(elements(), wanted).second;
  return std::find(elements().begin(), elements().end(), wanted) != elements().end();
}

template <class T>
T Value::as() const {
  using namespace detail;  // NOLINT(*-using-namespace)
  const auto unbox = [&](Kind wanted) -> const Value& {
    return require_kind(*this, kind_set(wanted), kind_name(wanted));
  };
  if constexpr (std::is_same_v<T, std::string_view>) {
    return ValueAccess::text(require_kind(*this, kinds_of<std::string>(), "str"));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Function>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Function));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Deferred>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Deferred));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Opaque>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Opaque));
  } else {
    static_cast<void>(unbox);
    return from_value<T>(*this);
  }
}

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/members.ipp"
#endif

#endif
