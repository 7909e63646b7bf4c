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

#include "statekit/binary/markers.hpp"
#include "statekit/binary/packing.hpp"
#include "statekit/binary/tensor_output.hpp"
#include "statekit/binary/wire.hpp"
#include "statekit/core/crc32c.hpp"
#include "statekit/reflect/sink.hpp"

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
  Writer(Trail& trail, Bytes& buffer) : Sink(trail), buffer_(buffer) {
    buffer.resize_for_overwrite(buffer.capacity() < first_size ? first_size : buffer.capacity());
    at_ = begin() + wire::header_size;
    limit_ = begin() + buffer.size() - slack;
  }

  /// Makes the message a detached one, which also carries what lives only in memory.
  void attach_to(Attachments& attachments) { attachments_ = &attachments; }
  void copy_to_host_with(HostCopier to_host) { to_host_ = to_host; }

  void none() { put(wire::None); }
  void ellipsis() { put(wire::Ellipsis); }
  void boolean(bool value) { put(std::size_t{wire::False} + (value ? 1 : 0)); }

  [[gnu::always_inline]] void integer(const Integer& value) {
    if (!value.wide.empty()) return put_sized(wire::WideInt, value.wide);
    if (value.bits < wire::small_limit) return put(value.bits);
    IntegerRangeOf range;
    range.add(value);
    put_number(range.type(), value.bits);
  }

  void real(double value) {
    is_exact_float(value) ? put_number(wire::F32, narrow(value)) : put_number(wire::F64, value);
  }

  void complex(std::complex<double> value) {
    char* to = room(0);
    *to = static_cast<char>(wire::Complex);
    store_raw(to + 1, std::array{value.real(), value.imag()});
    at_ = to + 1 + sizeof value;
  }

  void text(std::string_view content) {
    if (content.size() >= wire::small_limit) return put_sized(wire::Str, content);
    put_short(content);
  }

  void bytes(std::string_view content) { put_sized(wire::Bytes, content); }

  [[gnu::always_inline]] void string(std::string_view content) {
    if (content.size() < wire::small_limit) [[likely]] {
      if (put_short(content)) [[likely]]
        return;
      at_ -= 1 + content.size();
    }
    put_unchecked(content);
  }

  void member(const Symbol& symbol) { put_symbol(wire::ShortMember, wire::Member, symbol); }

  [[gnu::noinline]] void tensor(const Tensor& value) {
    if (!value.defined()) return put(wire::UndefinedTensor);
    if (value.device() != Device::CPU && to_host_ == nullptr) {
      trail().fail(concat("expected a tensor on the CPU, found one on GPU ", value.device_id()),
                   "copy it to the host first");
    }
    put_counted(wire::Tensor, tensors_.size());
    tensors_.push_back(value);
  }

  template <class Number>
  [[gnu::always_inline]] void numbers(Kind kind, std::span<const Number> values) {
    if (values.empty()) return put_counted(wire::container_tag(kind), 0);
    const unsigned type = packed_type(values);
    const std::size_t size = values.size() * wire::size_of(type);
    char* to = room(size);
    *to = static_cast<char>((kind == Kind::List ? wire::PackedList : wire::PackedTuple) + type);
    to = write_varint(to + 1, values.size());
    pack(to, values, type);
    at_ = to + size;
  }

  std::size_t open(Kind kind, std::size_t count) {
    const std::size_t mark = position();
    kind == Kind::Slice ? put(wire::Slice) : put_counted(wire::container_tag(kind), count);
    marker_count_at_open_ = markers_.count();
    last_opened_ = mark;
    return mark;
  }

  void close(Kind kind, std::size_t count, std::size_t mark) {
    if ((kind == Kind::List || kind == Kind::Tuple) && mark == last_opened_ && count != 0 &&
        markers_.count() == marker_count_at_open_) {
      repack(kind, count, mark);
    }
  }

  std::size_t open_record(const Symbol& symbol) {
    put_symbol(wire::ShortRecord, wire::Record, symbol);
    return 0;
  }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}

  std::size_t open_shared(Identity identity) {
    if (attachments_ != nullptr && identity.type != nullptr &&
        attach(identity, [&] { return attachments_->stand_in(identity); })) {
      return met_before;
    }
    return markers_.enter(trail(), std::move(identity), position());
  }
  void close_shared(std::size_t id) { markers_.leave(trail(), id); }

  bool takes_whole(const Value& value) {
    return value.kind() >= Kind::Function && attachments_ != nullptr && !value.is_ref() &&
           attach({foreign_address(value)}, [&] { return value; });
  }

  /// Completes the structure, which the buffer then holds. Gives the whole message's length.
  std::uint64_t finish() {
    if (markers_.any_marked()) {
      const std::size_t extra = markers_.settle();
      room(extra);
      markers_.insert(begin(), position(), extra);
      at_ += extra;
    }
    put(wire::End);
    const std::uint64_t tables_offset = position();
    at_ = write_varint(room(0), symbols_.size());
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
      const std::string_view symbol = symbols_[id];
      char* to = write_varint(room(symbol.size()), symbol.size());
      symbol.size() < wire::small_limit ? void(copy_short(to, symbol))
                                        : void(std::memcpy(to, symbol.data(), symbol.size()));
      at_ = to + symbol.size();
    }
    if (!tensors_.empty()) put_tensor_table();
    const std::uint64_t checked = position();
    const std::uint64_t structure = checked + wire::checksum_size;
    const std::uint64_t total = output_ ? output_->total_length(structure) : structure;
    if (total > wire::max_length) fail_too_long(total);
    const std::uint64_t features = attachments_ != nullptr ? wire::detached_feature : 0;
    room(0);
    // As three whole words, which the checksum can then load without waiting for the stores.
    store_raw(begin(), std::array<std::uint64_t, 3>{load_raw<std::uint32_t>(wire::magic.data()) |
                                                        std::uint64_t{wire::version} << 32U |
                                                        features << 40U | total << 48U,
                                                    total >> 16U | structure << 32U,
                                                    structure >> 32U | tables_offset << 16U});
    store_raw(at_, crc32c({buffer_.data(), checked}));
    buffer_.resize_for_overwrite(structure);
    return total;
  }

  /// Whether anything follows the structure. If so, `stream_storages` gives it to `write`.
  [[nodiscard]] bool has_storages() const { return output_ != nullptr; }

  template <class Write>
  void stream_storages(Write&& write) const {
    if (output_) output_->stream(buffer_.size(), std::forward<Write>(write));
  }

 private:
  /// Free bytes that `room` always leaves, enough for any value of bounded size.
  static constexpr std::size_t slack = 80;
  static constexpr std::size_t first_size = 256;

  char* begin() { return reinterpret_cast<char*>(buffer_.data()); }
  std::size_t position() { return static_cast<std::size_t>(at_ - begin()); }

  /// The cursor, with `size + slack` bytes free after it.
  [[gnu::always_inline]] char* room(std::size_t size) {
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

  [[gnu::always_inline]] void put(std::size_t tag) {
    char* to = room(0);
    *to = static_cast<char>(tag);
    at_ = to + 1;
  }

  void put_counted(std::size_t tag, std::size_t count) {
    char* to = room(0);
    *to = static_cast<char>(tag);
    at_ = write_varint(to + 1, count);
  }

  template <class Number>
  [[gnu::always_inline]] void put_number(unsigned type, Number value) {
    char* to = room(0);
    *to = static_cast<char>(wire::Number + type);
    store_raw(to + 1, value);
    at_ = to + 1 + wire::size_of(type);
  }

  [[gnu::noinline]] void put_sized(std::size_t tag, std::string_view content) {
    put_counted(tag, content.size());
    if (!content.empty()) std::memcpy(room(content.size()), content.data(), content.size());
    at_ += content.size();
  }

  [[gnu::noinline]] void put_unchecked(std::string_view content) { Sink::string(content); }

  /// True if the content was ASCII.
  [[gnu::always_inline]] bool put_short(std::string_view content) {
    char* to = room(0);
    *to = static_cast<char>(wire::ShortStr + content.size());
    const bool ascii = copy_short(to + 1, content);
    at_ = to + 1 + content.size();
    return ascii;
  }

  [[gnu::always_inline]] void put_symbol(std::size_t short_tag, std::size_t tag,
                                         const Symbol& symbol) {
    const std::size_t id = symbols_.intern(symbol);
    id < wire::short_symbol_limit ? put(short_tag + id) : put_counted(tag, id);
  }

  /// Packs a list or tuple whose elements came one by one, if they turned out all ints or all
  /// floats.
  [[gnu::noinline]] void repack(Kind kind, std::size_t count, std::size_t mark) {
    const char* at = begin() + mark + 1 + varint_size(count);
    const Kind first = wire::kinds[static_cast<std::uint8_t>(*at)];
    if (first != Kind::Int && first != Kind::Float) return;
    IntegerRangeOf range;
    std::vector<std::uint64_t> bits;
    std::vector<double> reals;
    first == Kind::Int ? bits.reserve(count) : reals.reserve(count);
    while (at != at_) {
      const unsigned tag = static_cast<std::uint8_t>(*at++);
      if (wire::kinds[tag] != first || tag == wire::WideInt) return;
      if (first == Kind::Float) {
        reals.push_back(unpack_real(at, tag - wire::Number));
      } else {
        const Integer number =
            tag < wire::Number ? Integer::of(tag) : unpack_integer(at, tag - wire::Number);
        range.add(number);
        bits.push_back(number.bits);
      }
      if (tag >= wire::Number) at += wire::size_of(tag - wire::Number);
    }
    if (!range.has_type()) return;
    at_ = begin() + mark;
    if (first == Kind::Float) return numbers<double>(kind, reals);
    if (range.type() < wire::I8) return numbers<std::uint64_t>(kind, bits);
    numbers<std::int64_t>(kind, {reinterpret_cast<const std::int64_t*>(bits.data()), count});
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
    output_ = std::make_unique<TensorOutput>(std::move(tensors_), to_host_);
    const std::string table = output_->table();
    table.copy(room(table.size()), table.size());
    at_ += table.size();
    if (attachments_ != nullptr) std::exchange(output_, nullptr)->detach(attachments_->values);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_too_long(std::uint64_t length) {
    trail().fail(concat("expected a message below 256 TiB, found one of ", length, " bytes"));
  }

  char* at_;
  char* limit_;
  Bytes& buffer_;
  std::size_t last_opened_ = 0;
  std::size_t marker_count_at_open_ = 0;
  Attachments* attachments_ = nullptr;
  HostCopier to_host_ = nullptr;
  Markers markers_;
  std::vector<Tensor> tensors_;
  std::unique_ptr<TensorOutput> output_;
  SymbolTable symbols_;
};

}  // namespace statekit::detail
