// float_caster.hpp: converts a load's floats and quantized tensors to the dtype that it asks for.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_FLOAT_CASTER_HPP
#define STATEKIT_DETAIL_VALUE_WALK_FLOAT_CASTER_HPP

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "statekit/reflect/walk/read_context.hpp"
#include "statekit/value/walk/leaf_replacer.hpp"
#include "statekit/value/walk/quantized.hpp"

namespace statekit::detail {

/// `Type` is `DType`. It converts whole storages, and so keeps ties, strides and broadcasts.
template <class Type>
class FloatCaster final : public LoadCaster {
 public:
  explicit FloatCaster(Type dtype) : dtype_(dtype) {}

  static std::shared_ptr<LoadCaster> make(Type dtype) {
    if (dtype_info(dtype).kind != NumberKind::Float)
      throw ConversionError(
          concat("expected a dtype of floats to convert to, found ", dtype_name(dtype)));
    return std::make_shared<FloatCaster>(dtype);
  }

  Tensor cast(const Tensor& tensor, ReadContext& context) override {
    if (!needs_cast(tensor)) return tensor;
    const std::shared_ptr<Storage>& storage = storage_of(tensor);
    const auto item = static_cast<std::int64_t>(item_size(tensor.dtype()));
    const std::int64_t start = (first_element(tensor) - storage->data) % item;
    const std::int64_t count = (static_cast<std::int64_t>(storage->size) - start) / item;
    // Views of one storage may differ in their dtype, and in where their elements start.
    const std::size_t id = casts_.meet({storage.get(), nullptr, storage}).first;
    Cast* known = nullptr;
    for (Cast& each : casts_[id])
      known = each.from == tensor.dtype() && each.start == start ? &each : known;
    if (known == nullptr) {
      context.charge(static_cast<std::uint64_t>(count), item_size(dtype_));
      known = &casts_[id].emplace_back(Cast{
          tensor.dtype(), start, make_tensor(storage, tensor.dtype(), {count}, start).to(dtype_)});
    }
    Tensor result = known->whole.view(tensor.shape(), tensor.strides(), tensor.offset());
    TensorAccess::torch_facts(result) = TensorAccess::torch_facts(tensor);
    return result;
  }

  Value cast_all(const Value& tree, ReadContext& context) override {
    const auto replace = [&](const Value& leaf) -> std::optional<Value> {
      if (is_quantized(leaf)) return dequantize(leaf, dtype_, context);
      const auto& tensor = ValueAccess::boxed<Tensor>(leaf);
      if (!needs_cast(tensor)) return std::nullopt;
      return cast(tensor, context);
    };
    return LeafReplacer(context, Kind::Tensor, replace, &is_quantized).replace(tree).value_or(tree);
  }

 private:
  struct Cast {
    Type from;
    std::int64_t start;
    Tensor whole;
  };

  [[nodiscard]] bool needs_cast(const Tensor& tensor) const {
    return tensor.defined() && tensor.dtype() != dtype_ &&
           dtype_info(tensor.dtype()).kind == NumberKind::Float;
  }

  Type dtype_;
  IdentityMap<std::vector<Cast>> casts_;
};

/// `tree` as `options.dtype` asks. `input_size` is that of the file that it came from.
inline Value with_wanted_dtype(const Value& tree, const LoadOptions& options,
                               std::uint64_t input_size) {
  if (!options.dtype) return tree;
  ReadContext context(Activity::Decoding, options, input_size);
  return context.caster().cast_all(tree, context);
}

}  // namespace statekit::detail

#endif
