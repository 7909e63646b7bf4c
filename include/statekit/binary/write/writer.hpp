// writer.hpp: the sink that makes a message.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/binary/write/callbacks.hpp"
#include "statekit/binary/write/draft.hpp"
#include "statekit/binary/write/fast_path.hpp"
#include "statekit/binary/write/rows.hpp"
#include "statekit/binary/write/tagged.hpp"
#include "statekit/core/base/owned.hpp"
#include "statekit/reflect/walk/sink.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

class TensorOutput;
class SharedReferences;

/// What travels beside a detached message: objects, then the storages.
struct Attachments {
  /// The Value to attach for a shared C++ object, or None to write the object in the message.
  Value (*stand_in)(const Identity&) = nullptr;
  std::vector<Value> values{};
  IdentityMap<std::size_t> positions{};
};

/// False where the type alone shows that it is no record of numbers.
template <class T>
constexpr bool may_be_row() {
  if constexpr (In<T, Category::Record> && !std::is_polymorphic_v<T>) {
    constexpr KindSet tabular =
        kind_set(Kind::Bool, Kind::Int, Kind::Float, Kind::List, Kind::Tuple, Kind::Record);
    return []<class... Fields>(TypeList<Fields...>) {
      return (((kinds_of<Fields>() & tabular) != 0) && ...);
    }(parts_of<T>());
  } else {
    return includes(kinds_of<T>(), Kind::Record);
  }
}

class Writer : public Sink<Writer>, private Draft {
 public:
  static constexpr bool has_fast_path = true;

  /// Takes over the content of `buffer`, which is unspecified until `finish`.
  Writer(WalkContext& context, Bytes& buffer);
  ~Writer();

  /// Makes the message a detached one, which also carries what lives only in memory.
  void attach_to(Attachments& attachments) { attachments_ = &attachments; }
  void copy_to_host_with(HostCopier to_host) { to_host_ = to_host; }

  void none() { put(wire::None); }
  void ellipsis() { put(wire::Ellipsis); }
  STATEKIT_INLINE void boolean(bool value) { at_ = write_bool(room(0), value); }

  STATEKIT_INLINE void integer(const Integer& value) {
    if (!value.wide.empty()) return put_sized(wire::WideInt, value.wide);
    at_ = write_integer(room(0), value);
  }

  void real(double value) { at_ = write_real(room(0), value); }

  void complex(std::complex<double> value) {
    char* to = room(0);
    *to = static_cast<char>(wire::Complex);
    store_raw(to + 1, std::array{value.real(), value.imag()});
    at_ = to + 1 + sizeof value;
  }

  void text(std::string_view content) {
    if (content.size() >= wire::small_limit) return put_sized(wire::Str, content);
    bool ascii = false;
    at_ = write_short_text(room(0), content, ascii);
  }

  void bytes(std::string_view content) { put_sized(wire::Bytes, content); }

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  void string(std::string_view content) { at_ = write_string(room(content.size()), content); }

  STATEKIT_INLINE void member(const Symbol& symbol) { put_symbol(wire::ShortMember, symbol); }

  void tensor(const Tensor& value);

  using Draft::loaded_size;
  using Draft::will_load_into;

  template <class Number>
  STATEKIT_INLINE void numbers(Kind kind, std::span<const Number> values) {
    context().require_room(1);
    if (values.size_bytes() >= cached_size) [[unlikely]]
      return put_long_array(kind, values);
    at_ = write_numbers<false>(room(values.size_bytes()), kind, values);
  }

  template <FewNumbers T>
  STATEKIT_INLINE bool takes_object(const T& array) {
    context().require_room(1);
    const std::span<const element_t<T>> values(std::data(array), std::size(array));
    at_ = write_numbers<true>(room(values.size_bytes()), array_kind<T>, values);
    return true;
  }

  template <WrittenFast T>
  std::size_t takes_leading(std::span<const T> values) {
    return FastWriter<Draft>::write_leading(*this, values);
  }

  template <In<Category::Record> T>
    requires WrittenFast<T>
  bool takes_object(const T& record) {
    return takes_leading(std::span<const T>(std::addressof(record), 1)) == 1;
  }

