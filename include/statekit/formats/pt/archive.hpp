// archive.hpp: the zip archives that torch writes, and the pickles in them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/script/classes.hpp"
#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats::detail::pt {

/// All its members are in one folder, which the names here leave out.
class Archive {
 public:
  /// Gives the folder with its slash, or refuses an archive of another kind.
  using FindFolder = std::string_view (*)(const std::vector<zip::Member>&);

  Archive(const FileContent& file, ParseContext& context, const LoadOptions& options,
          FindFolder find_folder)
      : zip_(file, context, options.limits),
        context_(context),
        folder_(find_folder(zip_.members())),
        verify_tensors_(options.verify_tensors) {
    // torch can be told to compute no checksums, and then writes zeros.
    has_checksums_ = std::any_of(zip_.members().begin(), zip_.members().end(),
                                 [](const zip::Member& member) { return member.crc != 0; });
    if (!has("byteorder")) return;
    const FileContent content = parsed("byteorder");
    const std::string_view order = chars_of(content.bytes);
    big_endian_ = order == "big";
    if (!big_endian_ && order != "little") {
      refuse(concat("expected the byteorder little or big, found ", quote(order, 40)));
    }
  }

  [[nodiscard]] bool big_endian() const { return big_endian_; }
  [[nodiscard]] bool has(std::string_view name) const {
    return zip_.find(concat(folder_, name)) != nullptr;
  }

  [[nodiscard]] const zip::Member& member(std::string_view name) const {
    const zip::Member* found = zip_.find(concat(folder_, name));
    if (found == nullptr) refuse(concat("the archive lacks its member ", quote(name)));
    return *found;
  }

  /// What stands between `start` and `end` in each name that has those.
  [[nodiscard]] std::vector<std::string_view> names_between(std::string_view start,
                                                            std::string_view end) const {
    const std::string prefix = concat(folder_, start);
    std::vector<std::string_view> names;
    for (const zip::Member& each : zip_.members()) {
      const std::string_view rest = each.name.substr(std::min(prefix.size(), each.name.size()));
      if (each.name.starts_with(prefix) && rest.size() > end.size() && rest.ends_with(end)) {
        names.push_back(rest.substr(0, rest.size() - end.size()));
      }
    }
    return names;
  }

  FileContent parsed(std::string_view name) {
    return zip_.content(member(name), zip::Use::Parsed, has_checksums_);
  }

  /// Only for `ParseContext::storage`.
  FileContent elements(const zip::Member& stored) {
    return zip_.content(stored, big_endian_ ? zip::Use::Swapped : zip::Use::Viewed,
                        verify_tensors_ && has_checksums_);
  }

  /// A member that is an archive itself, and so has its own checksums.
  FileContent nested(std::string_view name) {
    return zip_.content(member(name), zip::Use::Parsed, false);
  }

  /// Adds what was given to torch as extra files, which are in `start`.
  void add_extra_files(std::string_view start, Value& metadata) {
    std::vector<Value::Item> files;
    for (const std::string_view name : names_between(start, "")) {
      const FileContent content = parsed(concat(start, name));
      context_.grow(name.size() + content.bytes.size() + cost::pickled_record);
      files.emplace_back(name, chars_of(content.bytes));
    }
    if (!files.empty()) metadata.set("extra_files", Value::dict(std::move(files)));
  }

 private:
  zip::Archive zip_;
  ParseContext& context_;
  std::string folder_;
  bool verify_tensors_;
  bool has_checksums_ = true;
  bool big_endian_ = false;
};

/// The pickle `NAME.pkl`, with a member `NAME/KEY` for each of its storages.
class Pickled final : public torch::StorageSource {
 public:
  Pickled(Archive& archive, std::string_view name) : archive_(archive), name_(name) {}

