// fast_path.hpp: writes values that hold no identity in one run, with the cursor in a register.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>

#include "statekit/binary/write/draft.hpp"
#include "statekit/binary/write/tagged.hpp"
#include "statekit/reflect/types/fast_path.hpp"
#include "statekit/reflect/walk/emit.hpp"

namespace statekit::detail {

/// That of a record, or of the enum's member at `index`.
template <class T>
constexpr const Symbol& own_symbol([[maybe_unused]] std::size_t index) {
  if constexpr (std::is_enum_v<T>) {
    return enum_members<T>[index].symbol;
  } else {
    return record_symbol<T>;
  }
}

/// A shortcut that makes the bytes which `emit` would. It never fails: where an error is due it
/// stops, and leaves that value to the general walk. It also stops at a long container, which the
/// general walk opens, and whose elements it then offers; so little is ever written twice.
template <class Message>
class FastWriter {
 public:
  /// `limit` leaves the margin of `reserve` before the end of the room.
  FastWriter(Message& message, const char* limit, std::size_t margin = 0)
      : message_(message), margin_(margin), limit_(reinterpret_cast<std::uintptr_t>(limit)) {}

  /// Writes the leading values into a `Draft`, and gives their number.
  template <WrittenFast T>
  static std::size_t write_leading(Message& draft, std::span<const T> values) {
    constexpr std::size_t margin = fast_path_of<T>.parts * max_tagged_size;
    char* const to = draft.room(margin);
    FastWriter writer(draft, draft.limit() - margin, margin);
    std::array<std::uint8_t, fast_path_of<T>.symbols> tags{};
    const Run run = writer.write_run<T>(to, values.data(), values.size(), {tags.data()});
    draft.advance_to(run.end);
    return values.size() - run.left;
  }

  /// For a message that holds nothing else, and cannot grow.
  template <FlatRecord T>
  STATEKIT_INLINE bool write_one(char*& to, const T& record) {
    std::array<std::uint8_t, fast_path_of<T>.symbols> tags;
    return write(to, record, {tags.data()});
  }

 private:
  static constexpr bool is_draft = std::is_same_v<Message, Draft>;

  struct Place {
    /// The byte that stands for each of the type's symbols, or 0 until that is known.
    std::uint8_t* tags;
    std::size_t level = 0;  ///< How much deeper it is than the general walk.

    [[nodiscard]] Place inside(std::size_t symbols) const { return {tags + symbols, level + 1}; }
  };

  struct Run {
    char* end;
    std::size_t left;
  };

  /// A dict's key and value.
  template <class Map>
  struct Item;

  /// Leaves room for `size` bytes, and after them for the tag and the number of every part.
  /// It makes none for a long text or blob, which might be copied in vain.
  STATEKIT_INLINE bool reserve(char*& to, std::size_t size) {
    if (reinterpret_cast<std::uintptr_t>(to) + size <= limit_) [[likely]]
      return true;
    if (!is_draft || size >= cached_size) return false;
    if constexpr (is_draft) to = grow(to, size);
    return true;
  }

  [[gnu::noinline]] char* grow(char* to, std::size_t size) {
    message_.advance_to(to);
    to = message_.room(size + margin_);
    limit_ = reinterpret_cast<std::uintptr_t>(message_.limit() - margin_);
    return to;
  }

  std::size_t position_of(const char* to) {
    return static_cast<std::size_t>(to - message_.begin());
  }

  template <class... Parts>
  STATEKIT_INLINE bool has_room_for([[maybe_unused]] Place place) {
    constexpr std::size_t depth = joint_facts(0, TypeList<Parts...>()).depth;
    return depth == 0 || message_.has_room(place.level + depth);
  }

  /// Takes back the value at which it stops.
  template <class T>
  [[gnu::noinline]] Run write_run(char* to, const T* at, std::size_t left, Place place) {
    if (left == 0 || !has_room_for<T>(place)) return {to, left};
    for (const T* const end = at + left; at != end; ++at) {
      reserve(to, 0);
      const std::size_t start = position_of(to);
      const std::uint64_t loaded_size = message_.loaded_size();
      if (!write(to, *at, place)) [[unlikely]] {
        message_.go_back_to(start);
        if (!fast_path_of<T>.is_flat) message_.loaded_size() = loaded_size;
        return {message_.begin() + start, static_cast<std::size_t>(end - at)};
      }
    }
    return {to, 0};
  }

  /// `at` leads to at least one element, or to pointers to them. Gives their end, or null.
  template <class Element, class Iterator>
  inline char* write_elements(char* to, Iterator at, std::size_t left, Place place) {
    constexpr Element* type = nullptr;
    if (!has_room_for_element(place, type)) return nullptr;
    for (;; ++at) {
      reserve(to, 0);
      if constexpr (std::is_pointer_v<std::remove_cvref_t<decltype(*at)>>) {
        if (!write_element(to, **at, place, type)) return nullptr;
      } else if (!write_element(to, *at, place, type)) {
        return nullptr;
      }
      if (--left == 0) return to;
    }
  }

