// onnx.ipp: reads the tensors of ONNX models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/numpy/arrays.hpp"
#include "statekit/formats/onnx.hpp"
#include "statekit/formats/onnx/elements.hpp"
#include "statekit/formats/onnx/external_files.hpp"
#include "statekit/formats/onnx/model.hpp"
#include "statekit/formats/onnx/signature.hpp"

namespace statekit::formats::detail {
namespace onnx {

/// Makes the Value of each entry of a model. Only strings are read at once from a pending file.
class ContentReader {
 public:
  ContentReader(const FileContent& file, ExternalFiles& external, ParseContext& context)
      : file_(file), external_(external), context_(context) {}

  Value read(const std::vector<Entry>& entries) {
    const PathFrame level(context_);
    Value content = Value::dict();
    for (const Entry& entry : entries) {
      content.set(entry.name,
                  reading_protobuf({entry.name, entry.offset}, [&] { return value_of(entry); }));
    }
    return content;
  }

 private:
  Value value_of(const Entry& entry) {
    const ElementType* type = entry.values.type();
    if (type == nullptr) return record_of_bytes(entry.values);
    if (type->is_text()) return strings(entry);
    const Tensor values = numbers(entry.values);
    if (!entry.indices) return values;
    return context_.computed(file_, type->dtype, entry.shape,
                             [values, indices = indices_of(entry), shape = entry.shape] {
                               const auto count = static_cast<std::size_t>(values.numel());
                               return scatter(read_now(values),
                                              sparse_positions(read_now(indices), count, shape),
                                              shape);
                             });
  }

  Tensor indices_of(const Entry& entry) {
    const Tensor indices = numbers(*entry.indices);
    context_.budget.charge(static_cast<std::uint64_t>(indices.numel()), 2 * sizeof(std::int64_t));
    return indices;
  }

  /// `bytes` lie in the model's file.
  [[nodiscard]] FileContent part(std::string_view bytes) const {
    const auto start = static_cast<std::size_t>(bytes.data() - chars_of(file_.bytes).data());
    return {file_.bytes.subspan(start, bytes.size()), file_.owner};
  }

  FileContent raw_bytes(const StoredTensor& tensor) {
    return tensor.external ? external_.bytes_of(tensor) : part(*tensor.raw);
  }

  Tensor as_bytes(FileContent content) {
    const std::size_t size = content.bytes.size();
    return make_tensor(context_.storage(std::move(content), 1), DType::UInt8, {size});
  }

  Tensor numbers(const StoredTensor& tensor) {
    const ElementType& type = *tensor.type();
    if (!tensor.external && !tensor.raw) return typed_numbers(tensor);
    FileContent raw = raw_bytes(tensor);
    if (type.bits >= 8) {
      return make_tensor(context_.storage(std::move(raw), item_alignment(type.dtype)), type.dtype,
                         tensor.shape);
    }
    return context_.computed(file_, type.dtype, tensor.shape,
                             [&type, packed = as_bytes(std::move(raw)), shape = tensor.shape] {
                               return unpack(type, read_now(packed).bytes(), type.bits, shape);
                             });
  }

  Tensor typed_numbers(const StoredTensor& tensor) {
    const DType dtype = tensor.type()->dtype;
    if (tensor.message.empty()) return allocate_tensor(dtype, tensor.shape, true);
    const auto compute = [message = as_bytes(part(tensor.message)), tensor] {
      const Tensor bytes = read_now(message);
      StoredTensor in_memory = tensor;
      in_memory.message = chars_of(bytes.bytes());
      return reading_protobuf([&] { return typed_elements(in_memory); });
    };
    return context_.computed(file_, dtype, tensor.shape, compute);
  }

  /// Lists within lists, as for an array of NumPy's.
  Value strings(const Entry& entry) {
    if (entry.values.message.empty()) return "";
    std::vector<std::string_view> texts = string_elements(entry.values, context_.budget);
    if (entry.indices) {
      const std::vector<std::size_t> positions =
          sparse_positions(read_now(indices_of(entry)), texts.size(), entry.shape);
      const auto count = static_cast<std::size_t>(entry.shape.numel());
      context_.budget.charge(count, sizeof(std::string_view));
      std::vector<std::string_view> dense(count, "");
      for (std::size_t at = 0; at < texts.size(); ++at) dense[positions[at]] = texts[at];
      texts = std::move(dense);
    }
    return numpy::nested_lists(context_, numpy::ArrayLayout::of(entry.shape, false),
                               [&](std::size_t position) { return Value(texts[position]); });
  }

  /// For a type that is newer than statekit, so that the rest of the file still loads.
  Value record_of_bytes(const StoredTensor& tensor) {
    context_.require_room(2);
    return Value::record("onnx.raw_tensor", {{"data_type", tensor.type_number},
                                             {"shape", to_value(tensor.shape)},
                                             {"data", as_bytes(raw_bytes(tensor))}});
  }

  const FileContent& file_;
  ExternalFiles& external_;
  ParseContext& context_;
};

}  // namespace onnx

STATEKIT_FUNC Document read_onnx(const FileContent& file, const std::filesystem::path& path,
                                 const LoadOptions& options) {
  if (!looks_like_onnx(file.bytes, true)) refuse_foreign_file("an ONNX model", file.bytes);
  ParseContext context(options.limits, file.bytes.size());
  const onnx::Model model = onnx::ModelReader(chars_of(file.bytes), context).read();
  onnx::ExternalFiles external(file, path, options, context.budget);
  const Value content = onnx::ContentReader(file, external, context).read(model.entries);
  // The model's own file may be tiny, so what its tensors expand to is allowed by the size of all.
  const std::uint64_t input_size = saturating_add(file.bytes.size(), external.total_size());
  return {with_wanted_dtype(content, options, input_size), model.metadata};
}

}  // namespace statekit::formats::detail
