// folders.ipp: which file in a model's folder has its weights, and what lies beside it.
#pragma once

#include <array>
#include <cerrno>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>

#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/formats/distributed/own_index.hpp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/json.hpp"
#endif

namespace statekit::formats::detail {

/// As transformers, diffusers, PEFT and Optimum name them, the best first.
inline constexpr auto usual_weight_files = std::to_array<std::string_view>(
    {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
     "pytorch_model.bin.index.json", "diffusion_pytorch_model.safetensors",
     "diffusion_pytorch_model.safetensors.index.json", "diffusion_pytorch_model.bin",
     "diffusion_pytorch_model.bin.index.json", "adapter_model.safetensors", "adapter_model.bin",
     "model.onnx", "onnx/model.onnx"});

/// A link that leads nowhere counts, so that it is reported and not passed over.
inline bool is_in_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

/// Whether the name has "-00002-of-00003" or the like.
inline bool is_named_as_part(std::string_view name) {
  const std::size_t of = name.rfind("-of-");
  const auto is_digit = [&](std::size_t at) {
    return at < name.size() && name[at] >= '0' && name[at] <= '9';
  };
  return of != std::string_view::npos && is_digit(of - 1) && is_digit(of + 4);
}

/// What to say of a folder in which no file lists this one; empty if it is whole on its own.
inline std::string_view hint_for_part(std::string_view name) {
  if (distributed::is_rank_file_name(name)) {
    return "it has the files of ranks, but not the distributed.index.sk that a save writes last";
  }
  // The first part of a split GGUF file stands for all.
  const bool is_first_gguf =
      name.ends_with(".gguf") && name.find("-00001-of-") != std::string_view::npos;
  if (!name.ends_with(".distcp") && (!is_named_as_part(name) || is_first_gguf)) return {};
  if (name.starts_with("shard-") && name.find("-model-") != std::string_view::npos) {
    return "it has the ranks' parts of tensors in torch's safetensors form, which statekit does "
           "not join; save it with enable_consolidation=True";
  }
  return "it has shards, but not the file that lists them";
}

[[noreturn, gnu::cold]] inline void refuse_folder(const std::filesystem::path& folder,
                                                  const std::set<std::string>& candidates,
                                                  std::string_view about_parts) {
  std::string hint(about_parts.empty()
                       ? "it has no model.safetensors, nor any other file of weights"
                       : about_parts);
  if (!candidates.empty()) {
    hint = concat("name one of its checkpoints: ",
                  repr(Value::list({candidates.begin(), candidates.end()})));
  }
  throw_io_error(folder.string(), "read", EISDIR, hint);
}

/// A file of a usual name, or else the only index, or else the only file of weights.
inline std::filesystem::path weights_in(const std::filesystem::path& folder) {
  for (const std::string_view name : usual_weight_files) {
    if (is_in_folder(folder / name)) return folder / name;
  }
  std::set<std::string> indices;
  std::set<std::string> files;
  std::string_view about_parts;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    const Format* format = format_by_suffix(name);
    if (name.ends_with(".distcp")) about_parts = hint_for_part(name);
    if (format == nullptr || format->is_text || name.starts_with('.') ||
        name == "training_args.bin") {
      continue;
    }
    if (const std::string_view hint = hint_for_part(name); !hint.empty()) {
      about_parts = hint;
    } else {
      (name.ends_with(".index.json") ? indices : files).insert(name);
    }
  }
  if (error) throw_io_error(folder.string(), "read", error.value());
  const bool has_parts = !about_parts.empty();
  if (indices.size() == 1) return folder / *indices.begin();
  // Beside shards that nothing lists, another file is not the model.
  if (indices.empty() && files.size() == 1 && (!has_parts || is_named_as_part(*files.begin()))) {
    return folder / *files.begin();
  }
  refuse_folder(folder, !indices.empty() || (has_parts && files.size() == 1) ? indices : files,
                about_parts);
}

/// What a model's folder adds to the metadata of its weights. `folder` may be empty.
inline Value folder_metadata([[maybe_unused]] const std::filesystem::path& folder,
                             [[maybe_unused]] const LoadOptions& options) {
#if STATEKIT_HAS_JSON
  const std::filesystem::path config = folder / "config.json";
  if (std::error_code ignored;
      !folder.empty() && std::filesystem::is_regular_file(config, ignored)) {
    return Value::dict(
        {{"config", load_with<Value>(&read_json, config, {.limits = options.limits})}});
  }
#endif
  return Value::dict();
}

}  // namespace statekit::formats::detail
