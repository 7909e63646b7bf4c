// fast_path.hpp: reads values that hold no identity in one run, with the cursor in a register.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "statekit/binary/read/symbols.hpp"
#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/reflect/types/fast_path.hpp"
#include "statekit/reflect/walk/fit_container.hpp"
#include "statekit/reflect/walk/fit_pointer.hpp"

namespace statekit::detail {

/// A shortcut for values that are stored as their own type would store them. It has no rules of its
/// own and never fails: at anything else it gives up, and `fit` starts the value again. It also
/// gives up at a long container, which `fit` opens, and whose elements it then offers; so little is
/// ever read twice.
///
/// A `level` says how much deeper a value is than the general walk.
class FastReader {
 public:
  struct Run {
    const char* end;
    std::size_t left;
  };

  /// `end` holds a tag that starts no value. Containers may take up to `allowance` bytes.
  FastReader(const char* end, StoredSymbols& symbols, WalkContext& context, std::uint64_t allowance)
      : end_(end), symbols_(symbols), context_(context), allowance_(allowance) {}

  FastReader(const char* end, StoredSymbols& symbols, ReadContext& context)
      : FastReader(end, symbols, context, context.allowance()) {}

  /// Charges for what has been read.
  void settle(ReadContext& context) const { context.charge(context.allowance() - allowance_, 1); }

  /// Gives the record's end, or null.
  template <class T>
  const char* read_record(const char* at, T& out, std::size_t level) {
    StoredSymbol* symbol = take_symbol(at, wire::ShortRecord, wire::Record);
    const bool is_read = symbol != nullptr && symbol->is_layout_of(record_info<T>) &&
                         context_.has_room(level + 1) &&
                         read_fields(at, out, symbol->plan, level + 1, FieldIndices<T>());
    return is_read ? at : nullptr;
  }

  /// Appends up to `left` elements, which are numbers of `type` if that is one.
  template <class T>
  [[gnu::noinline]] Run append(const char* at, T& out, std::size_t left, std::size_t level,
                               unsigned type = tagged) {
    for (; left != 0; --left) {
      const char* const start = at;
      const std::uint64_t allowance = allowance_;
      if constexpr (std::is_scalar_v<element_t<T>>) {
        element_t<T> element{};  // NOLINT(*-invalid-enum-default-initialization)
        if (!read_element(at, element, level, type)) return {start, left};
        out.push_back(element);
      } else if (!read_element(at, detail::append_default(out), level, type)) {
        out.pop_back();
        allowance_ = allowance;
        return {start, left};
      }
    }
    return {at, 0};
  }

 private:
  /// Stands for the type of elements that are not packed.
  static constexpr unsigned tagged = wire::NumberTypeCount;

  template <class T>
  STATEKIT_INLINE bool read(const char*& at, T& out, [[maybe_unused]] std::size_t level) {
    using enum Category;
    if constexpr (In<T, Nothing>) {
      return take_tag(at) == wire::None;
    } else if constexpr (In<T, Bool>) {
      const unsigned value = take_tag(at) - wire::False;
      out = value != 0;
      return value < 2;
    } else if constexpr (In<T, Integer, Float>) {
      const unsigned tag = take_tag(at);
      if constexpr (In<T, Integer>) {
        if (tag < wire::small_limit) return out = static_cast<T>(tag), true;
      }
      return read_number(at, out, tag - wire::Number);
    } else if constexpr (In<T, Text>) {
      std::string_view content;
      if (!take_text(at, content)) return false;
      out = std::string(content);
      return true;
    } else if constexpr (In<T, Enum>) {
      StoredSymbol* symbol = take_symbol(at, wire::ShortMember, wire::Member);
      if (symbol == nullptr || !symbol->is_member_of<T>()) return false;
      out = symbol->member_as<T>();
      return true;
    } else if constexpr (In<T, Optional>) {
      if (static_cast<std::uint8_t>(*at) != wire::None)
        return read(at, detail::content_to_fill(out), level);
      return ++at, out.reset(), true;
    } else if constexpr (In<T, Tuple>) {
      return read_tuple(at, out, level, std::make_index_sequence<std::tuple_size_v<T>>());
    } else if constexpr (In<T, Blob>) {
      std::size_t size = 0;
      if (take_tag(at) != wire::Bytes || !take_count(at, size) || !has(at, size) ||
          !set_size(out, size)) {
        return false;
      }
      if (size != 0) std::memcpy(std::data(out), std::exchange(at, at + size), size);
      return true;
    } else if constexpr (FastNumbers<T>) {
      return read_array(at, out, level);
    } else if constexpr (In<T, Record>) {
      return (at = read_record(at, out, level)) != nullptr;
    } else if constexpr (In<T, Variant>) {
      return (at = read_variant(at, out, level, parts_of<T>())) != nullptr;
    } else if constexpr (In<T, Sequence>) {
      return (at = read_sequence(at, out, level)) != nullptr;
    } else {
      return (at = read_keyed(at, out, level)) != nullptr;
    }
  }

