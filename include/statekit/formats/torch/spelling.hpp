// spelling.hpp: writes torch's tensors, and the records of its special ones as what they were.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "statekit/formats/pickle/pickler.hpp"
#include "statekit/formats/pickle/record_shapes.hpp"
#include "statekit/formats/torch/tensors.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Null if torch has no class of storage for the dtype.
inline const StorageClass* storage_class_of(DType dtype) {
  const auto* found = std::find_if(storage_classes.begin(), storage_classes.end(),
                                   [&](const StorageClass& type) { return type.dtype == dtype; });
  return found == storage_classes.end() ? nullptr : found;
}

/// For a name such as `qint8`; or null.
inline const StorageClass* quantized_class(std::string_view name) {
  const auto* found =
      std::find_if(storage_classes.begin(), storage_classes.end(),
                   [&](const StorageClass& type) { return type.quantized == name; });
  return name.empty() || found == storage_classes.end() ? nullptr : found;
}

inline void spell_torch_dtype(Pickler& out, DType dtype) {
  out.global(concat("torch.", dtype_info(dtype).array_name));
}

inline void spell_view(Pickler& out, const Tensor& tensor, const Placement& placement,
                       const Shape& shape, const Shape& strides) {
  out.storage(tensor, placement);
  out.integer(static_cast<std::int64_t>(placement.offset / item_size(tensor.dtype())));
  out.tuple(shape);
  out.tuple(strides);
}

/// The arguments `requires_grad` and `backward_hooks`.
inline void spell_no_gradient(Pickler& out) {
  out.boolean(false);
  out.global("collections.OrderedDict");
  out.op(Op::EmptyTuple, Op::Reduce);
}

/// `raw_dtype` names a dtype that statekit lacks, of which `tensor` holds the bits.
inline void spell_torch_tensor(Pickler& out, const Tensor& tensor,
                               std::string_view raw_dtype = {}) {
  const Placement placement = out.place(tensor, nullptr);
  const bool names_dtype = placement.type == nullptr || !raw_dtype.empty();
  out.call(names_dtype ? "torch._utils._rebuild_tensor_v3" : "torch._utils._rebuild_tensor_v2",
           [&] {
             spell_view(out, tensor, placement, tensor.shape(), placement.strides);
             spell_no_gradient(out);
             if (!names_dtype) return;
             raw_dtype.empty() ? spell_torch_dtype(out, tensor.dtype()) : out.global(raw_dtype);
           });
}

/// Writes one record of a special tensor. Each function does nothing, and is false, if the record
/// lacks the shape that the reader gives it.
class TorchSpelling {
 public:
  TorchSpelling(Pickler& out, const Value& record) : out_(out), record_(record) {}

  /// A dtype or a qscheme.
  static bool is_constant(const Value& record) {
    const std::string_view name = record.type_name();
    return name.starts_with("torch.") && is_global_record(record) &&
           (torch_raw_dtype(name) || quantized_class(name.substr(6)) != nullptr ||
            is_among(name, {"torch.per_tensor_affine", "torch.per_tensor_symmetric",
                            "torch.per_channel_affine", "torch.per_channel_symmetric",
                            "torch.per_channel_affine_float_qparams"}));
  }

  [[gnu::noinline]] bool spell() {
    const std::string_view name = record_.type_name();
    if (!name.starts_with("torch.") || record_.version() != 0) return false;
    if (is_constant(record_)) {
      out_.global(name);
      return true;
    }
    if (name == "torch.sparse_coo") return sparse_coo();
    if (is_among(name, {"torch.sparse_csr", "torch.sparse_bsr"})) {
      return compressed("crow_indices", "col_indices");
    }
    if (is_among(name, {"torch.sparse_csc", "torch.sparse_bsc"})) {
      return compressed("ccol_indices", "row_indices");
    }
    if (name == "torch.quantized_tensor") return quantized();
    if (name == "torch.raw_tensor") return raw();
    if (name == "torch.meta_tensor") return meta();
    return name == "torch.nested_tensor" && nested();
  }

