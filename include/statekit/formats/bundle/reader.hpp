// reader.hpp: a zip archive of checkpoints, as a dict of what each member holds, by its name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats::detail::bundle {

enum class Role : std::uint8_t {
  Checkpoint,
  Text,   ///< It is read if it can be, as JSON is. A log may only start like that.
  Other,  ///< It is a str, or else bytes.
};

/// The table of formats, as far as an archive needs it.
struct Formats {
  std::function<Role(std::string_view name, std::span<const std::byte>)> role_of;
  std::function<Document(std::string_view name, const FileContent&, const LoadOptions&)> read;
};

struct Entry {
  std::string_view name;
  FileContent content;
  Role role;
};

/// A folder, or the attributes that macOS keeps beside a file `x`, in `._x`.
inline bool is_left_by_archiver(const zip::Member& member) {
  const std::string_view name = member.name;
  return (name.ends_with('/') && member.size == 0) || name.starts_with("__MACOSX/") ||
         name.substr(name.rfind('/') + 1).starts_with("._");
}

/// A member that is nearly all tensors is treated as they are: it may inflate far, and is checked
/// when they are read.
inline FileContent content_of(zip::Archive& archive, const zip::Member& member, bool is_lazy,
                              bool verify_tensors) {
  const std::vector<std::byte> head = archive.preview(member, 16);
  const bool checks_itself = zip::has_signature(head) || chars_of(head).starts_with("\x89SK");
  const bool is_bulk = checks_itself || looks_like_safetensors(head) || looks_like_npy(head) ||
                       chars_of(head).starts_with("GGUF");
  const bool verify = !is_bulk || (verify_tensors && !(checks_itself && is_lazy));
  const FileContent content =
      archive.content(member, is_bulk ? zip::Use::Viewed : zip::Use::Parsed, verify);
  return is_lazy && member.method == zip::deflated_method ? as_pending(read_now(content)) : content;
}

inline Document read_entry(const Entry& entry, const Formats& formats, const LoadOptions& options) {
  if (entry.role != Role::Other) {
    try {
      return formats.read(entry.name, entry.content, options);
    } catch (DecodeError& error) {
      if (entry.role == Role::Checkpoint) {
        ErrorDetails details = error.details();
        details.reason = concat("in the member ", quote(entry.name), ": ", details.reason);
        error.amend(std::move(details));
        throw;
      }
    }
  }
  return {chars_of(read_now(entry.content).bytes)};
}

/// It has a pickle, but its weights would be nameless bytes.
inline void refuse_earliest_script(const zip::Archive& archive) {
  for (const zip::Member& member : archive.members()) {
    const std::string_view folder = member.name.substr(0, member.name.find('/') + 1);
    if (member.name.substr(folder.size()).starts_with("code/") &&
        archive.find(concat(folder, "model.json")) != nullptr &&
        archive.find(concat(folder, "version")) != nullptr) {
      refuse("expected a checkpoint, found TorchScript in the layout of torch 1.0 to 1.2",
             "load it with torch 1.3, and save it again");
    }
  }
}

inline Document read(const FileContent& file, const LoadOptions& options, const Formats& formats) {
  ParseContext context(options.limits, file.bytes.size());
  const PathFrame frame(context);
  zip::Archive archive(file, context, options.limits);
  refuse_earliest_script(archive);
  std::vector<Entry> entries;
  double total_size = 1;
  for (const zip::Member& member : archive.members()) {
    if (is_left_by_archiver(member)) continue;
    FileContent content = content_of(archive, member, is_pending(file), options.verify_tensors);
    const Role role = formats.role_of(member.name, content.bytes);
    context.budget.charge(cost::rebuilding + (role == Role::Checkpoint ? 0 : member.size));
    total_size += static_cast<double>(member.size);
    entries.push_back({member.name, std::move(content), role});
  }
  if (std::none_of(entries.begin(), entries.end(),
                   [](const Entry& entry) { return entry.role == Role::Checkpoint; })) {
    refuse(concat("expected a checkpoint, found ", zip::describe(archive.members())));
  }

  // Each reader has a budget of its own. So half of this one is shared evenly, and half by size.
  const std::uint64_t half = context.budget.left() / 2;
  Document document{Value::dict()};
  LoadOptions within = options;
  --within.limits.max_depth;
  for (Entry& entry : entries) {
    const std::size_t size = entry.content.bytes.size();
    const double fraction = static_cast<double>(size) / total_size;
    within.limits.max_bytes =
        saturating_add(size + half / entries.size(),
                       static_cast<std::uint64_t>(fraction * static_cast<double>(half)));
    const Document member = read_entry(entry, formats, within);
    entry.content = {};
    document.content.set(entry.name, member.content);
    if (member.metadata.size() != 0) document.metadata.set(entry.name, member.metadata);
  }
  return document;
}

}  // namespace statekit::formats::detail::bundle
