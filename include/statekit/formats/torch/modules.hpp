// modules.hpp: where each kind of module keeps its own state, and its submodules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/record_shapes.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

/// How the names of TorchScript's classes start.
inline constexpr std::string_view script_prefix = "__torch__.";
/// In a TorchScript module, the set of the tensors and objects that are only attributes.
inline constexpr std::string_view unregistered_field = "__unregistered__";
/// torch's wrapper for activation checkpointing leaves this name out of its keys.
inline constexpr std::string_view checkpointed_child = "_checkpoint_wrapped_module";

/// The names are borrowed from the module.
struct ModuleParts {
  using Named = std::vector<std::pair<std::string_view, Value>>;

  Named own{};
  Named children{};
  std::uint64_t effort = 0;  ///< What looking through the module costs the budget.
};

/// Null unless `holder` is a dict or a record that has `name`, of that kind.
inline const Value* part_of(const Value& holder, std::string_view name, Kind kind) {
  const Value* found = includes(keyed_kinds, holder.kind()) ? holder.find(name) : nullptr;
  return found != nullptr && found->kind() == kind ? found : nullptr;
}

/// Null unless `holder` has a tuple `name`, which is not empty.
inline const Value* first_in(const Value& holder, std::string_view name) {
  const Value* tuple = part_of(holder, name, Kind::Tuple);
  return tuple != nullptr && tuple->size() != 0 ? tuple->elements().data() : nullptr;
}

inline bool is_script_object(const Value& value) {
  return value.kind() == Kind::Record && value.type_name().starts_with(script_prefix);
}

/// What holds the `__dict__` of an ordinary module, or null.
inline const Value* attributes_of_module(const Value& record) {
  const bool is_graph = record.type_name() == "torch.fx.graph_module.reduce_graph_module";
  for (const Value* holder : {&record, part_of(record, "__state__", Kind::Dict),
                              is_graph ? first_in(record, "__args__") : nullptr}) {
    if (holder != nullptr && part_of(*holder, "_parameters", Kind::Dict) != nullptr &&
        part_of(*holder, "_modules", Kind::Dict) != nullptr) {
      return holder;
    }
  }
  return nullptr;
}

/// The module that `torch.compile` was given, or null.
inline const Value* compiled_module(const Value& record) {
  const bool is_compiled = record.type_name() == "torch._dynamo.eval_frame.OptimizedModule";
  return is_compiled ? first_in(record, "__args__") : nullptr;
}

inline bool is_quantized_class(std::string_view name) {
  return name.starts_with("torch.") && name.find(".quantized.") != std::string_view::npos;
}

/// The weight, bias, scale and zero point of a quantized convolution, whose state is a tuple; or
/// none.
inline std::span<const Value> quantized_convolution(const Value& record) {
  constexpr std::size_t state_size = 15;
  constexpr std::size_t weight_at = 10;
  const Value* state = part_of(record, "__state__", Kind::Tuple);
  if (state == nullptr || state->size() != state_size || !is_quantized_class(record.type_name())) {
    return {};
  }
  return state->elements().subspan(weight_at, 4);
}

inline bool is_module(const Value& value) {
  return value.kind() == Kind::Record &&
         (is_script_object(value) || attributes_of_module(value) != nullptr ||
          compiled_module(value) != nullptr || !quantized_convolution(value).empty());
}

/// Adds the entries of a module's `table` that are neither None nor `left_out`.
inline void add_table(const Value* table, const Value* left_out, ModuleParts::Named& named,
                      std::uint64_t& effort) {
  if (table == nullptr) return;
  for (const auto& [key, value] : table->items()) {
    const auto name = key.as<std::string_view>();
    effort += name.size() + cost::child;
    if (!value.is_none() && (left_out == nullptr || !left_out->contains(key))) {
      named.emplace_back(name, value);
    }
  }
}

/// The output's quantization is two numbers in a module, and two tensors in its state dict.
inline void add_output_quantization(const Value& scale, const Value& zero_point,
                                    ModuleParts& parts) {
  parts.own.emplace_back("scale",
                         Tensor::from<float>({static_cast<float>(scale.as<double>())}, Shape{}));
  parts.own.emplace_back("zero_point",
                         Tensor::from<std::int64_t>({zero_point.as<std::int64_t>()}, Shape{}));
}