 private:
  /// Runs `write` with the tensor of the field, at the field's path.
  template <class Write>
  void in_field(std::string_view name, const Write& write) {
    PathFrame frame(out_.context(), &name);
    frame.at(0);
    write(require_savable_tensor(record_.at(name), out_.context()));
  }

  void tensor(std::string_view name) {
    in_field(name, [&](const Tensor& part) { spell_torch_tensor(out_, part); });
  }

  [[nodiscard]] bool is_index(std::string_view name) const {
    const DType dtype = tensor_of(record_.at(name)).dtype();
    return dtype == DType::Int64 || dtype == DType::Int32;
  }

  template <class Parts>
  bool sparse(const Parts& parts) {
    out_.call("torch._utils._rebuild_sparse_tensor", [&] {
      out_.call("torch.serialization._get_layout", [&] { out_.text(record_.type_name()); });
      out_.op(Op::Mark);
      parts();
      out_.op(Op::Tuple);
    });
    return true;
  }

  bool sparse_coo() {
    const Value* coalesced = record_.find("is_coalesced");
    const Kind flag = coalesced != nullptr && coalesced->is_none() ? Kind::None : Kind::Bool;
    const FieldShape indices{"indices", Kind::Tensor};
    if (!has_fields(record_, {indices, values_field, shape_field}) &&
        !has_fields(record_, {indices, values_field, shape_field, {"is_coalesced", flag}})) {
      return false;
    }
    const std::optional<Shape> shape = counts_of(record_.at("shape"));
    return shape && is_index("indices") && sparse([&] {
             tensor("indices");
             tensor("values");
             out_.tuple(*shape);
             if (coalesced != nullptr) out_.value(*coalesced);
           });
  }

  bool compressed(std::string_view starts, std::string_view indices) {
    if (!has_fields(record_,
                    {{starts, Kind::Tensor}, {indices, Kind::Tensor}, values_field, shape_field})) {
      return false;
    }
    const std::optional<Shape> shape = counts_of(record_.at("shape"));
    return shape && is_index(starts) && is_index(indices) && sparse([&] {
             for (const std::string_view name : {starts, indices, values_field.name}) tensor(name);
             out_.tuple(*shape);
           });
  }

  /// Whether the fields beside `values`, `dtype` and `shape` describe a quantizer for the shape.
  static bool has_quantizer(const Value& fields, const Shape& shape) {
    const FieldShape scheme{"qscheme", Kind::Str};
    if (has_fields(fields, {scheme, {"scale", Kind::Float}, {"zero_point", Kind::Int}})) {
      return fields.at("qscheme") == "torch.per_tensor_affine";
    }
    if (!has_fields(
            fields,
            {scheme, {"scale", Kind::Tensor}, {"zero_point", Kind::Tensor}, {"axis", Kind::Int}})) {
      return false;
    }
    const auto axis = int_within(fields.at("axis"), 0, static_cast<std::int64_t>(shape.rank()) - 1);
    if (!axis) return false;
    const Shape channels{shape[static_cast<std::size_t>(*axis)]};
    return tensor_of(fields.at("scale")).shape() == channels &&
           tensor_of(fields.at("zero_point")).shape() == channels &&
           is_among(text_of(fields.at("qscheme")),
                    {"torch.per_channel_affine", "torch.per_channel_affine_float_qparams"});
  }

