// tensors.hpp: dense tensors over the storages that a torch pickle refers to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/numpy/arrays.hpp"
#include "statekit/formats/pickle/python_objects.hpp"
#include "statekit/formats/torch/listed.hpp"
#include "statekit/formats/torch/storages.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

/// The dtype for a global such as `torch.float32`.
inline std::optional<DType> torch_dtype(std::string_view name) {
  if (!name.starts_with("torch.")) return std::nullopt;
  for (std::size_t index = 0; index < dtype_count; ++index) {
    if (dtype_table[index].array_name == name.substr(6)) return static_cast<DType>(index);
  }
  return std::nullopt;
}

/// For a dtype of torch that statekit lacks, the unsigned one of its width.
inline std::optional<DType> torch_raw_dtype(std::string_view name) {
  if (name == "torch.complex32") return DType::UInt32;
  if (name == "torch.bits16") return DType::UInt16;
  for (const std::string_view packed : {"torch.float4_e2m1fn_x2", "torch.bits8", "torch.bits1x8",
                                        "torch.bits2x4", "torch.bits4x2"}) {
    if (name == packed) return DType::UInt8;
  }
  const bool is_narrow_integer = !name.empty() && name.back() >= '1' && name.back() <= '7';
  name.remove_suffix(is_narrow_integer ? 1 : 0);
  if (is_narrow_integer && (name == "torch.int" || name == "torch.uint")) return DType::UInt8;
  return std::nullopt;
}

/// Negates every `stride`th number of `width` bytes from `first` on.
inline void negate_numbers(std::span<std::byte> bytes, std::size_t first, std::size_t stride,
                           std::size_t width, bool floating) {
  for (std::size_t at = first; at < bytes.size(); at += stride) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    bits = floating ? bits ^ (std::uint64_t{1} << (8 * width - 1)) : 0 - bits;
    std::memcpy(&bytes[at], &bits, width);
  }
}

/// Makes the tensors that view the storages of one pickle.
class TorchTensors {
 public:
  /// `source` is null for a bare pickle, whose storages are each a legacy file in bytes.
  TorchTensors(Resolver& resolver, StorageSource* source)
      : resolver_(resolver),
        graph_(resolver.graph()),
        context_(resolver.context()),
        source_(source) {}

  struct TypedStorage {
    std::shared_ptr<Storage> bytes;
    const StorageClass* type;
  };

  [[nodiscard]] bool is_storage(Slot slot) const {
    return slot.is_call_of(Known::StorageFromBytes) ||
           (slot.is_call_of(Known::ListedStorage) && is_listed(graph_.call(slot))) ||
           (slot.type == Type::External && StorageId::of(graph_, slot, context_.budget));
  }

  /// `dtype` is that of the tensor to view it, if that is not the storage's own.
  [[gnu::noinline]] TypedStorage storage(Slot slot, std::optional<DType> dtype = {}) {
    if (slot.is_call_of(Known::StorageFromBytes)) return embedded_storage(slot);
    if (slot.is_call_of(Known::ListedStorage) && is_storage(slot)) return listed_storage(slot);
    const std::optional<StorageId> id =
        slot.type == Type::External ? StorageId::of(graph_, slot, context_.budget) : std::nullopt;
    if (!id) graph_.refuse_slot("a storage", slot);
    if (source_ == nullptr) {
      refuse("expected a whole checkpoint, found a pickle whose tensors are stored elsewhere",
             "is it the data.pkl of a torch archive? Load the archive");
    }
    const std::size_t unit =
        source_->big_endian() ? numpy::swap_unit(dtype.value_or(id->type->dtype)) : 1;
    std::size_t position = keys_.find(id->key);
    if (position == NameIndex::absent) {
      position = loaded_.size();
      loaded_.push_back({context_.storage(source_->content(*id), widest_alignment, unit), unit});
      keys_.add(id->key);
    }
    const auto& [whole, swapped_unit] = loaded_[position];
    if (unit != swapped_unit && whole->size != 0) {
      refuse("expected one element size for a big-endian storage, found two");
    }
    return view_of(whole, *id);
  }

