// writer.hpp: a pickle whose tensors are NumPy arrays, streamed to a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/dialects/audit.hpp"

namespace statekit::formats::detail::pkl {

using namespace pickle;  // NOLINT(*-using-namespace)

class NumpyWriter final : public dialects::Writer {
 public:
  explicit NumpyWriter(Output& file) : dialects::Writer(false, nullptr), file_(file) {}

  static dialects::TensorChanges changes(const dialects::TensorList& list) {
    dialects::TensorChanges found;
    for (std::size_t index = 0; index < list.tensors.size(); ++index) {
      const Tensor& tensor = list.tensors[index];
      if (torch_strides_of(tensor) != nullptr) found.emplace_back(index, dialects::layout_lost);
      if (tensor.nbytes() > extent_of(tensor).size()) {
        found.emplace_back(index, "elements that share memory become separate");
      }
    }
    const auto are_one_array = [&](std::size_t left, std::size_t right) {
      return !list.is_part[left] && !list.is_part[right] &&
             numpy::view_name(list.tensors[left]) == numpy::view_name(list.tensors[right]);
    };
    dialects::find_cut_ties(list.tensors, are_one_array, found);
    return found;
  }

 private:
  void raw(std::string_view bytes) override {
    file_.write(bytes_of(bytes));
    written_ += bytes.size();
  }

  /// Tensors that are one view of one memory become one array.
  void tensor(const Tensor& tensor) override {
    const auto array = [&] {
      numpy::spell_array(
          *this, tensor.shape(), [&] { numpy::spell_numpy_dtype(*this, tensor.dtype()); },
          [&] { data({}, tensor); });
    };
    tensor.numel() == 0 ? array() : once(numpy::view_name(tensor), array);
  }

  Placement place(const Tensor& tensor, const StorageClass* quantized) override {
    return {.type = quantized != nullptr ? quantized : torch::storage_class_of(tensor.dtype()),
            .strides = contiguous_strides(tensor.shape())};
  }

  /// In a bare pickle, torch holds each storage as a file of its legacy layout.
  void storage(const Tensor& tensor, const Placement& placement) override {
    const StorageClass& type =
        *(placement.type != nullptr ? placement.type : torch::storage_class_of(DType::UInt8));
    const std::uint64_t count = tensor.nbytes() / item_size(type.dtype);
    const std::string head = concat("L119547037146038801333356L\n.I1001\n.}.(Vstorage\nctorch\n",
                                    type.stem, "Storage\nV0\nVcpu\nI", count, "\nNtQ.(V0\nl.",
                                    chars_of(std::as_bytes(std::span(&count, 1))));
    call("torch.storage._load_from_bytes", [&] { data(head, tensor); });
  }

  /// Bytes of `head` and then the elements.
  void data(std::string_view head, const Tensor& tensor) {
    if (tensor.nbytes() >= smallest_aligned) align_data(1 + sizeof(std::uint64_t) + head.size());
    op(Op::BinBytes8, std::uint64_t{head.size() + tensor.nbytes()});
    if (!head.empty()) raw(head);
    for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { raw(chars_of(chunk)); });
  }

  /// Pads with values that are popped at once, so that a reader can view the data in place.
  void align_data(std::size_t before_data) {
    if ((written_ + before_data) % 2 != 0) {
      integer(0);
      op(Op::Pop);
    }
    while ((written_ + before_data) % 16 != 0) op(Op::None, Op::Pop);
  }

  static constexpr std::size_t smallest_aligned = 4096;

  Output& file_;
  std::uint64_t written_ = 0;
};

}  // namespace statekit::formats::detail::pkl
