// gguf.ipp: reads GGUF models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/gguf.hpp"
#include "statekit/formats/gguf/split.hpp"
#include "statekit/value/walk/quantized.hpp"

namespace statekit::formats::detail {
namespace gguf {

class ModelReader {
 public:
  ModelReader(const FileContent& file, const std::filesystem::path& path,
              const LoadOptions& options)
      : file_(file), path_(path), options_(options), context_(options.limits, file.bytes.size()) {}

  Document read() && {
    const Header given = HeaderReader(file_.bytes, context_).read();
    const Split split = Split::of(given);
    const Siblings siblings(file_, path_, options_);
    for (std::uint64_t index = 0; index < split.count; ++index) {
      if (index == split.index) {
        add_part(file_, given, index);
        continue;
      }
      const std::string name = split.name_of(index, path_);
      naming_file((path_.parent_path() / name).string(),
                  [&] { read_other_part(siblings.open(name), split.at(index)); });
    }
    if (const std::size_t found = document_.content.size();
        split.tensor_count.value_or(found) != found) {
      refuse(concat("expected ", *split.tensor_count, " tensors in all parts, found ", found),
             mixed_hint);
    }
    // The first part may be tiny, so what the tensors expand to is allowed by the size of all.
    document_.content = with_wanted_dtype(document_.content, options_, input_size_);
    return std::move(document_);
  }

 private:
  static constexpr std::string_view mixed_hint = "are the parts those of different models?";

  void read_other_part(const FileContent& part, const Split& wanted) {
    if (!options_.limits.max_bytes)
      context_.budget.extend(saturating_multiply(part.bytes.size(), Budget::default_factor));
    context_.budget.charge(part.bytes.size());
    const Header header = HeaderReader(part.bytes, context_).read();
    if (const Split found = Split::of(header); found != wanted)
      refuse(concat("expected ", wanted.text(), ", found ", found.text()), mixed_hint);
    add_part(part, header, wanted.index);
  }

  void add_part(const FileContent& part, const Header& header, std::uint64_t index) {
    input_size_ += part.bytes.size();
    if (index == 0) document_.metadata = header.keys;
    std::string_view name;
    PathFrame frame(context_, &name);
    frame.at(0);
    for (const TensorInfo& tensor : header.tensors) {
      name = tensor.name;
      context_.locating([&] {
        if (document_.content.contains(name)) refuse("expected one tensor of this name, found two");
        document_.content.set(name, value_of(part, tensor, header.big_endian));
      });
    }
  }

  Value value_of(const FileContent& part, const TensorInfo& tensor, bool big_endian) {
    const DType dtype = tensor.stored_dtype();
    const std::size_t item = item_size(dtype);
    Tensor data =
        make_tensor(context_.storage({part.bytes.subspan(tensor.start, tensor.size()), part.owner},
                                     item, big_endian ? item : 1),
                    dtype, tensor.stored_shape);
    if (plain_dtype(tensor.type)) return data;
    context_.require_room(2);
    const ggml::BlockType* type = ggml::find_block_type(tensor.type);
    Value record = Value::record(
        gguf_quantized_type, {{"type", type != nullptr ? concat(type->name) : concat(tensor.type)},
                              {"shape", to_value(tensor.shape)},
                              {"data", std::move(data)}});
    if (big_endian) record.set("big_endian", true);
    return record;
  }

  const FileContent& file_;
  const std::filesystem::path& path_;
  const LoadOptions& options_;
  ParseContext context_;
  Document document_{Value::dict()};
  std::uint64_t input_size_ = 0;
};

}  // namespace gguf

STATEKIT_FUNC Document read_gguf(const FileContent& file, const std::filesystem::path& path,
                                 const LoadOptions& options) {
  return gguf::ModelReader(file, path, options).read();
}

}  // namespace statekit::formats::detail