  template <In<Category::Sequence> T>
    requires TabularRecord<element_t<T>> && requires(const T& records) { std::data(records); }
  bool takes_object(const T& records) {
    return std::size(records) >= wire::short_count_limit &&
           RowWriter::write<element_t<T>>(*this, {std::data(records), std::size(records)});
  }

  std::size_t open(Kind kind, std::size_t count) {
    const std::size_t mark = position();
    kind == Kind::Slice ? put(wire::Slice) : put_counted(wire::container_tag(kind), count);
    places_at_open_ = place_count_;
    last_opened_ = mark;
    return mark;
  }

  void close(Kind kind, std::size_t count, std::size_t mark) { close_of<Value>(kind, count, mark); }

  /// It compiles only the kinds of packing that such elements can need.
  template <class Element>
  void close_of(Kind kind, std::size_t count, [[maybe_unused]] std::size_t mark) {
    if constexpr (may_be_row<Element>()) {
      if (count >= wire::short_count_limit && kind == Kind::List) [[unlikely]] {
        if (pack_rows(count, mark)) return;
      }
    }
    if constexpr ((kinds_of<Element>() & kind_set(Kind::Int, Kind::Float)) != 0) {
      if ((kind == Kind::List || kind == Kind::Tuple) && mark == last_opened_ && count != 0)
        repack(kind, count, mark);
    }
  }

  STATEKIT_INLINE std::size_t open_record(const Symbol& symbol) {
    put_symbol(wire::ShortRecord, symbol);
    return 0;
  }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}

  std::size_t open_shared(Identity identity);
  void close_shared(std::size_t id);

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  bool open_note() {
    require_version_2();
    put(wire::Noted);
    return true;
  }

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  bool takes_whole(const Value& value) {
    return value.kind() >= Kind::Function && attachments_ != nullptr && attach_foreign(value);
  }

  /// Completes the structure, which the buffer then holds, and reports the losses. Gives the whole
  /// message's length.
  std::uint64_t finish();

  /// Whether anything follows the structure. If so, `stream_storages` gives it to `write`.
  [[nodiscard]] bool has_storages() const { return tensors_ != nullptr; }

  [[nodiscard]] const TensorOutput* tensors() const { return tensors_.get(); }

  template <class Write>
  void stream_storages(Write write) const {
    if (tensors_) stream_tensors(ChunkWriter(&write));
  }

 private:
  STATEKIT_INLINE void put(std::size_t tag) { at_ = write_tag(room(0), tag); }

  void put_counted(std::size_t tag, std::size_t count);

  void put_sized(std::size_t tag, std::string_view content);

  void put_symbol(wire::Tag short_tag, const Symbol& symbol) {
    const std::size_t id = symbols_.intern(symbol);
    at_ = write_symbol_number(room(0), short_tag, id);
  }

  /// These pack a list or tuple now, or once it is known that nothing in it is shared.
  void repack(Kind kind, std::size_t count, std::size_t mark);
  /// False if it is no list of records.
  bool pack_rows(std::size_t count, std::size_t mark);

  void put_markers();

  template <class MakeValue>
  [[gnu::noinline]] bool attach(const Identity& identity, MakeValue make_value) {
    const auto [id, is_new] = attachments_->positions.meet(identity);
    if (is_new) {
      Value value = make_value();
      attachments_->positions[id] = value.is_none() ? nowhere : attachments_->values.size();
      if (!value.is_none()) attachments_->values.push_back(std::move(value));
    }
    const std::size_t index = attachments_->positions[id];
    if (index != nowhere) put_counted(wire::Attached, index);
    return index != nowhere;
  }

  bool attach_foreign(const Value& value);

  void stream_tensors(ChunkWriter write) const;

  void put_tensor_table();

  [[gnu::cold]] void lose_to_budget();

  [[noreturn, gnu::cold]] void fail_too_long(std::uint64_t length);

  std::size_t last_opened_ = 0;
  std::size_t place_count_ = 0;  ///< The objects that `shared_` has been told of.
  std::size_t places_at_open_ = 0;
  Attachments* attachments_ = nullptr;
  HostCopier to_host_ = nullptr;
  Owned<SharedReferences> shared_;
  /// Set with `shared_`, so that a file which writes no pointers need not compile it.
  void (Writer::*put_markers_)() = nullptr;
  Owned<TensorOutput> tensors_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/write/writer.ipp"
#endif