  /// Whether it makes a storage or a tensor of a list of numbers.
  static bool is_listed(const Call& call) {
    return call.is_bare() && call.arguments.size() == 1 && call.arguments[0].type == Type::List;
  }

  /// A storage that is not inside a tensor, as a tensor of one dimension.
  Value whole(const TypedStorage& storage) {
    const DType dtype = storage.type->dtype;
    return numpy::tensor_value(
        context_, make_tensor(storage.bytes, dtype, {storage.bytes->size / item_size(dtype)}));
  }

  /// `parts` starts with the storage, the offset, the shape and the strides.
  [[gnu::noinline]] Value tensor(Slots parts, std::optional<DType> stated = {}, Slot flags = {}) {
    const TypedStorage found = storage(parts[0], stated);
    const DType dtype = stated.value_or(found.type->dtype);
    const std::size_t available = found.bytes->size;
    std::int64_t offset = graph_.require_count(parts[1], "the offset of a tensor");
    if (__builtin_mul_overflow(offset, item_size(dtype), &offset)) {
      graph_.refuse_slot("an offset within the storage", parts[1]);
    }
    Tensor made =
        make_tensor(found.bytes, dtype, graph_.require_shape(parts[2], "the shape of a tensor"),
                    graph_.require_shape(parts[3], "the strides of a tensor"), offset);
    // A view of a part of a storage can be misaligned, and has then been copied.
    if (storage_of(made) != found.bytes) context_.budget.charge(storage_of(made)->size);
    context_.budget.charge(context_.budget.cost_of_repeats(made.nbytes(), available));
    if (!has_c_strides(made)) made = with_layout(made, graph_.is_tagged(parts[0]));
    return numpy::tensor_value(context_,
                               flags.type == Type::None ? std::move(made) : apply(flags, made));
  }

  /// A tensor whose dtype is named. One that statekit lacks becomes a record of its bits, so that
  /// the rest of the file still loads.
  [[gnu::noinline]] Value tensor_with_dtype(Slots parts, Slot dtype, Slot flags) {
    const std::optional<DType> raw =
        dtype.type == Type::Global ? torch_raw_dtype(graph_.text(dtype)) : std::nullopt;
    // Raw bits can be neither negated nor, when they are the halves of a complex, swapped whole.
    const bool as_stored =
        flags.type == Type::None && (source_ == nullptr || !source_->big_endian());
    if (!raw || !as_stored) return tensor(parts, require_dtype(dtype), flags);
    return numpy::labelled_array(context_, "torch.raw_tensor", {"dtype", graph_.text(dtype)},
                                 {"bits", tensor(parts, raw)});
  }

  [[nodiscard]] DType require_dtype(Slot slot) const {
    const std::optional<DType> dtype =
        slot.type == Type::Global ? torch_dtype(graph_.text(slot)) : std::nullopt;
    if (!dtype) {
      refuse(concat("expected a dtype that statekit has, found ", graph_.describe(slot)),
             "in torch, convert the tensor or view it as uint8");
    }
    return *dtype;
  }

 private:
  struct Loaded {
    std::shared_ptr<Storage> whole;
    std::size_t swapped_unit;
  };

  static TypedStorage view_of(const std::shared_ptr<Storage>& whole, const StorageId& id) {
    id.require_size(whole->size);
    if (id.view_size == id.size) return {whole, id.type};
    auto part = std::make_shared<Storage>(*whole);
    part->data += id.view_start;
    part->size = id.view_size;
    return {std::move(part), id.type};
  }

  [[gnu::noinline]] TypedStorage listed_storage(Slot slot) {
    TypedStorage& known = embedded_[slot.payload];
    if (known.bytes) return known;
    const Call call = graph_.call(slot);
    const StorageClass* const type = find_storage_class(graph_.text(call.callee), "Storage");
    context_.budget.charge(cost::pickled_record);
    return known = {
               storage_of(ListedNumbers::tensor(graph_, context_, call.arguments[0], type->dtype)),
               type};
  }

