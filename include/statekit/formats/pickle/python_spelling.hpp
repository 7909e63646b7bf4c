// python_spelling.hpp: writes the records of Python's well-known types as what they were.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "statekit/formats/pickle/pickler.hpp"
#include "statekit/formats/pickle/record_shapes.hpp"

namespace statekit::formats::detail::pickle {

using Values = std::span<const Value>;

inline constexpr std::string_view zone_maker = "zoneinfo.ZoneInfo._unpickle";

/// Whether `arguments` are of these kinds. The last `optional` ones may be absent.
inline bool are_of_kinds(Values arguments, std::initializer_list<Kind> kinds,
                         std::size_t optional = 0) {
  return arguments.size() <= kinds.size() && arguments.size() + optional >= kinds.size() &&
         std::equal(arguments.begin(), arguments.end(), kinds.begin(),
                    [](const Value& argument, Kind kind) { return argument.kind() == kind; });
}

inline bool is_path_class(std::string_view name) {
  for (const std::string_view module : {"pathlib._local.", "pathlib."}) {
    if (!name.starts_with(module)) continue;
    return is_among(name.substr(module.size()),
                    {"PosixPath", "WindowsPath", "PurePosixPath", "PureWindowsPath"});
  }
  return false;
}

/// A str, or the bytes that one with a lone surrogate loads as.
inline bool is_python_str(const Value& value) {
  if (value.kind() != Kind::Bytes) return value.kind() == Kind::Str;
  return !is_utf8(text_of(value)) && is_python_text(text_of(value));
}

/// Whether `Decimal` takes `text`, in the forms in which it writes itself.
inline bool is_decimal_text(std::string_view text) {
  const auto skip = [&](std::string_view characters, std::size_t most) {
    const std::size_t count = std::min({text.find_first_not_of(characters), text.size(), most});
    text.remove_prefix(count);
    return count;
  };
  const auto digits = [&] { return skip("0123456789", text.size()); };
  skip("+-", 1);
  if (text.starts_with("NaN") || text.starts_with("sNaN")) {
    text.remove_prefix(text.find('a') + 2);
    digits();
    return text.empty();
  }
  std::size_t count = digits();
  if (skip(".", 1) != 0) count += digits();
  if (count == 0) return text == "Infinity";
  if (skip("Ee", 1) != 0) {
    constexpr std::size_t longest_exponent = 18;
    skip("+-", 1);
    if (skip("0123456789", longest_exponent) == 0) return false;
  }
  return text.empty();
}

inline bool is_packed_date(std::string_view bytes) {
  const auto at = [&](std::size_t index) {
    return unsigned{static_cast<unsigned char>(bytes[index])};
  };
  const unsigned year = at(0) << 8U | at(1);
  const unsigned month = at(2) & (bytes.size() == 4 ? 0xFFU : 0x7FU);  // The top bit is the fold.
  return year >= 1 && year <= 9999 && month >= 1 && month <= 12 && at(3) >= 1 && at(3) <= 31;
}

inline bool is_packed_time(std::string_view bytes) {
  const auto at = [&](std::size_t index) {
    return unsigned{static_cast<unsigned char>(bytes[index])};
  };
  return (at(0) & 0x7FU) < 24 && at(1) < 60 && at(2) < 60 &&
         (at(3) << 16U | at(4) << 8U | at(5)) < 1'000'000;
}

/// Whether `value` is the record of a call of a well-known type, with arguments that it takes.
inline bool is_well_known_call(const Value& value) {
  if (value.kind() != Kind::Record || value.version() != 0) return false;
  const std::string_view name = value.type_name();
  if (is_path_class(name) && has_fields(value, {})) return true;
  if (!has_fields(value, {{"__args__", Kind::Tuple}})) return false;
  const Values arguments = value.at("__args__").elements();
  const auto is_call_of = [](const Value& part, std::initializer_list<std::string_view> names) {
    return is_among(part.type_name(), names) && is_well_known_call(part);
  };
  const auto is_zoned = [&](std::size_t size) {
    return are_of_kinds(arguments, {Kind::Bytes, Kind::Record}, 1) && arguments[0].size() == size &&
           (arguments.size() == 1 || is_call_of(arguments[1], {"datetime.timezone", zone_maker}));
  };
  if (is_path_class(name)) return std::all_of(arguments.begin(), arguments.end(), is_python_str);
  if (name == "datetime.date") {
    return are_of_kinds(arguments, {Kind::Bytes}) && arguments[0].size() == 4 &&
           is_packed_date(text_of(arguments[0]));
  }
  if (name == "datetime.time") return is_zoned(6) && is_packed_time(text_of(arguments[0]));
  if (name == "datetime.datetime") {
    return is_zoned(10) && is_packed_date(text_of(arguments[0])) &&
           is_packed_time(text_of(arguments[0]).substr(4));
  }
  if (name == "datetime.timedelta") {
    return arguments.size() == 3 && int_within(arguments[0], -999'999'999, 999'999'999) &&
           int_within(arguments[1], 0, 86'399) && int_within(arguments[2], 0, 999'999);
  }
  if (name == "datetime.timezone") {
    return are_of_kinds(arguments, {Kind::Record, Kind::Str}, 1) &&
           is_call_of(arguments[0], {"datetime.timedelta"}) &&
           int_within(arguments[0].at("__args__").at(0), -1, 0);
  }
  if (name == zone_maker) {
    return are_of_kinds(arguments, {Kind::Str, Kind::Int}) ||
           are_of_kinds(arguments, {Kind::Str, Kind::Bool});
  }
  if (name == "decimal.Decimal") {
    return are_of_kinds(arguments, {Kind::Str}) && is_decimal_text(text_of(arguments[0]));
  }
  return is_among(name, {"builtins.range", "builtins.xrange"}) &&
         are_of_kinds(arguments, {Kind::Int, Kind::Int, Kind::Int}) && arguments[2] != 0;
}

inline bool is_uuid(const Value& record) {
  const bool has_shape = has_fields(record, {{"int", Kind::Int}}) ||
                         (has_fields(record, {{"int", Kind::Int}, {"is_safe", Kind::Int}}) &&
                          int_within(record.at("is_safe"), -1, 0));
  if (record.type_name() != "uuid.UUID" || record.version() != 0 || !has_shape) return false;
  const Bytes number = record.at("int").int_to_bytes();
  const std::string_view bytes = chars_of(number);
  return static_cast<unsigned char>(bytes.back()) < 0x80 &&
         bytes.find_first_not_of('\0', 16) == std::string_view::npos;
}

/// The fields that an inert record has besides its object's attributes would not be read back.
inline bool is_namespace(const Value& record) {
  const auto is_attribute = [](const Value::Item& field) {
    return !is_among(text_of(field.first), {"__args__", "__kwargs__", "__elements__", "__entries__",
                                            "__state__", "__states__", "__global__"});
  };
  return is_among(record.type_name(), {"argparse.Namespace", "types.SimpleNamespace"}) &&
         record.version() == 0 &&
         std::all_of(record.items().begin(), record.items().end(), is_attribute);
}

/// False, with nothing written, unless `record` is one of those.
[[gnu::noinline]] inline bool spell_python_object(Pickler& out, const Value& record) {
  const std::string_view name = record.type_name();
  if (is_namespace(record) || is_uuid(record)) {
    out.global(name);
    out.op(Op::EmptyTuple, Op::NewObj);
    out.set_attributes(record);
    return true;
  }
  if (!is_well_known_call(record)) return false;
  if (name == zone_maker) {
    out.call("builtins.getattr", [&] {
      out.global("zoneinfo.ZoneInfo");
      out.text("_unpickle");
    });
  } else if (name == "builtins.xrange") {
    // Python takes this old name only up to protocol 2.
    out.global(out.for_torch() ? "__builtin__.xrange" : "builtins.range");
  } else {
    out.global(name);
  }
  out.op(Op::Mark);
  for (const Value& argument : record.size() == 0 ? Values() : record.at("__args__").elements()) {
    is_path_class(name) ? out.text(text_of(argument)) : out.value(argument);
  }
  out.op(Op::Tuple, Op::Reduce);
  return true;
}

}  // namespace statekit::formats::detail::pickle