  STATEKIT_INLINE static unsigned take_tag(const char*& at) {
    return static_cast<std::uint8_t>(*at++);
  }

  /// False also if the tag just taken was the one at the end.
  [[nodiscard]] STATEKIT_INLINE bool has(const char* at, std::size_t size) const {
    return end_ - at >= static_cast<std::ptrdiff_t>(size);
  }

  STATEKIT_INLINE bool charge(std::size_t bytes) {
    return !__builtin_sub_overflow(allowance_, bytes, &allowance_);
  }

  /// A count of one or two bytes.
  STATEKIT_INLINE bool take_count(const char*& at, std::size_t& count) const {
    count = take_tag(at);
    if (count < 0x80) [[likely]]
      return true;
    if (!has(at, 1)) return false;
    count += (std::size_t{take_tag(at)} << 7U) - 0x80;
    return count < 0x4000;
  }

  STATEKIT_INLINE StoredSymbol* take_symbol(const char*& at, wire::Tag short_tag,
                                            wire::Tag long_tag) {
    const unsigned tag = take_tag(at);
    std::size_t id = tag - short_tag;
    if (id >= symbols_.short_count()) [[unlikely]] {
      if (tag != long_tag || !take_count(at, id) || id >= symbols_.size()) return nullptr;
    }
    return &symbols_[id];
  }

  /// A str or bytes.
  STATEKIT_INLINE bool take_text(const char*& at, std::string_view& content) const {
    const unsigned tag = take_tag(at);
    std::size_t size = tag - wire::ShortStr;
    if (size >= wire::small_limit) [[unlikely]] {
      if ((tag != wire::Str && tag != wire::Bytes) || !take_count(at, size)) return false;
    }
    if (!has(at, size)) return false;
    content = {std::exchange(at, at + size), size};
    return is_utf8(content) || tag == wire::Bytes;
  }

  template <class Number>
  STATEKIT_INLINE bool read_number(const char*& at, Number& out, unsigned type) const {
    if constexpr (In<Number, Category::Integer>) {
      if (type >= wire::F32 || !has(at, wire::size_of(type))) return false;
      const Integer number = unpack_integer(std::exchange(at, at + wire::size_of(type)), type);
      out = static_cast<Number>(number.bits);
      return number.fits<integer_t<Number>>();
    } else {
      if (type == (sizeof out == sizeof(float) ? wire::F32 : wire::F64)) {
        if (!has(at, sizeof out)) return false;
        std::memcpy(&out, std::exchange(at, at + sizeof out), sizeof out);
        return true;
      }
      if (sizeof out == sizeof(float) || type != wire::F32 || !has(at, sizeof(float))) return false;
      out = static_cast<Number>(unpack_real(std::exchange(at, at + sizeof(float)), wire::F32));
      return true;
    }
  }

  template <class T>
  STATEKIT_INLINE bool read_element(const char*& at, T& out, std::size_t level, unsigned type) {
    if (type == tagged) return read(at, out, level);
    if constexpr (In<T, Category::Integer, Category::Float>) return read_number(at, out, type);
    return false;
  }

  /// Takes the start of a list or a tuple, and enters it.
  STATEKIT_INLINE bool open_sequence(const char*& at, std::size_t& count, unsigned& type,
                                     std::size_t level) {
    const unsigned tag = take_tag(at);
    type = tag % 16;
    if (tag < wire::PackedList || type >= wire::NumberTypeCount) {
      if (tag != wire::List && tag != wire::Tuple) return false;
      type = tagged;
    }
    return take_count(at, count) && has(at, count) && context_.has_room(level + 1);
  }