  template <class T>
  STATEKIT_INLINE bool has_room_for_element(Place place, T* /*type*/) {
    return has_room_for<T>(place);
  }

  template <class Map>
  STATEKIT_INLINE bool has_room_for_element(Place place, Item<Map>* /*type*/) {
    return has_room_for<typename Map::key_type, typename Map::mapped_type>(place);
  }

  template <class T>
  STATEKIT_INLINE bool write_element(char*& to, const std::type_identity_t<T>& element, Place place,
                                     T* /*type*/) {
    return write(to, element, place);
  }

  template <class Map>
  STATEKIT_INLINE bool write_element(char*& to, const typename Map::value_type& item, Place place,
                                     Item<Map>* /*type*/) {
    return write(to, item.first, place) &&
           write(to, item.second, {place.tags + symbols_before<Map, 1>, place.level});
  }

  template <class T>
  STATEKIT_INLINE bool write(char*& to, const T& value, [[maybe_unused]] Place place) {
    using enum Category;
    if constexpr (In<T, Nothing>) {
      to = write_tag(to, wire::None);
    } else if constexpr (In<T, Bool>) {
      to = write_bool(to, value);
    } else if constexpr (In<T, Integer>) {
      to = write_integer(to, Integer::of(static_cast<integer_t<T>>(value)));
    } else if constexpr (std::is_same_v<T, float>) {
      to = write_number(to, wire::F32, value);
    } else if constexpr (In<T, Float>) {
      to = write_real(to, value);
    } else if constexpr (In<T, Text>) {
      const std::string_view content = value;
      if (!reserve(to, content.size())) return false;
      to = write_string(to, content);
    } else if constexpr (In<T, Blob>) {
      if (!reserve(to, std::size(value))) return false;
      to = write_sized(to, wire::Bytes, chars_of({std::data(value), std::size(value)}));
    } else if constexpr (In<T, Enum>) {
      const std::size_t index = detail::member_index(value);
      if (index >= enum_members<T>.size()) return false;
      write_symbol<T>(to, index, place.tags[index]);
    } else if constexpr (In<T, Record>) {
      write_symbol<T>(to, 0, *place.tags);
      return write_fields(to, value, place.inside(1), FieldIndices<T>());
    } else if constexpr (In<T, Optional>) {
      if (value) return has_room_for<element_t<T>>(place) && write(to, *value, place);
      to = write_tag(to, wire::None);
    } else if constexpr (In<T, Variant>) {
      return write_variant(to, value, place, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (In<T, Tuple>) {
      return write_tuple(to, value, place, std::make_index_sequence<std::tuple_size_v<T>>());
    } else if constexpr (FastNumbers<T>) {
      return write_array<FewNumbers<T>, element_t<T>>(to, array_kind<T>,
                                                      {std::data(value), std::size(value)});
    } else {
      return write_container(to, value, place.inside(0));
    }
    return true;
  }

  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool write_fields([[maybe_unused]] char*& to, const T& record,
                                    [[maybe_unused]] Place place,
                                    std::index_sequence<Index...> /*unused*/) {
    return (write(to, Field<T, Index>::get(record),
                  {place.tags + symbols_before<T, Index>, place.level}) &&
            ...);
  }

  template <class T>
  STATEKIT_INLINE void write_symbol(char*& to, std::size_t index,
                                    [[maybe_unused]] std::uint8_t& tag) {
    constexpr wire::Tag short_tag = std::is_enum_v<T> ? wire::ShortMember : wire::ShortRecord;
    if constexpr (!is_draft) {
      to = write_tag(to, short_tag + message_.template intern<T>(index));
    } else if (tag != 0) [[likely]] {
      to = write_tag(to, tag);
    } else {
      to = write_new_symbol(to, short_tag, own_symbol<T>(index), tag);
    }
  }

  [[gnu::noinline]] char* write_new_symbol(char* to, wire::Tag short_tag, const Symbol& symbol,
                                           std::uint8_t& tag) {
    const std::size_t id = message_.symbols().intern(symbol);
    if (id < wire::short_symbol_limit) tag = static_cast<std::uint8_t>(short_tag + id);
    return write_symbol_number(to, short_tag, id);
  }

  template <bool AreFew, class Number>
  STATEKIT_INLINE bool write_array(char*& to, Kind kind, std::span<const Number> values) {
    if (values.size_bytes() >= cached_size || !reserve(to, values.size_bytes())) return false;
    to = write_numbers<AreFew>(to, kind, values);
    return true;
  }

  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool write_variant(char*& to, const T& variant, Place place,
                                     std::index_sequence<Index...> /*unused*/) {
    return ((variant.index() == Index &&
             write_alternative<T>(to, *std::get_if<Index>(&variant), *place.tags,
                                  {place.tags + 1 + symbols_before<T, Index>, place.level})) ||
            ...);
  }

  template <class Variant, class T>
  STATEKIT_INLINE bool write_alternative(char*& to, const T& content,
                                         [[maybe_unused]] std::uint8_t& wrapper_tag, Place place) {
    if constexpr (Alternatives<Variant>::template ambiguous_kinds<T> != 0) {
      if (!message_.has_room(++place.level)) return false;
      write_symbol<Alternative<int>>(to, 0, wrapper_tag);
      if (!write(to, label_of<T>, place)) return false;
    }
    return has_room_for<T>(place) && write(to, content, place);
  }

  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool write_tuple(char*& to, const T& tuple, [[maybe_unused]] Place place,
                                   std::index_sequence<Index...> /*unused*/) {
    if constexpr (requires { requires are_alike_numbers(parts_of<T>()); }) {
      const std::array numbers{std::get<Index>(tuple)...};
      return write_array<true, typename decltype(numbers)::value_type>(to, Kind::Tuple, numbers);
    } else {
      const std::size_t mark = position_of(to);
      to = write_counted(to, wire::Tuple, sizeof...(Index));
      if (!(write(to, std::get<Index>(tuple), place.inside(symbols_before<T, Index>)) && ...))
        return false;
      if (may_be_packed(parts_of<T>())) to = pack_numbers(to, Kind::Tuple, sizeof...(Index), mark);
      return true;
    }
  }

  template <class T>
  STATEKIT_INLINE bool write_container(char*& to, const T& container, Place place) {
    using Element = std::conditional_t<Mapping<T>, Item<T>, element_t<T>>;
    constexpr Kind kind = container_kind<T>();
    const std::size_t count = std::size(container);
    if (count >= wire::short_count_limit) return false;
    message_.will_load_into(count * sizeof(element_t<T>));
    const std::size_t mark = position_of(to);
    to = write_counted(to, wire::container_tag(kind), count);
    if (count == 0) return true;
    if constexpr (needs_sorting<T>()) {
      to = write_sorted<Element>(to, container, place);
    } else {
      to = write_elements<Element>(to, std::begin(container), count, place);
    }
    if (to == nullptr) return false;
    if (kind == Kind::List && may_be_packed(parts_of<T>()))
      to = pack_numbers(to, kind, count, mark);
    return true;
  }

  /// For a short container whose keys are ints or strings.
  template <class Element, class T>
  [[gnu::noinline]] char* write_sorted(char* to, const T& container, Place place) {
    const auto key_of = [](const typename T::value_type& element) {
      if constexpr (In<typename T::key_type, Category::Text>) {
        return std::string_view(detail::key_in<T>(element));
      } else {
        return static_cast<integer_t<typename T::key_type>>(detail::key_in<T>(element));
      }
    };
    std::array<const typename T::value_type*, wire::short_count_limit> sorted;
    std::size_t count = 0;
    for (const auto& element : container) {
      if constexpr (In<typename T::key_type, Category::Text>) {
        if (!is_utf8(key_of(element))) return nullptr;  // Bytes sort after every str.
      }
      std::size_t low = 0;
      for (std::size_t high = count; low != high;) {
        const std::size_t middle = high == count ? high - 1 : (low + high) / 2;
        key_of(element) < key_of(*sorted[middle]) ? high = middle : low = middle + 1;
      }
      for (std::size_t at = count++; at != low; --at) sorted[at] = sorted[at - 1];
      sorted[low] = std::addressof(element);
    }
    return write_elements<Element>(to, sorted.data(), count, place);
  }

  [[gnu::noinline]] char* pack_numbers(char* to, Kind kind, std::size_t count, std::size_t mark) {
    message_.advance_to(to);
    message_.pack_numbers(kind, count, mark);
    return grow(message_.room(0), 0);
  }

  template <class First, class... Others>
  static constexpr bool are_alike_numbers(TypeList<First, Others...> /*parts*/) {
    return In<First, Category::Integer, Category::Float> && (std::is_same_v<First, Others> && ...);
  }

  template <class... Parts>
  static consteval bool may_be_packed(TypeList<Parts...> /*parts*/) {
    return sizeof...(Parts) != 0 &&
           (kind_set(Kind::Int, Kind::Float) & ... & kinds_of<Parts>()) != 0;
  }

  Message& message_;
  std::size_t margin_;
  std::uintptr_t limit_;
};

}  // namespace statekit::detail
