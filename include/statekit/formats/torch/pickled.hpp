// pickled.hpp: what the calls in torch's pickles stand for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/torch/tensors.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

class TorchObjects {
 public:
  TorchObjects(Resolver& resolver, StorageSource* source)
      : resolver_(resolver),
        graph_(resolver.graph()),
        context_(resolver.context()),
        tensors_(resolver, source) {}

  /// Empty if `slot` is no storage.
  std::optional<Value> storage(Slot slot) {
    if (!tensors_.is_storage(slot)) return std::nullopt;
    return tensors_.whole(tensors_.storage(slot));
  }

  /// Empty if the call is not one that torch writes.
  std::optional<Value> object(const Call& call) {
    const Slots arguments = call.arguments;
    const auto takes = [&](std::size_t fewest, std::size_t most) {
      return call.is_bare() && arguments.size() >= fewest && arguments.size() <= most;
    };
    const auto optional = [&](std::size_t at) {
      return at < arguments.size() ? arguments[at] : Slot();
    };
    switch (call.known()) {
      case Known::Tensor:
        if (takes(4, 7)) return tensors_.tensor(arguments, {}, optional(6));
        break;
      case Known::TensorWithDtype:
        if (!takes(7, 8)) break;
        return tensors_.tensor_with_dtype(arguments, arguments[6], optional(7));
      case Known::Parameter:
      case Known::ParameterWithState:
        if (takes(3, 4)) return parameter(arguments[0], optional(3));
        break;
      case Known::OldTensor:
      case Known::OldParameter:
        return old_object(call);
      case Known::FromType:
        return takes(4, 4) ? subclass(arguments) : std::nullopt;
      case Known::FromHost:
        return takes(4, 4) ? from_host(arguments) : std::nullopt;
      case Known::MetaTensor:
        if (takes(4, 4))
          return parts("torch.meta_tensor", {"dtype", "shape", "strides"}, arguments);
        break;
      case Known::WrapperTensor:
        if (!takes(8, 8)) break;
        return parts("torch.wrapper_tensor", {"class", "dtype", "shape", "strides"}, arguments);
      case Known::NestedTensor:
        if (!takes(4, 4)) break;
        return parts("torch.nested_tensor", {"values", "shapes", "strides", "offsets"}, arguments);
      case Known::SparseTensor:
        if (takes(6, 7)) return script_sparse(arguments);
        return takes(2, 2) ? sparse(arguments) : std::nullopt;
      case Known::QuantizedTensor:
        if (takes(7, 7)) return quantized(arguments);
        break;
      case Known::TorchDevice:
        return takes(1, 2) ? device(arguments) : std::nullopt;
      case Known::TorchLayout:
        if (takes(1, 1) && arguments[0].is_text()) return resolver_.convert(arguments[0]);
        break;
      default:
        break;
    }
    return std::nullopt;
  }

  /// What a wrapper holds. That is a level of nesting unless it is a tensor, which holds nothing.
  Value inner(Slot slot) {
    const bool is_tensor =
        slot.is_call_of(Known::Tensor) || slot.is_call_of(Known::TensorWithDtype);
    return is_tensor ? resolver_.convert(slot) : resolver_.convert_wrapped(slot);
  }

 private:
  using Names = std::array<std::string_view, 4>;

  Value parameter(Slot data, Slot state) {
    return with_attributes("torch.nn.parameter.Parameter", inner(data), state);
  }

  /// Attributes go to the metadata, unless they or the lack of data make the object more than a
  /// tensor. Then it is a record, with `data` as `__tensor__`.
  [[gnu::noinline]] Value with_attributes(std::string_view type_name, Value data, Slot state) {
    if (state.type == Type::None) return data;
    std::vector<Value::Item> attributes;
    {
      const std::uint64_t tensors = context_.tally.tensors;
      Resolver::Fields fields(resolver_);
      fields.put("__tensor__", data);
      fields.add_state(state);
      const bool has_more = fields.items().size() > 1 && data.kind() != Kind::Tensor;
      if (has_more || context_.tally.tensors != tensors) return fields.finish(type_name);
      attributes.assign(fields.items().begin() + 1, fields.items().end());
    }
    for (const auto& [name, value] : attributes) {
      resolver_.set_aside(ValueAccess::text(name), value);
    }
    if (attributes.empty() || data.kind() != Kind::Tensor) return data;
    return with_torch_attributes(data.as<Tensor>(), Value::dict(std::move(attributes)));
  }

  /// `_rebuild_from_type_v2(function, class, arguments, state)`.
  [[gnu::noinline]] std::optional<Value> subclass(Slots arguments) {
    const std::optional<std::string> name = class_name(graph_, arguments[1]);
    if (!name || arguments[2].type != Type::Tuple) return std::nullopt;
    std::optional<Value> data;
    {
      const PathFrame frame(context_);
      context_.budget.charge(cost::pickled_record + name->size());
      data = object({.callee = arguments[0], .arguments = graph_.elements(arguments[2])});
    }
    if (!data) return std::nullopt;
    if (*name != "torch.Tensor") resolver_.set_aside("__class__", resolver_.text(*name));
    return with_attributes(*name, std::move(*data), arguments[3]);
  }

