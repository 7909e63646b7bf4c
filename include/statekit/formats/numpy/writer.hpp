// writer.hpp: a pickle whose tensors are NumPy arrays, streamed to a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/numpy/element_type.hpp"
#include "statekit/formats/pickle/writer.hpp"

namespace statekit::formats::detail::pickle {

class NumpyWriter final : public Writer {
 public:
  explicit NumpyWriter(Output& file) : Writer(false), file_(file) {}

 private:
  void raw(std::string_view bytes) override {
    file_.write(bytes_of(bytes));
    written_ += bytes.size();
  }

  /// Tensors that are one view of one memory become one array.
  void tensor(const Tensor& tensor) override {
    if (tensor.numel() == 0) return array(tensor);
    once(concat(reinterpret_cast<std::uintptr_t>(first_element(tensor)), dtype_name(tensor.dtype()),
                to_text(tensor.shape()), to_text(tensor.strides())),
         [&] { array(tensor); });
  }

  void array(const Tensor& tensor) {
    global("numpy.core.multiarray\n_reconstruct");  // NumPy 1 and 2 both know this name.
    global("numpy\nndarray");
    tuple({0});
    op(Op::ShortBinBytes, std::uint8_t{1});
    raw("b");
    op(Op::Tuple3, Op::Reduce);

    op(Op::Mark);
    integer(1);
    tuple(tensor.shape());
    once(dtype_name(tensor.dtype()), [&] { dtype(tensor.dtype()); });
    op(Op::NewFalse);
    if (tensor.nbytes() >= smallest_aligned) align_data();
    op(Op::BinBytes8, tensor.nbytes());
    for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { raw(chars_of(chunk)); });
    op(Op::Tuple, Op::Build);
  }

  /// Pads with values that are popped at once, so that a reader can view the data in place.
  void align_data() {
    constexpr std::size_t before_data = 1 + sizeof(std::uint64_t);
    if ((written_ + before_data) % 2 != 0) {
      integer(0);
      op(Op::Pop);
    }
    while ((written_ + before_data) % 16 != 0) op(Op::None, Op::Pop);
  }

  void dtype(DType dtype) {
    const std::optional<std::string> code = numpy_code(dtype);
    const auto size = static_cast<std::int64_t>(item_size(dtype));
    global("numpy\ndtype");
    code ? text(*code) : global(concat("ml_dtypes\n", dtype_info(dtype).array_name));
    op(Op::NewFalse, Op::NewTrue);
    op(Op::Tuple3, Op::Reduce);

    op(Op::Mark);
    integer(3);  // The version of the state.
    text(code && size == 1 ? "|" : "<");
    for (int absent = 0; absent < 3; ++absent) op(Op::None);  // A subarray, names and fields.
    integer(code ? -1 : size);
    integer(code ? -1 : size);
    integer(code ? 0 : ml_dtypes_flags);
    op(Op::Tuple, Op::Build);
  }

  static constexpr std::size_t smallest_aligned = 4096;
  static constexpr std::int64_t ml_dtypes_flags = 64;  // NPY_USE_SETITEM

  Output& file_;
  std::uint64_t written_ = 0;
};

}  // namespace statekit::formats::detail::pickle
