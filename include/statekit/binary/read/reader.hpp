// reader.hpp: the source that reads a message.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "statekit/binary/read/cursor.hpp"
#include "statekit/binary/read/fast_path.hpp"
#include "statekit/binary/read/symbols.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/core/base/owned.hpp"
#include "statekit/reflect/walk/fit.hpp"

namespace statekit::detail {

class TensorInput;
struct RowPart;
struct SpelledRows;
struct StoredRows;

class Reader : public Cursor {
 public:
  class Elements;
  class Items;
  class Fields;

  static constexpr bool has_fast_path = true;

  /// Checks the frame and every checksum that `options` ask for. Both must outlive the reader.
  /// With `defers_checksum` that of the structure is taken as it is read, and `read_body` compares
  /// it; any other error may then be due to damage.
  Reader(const Input& input, const LoadOptions& options, bool defers_checksum = false);
  ~Reader();

  /// Runs `read`, which reads the one value of the body, and gives its errors their offsets.
  template <class Read>
  std::invoke_result_t<Read&> read_body(Read read) {
    try {
      return read_to_end(read);
    } catch (const Error&) {
      rethrow_with_offset();
    }
  }

  STATEKIT_INLINE bool has_layout(const RecordInfo& info) {
    const unsigned id = tag() - wire::ShortRecord;
    return id < symbols_.short_count() && symbols_[id].is_layout_of(info);
  }

  template <In<Category::Record> T>
    requires ReadFast<T>
  bool takes_object(T& out) {
    FastReader fast(end_, symbols_, context_);
    const char* const end = fast.read_record(at_, out, 0);
    if (end == nullptr) return false;
    fast.settle(context_);
    at_ = end;
    return true;
  }

  StoredType stored_type();

  /// Whether the message names a record or an enum of such a type.
  bool has_type(bool (*is_wanted)(std::string_view));

  std::vector<std::string_view> stored_fields();

  void through_marker(Action action);

  void through_markers(Action action) {
    at_marker() ? through_marker([&] { through_markers(action); }) : action();
  }

  void none() { ++at_; }
  bool boolean() { return static_cast<std::uint8_t>(*at_++) == wire::True; }

  STATEKIT_INLINE Integer integer() {
    const unsigned first = tag();
    if (first < wire::small_limit) {
      ++at_;
      return Integer::of(first);
    }
    if (first == wire::WideInt) [[unlikely]]
      return Integer::from_bytes(take_sized());
    return unpack_integer(take_number_of(first - wire::Number), first - wire::Number);
  }

  double real() {
    const unsigned type = tag() - wire::Number;
    return unpack_real(take_number_of(type), type);
  }

  std::complex<double> complex() {
    const auto parts = load_raw<std::array<double, 2>>(take(1 + 2 * sizeof(double)) + 1);
    return {parts[0], parts[1]};
  }

  /// A str, unchecked, or bytes.
  STATEKIT_INLINE std::string_view raw_text() {
    const unsigned size = tag() - wire::ShortStr;
    return size < wire::small_limit ? std::string_view(take(1 + size) + 1, size) : take_sized();
  }

  STATEKIT_INLINE std::string_view text() {
    const bool is_str = tag() != wire::Bytes;
    const std::string_view content = raw_text();
    if (is_str && !is_utf8(content)) [[unlikely]]
      fail_utf8(content);
    return content;
  }

  std::string_view member();

  /// Each symbol is looked up once a message.
  template <class E>
  STATEKIT_INLINE E remembered_member() {
    if (wire::kinds[tag()] != Kind::Enum) return fit_member<E>(*this);
    const auto [id, after] = symbol_at(at_);
    if (id >= symbols_.size()) return fit_member<E>(*this);
    StoredSymbol& symbol = symbols_[id];
    if (symbol.is_member_of<E>()) [[likely]] {
      at_ = after;
    } else {
      symbol.remember(fit_member<E>(*this));
    }
    return symbol.member_as<E>();
  }

  Tensor tensor();

  std::shared_ptr<void> foreign(const std::type_info& type);