  template <class T>
  STATEKIT_INLINE static bool set_size(T& out, std::size_t size) {
    if constexpr (is_fixed_array<T>) {
      return size == std::size(out);
    } else {
      return detail::can_hold(out, size) && (detail::resize_to_fill(out, size), true);
    }
  }

  template <class T>
  STATEKIT_INLINE bool read_array(const char*& at, T& out, std::size_t level) {
    std::size_t count = 0;
    unsigned type = 0;
    if (!open_sequence(at, count, type, level)) return false;
    if (!is_fixed_array<T> && !charge(count * element_cost<T>)) return false;
    if (type == tagged) return count == 0 && set_size(out, 0);
    const std::size_t size = count * wire::size_of(type);
    if (!has(at, size) || !set_size(out, count)) return false;
    const char* const from = std::exchange(at, at + size);
    if constexpr (In<element_t<T>, Category::Integer>) {
      // The unsigned types that always fit. Each is the logarithm of its size.
      constexpr unsigned fitting_types =
          static_cast<unsigned>(std::countr_zero(sizeof(element_t<T>))) +
          (std::is_signed_v<integer_t<element_t<T>>> ? 0U : 1U);
      if (count - 1 < 4 && type < fitting_types) [[likely]]
        return unpack_few(std::data(out), from, type, 0U, (count - 1) / 2, count / 2, count - 1);
    }
    return unpack_many<FewNumbers<T>>(std::data(out), from, count, type);
  }

  /// For integers that are all at the indices `at`, which may repeat. So it needs no loop.
  template <class Number, class... Index>
  STATEKIT_INLINE static bool unpack_few(Number* to, const char* from, unsigned type, Index... at) {
    const unsigned unused_bits = 64U - (8U << type);
    from -= unused_bits / 8;
    ((to[at] = static_cast<Number>(load_raw<std::uint64_t>(from + (at << type)) >> unused_bits)),
     ...);
    return true;
  }

  template <bool AreFew, class Number>
  [[gnu::noinline]] static bool unpack_many(Number* to, const char* from, std::size_t count,
                                            unsigned type) {
    return unpack<AreFew>(to, from, count, type);
  }

  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool read_tuple(const char*& at, T& out, std::size_t level,
                                  std::index_sequence<Index...> /*unused*/) {
    std::size_t count = 0;
    unsigned type = 0;
    return open_sequence(at, count, type, level) && count == sizeof...(Index) &&
           (read_element(at, std::get<Index>(out), level + 1, type) && ...);
  }

  template <class T>
  const char* read_sequence(const char* at, T& out, std::size_t level) {
    std::size_t count = 0;
    unsigned type = 0;
    if (!open_sequence(at, count, type, level) || count >= wire::short_count_limit) return nullptr;
    if constexpr (is_fixed_array<T>) {
      if (count != std::size(out)) return nullptr;
      for (auto& element : out) {
        if (!read_element(at, element, level + 1, type)) return nullptr;
      }
      return at;
    } else {
      if (!charge(count * element_cost<T>)) return nullptr;
      out.clear();
      if (count == 0) return at;
      if constexpr (requires { out.reserve(count); }) out.reserve(count);
      const Run run = append(at, out, count, level + 1, type);
      return run.left == 0 ? run.end : nullptr;
    }
  }

  template <class T>
  const char* read_keyed(const char* at, T& out, std::size_t level) {
    using Key = typename T::key_type;
    if (take_tag(at) != wire::container_tag(container_kind<T>())) return nullptr;
    const std::size_t count = take_tag(at);
    if (count >= wire::short_count_limit || !has(at, count) || !context_.has_room(level + 1) ||
        !charge(count * element_cost<T>)) {
      return nullptr;
    }
    ++level;
    out.clear();
    if constexpr (!Mapping<T> && Unordered<T>) out.reserve(count);
    for (std::size_t index = 0; index != count; ++index) {
      // A string is made where it is needed, which saves moving it.
      // NOLINTNEXTLINE(*-invalid-enum-default-initialization): reading replaces it.
      auto key = std::conditional_t<In<Key, Category::Text>, std::string_view, Key>();
      if constexpr (In<Key, Category::Text>) {
        if (!take_text(at, key)) return nullptr;
      } else if (!read(at, key, level)) {
        return nullptr;
      }
      if constexpr (Mapping<T>) {
        auto& mapped = out.try_emplace(out.end(), Key(std::move(key)))->second;
        if (out.size() == index || !read(at, mapped, level)) return nullptr;
      } else {
        out.insert(out.end(), Key(key));
        if (out.size() == index) return nullptr;
      }
    }
    return at;
  }

