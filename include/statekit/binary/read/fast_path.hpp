// fast_path.hpp: reads a record of numbers and text in one run.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/binary/read/symbols.hpp"
#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/reflect/types/fast_path.hpp"
#include "statekit/reflect/walk/fit_scalar.hpp"

namespace statekit::detail {

/// A shortcut for values that are stored as their own type would store them. It has no rules of its
/// own and never fails: at anything else it gives up, and `fit` starts the record again.
class FastReader {
 public:
  /// `end` holds a tag that starts no value. Arrays may take up to `allowance` bytes.
  FastReader(const char* at, const char* end, StoredSymbols& symbols, std::uint64_t allowance)
      : at_(at), end_(end), symbols_(symbols), allowance_(allowance) {}

  [[nodiscard]] const char* at() const { return at_; }
  [[nodiscard]] std::uint64_t allowance() const { return allowance_; }

  template <class T>
  STATEKIT_INLINE bool read(T& out) {
    using enum Category;
    if constexpr (In<T, Bool>) {
      const unsigned value = take_tag() - wire::False;
      out = value != 0;
      return value < 2;
    } else if constexpr (In<T, Integer>) {
      return read_integer(out);
    } else if constexpr (In<T, Float>) {
      const unsigned type = take_tag() - wire::Number;
      return type < wire::NumberTypeCount && read_numbers(&out, 1, type);
    } else if constexpr (In<T, Text>) {
      std::string_view content;
      if (!take_text(content)) return false;
      out = std::string(content);
      return true;
    } else if constexpr (In<T, Enum>) {
      StoredSymbol* symbol = take_symbol(wire::ShortMember, wire::Member);
      if (symbol == nullptr || !symbol->is_member_of<T>()) return false;
      out = symbol->member_as<T>();
      return true;
    } else if constexpr (In<T, Record>) {
      StoredSymbol* symbol = take_symbol(wire::ShortRecord, wire::Record);
      return symbol != nullptr && symbol->is_layout_of(record_info<T>) &&
             read_fields(out, symbol->plan, FieldIndices<T>());
    } else {
      return read_array(out);
    }
  }

 private:
  STATEKIT_INLINE unsigned take_tag() { return static_cast<std::uint8_t>(*at_++); }

  /// False also if the tag just taken was the one at the end.
  [[nodiscard]] STATEKIT_INLINE bool has(std::size_t size) const {
    return end_ - at_ >= static_cast<std::ptrdiff_t>(size);
  }

  /// A count of one or two bytes.
  STATEKIT_INLINE bool take_count(std::size_t& count) {
    count = take_tag();
    if (count < 0x80) [[likely]]
      return true;
    if (!has(1)) return false;
    count += (std::size_t{take_tag()} << 7U) - 0x80;
    return count < 0x4000;
  }

  STATEKIT_INLINE StoredSymbol* take_symbol(wire::Tag short_tag, wire::Tag long_tag) {
    const unsigned tag = take_tag();
    std::size_t id = tag - short_tag;
    if (id >= symbols_.short_count()) [[unlikely]] {
      if (tag != long_tag || !take_count(id) || id >= symbols_.size()) return nullptr;
    }
    return &symbols_[id];
  }

  STATEKIT_INLINE bool take_text(std::string_view& content) {
    const unsigned tag = take_tag();
    std::size_t size = tag - wire::ShortStr;
    if (size >= wire::small_limit) [[unlikely]] {
      if (tag != wire::Str || !take_count(size)) return false;
    }
    if (!has(size)) return false;
    content = {std::exchange(at_, at_ + size), size};
    return is_utf8(content);
  }

  template <class Number>
  STATEKIT_INLINE bool read_numbers(Number* to, std::size_t count, unsigned type) {
    const std::size_t size = count * wire::size_of(type);
    return has(size) && unpack(to, std::exchange(at_, at_ + size), count, type);
  }

  template <class Number>
  STATEKIT_INLINE bool read_integer(Number& out) {
    const unsigned tag = take_tag();
    if (tag < wire::small_limit) [[likely]] {
      out = static_cast<Number>(tag);
      return true;
    }
    const unsigned type = tag - wire::Number;
    if (type >= wire::F32 || !has(wire::size_of(type))) return false;
    const Integer number = unpack_integer(std::exchange(at_, at_ + wire::size_of(type)), type);
    out = static_cast<Number>(number.bits);
    return number.fits<integer_t<Number>>();
  }

  template <class T>
  STATEKIT_INLINE bool read_array(T& out) {
    const unsigned tag = take_tag();
    const unsigned type = tag % 16;
    const bool packed = tag >= wire::PackedList && type < wire::NumberTypeCount;
    std::size_t count = 0;
    if (!(packed || tag == wire::List || tag == wire::Tuple) || !take_count(count)) return false;
    if (!has(count) || (!packed && count != 0)) return false;
    if constexpr (is_fixed_array<T>) {
      if (count != std::size(out)) return false;
    } else {
      if (!detail::can_hold(out, count)) return false;
      if (__builtin_sub_overflow(allowance_, count * sizeof(element_t<T>), &allowance_))
        return false;
      detail::resize_to_fill(out, count);
    }
    return !packed || read_numbers(std::data(out), count, type);
  }

  /// Goes past a value that takes no level and has no symbol.
  STATEKIT_INLINE bool pass_scalar() {
    const unsigned tag = static_cast<std::uint8_t>(*at_);
    if (wire::kinds[tag] == Kind::Str) {
      std::string_view content;
      return take_text(content);
    }
    ++at_;
    if (tag < wire::small_limit || (tag >= wire::None && tag <= wire::Ellipsis)) return true;
    if (tag - wire::Number >= wire::NumberTypeCount) return false;
    const std::size_t size = wire::size_of(tag - wire::Number);
    return has(size) && (at_ += size, true);
  }

  template <std::size_t Index, class T>
  STATEKIT_INLINE bool read_if_next(const std::uint16_t*& target, T& field) {
    if (*target != Index) [[unlikely]]
      return true;
    ++target;
    return read(field);
  }

  /// Each sweep over the type's fields reads those that the data has next.
  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool read_fields(T& out, Plan* plan, std::index_sequence<Index...> /*unused*/) {
    static constexpr std::array<std::uint16_t, sizeof...(Index) + 1> own{Index..., Plan::end};
    const std::uint16_t* target = own.data();
    if (plan != nullptr) {
      if (!plan->suits_fast_path) return false;
      target = plan->targets.data();
    }
    while ((read_if_next<Index>(target, Field<T, Index>::get(out)) && ...)) {
      if (*target == Plan::end) [[likely]]
        return true;
      if (*target < FieldMatcher::unknown) continue;
      if (!pass_scalar()) {
        plan->suits_fast_path = false;  // The rows that follow are spared the false start.
        break;
      }
      ++target;
    }
    return false;
  }

  const char* at_;
  const char* end_;
  StoredSymbols& symbols_;
  std::uint64_t allowance_;
};

}  // namespace statekit::detail
