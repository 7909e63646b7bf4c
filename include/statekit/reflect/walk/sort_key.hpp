// sort_key.hpp: one order for all values, so that unordered containers are written one way.
#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/sink.hpp"

namespace statekit::detail {

/// Makes bytes that compare as the values do: by kind, then numbers by size, text by its bytes, and
/// containers element by element. Equal keys mean equal values.
class SortKey : public Sink<SortKey> {
 public:
  /// A value is refused if it has more to add once its key is past `max_size` bytes.
  explicit SortKey(WalkContext& context, std::size_t max_size = max_uint64)
      : Sink(context), max_size_(max_size) {}

  std::string take() { return std::exchange(key_, {}); }

  void none() { begin(Kind::None); }
  void ellipsis() { begin(Kind::Ellipsis); }

  void boolean(bool value) {
    begin(Kind::Bool);
    key_ += static_cast<char>(value);
  }

  void integer(const Integer& value) {
    begin(Kind::Int);
    key_ += static_cast<char>(!value.negative);
    word(value.negative ? ~value.wide.size() : value.wide.size());
    word(value.bits);
    key_.append(value.wide.rbegin(), value.wide.rend());
  }

  void real(double value) {
    begin(Kind::Float);
    ordered_bits(value);
  }

  void complex(std::complex<double> value);

  void text(std::string_view content) { terminated(Kind::Str, content); }
  void bytes(std::string_view content) { terminated(Kind::Bytes, content); }
  void member(const Symbol& symbol) { terminated(Kind::Enum, symbol.bytes); }

  template <class TensorType>
  void tensor(const TensorType& value) {
    std::string content;
    extension<TensorType>::append_content(content, value);
    terminated(Kind::Tensor, content);
  }

  std::size_t open(Kind kind, std::size_t /*count*/) {
    begin(kind);
    return 0;
  }
  void close(Kind /*kind*/, std::size_t /*count*/, std::size_t /*mark*/) { key_ += '\0'; }

  std::size_t open_record(const Symbol& symbol) {
    terminated(Kind::Record, symbol.bytes);
    return 0;
  }
  void close_record(const Symbol& /*symbol*/, std::size_t /*count*/, std::size_t /*mark*/) {}

  std::size_t open_shared(const Identity& /*identity*/) { return 0; }
  void close_shared(std::size_t /*id*/) {}

  /// The elements of an open set, by their own keys. Walking them again, as other sinks do once
  /// they are sorted, would double the work at each level of sets inside sets.
  void elements_by_keys(std::vector<std::string> keys);

  /// Something that is equal only to itself.
  void address(Kind kind, const void* object) {
    begin(kind);
    word(reinterpret_cast<std::uintptr_t>(object));
  }

 private:
  // 0 closes a container, so that a prefix sorts first.
  void begin(Kind kind) {
    if (key_.size() > max_size_) refuse_size();
    key_ += static_cast<char>(static_cast<int>(kind) + 1);
  }

  [[noreturn, gnu::cold]] void refuse_size() const;

  void word(std::uint64_t bits) {
    bits = __builtin_bswap64(bits);
    key_.append(reinterpret_cast<const char*>(&bits), sizeof bits);
  }

  void ordered_bits(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    word(bits >> 63U != 0 ? ~bits : bits | std::uint64_t{1} << 63U);
  }

  void terminated(Kind kind, std::string_view content);

  std::size_t max_size_;
  std::string key_;
};

/// Positions 0 to `keys.size()`, by rising key; equal keys stay in order.
std::vector<std::size_t> sorted_positions(const std::vector<std::string>& keys);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/reflect/walk/sort_key.ipp"
#endif