  [[gnu::noinline]] TypedStorage embedded_storage(Slot slot) {
    if (const auto found = embedded_.find(slot.payload); found != embedded_.end()) {
      return found->second;
    }
    constexpr std::string_view what = "the bytes of a storage";
    const Call call = graph_.call(slot);
    if (call.arguments.size() != 1 || !call.is_bare()) graph_.refuse_slot(what, slot);
    LegacyFile file(require_binary(resolver_, call.arguments[0], what), context_.budget);
    context_.budget.charge(file.end());
    const Slot root = file.object().root();
    const std::optional<StorageId> id = root.type == Type::External
                                            ? StorageId::of(file.object(), root, context_.budget)
                                            : std::nullopt;
    if (!id) file.object().refuse_slot("a storage", root);
    return embedded_[slot.payload] =
               view_of(context_.storage(file.content(*id), widest_alignment), *id);
  }

  /// Unlike `is_contiguous`, it minds axes of size 1, by which torch tells layouts apart too.
  static bool has_c_strides(const Tensor& tensor) {
    std::int64_t step = 1;
    for (std::size_t axis = tensor.shape().rank(); axis-- > 0; step *= tensor.shape()[axis]) {
      if (tensor.strides()[axis] != step) return false;
    }
    return true;
  }

  /// Remembers the strides for torch. A tensor that statekit wrote in them only for torch's sake is
  /// `reordered`, and loads in C order, with one copy for all that are tied to it.
  [[gnu::noinline]] Tensor with_layout(const Tensor& tensor, bool reordered) {
    context_.budget.charge(cost::pickled_container + sizeof(std::int64_t) * tensor.shape().rank());
    if (!reordered) return with_torch_strides(tensor, tensor.strides());
    auto& [source, copy] = reordered_[numpy::view_name(tensor)];
    if (!copy.defined()) {
      context_.budget.charge(saturating_add(tensor.nbytes(), cost::pickled_record));
      source = tensor;  // Its address is in the name, and must not be used again.
      copy = with_torch_strides(tensor.clone(), tensor.strides());
    }
    return copy;
  }

  /// torch stores a lazily negated or conjugated tensor as its source and a flag.
  [[gnu::noinline]] Tensor apply(Slot flags, Tensor tensor) {
    if (flags.type != Type::Dict) graph_.refuse_slot("a dict of a tensor's flags", flags);
    const Slots entries = graph_.entries(flags);
    if (entries.size() > 4) graph_.refuse_slot("at most the flags conj and neg", flags);
    const NumberKind kind = dtype_info(tensor.dtype()).kind;
    const std::size_t width = numpy::swap_unit(tensor.dtype());
    const bool floating = kind == NumberKind::Float || kind == NumberKind::Complex;
    for (std::size_t at = 0; at < entries.size(); at += 2) {
      const bool negated = graph_.is_text(entries[at], "neg");
      if (!negated && !graph_.is_text(entries[at], "conj")) {
        graph_.refuse_slot("the flag conj or neg", entries[at]);
      }
      if (entries[at + 1].type != Type::Bool) graph_.refuse_slot("a bool", entries[at + 1]);
      if (entries[at + 1].payload == 0 || (!negated && kind != NumberKind::Complex)) continue;
      if (kind == NumberKind::Bool || (floating && width == 1)) {
        refuse(
            concat("expected a dtype that torch can negate, found ", dtype_name(tensor.dtype())));
      }
      context_.budget.charge(tensor.nbytes(), 2);  // The copy, and a pass over it.
      tensor = tensor.clone();
      negate_numbers(tensor.mutable_bytes(), negated ? 0 : width, negated ? width : 2 * width,
                     width, floating);
    }
    return tensor;
  }

  Resolver& resolver_;
  const Graph& graph_;
  ParseContext& context_;
  StorageSource* source_;
  NameIndex keys_;
  std::vector<Loaded> loaded_;
  std::map<std::uint64_t, TypedStorage> embedded_;
  std::map<std::string, std::pair<Tensor, Tensor>> reordered_;
};

}  // namespace statekit::formats::detail::torch
