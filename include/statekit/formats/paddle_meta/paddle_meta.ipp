// paddle_meta.ipp: reads and writes Paddle's property files.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <protozero/pbf_writer.hpp>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/paddle_meta.hpp"
#include "statekit/formats/paddle_meta/state.hpp"
#include "statekit/formats/protobuf/fields.hpp"
#include "statekit/runtime/property.hpp"

namespace statekit::formats::detail {

struct MetaField {
  enum : std::uint8_t {
    Name = 1,
    Type,
    Float,
    Int,
    String,
    Tensor,
    Floats,
    Ints,
    Strings,
    Tensors
  };
};

struct MetaTensorField {
  enum : std::uint8_t { Dims = 2, Type, Floats, Int32s, Strings, Int64s, Doubles, UInt64s, Raw };
};

/// By `PropertyKind`.
inline constexpr std::array<std::int64_t, 8> meta_entry_types{1, 6, 2, 7, 3, 8, 4, 9};

/// By Paddle's number. 0 is undefined, and 14 is for strings.
inline constexpr std::array<std::optional<DType>, 17> meta_dtypes{
    std::nullopt,   DType::Bool,    DType::UInt8,     DType::Int8,       DType::UInt16,
    DType::Int16,   DType::UInt32,  DType::Int32,     DType::UInt64,     DType::Int64,
    DType::Float32, DType::Float64, DType::Complex64, DType::Complex128, std::nullopt,
    DType::Float16, DType::BFloat16};

/// Integers of any width, and the bits of 16-bit floats, are stored as varints.
inline void append_narrowed(std::string& out, std::span<const std::int64_t> numbers, DType dtype) {
  const DTypeInfo& info = dtype_info(dtype);
  const unsigned bits = dtype == DType::Bool ? 1U : 8U * info.size;
  for (const std::int64_t number : numbers) {
    const bool fits =
        bits >= 64 || (info.kind == NumberKind::Signed ? number >> (bits - 1) == number >> 63U
                                                       : number >> bits == 0);
    if (!fits || (info.kind >= NumberKind::Float && info.size != 2)) {
      throw DecodeError(concat("expected an element of ", info.name, ", found the int ", number));
    }
    out += chars_of(std::as_bytes(std::span(&number, 1)).first(info.size));
  }
}

inline Tensor read_meta_tensor(std::string_view message, Budget& budget) {
  budget.charge(1, 4 * sizeof(Tensor));
  Shape shape;
  std::uint64_t type = 0;
  std::string_view raw;
  std::string floats;
  std::string doubles;
  std::vector<std::int64_t> integers;
  for (ProtobufFields fields(message); fields.next();) {
    switch (fields.tag()) {
      case MetaTensorField::Dims:
        fields.append_integers(shape, budget);
        break;
      case MetaTensorField::Type:
        type = static_cast<std::uint64_t>(fields.integer());
        break;
      case MetaTensorField::Floats:
        fields.append_reals<float>(floats);
        break;
      case MetaTensorField::Doubles:
        fields.append_reals<double>(doubles);
        break;
      case MetaTensorField::Int32s:
      case MetaTensorField::Int64s:
      case MetaTensorField::UInt64s:
        fields.append_integers(integers, budget);
        break;
      case MetaTensorField::Raw:
        raw = fields.bytes();
        break;
      default:
        fields.skip();
    }
  }
  const std::optional<DType> known = type < meta_dtypes.size() ? meta_dtypes[type] : std::nullopt;
  if (!known) {
    throw DecodeError(concat("expected a tensor of numbers, found one of ",
                             type == 14 ? "strings" : concat("the data type ", type)));
  }
  const DType dtype = *known;
  std::string typed;
  if (dtype == DType::Float32 || dtype == DType::Complex64) typed = std::move(floats);
  if (dtype == DType::Float64 || dtype == DType::Complex128) typed = std::move(doubles);
  append_narrowed(typed, integers, dtype);
  return tensor_of_all(join_storage(std::array<std::string_view, 2>{raw, typed}), dtype, shape);
}

/// An entry's fields. Its type says which of them counts; one that is absent is zero or empty.
struct MetaEntry {
  std::optional<std::string_view> name;
  std::int64_t type = 0;
  float real = 0;
  std::int64_t integer = 0;
  std::string_view string;
  std::string_view tensor;
  std::string reals;
  std::vector<std::int64_t> integers;
  std::vector<std::string> strings;
  std::vector<Tensor> tensors;
};

inline MetaEntry read_meta_entry(std::string_view message, ProtobufPlace& place, Budget& budget) {
  budget.charge(1, sizeof(MetaEntry));
  MetaEntry entry;
  for (ProtobufFields fields(message); fields.next();) {
    // clang-format off
    switch (fields.tag()) {
      case MetaField::Name: entry.name = place.name = fields.bytes(); break;
      case MetaField::Type: entry.type = fields.integer(); break;
      case MetaField::Float: entry.real = fields.real(); break;
      case MetaField::Int: entry.integer = fields.integer(); break;
      case MetaField::String: entry.string = fields.bytes(); break;
      case MetaField::Tensor: entry.tensor = fields.bytes(); break;
      case MetaField::Floats: fields.append_reals<float>(entry.reals); break;
      case MetaField::Ints: fields.append_integers(entry.integers, budget); break;
      case MetaField::Strings: fields.append_string(entry.strings, budget); break;
      case MetaField::Tensors: entry.tensors.push_back(read_meta_tensor(fields.bytes(), budget)); break;
      default: fields.skip();
    }
    // clang-format on
  }
  return entry;
}

/// `name` is the entry's name, or nothing.
template <class... Name>
void add_meta_entry(Property& property, const MetaEntry& entry, Budget& budget, Name... name) {
  const auto* const type = std::find(meta_entry_types.begin(), meta_entry_types.end(), entry.type);
  if (type == meta_entry_types.end()) {
    throw DecodeError(concat("expected the type of an entry, found the number ", entry.type));
  }
  std::vector<float> reals(entry.reals.size() / sizeof(float));
  entry.reals.copy(reinterpret_cast<char*>(reals.data()), entry.reals.size());
  // clang-format off
  switch (static_cast<PropertyKind>(type - meta_entry_types.begin())) {
    case PropertyKind::Float: return property.set_float(name..., entry.real);
    case PropertyKind::Floats: return property.set_floats(name..., reals);
    case PropertyKind::Int64: return property.set_int64(name..., entry.integer);
    case PropertyKind::Int64s: return property.set_int64s(name..., entry.integers);
    case PropertyKind::String: return property.set_string(name..., entry.string);
    case PropertyKind::Strings: return property.set_strings(name..., entry.strings);
    case PropertyKind::Tensor: return property.set_tensor(name..., read_meta_tensor(entry.tensor, budget));
    case PropertyKind::Tensors: return property.set_tensors(name..., entry.tensors);
  }
  // clang-format on
}

STATEKIT_FUNC Document read_paddle_meta(const FileContent& file, const LoadOptions& options) {
  if (!file.bytes.empty() && !looks_like_paddle_meta(file.bytes)) {
    refuse_foreign_file("a Paddle property file", file.bytes);
  }
  Budget budget(options.limits, file.bytes.size());
  Property property;
  ProtobufPlace place;
  reading_protobuf(place, [&] {
    budget.charge(file.bytes.size());
    for (ProtobufFields fields(chars_of(file.bytes)); !fields.rest().empty();) {
      place = {"", file.bytes.size() - fields.rest().size()};
      fields.next_record();
      const MetaEntry entry = read_meta_entry(fields.bytes(), place, budget);
      // Paddle finds the first entry of a name. A later one keeps its position, without the name.
      if (entry.name && !property.contains(*entry.name)) {
        add_meta_entry(property, entry, budget, *entry.name);
      } else {
        add_meta_entry(property, entry, budget);
      }
    }
  });
  return {to_value(property)};
}

/// protobuf's own limit.
inline void require_protobuf_size(std::size_t size) {
  if (size > std::size_t{std::numeric_limits<std::int32_t>::max()}) {
    throw EncodeError(concat("a property file holds less than 2 GiB, but needs ", size, " bytes"));
  }
}

inline void write_meta_bytes(protozero::pbf_writer& message, unsigned field,
                             std::string_view text) {
  require_protobuf_size(text.size());
  message.add_bytes(field, text.data(), text.size());
}

inline void write_meta_tensor(protozero::pbf_writer& entry, unsigned field, const Tensor& tensor) {
  require_host(tensor);
  require_protobuf_size(tensor.nbytes());
  const auto* const type = std::find(meta_dtypes.begin(), meta_dtypes.end(), tensor.dtype());
  if (type == meta_dtypes.end()) {
    throw EncodeError(concat("a property file has no dtype for ", dtype_name(tensor.dtype())));
  }
  std::string message;
  protozero::pbf_writer fields(message);
  for (const std::int64_t dim : tensor.shape()) fields.add_int64(MetaTensorField::Dims, dim);
  fields.add_int64(MetaTensorField::Type, type - meta_dtypes.begin());
  write_meta_bytes(fields, MetaTensorField::Raw, chars_of(tensor.contiguous().bytes()));
  write_meta_bytes(entry, field, message);
}

/// Lists are not packed, as Paddle's are not.
inline std::string write_meta_entry(const Property& property, std::size_t at) {
  std::string message;
  protozero::pbf_writer entry(message);
  if (const auto name = property.name(at)) write_meta_bytes(entry, MetaField::Name, *name);
  entry.add_int64(MetaField::Type, meta_entry_types[static_cast<std::size_t>(property.kind(at))]);
  switch (property.kind(at)) {
    case PropertyKind::Float:
      entry.add_float(MetaField::Float, property.get_float(at));
      break;
    case PropertyKind::Floats:
      for (const float each : property.get_floats(at)) entry.add_float(MetaField::Floats, each);
      break;
    case PropertyKind::Int64:
      entry.add_int64(MetaField::Int, property.get_int64(at));
      break;
    case PropertyKind::Int64s:
      for (const auto each : property.get_int64s(at)) entry.add_int64(MetaField::Ints, each);
      break;
    case PropertyKind::String:
      write_meta_bytes(entry, MetaField::String, property.get_string(at));
      break;
    case PropertyKind::Strings:
      for (const auto& each : property.get_strings(at)) {
        write_meta_bytes(entry, MetaField::Strings, each);
      }
      break;
    case PropertyKind::Tensor:
      write_meta_tensor(entry, MetaField::Tensor, property.get_tensor(at));
      break;
    case PropertyKind::Tensors:
      for (const auto& each : property.get_tensors(at)) {
        write_meta_tensor(entry, MetaField::Tensors, each);
      }
      break;
  }
  return message;
}

STATEKIT_FUNC void write_paddle_meta(Output& file, const Value& state) {
  const Property property = meta_property(state);
  std::string content;
  std::string where;
  try {
    protozero::pbf_writer entries(content);
    for (std::size_t at = 0; at < property.size(); ++at) {
      where = printable(property.name(at).value_or(concat("[", at, "]")));
      write_meta_bytes(entries, 1, write_meta_entry(property, at));
      require_protobuf_size(content.size());
    }
  } catch (const Error& error) {
    ErrorDetails details = error.details();
    if (details.path.empty()) details.path = where;
    throw EncodeError(std::move(details));
  }
  file.write(bytes_of(content));
}

STATEKIT_FUNC void audit_paddle_meta(const Value& state, Losses& losses) {
  const Value given = meta_entries(state);
  const Value kept = meta_entries(to_value(meta_property(state)));
  WalkContext context(Activity::Encoding, std::numeric_limits<std::size_t>::max(), &losses);
  if (state.kind() == Kind::Record) {
    if (state.type_name() != "Property") FlatAudit::lose_type(state, context);
    FlatAudit::lose_attributes(state, context);
  }
  PathFrame frame(context);
  for (std::size_t at = 0; at < given.size(); ++at) {
    const auto& [key, entry] = given.items()[at];
    frame.name_by(&name_value_key, &key);
    frame.at(at);
    if (key != kept.items()[at].first) context.lose("the key becomes a str");
    audit_meta_entry(entry, kept.items()[at].second, context);
  }
  FlatAudit::run(given, losses, FlatAudit::Scope::Leaves);
}

}  // namespace statekit::formats::detail