  /// `objects` is null unless it is TorchScript's.
  Document read(ParseContext& context, script::Objects* objects = nullptr) {
    pickle::Parser parser(archive_.parsed(concat(name_, ".pkl")), 0, context.budget);
    dialects::Dialect dialect{.storages = this};
    if (objects != nullptr) {
      parser.as_script();
      dialect.interpret = [objects](pickle::Resolver& resolver, pickle::Slot slot) {
        return objects->module(resolver, slot);
      };
    }
    return dialects::read_graph(parser.make_room().parse(), context, dialect);
  }

  FileContent content(const torch::StorageId& id) override {
    const zip::Member& stored = archive_.member(concat(name_, "/", id.key));
    id.require_size(stored.size);
    return archive_.elements(stored);
  }
  [[nodiscard]] bool big_endian() const override { return archive_.big_endian(); }

 private:
  Archive& archive_;
  std::string_view name_;
};

/// The module, with the tensors that its code has as constants: all of them, if it was frozen.
[[gnu::noinline]] inline Document read_script(Archive& archive, ParseContext& context) {
  constexpr std::string_view field = "__constants__";
  script::Objects objects(context, [&](std::string_view name) {
    return archive.has(name) ? std::optional(archive.parsed(name)) : std::nullopt;
  });
  Document document = Pickled(archive, "data").read(context, &objects);
  archive.add_extra_files("extra/", document.metadata);

  PathFrame frame(context);
  frame.name_by(&field);
  frame.at(0);
  const Value constants = Pickled(archive, "constants").read(context, &objects).content;
  if (constants.kind() != Kind::Tuple) {
    context.fail(concat("expected a tuple of constants, found ", kind_name(constants.kind())));
  }
  if (constants.size() == 0) return document;
  if (document.content.kind() != Kind::Record || document.content.contains(field)) {
    context.fail("expected a module with no attribute of this name");
  }
  context.grow(constants.size(), cost::pickled_container);
  std::vector<Value::Item> named;
  for (const Value& constant : constants.elements()) {
    named.emplace_back(concat("c", named.size()), constant);
  }
  document.content.set(field, Value::dict(std::move(named)));
  return document;
}

/// False for a folder of someone's files, one of which is called `data.pkl`. To read that as
/// torch's archive would lose the others.
inline bool is_torch_archive(const std::vector<zip::Member>& members) {
  const std::optional<std::string_view> folder = zip::torch_folder(members);
  const auto is_mark = [&](const zip::Member& member) {
    if (!member.name.starts_with(*folder)) return false;
    const std::string_view name = member.name.substr(folder->size());
    return name == "version" || name == ".data/version" || name == "byteorder" ||
           name == "constants.pkl" ||
           (name.starts_with("data/") && name.find('.') == std::string_view::npos &&
            !name.ends_with('/'));
  };
  return folder && (members.size() == 1 || std::any_of(members.begin(), members.end(), is_mark));
}

inline std::string_view folder_of_pickle(const std::vector<zip::Member>& members) {
  const std::optional<std::string_view> folder = zip::torch_folder(members);
  if (!folder) refuse(concat("expected a torch archive, found ", zip::describe(members)));
  return *folder;
}

/// What `torch.save` or `torch.jit.save` wrote.
inline Document read_archive(ParseContext& context, const FileContent& file,
                             const LoadOptions& options) {
  Archive archive(file, context, options, &folder_of_pickle);
  return archive.has("constants.pkl") ? read_script(archive, context)
                                      : Pickled(archive, "data").read(context);
}

/// The same, inside a file that may have any number of them. They share its budget, and have no
/// allowance for inflation.
inline Document read_inner_archive(ParseContext& context, const FileContent& file,
                                   bool verify_tensors) {
  if (!zip::has_signature(file.bytes)) refuse_foreign_file("a torch archive", file.bytes);
  context.budget.charge(cost::rebuilding);
  return read_archive(context, file,
                      {.verify_tensors = verify_tensors, .limits = {.max_bytes = 0}});
}

}  // namespace statekit::formats::detail::pt
