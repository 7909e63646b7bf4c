// fields.hpp: the fields of a protobuf message, read with protozero, with statekit's errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <protozero/pbf_reader.hpp>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

/// Stands at one field, which must be read or skipped before the next. protozero only asserts that
/// a field has the wire type that is asked for, so each reader here checks it.
class ProtobufFields : protozero::pbf_reader {
  using Wire = protozero::pbf_wire_type;

 public:
  explicit ProtobufFields(std::string_view message) : pbf_reader(message.data(), message.size()) {}

  using pbf_reader::next;
  using pbf_reader::skip;
  using pbf_reader::tag;

  /// Stands at the next field of a file, all of which are field 1. With no checksum, skipping
  /// another would let one damaged byte drop an entry.
  void next_record() {
    if (next() && tag() == 1) return;
    throw DecodeError(ErrorDetails{.reason = concat("expected field 1, found field ", tag()),
                                   .hint = "is the file damaged?"});
  }

  /// What has not been read yet.
  [[nodiscard]] std::string_view rest() const { return {data().data(), data().size()}; }

  std::string_view bytes() {
    require(Wire::length_delimited);
    const protozero::data_view view = get_view();
    return {view.data(), view.size()};
  }

  std::int64_t integer() {
    require(Wire::varint);
    return get_int64();
  }

  float real() {
    require(Wire::fixed32);
    return get_float();
  }

  /// Passes on the part of a repeated field that is here, be it packed or not.
  template <class Take>
  void each_integer(const Take& take) {
    if (wire_type() != Wire::length_delimited) return take(integer());
    for (const std::int64_t number : get_packed_int64()) take(number);
  }

  template <class Out>
  void append_integers(Out& out, Budget& budget) {
    each_integer([&](std::int64_t number) {
      budget.charge(sizeof(std::int64_t) + sizeof(Value));
      out.push_back(number);
    });
  }

  void append_string(std::vector<std::string>& out, Budget& budget) {
    budget.charge(2 * sizeof(std::string) + sizeof(Value));
    out.emplace_back(bytes());
  }

  /// The bytes of floats or doubles, packed or not.
  template <class Real>
  std::string_view reals() {
    if (wire_type() == Wire::length_delimited) {
      const std::string_view packed = bytes();
      if (packed.size() % sizeof(Real) != 0) throw protozero::invalid_length_exception();
      return packed;
    }
    require(sizeof(Real) == 4 ? Wire::fixed32 : Wire::fixed64);
    const char* start = rest().data();
    skip();
    return {start, sizeof(Real)};
  }

  template <class Real>
  void append_reals(std::string& out) {
    out += reals<Real>();
  }

 private:
  void require(Wire wanted) const {
    if (wire_type() == wanted) return;
    throw DecodeError(ErrorDetails{
        .reason = concat("expected wire type ", static_cast<int>(wanted), " for field ", tag(),
                         ", found ", static_cast<int>(wire_type())),
        .hint = "is the file damaged?"});
  }
};

/// Calls `read(fields)` at each field of `message` that has this number.
template <class Read>
void each_field(std::string_view message, std::uint32_t number, const Read& read) {
  for (ProtobufFields fields(message); fields.next();)
    fields.tag() == number ? static_cast<void>(read(fields)) : fields.skip();
}

/// A field of text or bytes. The last counts if there are several, and none is an empty one.
inline std::string_view text_field(std::string_view message, std::uint32_t number) {
  std::string_view text;
  each_field(message, number, [&](ProtobufFields& field) { text = field.bytes(); });
  return text;
}

/// Where a reader of a protobuf file stands.
struct ProtobufPlace {
  std::string_view name{};
  std::uint64_t offset = 0;
};

/// Runs `read`. A fault that protozero finds becomes a `DecodeError`.
template <class Read>
auto reading_protobuf(Read read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    throw DecodeError(
        ErrorDetails{.reason = "a field runs past the end", .hint = "was the file cut short?"});
  } catch (const protozero::exception& error) {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected a protobuf field, found a fault: ", error.what()),
                     .hint = "is the file damaged?"});
  }
}

/// Runs `read`, which keeps `place` up to date. Any fault of the input becomes a `DecodeError`
/// there.
template <class Read>
auto reading_protobuf(const ProtobufPlace& place, Read read) {
  try {
    return reading_protobuf(std::move(read));
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    ErrorDetails details = error.details();
    details.path = printable(place.name);
    details.offset = place.offset;
    throw DecodeError(std::move(details));
  }
}

/// A tensor whose elements are all of `storage`.
inline Tensor tensor_of_all(std::shared_ptr<Storage> storage, DType dtype, const Shape& shape) {
  if (const std::size_t size = checked_nbytes(shape, item_size(dtype)); size != storage->size) {
    throw DecodeError(ErrorDetails{
        .reason = concat("expected ", size, " bytes for ", dtype_name(dtype), " of shape ",
                         to_text(shape), ", found ", storage->size),
        .hint = size > storage->size ? "was the file cut short?" : "is the file damaged?"});
  }
  return make_tensor(std::move(storage), dtype, shape);
}

/// A new storage that holds these pieces in a row.
inline std::shared_ptr<Storage> join_storage(std::span<const std::string_view> pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  std::shared_ptr<Storage> storage = allocate_storage(size, false);
  char* to = reinterpret_cast<char*>(storage->data);
  for (const std::string_view piece : pieces) to += piece.copy(to, piece.size());
  return storage;
}

}  // namespace statekit::formats::detail
