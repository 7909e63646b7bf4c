// writer.hpp: the sink that makes a message.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/binary/write/fast_path.hpp"
#include "statekit/binary/write/shared_references.hpp"
#include "statekit/binary/write/tagged.hpp"
#include "statekit/binary/write/tensor_table.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/reflect/walk/sink.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

/// What travels beside a detached message: objects, then the storages.
struct Attachments {
  /// The Value to attach for a shared C++ object, or None to write the object in the message.
  Value (*stand_in)(const Identity&) = nullptr;
  std::vector<Value> values{};
  IdentityMap<std::size_t> positions{};
};

class Writer : public Sink<Writer> {
 public:
  /// Takes over the content of `buffer`, which is unspecified until `finish`.
  Writer(WalkContext& context, Bytes& buffer) : Sink(context), buffer_(buffer) {
    buffer.resize_for_overwrite(buffer.capacity() < first_size ? first_size : buffer.capacity());
    at_ = begin() + wire::header_size;
    limit_ = begin() + buffer.size() - slack;
  }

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

  [[gnu::noinline]] void tensor(const Tensor& value) {
    if (!value.defined()) return put(wire::UndefinedTensor);
    if (value.device() != Device::CPU && to_host_ == nullptr) {
      context().fail(concat("expected a tensor on the CPU, found one on GPU ", value.device_id()),
                     "copy it to the host first");
    }
    lose_torch_attributes(context(), value);
    if (!tensors_) tensors_ = std::make_unique<LaidOutTensors>();
    put_counted(wire::Tensor, tensors_->add(value, context()));
  }

  /// Counts what a load will charge for a container, whose elements may take far less here.
  void will_load_into(std::size_t bytes) { loaded_size_ += bytes; }

  template <class Number>
  STATEKIT_INLINE void numbers(Kind kind, std::span<const Number> values) {
    context().require_room(1);
    const unsigned type = packed_type(values);
    at_ = write_numbers(room(values.size() * wire::size_of(type)), kind, values, type);
  }

  template <FastPathRecord T>
  std::size_t takes_leading(std::span<const T> records) {
    if (records.empty() || !context().has_room(fixed_depth<T>())) return 0;
    return FastWriter::write_run(at_, limit_, symbols_, records);
  }

  template <FastPathRecord T>
  bool takes_object(const T& record) {
    return takes_leading(std::span<const T>(std::addressof(record), 1)) == 1;
  }

  std::size_t open(Kind kind, std::size_t count) {
    const std::size_t mark = position();
    kind == Kind::Slice ? put(wire::Slice) : put_counted(wire::container_tag(kind), count);
    places_at_open_ = place_count_;
    last_opened_ = mark;
    return mark;
  }

  void close(Kind kind, std::size_t count, std::size_t mark) {
    if ((kind == Kind::List || kind == Kind::Tuple) && mark == last_opened_ && count != 0) {
      repack(kind, count, mark);
    }
  }