  template <class Out>
  void forward(Out& sink);

  /// All Values of a message are made by one builder, so that they share what the message shares.
  template <class Builder>
  Value build_value();

  bool skip();
  void pass() { skip(); }

 private:
  template <class Read>
  std::invoke_result_t<Read&> read_to_end(Read& read) {
    return detail::make_then(read, [&] {
      finish_checksum();
      if (at_ != end_) fail_trailing();
      if (tensors_) finish_tensors();
    });
  }

  void take_rows(StoredRows& rows);
  void take_row_part(std::vector<RowPart>& parts);
  char* room_to_spell(const StoredRows& rows);

  void open_tensors();
  void pass_tensor();
  void finish_tensors();

  std::string_view take_sized();

  STATEKIT_INLINE const char* take_number_of(unsigned type) {
    return take(1 + wire::size_of(type)) + 1;
  }

  [[nodiscard]] std::pair<std::uint64_t, const char*> symbol_at(const char* at) const {
    const unsigned first = static_cast<std::uint8_t>(*at);
    if (first < wire::None) return {first % wire::short_symbol_limit, at + 1};
    return number_after(at);
  }

  StoredSymbol& take_symbol();

  StoredSymbol& take_member();

  /// The tensor's number, unless it is undefined.
  std::optional<std::uint64_t> take_tensor();

  const Value& take_attachment();

  template <class Out>
  void forward_marked(Out& sink);
  template <class Out>
  void forward_noted(Out& sink);
  template <class Out>
  void forward_text(Out& sink, bool is_key);
  template <class Out>
  void forward_key(Out& sink);
  template <class Out>
  Symbol forward_symbol(const StoredSymbol& stored);
  template <class Out>
  void forward_packed(Out& sink, Kind kind);
  template <class Out>
  void forward_rows(Out& sink);
  template <class Out>
  void forward_elements(Out& sink, Kind kind);
  template <class Out>
  void forward_dict(Out& sink);
  template <class Out>
  void forward_record(Out& sink);

  [[noreturn, gnu::cold]] void fail_utf8(std::string_view content) const;

  [[noreturn, gnu::cold]] void fail_trailing() const;

  [[gnu::cold]] static ErrorDetails located(const Error& error, std::uint64_t offset);

  [[noreturn, gnu::cold]] void rethrow_with_offset() const;

  const Input& input_;
  Owned<TensorInput> tensors_;
  std::shared_ptr<void> builder_;
  Owned<SpelledRows> spelled_;
  StoredSymbols symbols_;
};

class Reader::Items {
 public:
  explicit Items(Reader& reader) : size_(reader.take_count(2)) {}
  [[nodiscard]] std::size_t size() const { return size_; }
  void next_key() {}
  void next_value() {}

 private:
  std::size_t size_;
};

/// A record is read by position, or by its plan; a dict, by name.
class Reader::Fields {
 public:
  STATEKIT_INLINE Fields(Reader& reader, const RecordInfo& info, PathFrame& frame)
      : reader_(reader), path_frame_(frame), info_(info) {
    if (reader.has_layout(info)) [[likely]] {
      plan_ = reader.symbols_[reader.tag() - wire::ShortRecord].plan;
      ++reader.at_;
    } else {
      open_other();
    }
  }

  /// Whether the fields are the type's own, so that they can be read without calling `next`.
  [[nodiscard]] bool in_order() const { return plan_ == nullptr && !named_; }

  std::size_t next();

 private:
  void open_other();

  void skip_field();

  void note_missing();

  Reader& reader_;
  PathFrame& path_frame_;
  const RecordInfo& info_;
  const Plan* plan_ = nullptr;
  std::size_t stored_ = 0;  ///< The stored fields that have been passed.
  Owned<NamedFields<Reader>> named_;
};

}  // namespace statekit::detail

#include "statekit/binary/read/elements.hpp"  // IWYU pragma: export
#include "statekit/binary/read/forward.hpp"   // IWYU pragma: export

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/reader.ipp"
#endif
