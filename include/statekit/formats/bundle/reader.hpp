// reader.hpp: a zip archive of checkpoints, as a dict of what each member holds, by its name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/compressed/inflate.hpp"
#include "statekit/formats/torch/tar.hpp"
#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats::detail::bundle {

enum class Role : std::uint8_t {
  Checkpoint,
  Guess,  ///< It starts as a checkpoint may, but so do other files. It is read if it can be.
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

/// Whether `head` starts a format that is nearly all tensors.
inline bool is_bulk(std::span<const std::byte> head) {
  return zip::has_signature(head) || chars_of(head).starts_with("\x89SK") ||
         looks_like_safetensors(head) || looks_like_npy(head) || chars_of(head).starts_with("GGUF");
}

/// Whether a member starts as only a checkpoint does, once it is inflated.
inline bool is_unmistakable(std::span<const std::byte> bytes) {
  std::array<std::byte, tar::block_size> head{};
  if (compressed::is_gzip(chars_of(bytes)) || compressed::is_zlib(chars_of(bytes))) {
    try {
      bytes = std::span(head).first(compressed::Inflater(bytes).read(head));
    } catch (const DecodeError&) {
      return compressed::is_gzip(chars_of(bytes));  // Text can start as zlib data does.
    }
  }
  return is_bulk(bytes) || chars_of(bytes).starts_with('\x80') || tar::has_header(chars_of(bytes));
}

/// A member that is nearly all tensors is treated as they are: it may inflate far, and is checked
/// when they are read.
inline FileContent content_of(zip::Archive& archive, const zip::Member& member, bool is_lazy,
                              bool verify_tensors) {
  const std::vector<std::byte> head = archive.preview(member, 16);
  const bool checks_itself = zip::has_signature(head) || chars_of(head).starts_with("\x89SK");
  const bool verify = !is_bulk(head) || (verify_tensors && !(checks_itself && is_lazy));
  const FileContent content =
      archive.content(member, is_bulk(head) ? zip::Use::Viewed : zip::Use::Parsed, verify);
  return is_lazy && member.method == zip::deflated_method ? as_pending(read_now(content)) : content;
}

/// `hopes` counts the members that may be checkpoints. A guess may fail, unless it is the last.
inline Document read_entry(const Entry& entry, std::size_t& hopes, const Formats& formats,
                           const LoadOptions& options) {
  if (entry.role != Role::Other) {
    try {
      return formats.read(entry.name, entry.content, options);
    } catch (DecodeError& error) {
      if (entry.role == Role::Checkpoint || (entry.role == Role::Guess && --hopes == 0)) {
        ErrorDetails details = error.details();
        details.reason = concat("in the member ", quote(entry.name), ": ", details.reason);
        error.amend(std::move(details));
        throw;
      }
    }
  }
  return {chars_of(read_now(entry.content).bytes)};
}

/// They have pickles, but their weights would be nameless bytes.
inline void refuse_other_torch_layouts(const zip::Archive& archive) {
  for (const zip::Member& member : archive.members()) {
    const std::string_view folder = member.name.substr(0, member.name.find('/') + 1);
    if (member.name.substr(folder.size()) == ".data/extern_modules") {
      refuse("expected a checkpoint, found an archive of torch.package",
             "if you trust it, import it with torch, and save its state dict");
    }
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
  refuse_other_torch_layouts(archive);
  std::vector<Entry> entries;
  double total_size = 1;
  std::size_t hopes = 0;
  for (const zip::Member& member : archive.members()) {
    if (is_left_by_archiver(member)) continue;
    FileContent content = content_of(archive, member, is_pending(file), options.verify_tensors);
    const Role role = formats.role_of(member.name, content.bytes);
    context.budget.charge(cost::rebuilding + (role == Role::Checkpoint ? 0 : member.size));
    if (role == Role::Checkpoint || role == Role::Guess) ++hopes;
    total_size += static_cast<double>(member.size);
    entries.push_back({member.name, std::move(content), role});
  }
  if (hopes == 0) {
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
    const Document member = read_entry(entry, hopes, formats, within);
    entry.content = {};
    document.content.set(entry.name, member.content);
    if (member.metadata.size() != 0) document.metadata.set(entry.name, member.metadata);
  }
  return document;
}

}  // namespace statekit::formats::detail::bundle