  /// Before torch 0.4, a tensor was a class and a state, and a Variable held one first in its own.
  [[gnu::noinline]] std::optional<Value> old_object(const Call& call) {
    const std::optional<Slots> state =
        call.has_states(1) ? graph_.sequence(call.states[0]) : std::nullopt;
    const std::size_t count = state ? state->size() : 0;
    if (count == 4 && tensors_.is_storage((*state)[0])) return tensors_.tensor(*state);
    if (call.known() == Known::OldTensor) {
      if (!TorchTensors::is_listed(call)) return std::nullopt;
      const DType dtype = find_storage_class(graph_.text(call.callee), "Tensor")->dtype;
      return numpy::tensor_value(context_,
                                 ListedNumbers::tensor(graph_, context_, call.arguments[0], dtype));
    }
    if (count == 5) return inner((*state)[0]);
    // A state of three is about the gradient.
    const Slots given = call.arguments;
    const bool wraps = given.size() == 2 || (given.size() == 1 && given[0].type >= Type::Call);
    if (wraps && (call.is_bare() || count == 3)) return inner(given[0]);
    return std::nullopt;
  }

  /// `(data, dtype, device, requires_grad)`, from a device whose tensors have no storage.
  [[gnu::noinline]] std::optional<Value> from_host(Slots arguments) {
    const DType dtype = tensors_.require_dtype(arguments[1]);
    Value data = inner(arguments[0]);
    if (data.kind() != Kind::Tensor) return data;
    const Tensor& tensor = ValueAccess::boxed<Tensor>(ValueAccess::target(data));
    if (tensor.dtype() == dtype) return data;
    if (tensor.dtype() != DType::Float32 || dtype != DType::BFloat16) {
      refuse(concat("expected a tensor of ", dtype_name(dtype), ", found one of ",
                    dtype_name(tensor.dtype())));
    }
    // It went through NumPy, which has no bfloat16.
    context_.budget.charge(tensor.nbytes(), 2);
    std::vector<bfloat16> narrowed;
    for (const float number : tensor.to_vector<float>()) narrowed.emplace_back(number);
    return Tensor::from(std::move(narrowed), tensor.shape());
  }

  /// A record that names the first `slots`.
  [[gnu::noinline]] Value parts(std::string_view type_name, const Names& names, Slots slots) {
    Resolver::Fields fields(resolver_);
    for (std::size_t at = 0; at < names.size() && at < slots.size() && !names[at].empty(); ++at) {
      fields.add(names[at], slots[at]);
    }
    return fields.finish(type_name);
  }

  [[gnu::noinline]] std::optional<Value> sparse(Slots arguments) {
    const std::optional<Slots> slots = graph_.sequence(arguments[1]);
    if (!slots || slots->size() < 3 || slots->size() > 4) return std::nullopt;
    const Slots layout = arguments[0].is_call_of(Known::TorchLayout)
                             ? graph_.call(arguments[0]).arguments
                             : arguments.first(1);
    if (layout.size() != 1 || !(layout[0].is_text() || layout[0].type == Type::Global)) {
      return std::nullopt;
    }
    const std::string_view name = graph_.text(layout[0]);
    if (name == "torch.sparse_coo") {
      return parts(name, {"indices", "values", "shape", "is_coalesced"}, *slots);
    }
    if (name == "torch.sparse_csr" || name == "torch.sparse_bsr") {
      return parts(name, {"crow_indices", "col_indices", "values", "shape"}, *slots);
    }
    if (name == "torch.sparse_csc" || name == "torch.sparse_bsc") {
      return parts(name, {"ccol_indices", "row_indices", "values", "shape"}, *slots);
    }
    return std::nullopt;
  }

  /// `(layout, shape, requires_grad, indices..., values, hooks)`, where the layout is a number.
  [[gnu::noinline]] std::optional<Value> script_sparse(Slots given) {
    const bool is_coo = given.size() == 6;
    if (given[0].type != Type::Int || given[0].payload != (is_coo ? 1U : 2U)) return std::nullopt;
    return is_coo ? parts("torch.sparse_coo", {"indices", "values", "shape"},
                          std::array{given[3], given[4], given[1]})
                  : parts("torch.sparse_csr", {"crow_indices", "col_indices", "values", "shape"},
                          std::array{given[3], given[4], given[5], given[1]});
  }

  /// `(storage, offset, shape, strides, (scheme, scale, zero point[, axis]), ...)`.
  [[gnu::noinline]] Value quantized(Slots arguments) {
    const Slots quantizer = graph_.require_sequence(arguments[4], "a quantizer", 3, 4);
    if (quantizer[0].type != Type::Global) graph_.refuse_slot("a qscheme", quantizer[0]);
    const TorchTensors::TypedStorage storage = tensors_.storage(arguments[0]);
    Resolver::Fields fields(resolver_);
    fields.make("values", [&] {
      return storage.type->packed ? tensors_.whole(storage) : tensors_.tensor(arguments);
    });
    fields.put("dtype", storage.type->quantized);
    fields.put("qscheme", resolver_.text(graph_.text(quantizer[0])));
    fields.add("scale", quantizer[1]);
    fields.add("zero_point", quantizer[2]);
    if (quantizer.size() == 4) fields.add("axis", quantizer[3]);
    fields.add("shape", arguments[2]);
    if (storage.type->packed) {
      fields.add("strides", arguments[3]);
      fields.add("offset", arguments[1]);
    }
    return fields.finish("torch.quantized_tensor");
  }

  [[gnu::noinline]] std::optional<Value> device(Slots arguments) {
    if (!arguments[0].is_text()) return std::nullopt;
    if (arguments.size() == 1) return resolver_.convert(arguments[0]);
    return resolver_.text(concat(graph_.text(arguments[0]), ":",
                                 graph_.require_count(arguments[1], "the index of a device")));
  }

  Resolver& resolver_;
  const Graph& graph_;
  ParseContext& context_;
  TorchTensors tensors_;
};

}  // namespace statekit::formats::detail::torch
