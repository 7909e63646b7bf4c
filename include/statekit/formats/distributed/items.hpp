// items.hpp: the leaves of a distributed checkpoint, and the state that they make up, whichever
// files hold them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "statekit/formats/distributed/boxes.hpp"
#include "statekit/formats/distributed/nesting.hpp"
#include "statekit/formats/numpy/arrays.hpp"

namespace statekit::formats::detail::distributed {

struct Item {
  Value name;
  Value path;  ///< A tuple.
  /// Unset for what is no tensor, which has one box of no axes.
  std::optional<DType> dtype{};
  std::string raw_dtype{};  ///< torch's name for a dtype that statekit has only the bits of.
  Shape shape{};
  std::vector<Box> boxes{};  ///< None is empty.
};

inline bool is_sequence(const Value& value) {
  return value.kind() == Kind::Tuple || value.kind() == Kind::List;
}

/// Runs `action`, and gives its errors the item's name as their path.
template <class Action>
void about(const Item& item, const Action& action) {
  try {
    action();
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    ErrorDetails details = error.details();
    details.path = printable(text_of(item.name), 200);
    throw DecodeError(std::move(details));
  }
}

/// The tensor in `found`, which a file holds for this box.
inline const Tensor& require_box(const Value& found, const Box& box, const Item& item) {
  const Tensor* tensor = found.kind() == Kind::Tensor ? &tensor_of(found) : nullptr;
  if (tensor != nullptr && !tensor->defined()) tensor = nullptr;
  if (tensor != nullptr && tensor->dtype() == item.dtype && tensor->shape() == box.sizes) {
    return *tensor;
  }
  refuse(concat("expected a ", dtype_name(*item.dtype), " box ", box.describe(), ", found ",
                tensor == nullptr ? printable(found.type_name())
                                  : concat("a ", dtype_name(tensor->dtype()), " tensor of shape ",
                                           to_text(tensor->shape()))));
}

/// The whole tensor. No more than one of the boxes that `read_box` gives is in memory beside it.
template <class ReadBox>
Tensor joined_boxes(const Item& item, const ReadBox& read_box) {
  if (item.boxes.size() == 1) return read_box(item.boxes[0]).contiguous();
  Tensor whole = allocate_tensor(*item.dtype, item.shape);
  for (const Box& box : item.boxes) place(read_box(box), box, whole);
  return whole;
}

/// `files.tensor(item)` is called now, or whenever the tensor is wanted if `index` is pending.
template <class Files>
Value tensor_value(const Item& item, const Files& files, const FileContent& index,
                   ParseContext& context, const LoadOptions& options) {
  const auto shared = std::make_shared<const Item>(item);
  Value tensor = numpy::tensor_value(
      context, context.computed(index, *shared->dtype, shared->shape,
                                [files, shared] { return files.tensor(*shared); }));
  if (item.raw_dtype.empty()) {
    // Afterwards, a cast would have only the budget that the index's size gives.
    Value cast = with_wanted_dtype(tensor, options, tensor_of(tensor).nbytes());
    if (tensor_of(cast).dtype() != item.dtype && options.limits.max_bytes) {
      context.budget.charge(tensor_of(cast).nbytes());
    }
    return cast;
  }
  return numpy::labelled_array(context, "torch.raw_tensor", {"dtype", item.raw_dtype},
                               {"bits", std::move(tensor)});
}

/// The nested state, with what `value_of` gives for each item.
template <class ValueOf>
Value state_of(const std::vector<Item>& items, ParseContext& context, const ValueOf& value_of) {
  std::vector<Placed> placed;
  std::vector<const Placed*> all;
  placed.reserve(items.size());
  for (const Item& item : items) {
    about(item, [&] {
      const std::size_t measure = context.begin_measure();
      placed.push_back({item.path.elements(), value_of(item)});
      context.require_room(context.end_measure(measure) + item.path.size());
    });
    all.push_back(&placed.back());
  }
  return nested(all, 0, context);
}

}  // namespace statekit::formats::detail::distributed