  bool quantized() {
    Value integers = Value::dict();
    Value packing = Value::dict();
    Value quantizer = Value::dict();
    for (const auto& [name, field] : record_.items()) {
      const bool packs = is_among(text_of(name), {"strides", "offset"});
      (is_among(text_of(name), {"values", "dtype", "shape"}) ? integers
       : packs                                               ? packing
                                                             : quantizer)
          .set(name, field);
    }
    if (!has_fields(integers, {values_field, {"dtype", Kind::Str}, shape_field})) return false;
    const StorageClass* const type = quantized_class(text_of(record_.at("dtype")));
    const std::optional<Shape> shape = counts_of(record_.at("shape"));
    const Tensor& values = tensor_of(record_.at("values"));
    if (type == nullptr || !shape || values.dtype() != type->dtype ||
        !attributes_of(record_).empty() || !has_quantizer(quantizer, *shape) ||
        !(type->packed ? packs_whole(packing, *type, *shape, values)
                       : packing.size() == 0 && values.shape() == *shape)) {
      return false;
    }
    out_.call("torch._utils._rebuild_qtensor", [&] {
      in_field("values", [&](const Tensor& part) {
        const Placement placement = out_.place(part, type);
        spell_view(out_, part, placement, *shape,
                   type->packed ? *counts_of(packing.at("strides")) : placement.strides);
      });
      out_.op(Op::Mark);
      out_.global(text_of(record_.at("qscheme")));
      const Value* const axis = record_.find("axis");
      for (const std::string_view name : {"scale", "zero_point"}) {
        axis != nullptr ? tensor(name) : out_.value(record_.at(name));
      }
      if (axis != nullptr) out_.value(*axis);
      out_.op(Op::Tuple);
      spell_no_gradient(out_);
    });
    return true;
  }

  /// Whether the bytes hold all the elements, from their start and with no gaps.
  static bool packs_whole(const Value& packing, const StorageClass& type, const Shape& shape,
                          const Tensor& bytes) {
    if (!has_fields(packing, {{"strides", Kind::Tuple}, {"offset", Kind::Int}})) return false;
    const std::uint64_t count = element_count(shape);
    const std::optional<Shape> strides = counts_of(packing.at("strides"));
    if (packing.at("offset") != 0 || !strides || bytes.shape().rank() != 1 || count == 0 ||
        count > bytes.nbytes() * (type.quantized == "quint4x2" ? 2U : 4U)) {
      return false;
    }
    return *strides == contiguous_strides(shape) || permuted_strides(shape, *strides) == strides;
  }

  bool raw() {
    if (!has_fields(record_, {{"dtype", Kind::Str}, {"bits", Kind::Tensor}})) return false;
    const std::string_view dtype = text_of(record_.at("dtype"));
    if (torch_raw_dtype(dtype) != tensor_of(record_.at("bits")).dtype()) return false;
    in_field("bits", [&](const Tensor& bits) { spell_torch_tensor(out_, bits, dtype); });
    return true;
  }

  bool meta() {
    if (!has_fields(record_, {{"dtype", Kind::Enum}, shape_field, {"strides", Kind::Tuple}})) {
      return false;
    }
    const std::optional<DType> dtype = dtype_of_member(record_.at("dtype"));
    const std::optional<Shape> shape = counts_of(record_.at("shape"));
    const std::optional<Shape> strides = counts_of(record_.at("strides"));
    if (!dtype || !shape || !strides || shape->rank() != strides->rank()) return false;
    out_.call("torch._utils._rebuild_meta_tensor_no_storage", [&] {
      spell_torch_dtype(out_, *dtype);
      out_.tuple(*shape);
      out_.tuple(*strides);
      out_.boolean(false);
    });
    return true;
  }

  bool nested() {
    if (!has_fields(record_, {values_field,
                              {"shapes", Kind::Tensor},
                              {"strides", Kind::Tensor},
                              {"offsets", Kind::Tensor}}) ||
        !is_index("shapes") || !is_index("strides") || !is_index("offsets")) {
      return false;
    }
    out_.call("torch._utils._rebuild_nested_tensor", [&] {
      for (const std::string_view name : {"values", "shapes", "strides", "offsets"}) tensor(name);
    });
    return true;
  }

  static constexpr FieldShape values_field{"values", Kind::Tensor};
  static constexpr FieldShape shape_field{"shape", Kind::Tuple};

  Pickler& out_;
  const Value& record_;
};

}  // namespace statekit::formats::detail::torch