  STATEKIT_INLINE std::size_t open_record(const Symbol& symbol) {
    put_symbol(wire::ShortRecord, symbol);
    return 0;
  }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}

  [[gnu::noinline]] std::size_t open_shared(Identity identity) {
    if (attachments_ != nullptr && attachments_->stand_in != nullptr && identity.type != nullptr &&
        attach(identity, [&] { return attachments_->stand_in(identity); })) {
      return met_before;
    }
    if (!shared_) shared_ = std::make_unique<SharedReferences>();
    ++place_count_;
    return shared_->enter(context(), std::move(identity), position());
  }
  void close_shared(std::size_t id) { shared_->leave(context(), id); }

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  bool open_note() {
    version_ = 2;
    put(wire::Noted);
    return true;
  }

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  bool takes_whole(const Value& value) {
    return value.kind() >= Kind::Function && attachments_ != nullptr && !value.is_ref() &&
           attach({foreign_address(value)}, [&] { return value; });
  }

  /// Completes the structure, which the buffer then holds, and reports the losses. Gives the whole
  /// message's length.
  [[gnu::noinline]] std::uint64_t finish() {
    if (shared_) put_markers();
    const std::uint64_t tables_offset = position() + 1;
    const std::size_t count = symbols_.size();
    char* to =
        write_counted(room(symbols_.byte_count() + count * max_varint_size), wire::End, count);
    for (std::size_t id = 0; id < count; ++id) to = write_symbol_bytes(to, symbols_[id]);
    at_ = to;
    if (tensors_) put_tensor_table();
    char* const checksum = room(0);
    char* const header = begin();
    const auto checked = static_cast<std::uint64_t>(checksum - header);
    const std::uint64_t structure = checked + wire::checksum_size;
    const std::uint64_t total = tensors_ ? tensors_->total_length(structure) : structure;
    if (total > wire::max_length) fail_too_long(total);
    if (loaded_size_ > Budget({}, total).left() - total) [[unlikely]]
      lose_to_budget();
    if (Losses* losses = context().losses()) losses->report();
    const std::uint64_t features = attachments_ != nullptr ? wire::detached_feature : 0;
    buffer_.resize_for_overwrite(structure);
    // As three whole words, which the checksum can then load without waiting for the stores.
    store_raw(header, load_raw<std::uint32_t>(wire::magic.data()) | std::uint64_t{version_} << 32U |
                          features << 40U | total << 48U);
    store_raw(header + 8, total >> 16U | structure << 32U);
    store_raw(header + 16, structure >> 32U | tables_offset << 16U);
    store_raw(checksum, crc32c(bytes_of({header, checked})));
    return total;
  }

  /// Whether anything follows the structure. If so, `stream_storages` gives it to `write`.
  [[nodiscard]] bool has_storages() const { return tensors_ != nullptr; }

  template <class Write>
  void stream_storages(Write write) const {
    if (tensors_) tensors_->stream(buffer_.size(), ChunkWriter(&write));
  }

 private:
  /// Free bytes that `room` always leaves, enough for any value of bounded size.
  static constexpr std::size_t slack = 80;
  static constexpr std::size_t first_size = 256;

  char* begin() { return reinterpret_cast<char*>(buffer_.data()); }
  std::size_t position() { return static_cast<std::size_t>(at_ - begin()); }

  /// The cursor, with `size + slack` bytes free after it.
  STATEKIT_INLINE char* room(std::size_t size) {
    if (limit_ - at_ < static_cast<std::ptrdiff_t>(size)) [[unlikely]]
      grow(size);
    return at_;
  }

  [[gnu::noinline]] void grow(std::size_t size) {
    const std::size_t used = position();
    buffer_.resize_for_overwrite(used + size + slack);
    buffer_.resize_for_overwrite(buffer_.capacity());
    at_ = begin() + used;
    limit_ = begin() + buffer_.size() - slack;
  }

  STATEKIT_INLINE void put(std::size_t tag) { at_ = write_tag(room(0), tag); }

  [[gnu::noinline]] void put_counted(std::size_t tag, std::size_t count) {
    at_ = write_counted(room(0), tag, count);
  }

  [[gnu::noinline]] void put_sized(std::size_t tag, std::string_view content) {
    at_ = write_sized(room(content.size()), tag, content);
  }

  void put_symbol(wire::Tag short_tag, const Symbol& symbol) {
    const std::size_t id = symbols_.intern(symbol);
    at_ = write_symbol_number(room(0), short_tag, id);
  }

  /// Packs a list or tuple whose elements came one by one, if they turned out all ints or all
  /// floats.
  [[gnu::noinline]] void repack(Kind kind, std::size_t count, std::size_t mark) {
    const std::size_t first = mark + 1 + varint_size(count);
    const std::size_t length = position() - first;
    const unsigned type = common_type({begin() + first, length});
    if (type == wire::NumberTypeCount) return;
    const unsigned tag = wire::packed_tag(kind, type);
    if (place_count_ != places_at_open_) {
      return shared_->note({mark, first, position(), count, tag, places_at_open_, place_count_});
    }
    const std::size_t size = count * wire::size_of(type);
    char* spare = room(size);
    pack_tagged(spare, {begin() + first, length}, type);
    std::memmove(begin() + first, spare, size);
    begin()[mark] = static_cast<char>(tag);
    at_ = begin() + first + size;
  }

  [[gnu::noinline]] void put_markers() {
    buffer_.resize_for_overwrite(position());
    shared_->apply(buffer_);
    at_ = begin() + buffer_.size();
    grow(0);
  }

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

  [[gnu::noinline]] void put_tensor_table() {
    const auto [table, version] = tensors_->finish(to_host_, context());
    if (version > version_) version_ = version;
    table.copy(room(table.size()), table.size());
    at_ += table.size();
    if (attachments_ != nullptr) std::exchange(tensors_, nullptr)->detach(attachments_->values);
  }

  [[gnu::cold, gnu::noinline]] void lose_to_budget() { context().lose(past_default_budget); }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_too_long(std::uint64_t length) {
    context().fail(concat("expected a message below 256 TiB, found one of ", length, " bytes"));
  }

  char* at_;
  char* limit_;
  Bytes& buffer_;
  std::uint64_t loaded_size_ = 0;
  std::size_t last_opened_ = 0;
  std::size_t place_count_ = 0;  ///< The objects that `shared_` has been told of.
  std::size_t places_at_open_ = 0;
  std::uint8_t version_ = wire::first_version;
  Attachments* attachments_ = nullptr;
  HostCopier to_host_ = nullptr;
  std::unique_ptr<SharedReferences> shared_;
  std::unique_ptr<TensorOutput> tensors_;
  SymbolTable symbols_;
};

}  // namespace statekit::detail
