// fast_path.hpp: writes records of numbers and text in one run.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "statekit/binary/write/tagged.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/reflect/types/fast_path.hpp"
#include "statekit/reflect/walk/symbol_table.hpp"

namespace statekit::detail {

/// A shortcut that makes the bytes which `emit` would. It never fails: where the buffer must grow
/// or an error is due it stops, and leaves that record to the general walk.
class FastWriter {
 public:
  /// Writes the leading records between `at` and `limit`, and gives their number.
  template <FastPathRecord T>
  [[gnu::noinline]] static std::size_t write_run(char*& at, const char* limit, SymbolTable& symbols,
                                                 std::span<const T> records) {
    FastWriter writer(at, limit, symbols);
    std::array<std::uint8_t, symbol_count<T>()> tags{};
    const T* record = records.data();
    for (const T* const end = record + records.size(); record != end; ++record) {
      if (!writer.claim(value_count<T>() * max_tagged_size)) break;
      if (!writer.write(*record, tags.data())) break;
      at = writer.at_;
      writer.spare_ = limit - writer.at_;
    }
    return static_cast<std::size_t>(record - records.data());
  }

 private:
  FastWriter(char* at, const char* limit, SymbolTable& symbols)
      : at_(at), spare_(limit - at), symbols_(symbols) {}

  /// One for each record in a `T`, and for each member of each enum in it.
  template <class T>
  static constexpr std::size_t symbol_count() {
    if constexpr (In<T, Category::Record>) {
      return []<class... Fields>(TypeList<Fields...>) {
        return (std::size_t{1} + ... + symbol_count<Fields>());
      }(parts_of<T>());
    } else if constexpr (In<T, Category::Enum>) {
      return enum_members<T>.size();
    } else {
      return 0;
    }
  }

  template <class T>
  static constexpr std::size_t value_count() {
    if constexpr (In<T, Category::Record>) {
      return []<class... Fields>(TypeList<Fields...>) {
        return (std::size_t{1} + ... + value_count<Fields>());
      }(parts_of<T>());
    } else {
      return 1;
    }
  }

  STATEKIT_INLINE bool claim(std::size_t size) {
    spare_ -= static_cast<std::ptrdiff_t>(size);
    return spare_ >= 0;
  }

  /// `tags` has the byte that stands for each of the type's symbols, or 0 until that is known.
  template <class T>
  STATEKIT_INLINE bool write(const T& value, [[maybe_unused]] std::uint8_t* tags) {
    using enum Category;
    if constexpr (In<T, Bool>) {
      at_ = write_bool(at_, value);
    } else if constexpr (In<T, Integer>) {
      at_ = write_integer(at_, Integer::of(static_cast<integer_t<T>>(value)));
    } else if constexpr (std::is_same_v<T, float>) {
      at_ = write_number(at_, wire::F32, value);
    } else if constexpr (In<T, Float>) {
      at_ = write_real(at_, value);
    } else if constexpr (In<T, Text>) {
      const std::string_view content = value;
      if (!claim(content.size())) return false;
      at_ = write_string(at_, content);
    } else if constexpr (In<T, Enum>) {
      const std::size_t index = detail::member_index(value);
      if (index >= enum_members<T>.size()) return false;
      write_symbol(wire::ShortMember, enum_members<T>[index].symbol, tags[index]);
    } else if constexpr (In<T, Record>) {
      write_symbol(wire::ShortRecord, record_symbol<T>, *tags);
      return write_fields(value, tags + 1, FieldIndices<T>());
    } else {
      const std::span<const element_t<T>> values(std::data(value), std::size(value));
      if (!claim(values.size_bytes())) return false;
      constexpr Kind kind = includes(kinds_of<T>(), Kind::List) ? Kind::List : Kind::Tuple;
      at_ = write_numbers(at_, kind, values, packed_type(values));
    }
    return true;
  }

  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool write_fields(const T& record, [[maybe_unused]] std::uint8_t* tags,
                                    std::index_sequence<Index...> /*unused*/) {
    return (write(Field<T, Index>::get(record),
                  std::exchange(tags, tags + symbol_count<field_t<T, Index>>())) &&
            ...);
  }

  STATEKIT_INLINE void write_symbol(wire::Tag short_tag, const Symbol& symbol, std::uint8_t& tag) {
    if (tag != 0) [[likely]] {
      at_ = write_tag(at_, tag);
      return;
    }
    const std::size_t id = symbols_.intern(symbol);
    if (id < wire::short_symbol_limit) tag = static_cast<std::uint8_t>(short_tag + id);
    at_ = write_symbol_number(at_, short_tag, id);
  }

  char* at_;
  std::ptrdiff_t spare_;  ///< The room that no value has claimed.
  SymbolTable& symbols_;
};

}  // namespace statekit::detail
