// tar_layout.hpp: torch's earliest checkpoints, tar archives of storages, tensors and a pickle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "statekit/formats/torch/tar.hpp"
#include "statekit/formats/torch/tensors.hpp"

namespace statekit::formats::detail::torch {

/// Its first member is `sys_info`, perhaps after a pax header.
inline bool has_tar_layout(std::span<const std::byte> bytes) {
  const std::string_view head = chars_of(bytes).substr(0, 4 * tar::block_size);
  return tar::has_header(head) &&
         head.find(std::string_view("sys_info\0", 9)) % tar::block_size == 0;
}

/// The pickle refers to each storage and tensor by a number, its key. All data is little-endian.
class TarFile {
 public:
  [[gnu::noinline]] TarFile(const FileContent& file, ParseContext& context) : context_(context) {
    std::map<std::string_view, std::optional<FileContent>> members{
        {"storages", {}}, {"tensors", {}}, {"pickle", {}}};
    tar::for_each_member(file.bytes, [&](std::string_view name, std::span<std::byte> content) {
      if (members.contains(name)) members[name] = FileContent{content, file.owner};
    });
    for (const auto& [name, content] : members) {
      if (!content) refuse(concat("the archive lacks its member ", quote(name)));
    }
    context.locating([&] {
      read_storages(*members["storages"]);
      read_tensors(*members["tensors"]);
    });
    object_ = Parser(*members["pickle"], 0, context.budget).parse();
  }

  [[nodiscard]] const Graph& object() const { return object_; }

  /// Empty unless `slot` is a key.
  [[gnu::noinline]] std::optional<Value> find(Slot slot) {
    if (slot.type != Type::External || object_.id(slot).is_object()) return std::nullopt;
    const Slot id = object_.id(slot);
    const std::optional<std::int64_t> key =
        id.is_text() ? parse_number<std::int64_t>(object_.text(id).substr(0, 40))
                     : object_.require_count(id, "the key of a tensor");
    const auto found = key ? stored_.find(*key) : stored_.end();
    if (found == stored_.end()) object_.refuse_slot("the key of a tensor in the archive", id);
    const Tensor& tensor = found->second;
    context_.budget.charge(
        context_.budget.cost_of_repeats(tensor.nbytes(), storage_of(tensor)->size));
    return numpy::tensor_value(context_, tensor);
  }

 private:
  /// Pickles and raw bytes, in turn.
  struct Stream {
    FileContent member;
    Budget& budget;
    std::size_t at = 0;

    Graph next() {
      budget.charge(cost::rebuilding);
      Graph graph = Parser(member, at, budget).parse();
      at = graph.end();
      return graph;
    }
    std::int64_t count() {
      const Graph graph = next();
      return graph.require_count(graph.root(), "a count");
    }
    FileContent take(std::uint64_t size) {
      if (size > member.bytes.size() - at) {
        refuse(concat("a member of the archive needs ", size, " more bytes, ",
                      member.bytes.size() - at, " remain"),
               damaged_hint);
      }
      return {member.bytes.subspan(std::exchange(at, at + size), size), member.owner};
    }
    template <class Number>
    Number number() {
      return load_raw<Number>(take(sizeof(Number)).bytes.data());
    }
    Shape numbers(std::size_t count) {
      Shape all;
      while (all.rank() < count) all.push_back(number<std::int64_t>());
      return all;
    }
  };

  static DType dtype_of(const Graph& graph, Slot type, std::string_view suffix) {
    const StorageClass* found =
        type.type == Type::Global ? find_storage_class(graph.text(type), suffix) : nullptr;
    if (found == nullptr) graph.refuse_slot(concat("one of torch's classes of ", suffix), type);
    return found->dtype;
  }

  void add(const Graph& graph, Slot key, Tensor tensor) {
    context_.budget.charge(cost::pickled_record + sizeof(Tensor));
    if (!stored_.emplace(graph.require_count(key, "a key"), std::move(tensor)).second) {
      graph.refuse_slot("a key that is not taken", key);
    }
  }

  [[nodiscard]] const Tensor& storage(const Graph& graph, Slot key) const {
    const auto found = stored_.find(graph.require_count(key, "the key of a storage"));
    if (found == stored_.end()) graph.refuse_slot("the key of a storage in the archive", key);
    return found->second;
  }

  /// A count; `(key, location, class)`, a length and the elements of each; and a list of views.
  void read_storages(const FileContent& member) {
    Stream stream{member, context_.budget};
    for (std::int64_t left = stream.count(); left > 0; --left) {
      const Graph graph = stream.next();
      const Slots parts = graph.require_sequence(graph.root(), "a storage", 3, 3);
      const DType dtype = dtype_of(graph, parts[2], "Storage");
      const auto length = stream.number<std::uint64_t>();
      const FileContent elements = stream.take(saturating_multiply(length, item_size(dtype)));
      add(graph, parts[0],
          make_tensor(context_.storage(elements, item_alignment(dtype)), dtype, {length}));
    }
    const Graph views = stream.next();
    for (const Slot view : views.require_sequence(views.root(), "a list of views", 0, max_uint64)) {
      const Slots parts = views.require_sequence(view, "a view of a storage", 4, 4);
      add(views, parts[0],
          view_of(storage(views, parts[1]), {views.require_count(parts[3], "a length")}, {1},
                  views.require_count(parts[2], "an offset")));
    }
  }

  /// A count; and `(key, storage, class)`, the rank, shape, strides and offset of each.
  void read_tensors(const FileContent& member) {
    Stream stream{member, context_.budget};
    for (std::int64_t left = stream.count(); left > 0; --left) {
      const Graph graph = stream.next();
      const Slots parts = graph.require_sequence(graph.root(), "a tensor", 3, 3);
      // The rank was written as 8 bytes, of which only 4 were set.
      const std::size_t rank = stream.number<std::uint64_t>() & 0xFFFFFFFFU;
      if (rank > max_rank) refuse(concat("expected at most ", max_rank, " axes, found ", rank));
      const Shape shape = stream.numbers(rank);
      const Shape strides = stream.numbers(rank);
      const auto offset = stream.number<std::int64_t>();
      // An empty tensor had no axes in those days, and often no storage.
      const bool is_empty =
          rank == 0 && (parts[1].type == Type::None || storage(graph, parts[1]).numel() <= offset);
      add(graph, parts[0],
          is_empty ? Tensor::zeros({0}, dtype_of(graph, parts[2], "Tensor"))
                   : view_of(storage(graph, parts[1]), shape, strides, offset));
    }
  }

  /// Within `whole`, which may itself be only a part of its storage.
  static Tensor view_of(const Tensor& whole, const Shape& shape, const Shape& strides,
                        std::int64_t offset) {
    const auto width = static_cast<std::int64_t>(item_size(whole.dtype()));
    const Reach reach = checked_reach(shape, strides, item_size(whole.dtype()));
    const bool fits = whole.is_contiguous() && offset >= 0 && offset <= whole.numel() &&
                      reach.begin == 0 && reach.end <= (whole.numel() - offset) * width;
    if (!fits && reach.size() != 0) {
      refuse(concat("a tensor of shape ", to_text(shape), " and strides ", to_text(strides),
                    " at element ", offset, " does not fit in its storage of ", whole.numel()));
    }
    return make_tensor(storage_of(whole), whole.dtype(), shape, strides,
                       fits ? (whole.offset() + offset) * width : 0);
  }

  ParseContext& context_;
  Graph object_;
  std::map<std::int64_t, Tensor> stored_;  // A storage is a tensor of one dimension.
};

}  // namespace statekit::formats::detail::torch