/// What the `__getstate__` of a C++ object of torch gave.
inline Value unpacked(const Value& object) {
  const Value* state = first_in(object, "__state__");
  return state != nullptr ? *state : object;
}

/// What torch's quantized modules add to their parameters and buffers.
inline void add_quantized_state(const Value& module, ModuleParts& parts) {
  const auto add = [&](std::string_view name) { parts.own.emplace_back(name, module.at(name)); };
  const std::string_view type = module.type_name();
  if (type.ends_with(".linear.LinearPackedParams") && !type.starts_with("torch.ao.nn.sparse.")) {
    add("dtype");
    parts.own.emplace_back("_packed_params", unpacked(module.at("_packed_params")));
  } else if (type.ends_with(".EmbeddingPackedParams")) {
    add("dtype");  // The state is a version, and then lists of tensors, floats and ints.
    parts.own.emplace_back("_packed_weight", unpacked(module.at("_packed_weight")).at(1).at(0));
  } else if (type.ends_with(".PackedParameter")) {
    add("param");
  } else if (module.contains("_packed_weight_ih")) {
    add("_packed_weight_ih");
    add("_packed_weight_hh");
  } else if (module.contains("weight_qscheme")) {
    add("weight_qscheme");
    add("weight_dtype");
  } else if (type.ends_with(".LinearPackedParams")) {
    throw ConversionError(concat("cannot tell the keys of a ", printable(type)));
  } else if (module.contains("scale") &&
             (type.ends_with(".QFunctional") || module.at("_modules").contains("_packed_params"))) {
    add_output_quantization(module.at("scale"), module.at("zero_point"), parts);
  }
}

inline ModuleParts ordinary_parts(const Value& record, const Value& attributes) {
  ModuleParts parts;
  add_table(&attributes.at("_parameters"), nullptr, parts.own, parts.effort);
  add_table(part_of(attributes, "_buffers", Kind::Dict),
            part_of(attributes, "_non_persistent_buffers_set", Kind::Set), parts.own, parts.effort);
  add_table(&attributes.at("_modules"), nullptr, parts.children, parts.effort);
  if (is_quantized_class(record.type_name())) add_quantized_state(record, parts);
  return parts;
}

/// The reader has put the parameters before the buffers. A tensor that is not dense is a record, or
/// opaque if Python has rebuilt it.
inline ModuleParts script_parts(const Value& record) {
  ModuleParts parts;
  ModuleParts::Named fields;
  add_table(&record, part_of(record, unregistered_field, Kind::Set), fields, parts.effort);
  for (const auto& [name, value] : fields) {
    if (name == "__state__") {
      throw ConversionError(ErrorDetails{
          .reason = concat("cannot tell the keys of a ", printable(record.type_name())),
          .hint = "its own __getstate__ left out their names; the values are in __state__"});
    }
    if (is_script_object(value)) {
      parts.children.emplace_back(name, value);
    } else if (value.kind() == Kind::Tensor || value.kind() == Kind::Opaque ||
               (value.kind() == Kind::Record && value.type_name().starts_with("torch."))) {
      parts.own.emplace_back(name, value);
    }
  }
  return parts;
}

/// Empty if `value` is no module. One that lacks what its class must have is a `ConversionError`.
inline std::optional<ModuleParts> module_parts(const Value& value) {
  if (!is_module(value)) return std::nullopt;
  if (is_script_object(value)) return script_parts(value);
  if (const Value* original = compiled_module(value)) {
    return ModuleParts{.children = {{"_orig_mod", *original}}};
  }
  if (const std::span<const Value> state = quantized_convolution(value); !state.empty()) {
    ModuleParts parts{.own = {{"weight", state[0]}, {"bias", state[1]}}};
    add_output_quantization(state[2], state[3], parts);
    return parts;
  }
  try {
    return ordinary_parts(value, *attributes_of_module(value));
  } catch (const NotFoundError& error) {
    throw ConversionError(error.details());
  }
}

}  // namespace statekit::formats::detail::torch
