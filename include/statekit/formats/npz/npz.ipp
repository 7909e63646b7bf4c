// npz.ipp: reads and writes an archive of NumPy arrays.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/npy/array_file.hpp"
#include "statekit/formats/npz.hpp"
#include "statekit/formats/zip/kind.hpp"
#include "statekit/formats/zip/writer.hpp"
#include "statekit/value/flatten.hpp"

namespace statekit::formats::detail {

inline constexpr std::string_view npy_suffix = ".npy";

/// Goes by the `head` of a member, so that it is inflated only as far as its use allows.
[[gnu::noinline]] inline zip::Use use_of_npz_member(std::span<const std::byte> head,
                                                    const zip::Member& member) {
  if (!looks_like_npy(head)) return zip::Use::Parsed;
  try {
    ParseContext context({}, head.size());
    const auto [type, layout, start] = npy::parse_npy_header(head, context);
    if ((!type.dtype && type.kind != 'M' && type.kind != 'm') ||
        start + checked_nbytes(layout.shape, type.size) != member.size) {
      return zip::Use::Parsed;
    }
    return !type.big_endian && start % 16 == 0 ? zip::Use::Viewed : zip::Use::Swapped;
  } catch (const Error&) {
    return zip::Use::Parsed;  // The header is longer, or the reader proper reports its fault.
  }
}

inline Document read_npz_member(zip::Archive& archive, const zip::Member& member,
                                ParseContext& context, bool is_lazy, bool verify) {
  constexpr std::size_t longest_usual_header = 512;
  const bool named_as_array = member.name.ends_with(npy_suffix);
  std::vector<std::byte> head;
  if (named_as_array && (is_lazy || member.method == zip::deflated_method)) {
    head = archive.preview(member, longest_usual_header);
  }
  const zip::Use use = use_of_npz_member(head, member);
  const FileContent content = archive.content(member, use, verify);
  if (use != zip::Use::Parsed) return read_npy_under(context, content, head);
  if (named_as_array || looks_like_npy(content.bytes)) return read_npy_under(context, content);
  context.grow(content.bytes.size());
  return Document{Value::bytes(content.bytes)};
}

inline bool holds_array(const zip::Archive& archive, const zip::Member& member) {
  return looks_like_npy(archive.preview(member, npy_magic.size()));
}

/// A folder, or the attributes that macOS keeps beside a file `x`, in `._x`.
inline bool is_left_by_archiver(const zip::Archive& archive, const zip::Member& member) {
  const std::string_view name = member.name;
  if (name.ends_with('/')) return member.size == 0;
  return (name.starts_with("__MACOSX/") ||
          (name.substr(name.rfind('/') + 1).starts_with("._") && name.ends_with(npy_suffix))) &&
         !holds_array(archive, member);
}

STATEKIT_FUNC Document read_npz(const FileContent& file, const LoadOptions& options) {
  if (!zip::has_signature(file.bytes)) refuse_foreign_file("an npz archive", file.bytes);
  ParseContext context(options.limits, file.bytes.size());
  zip::Archive archive(file, context, options.limits);
  const ZipKind kind = zip::kind_of(archive.members());
  const auto is_array = [&](const zip::Member& member) { return holds_array(archive, member); };
  if (kind == ZipKind::Other
          ? std::none_of(archive.members().begin(), archive.members().end(), is_array)
          : kind != ZipKind::Npz) {
    refuse(concat("expected an npz archive, found ", zip::describe(archive.members())));
  }
  Document document{Value::dict()};
  PathFrame frame(context);
  std::string_view name;
  frame.name_by(&name);
  frame.at(0);
  for (const zip::Member& member : archive.members()) {
    name = member.name;
    if (is_left_by_archiver(archive, member)) continue;
    if (name.ends_with(npy_suffix)) name.remove_suffix(npy_suffix.size());
    if (document.content.contains(name)) context.fail("expected one array of this name, found two");
    const Document array = context.locating([&] {
      return read_npz_member(archive, member, context, is_pending(file), options.verify_tensors);
    });
    document.content.set(name, array.content);
    if (array.metadata.size() != 0) document.metadata.set(name, array.metadata);
  }
  return document;
}

/// NumPy looks a key up as a member's whole name first. So beside the key `x.npy`, the member for
/// `x` goes without the suffix, which NumPy does not need.
inline std::string npz_member_name(const Value& flat, std::string_view key,
                                   const WalkContext& context) {
  std::string name = concat(key, npy_suffix);
  if (name.size() > zip::Writer::longest_name || name.find('\0') != std::string::npos) {
    context.fail("expected a name that zip can hold, found one with a NUL or of 64 KiB");
  }
  if (!flat.contains(name)) return name;
  if (key.ends_with(npy_suffix) || key.empty() || key.ends_with('/')) {
    context.fail(
        concat("expected keys that NumPy can tell apart, found ", quote(key), " and ", quote(name)),
        "rename one of the two");
  }
  return std::string(key);
}

/// `state`, with None for each of its own items that is an array of strings, which `flatten` would
/// take apart. `context` is told of them.
inline Value without_strings(const Value& state, WalkContext& context) {
  Value rest = state;
  if (state.kind() != Kind::Dict) return rest;
  for (const auto& [key, value] : state.items()) {
    if (key.kind() != Kind::Str || !numpy::StringArray::of(value)) continue;
    context.lose(strings_become_lists, name_value_key(&key, 0));
    rest.set(key, {});
  }
  return rest;
}

STATEKIT_FUNC void audit_npz(const Value& state, Losses& losses) {
  WalkContext context(Activity::Encoding, 0, &losses);
  audit_flat(without_strings(state, context), losses);
}

STATEKIT_FUNC void write_npz(Output& file, const Value& state) {
  WalkContext context(Activity::Encoding, 1);
  if (!includes(keyed_kinds, state.kind())) {
    context.fail(concat("expected a dict or a record of tensors, found ", kind_name(state.kind())),
                 "an .npz file holds tensors by name");
  }
  Value flat;
  try {
    flat = flatten(without_strings(state, context));
  } catch (const ConversionError& error) {
    throw EncodeError(error.details());
  }
  zip::Writer archive(file);
  PathFrame frame(context);
  frame.at(0);
  for (const auto& [key, value] : flat.items()) {
    frame.name_by(&name_value_key, &key);
    const std::string name = npz_member_name(flat, ValueAccess::text(key), context);
    const Value* const given = value.is_none() ? state.find(key) : nullptr;
    if (const auto strings = given != nullptr ? npy_of_strings(*given) : std::nullopt) {
      archive.add(name, *strings);
      continue;
    }
    const Tensor& tensor = require_npy_tensor(value, context);
    const std::string header = npy::make_npy_header(tensor, context);
    archive.add(name, header.size() + tensor.nbytes(), [&] {
      archive.write(bytes_of(header));
      for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { archive.write(chunk); });
    });
  }
  archive.finish();
}

}  // namespace statekit::formats::detail
