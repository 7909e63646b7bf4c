// quantized.hpp: the records that stand for quantized tensors, and the floats that they hold.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_QUANTIZED_HPP
#define STATEKIT_DETAIL_VALUE_WALK_QUANTIZED_HPP

#include <string_view>

#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::detail {

inline constexpr std::string_view gguf_quantized_type = "gguf.Quantized";
inline constexpr std::string_view torch_quantized_type = "torch.quantized_tensor";

constexpr bool is_quantized_type(std::string_view type_name) {
  return type_name == gguf_quantized_type || type_name == torch_quantized_type;
}

inline bool is_quantized(const Value& value) {
  return value.kind() == Kind::Record && is_quantized_type(value.type_name());
}

/// The tensor that such a record stands for, in a `dtype` of floats. The record may be from any
/// file: what is wrong with it is an error of the context's, which is charged for the result.
/// If its elements are pending, so is the result.
Tensor dequantize(const Value& record, DType dtype, ReadContext& context);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/quantized.ipp"
#endif

#endif
