// own_reader.hpp: a folder that statekit's plug-ins for torch wrote, as the nested state.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/binary/messages/in_memory.hpp"
#include "statekit/formats/common/on_demand.hpp"
#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/distributed/own_index.hpp"

namespace statekit::formats::detail::distributed {

/// Reads the boxes in the ranks' files. Copies share what they have parsed, and any threads may use
/// them.
class RankFiles {
 public:
  RankFiles(const OwnIndex& index, const FileContent& file, const std::filesystem::path& path,
            const LoadOptions& options)
      : siblings_(as_pending(file), path, options),
        shared_(std::make_shared<Shared>(index, path.parent_path(), options)) {}

  /// Requires that the file is there, and has this size.
  void require_whole(std::size_t rank, std::uint64_t size) const {
    const std::filesystem::path path = siblings_.locate(name_of(rank));
    std::error_code error;
    const std::uint64_t found = std::filesystem::file_size(path, error);
    if (error) throw_io_error(path.string(), "read", error.value());
    if (found == size) return;
    throw DecodeError(ErrorDetails{
        .reason = concat("expected the ", size, " bytes that the index lists, found ", found),
        .hint = std::string(found < size ? cut_short_hint : ""),
        .file = path_of(rank)});
  }

  [[nodiscard]] Tensor tensor(const Item& item) const {
    return joined_boxes(item, [&](const Box& box) {
      return naming_file(path_of(box.rank),
                         [&] { return elements(require_box(stored(item, box), box, item)); });
    });
  }

  /// An item that is no tensor. Its box holds the bytes of a message.
  [[nodiscard]] Value object(const Item& item, ParseContext& context) const {
    return naming_file(path_of(item.boxes[0].rank), [&] {
      const Value& box = stored(item, item.boxes[0]);
      if (box.kind() != Kind::Tensor || !tensor_of(box).defined() ||
          tensor_of(box).dtype() != DType::UInt8) {
        refuse("expected the bytes of a message, found another box");
      }
      context.budget.charge(tensor_of(box).nbytes());
      const Value named = decoded(elements(tensor_of(box)), item.path.size(), context);
      const Value* value = named.kind() == Kind::Dict ? named.find(item.name) : nullptr;
      if (value == nullptr) refuse("expected a message with this item, found one without it");
      return *value;
    });
  }

 private:
  struct Shared {
    Shared(const OwnIndex& index, std::filesystem::path place, const LoadOptions& given)
        : save(index.save),
          folder(std::move(place)),
          options{.verify_tensors = given.verify_tensors, .limits = given.limits},
          boxes(index.sizes.size()) {}

    std::string save;
    std::filesystem::path folder;
    LoadOptions options;
    std::vector<OnDemand<Value>> boxes;  ///< Each rank's, by their keys. They are pending.
  };

  [[nodiscard]] std::string name_of(std::size_t rank) const {
    return rank_file_name(rank, shared_->save);
  }

  [[nodiscard]] std::string path_of(std::size_t rank) const {
    return (shared_->folder / name_of(rank)).string();
  }

  /// Other strides would let a box of a few elements stand for reading a whole file.
  static Tensor elements(const Tensor& box) {
    if (!box.is_contiguous()) refuse("expected a box in C order, found one with other strides");
    return read_now(box);
  }

  /// The dict around the value stands in for the last of the `levels` above it.
  [[nodiscard]] Value decoded(const Tensor& message, std::size_t levels,
                              ParseContext& context) const {
    context.require_room(levels);
    const LoadOptions options{
        .verify_tensors = shared_->options.verify_tensors,
        .limits = {shared_->options.limits.max_depth - levels + 1, context.budget.left()}};
    const Input input{message.bytes()};
    Reader reader(input, options);
    Value named = reader.read_body([&] { return make_whole<Value>(reader); });
    context.budget.charge(context.budget.left() - reader.context().allowance());
    return named;
  }

  [[nodiscard]] const Value& stored(const Item& item, const Box& box) const {
    const Value& boxes = shared_->boxes[box.rank].get([&] { return boxes_of(box.rank); });
    const std::string key = box_key(item, box);
    const Value* found = boxes.find(key);
    if (found == nullptr) refuse(concat("expected the box ", quote(key), ", found none"));
    return *found;
  }

  [[nodiscard]] Value boxes_of(std::size_t rank) const {
    const FileContent file = unattached(name_of(rank));
    const Value content = decode_input<Value>({file.bytes, file.owner}, shared_->options);
    if (!has_fields_of_rank(content)) {
      refuse(concat("expected a rank's boxes, found another ", printable(content.type_name())));
    }
    if (content.at("save") != Value(shared_->save) || content.at("rank") != Value(rank)) {
      refuse(concat("expected the file of rank ", rank, " in the save ", shared_->save,
                    ", found that of another rank or save"),
             "was it renamed?");
    }
    return content.at("boxes");
  }

  static bool has_fields_of_rank(const Value& content) {
    return content.kind() == Kind::Dict && content.contains("save") && content.contains("rank") &&
           content.contains("boxes") && content.at("boxes").kind() == Kind::Dict;
  }

  /// The file, whose pending parts do not hold it open: ranks can outnumber descriptors.
  [[nodiscard]] FileContent unattached(const std::string& name) const {
    const FileContent file = siblings_.open(name);
    const auto fetch = [siblings = siblings_, name](std::size_t offset, std::size_t size) {
      const FileContent again = siblings.open(name);
      if (offset + size > again.bytes.size()) refuse("the file has shrunk since it was opened");
      return read_now({again.bytes.subspan(offset, size), again.owner});
    };
    return pending_content(
        PendingBytes::make(file.bytes.size(), PendingBytes::Access::Parts, fetch), file);
  }

  Siblings siblings_;
  std::shared_ptr<const Shared> shared_;
};

/// Either could be the later one.
inline void refuse_two_checkpoints(const std::filesystem::path& folder) {
  for (const char* name : {".metadata", "__0.metadata"}) {
    if (std::error_code ignored; !std::filesystem::exists(folder / name, ignored)) continue;
    refuse(concat("expected one checkpoint in the folder, found torch's ", name, " as well"),
           "remove the one that is out of date");
  }
}

/// `file` is the folder's index.
inline Document read_own(const FileContent& file, const std::filesystem::path& path,
                         const LoadOptions& options) {
  refuse_two_checkpoints(path.parent_path());
  ParseContext context(options.limits, file.bytes.size());
  const OwnIndex index =
      OwnIndexParser(context.budget)
          .parse(decode_input<Value>({file.bytes, file.owner}, {.limits = options.limits}));
  context.budget.charge(index.sizes.size(), sizeof(OnDemand<Value>));
  const RankFiles files(index, file, path, options);
  for (std::size_t rank = 0; rank < index.sizes.size(); ++rank) {
    files.require_whole(rank, index.sizes[rank]);
    if (options.limits.max_bytes) continue;
    // Tied boxes are stored once, so only the files' sizes can bound the tensors.
    context.budget.extend(saturating_multiply(index.sizes[rank], Budget::default_factor));
  }
  return {state_of(index.items, context, [&](const Item& item) {
    return item.dtype ? tensor_value(item, files, file, context, options)
                      : files.object(item, context);
  })};
}

}  // namespace statekit::formats::detail::distributed