  template <class T, class... Types>
  const char* read_variant(const char* at, T& out, std::size_t level,
                           TypeList<Types...> /*alternatives*/) {
    constexpr KindSet ambiguous = (Alternatives<T>::template ambiguous_kinds<Types> | ...);
    std::string_view label;
    if constexpr (ambiguous != 0) {
      const char* inside = at;
      if (is_own_symbol<Alternative<int>>(inside)) {
        ++level;
        if (!context_.has_room(level) || !take_text(inside, label) || label.empty()) return nullptr;
        at = inside;
      }
    }
    const Kind kind = wire::kinds[static_cast<std::uint8_t>(*at)];
    if (kind == wire::no_kind || (label.empty() && includes(ambiguous, kind))) return nullptr;
    const char* end = nullptr;
    const auto read_if_chosen = [&]<class Content>(Content* /*type*/) {
      if (label.empty() ? !is_chosen<Content, Types...>(at, kind) : label != label_of<Content>)
        return false;
      if (read(at, out.template emplace<Content>(), level)) end = at;
      return true;
    };
    static_cast<void>((read_if_chosen(static_cast<Types*>(nullptr)) || ...));
    return end;
  }

  /// Whether `fit` would surely take this alternative for a value that has no label.
  template <class Content, class... Types>
  STATEKIT_INLINE bool is_chosen([[maybe_unused]] const char* at, Kind kind) {
    if (!includes(kinds_of<Content>(), kind)) return false;
    if constexpr (((kinds_of<Types>() == kinds_of<Content>() ? 1 : 0) + ...) == 1) {
      return true;
    } else if constexpr (In<Content, Category::Record>) {
      return is_own_symbol<Content>(at);
    } else {
      return false;
    }
  }

  template <class T>
  STATEKIT_INLINE bool is_own_symbol(const char*& at) {
    StoredSymbol* symbol = take_symbol(at, wire::ShortRecord, wire::Record);
    return symbol != nullptr && symbol->is_layout_of(record_info<T>) && symbol->plan == nullptr;
  }

  /// Goes past a value that takes no level and has no symbol. Gives its end, or null.
  [[nodiscard, gnu::noinline]] const char* pass_scalar(const char* at) const {
    const unsigned tag = static_cast<std::uint8_t>(*at);
    if (tag < wire::small_limit || (tag >= wire::None && tag <= wire::Ellipsis)) return at + 1;
    if (tag - wire::Number < wire::NumberTypeCount) {
      const std::size_t size = 1 + wire::size_of(tag - wire::Number);
      return has(at, size) ? at + size : nullptr;
    }
    std::string_view content;
    return take_text(at, content) ? at : nullptr;
  }

  template <std::size_t Index, class T>
  STATEKIT_INLINE bool read_if_next(const char*& at, const std::uint16_t*& target, T& field,
                                    std::size_t level) {
    if (*target != Index) [[unlikely]]
      return true;
    ++target;
    return read(at, field, level);
  }

  /// Each sweep over the type's fields reads those that the data has next.
  template <class T, std::size_t... Index>
  STATEKIT_INLINE bool read_fields(const char*& at, T& out, Plan* plan,
                                   [[maybe_unused]] std::size_t level,
                                   std::index_sequence<Index...> /*unused*/) {
    static constexpr std::array<std::uint16_t, sizeof...(Index) + 1> own{Index..., Plan::end};
    const std::uint16_t* target = own.data();
    if (plan != nullptr) {
      if (!plan->is_silent || plan->skips_containers) return false;
      target = plan->targets.data();
    }
    while ((read_if_next<Index>(at, target, Field<T, Index>::get(out), level) && ...)) {
      if (*target == Plan::end) [[likely]]
        return true;
      if (*target < FieldMatcher::unknown) continue;
      at = pass_scalar(at);
      if (at == nullptr) {
        plan->skips_containers = true;  // The rows that follow are spared the false start.
        break;
      }
      ++target;
    }
    return false;
  }

  const char* end_;
  StoredSymbols& symbols_;
  WalkContext& context_;
  std::uint64_t allowance_;
};

}  // namespace statekit::detail
