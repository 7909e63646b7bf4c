// external_files.hpp: the files beside an ONNX model that hold its tensors' bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/onnx/stored_tensor.hpp"

namespace statekit::formats::detail::onnx {

/// A model may have a file for each tensor, so for a pending one they are measured now, and opened
/// only when a tensor is wanted.
class ExternalFiles {
 public:
  ExternalFiles(const FileContent& model, const std::filesystem::path& path,
                const LoadOptions& options, Budget& budget)
      : siblings_(model, path, options, false),
        budget_(budget),
        is_lazy_(is_pending(model)),
        has_set_limit_(options.limits.max_bytes.has_value()) {}

  /// Of those that were asked for so far.
  [[nodiscard]] std::uint64_t total_size() const { return total_size_; }

  FileContent bytes_of(const StoredTensor& tensor) {
    const ExternalData& place = *tensor.external;
    const File& file = find(place.location);
    const std::uint64_t size =
        tensor.type() != nullptr
            ? tensor.type()->raw_size(tensor.shape)
            : place.length.value_or(file.size - std::min(file.size, place.offset));
    require_range(place.location, file.size, place.offset, size);
    budget_.charge(size);  // Any number of tensors may name the same bytes.
    if (!is_lazy_) return {file.content.bytes.subspan(place.offset, size), file.content.owner};
    const auto fetch = [siblings = siblings_, name = std::string(place.location),
                        start = place.offset](std::size_t offset, std::size_t count) {
      const FileContent whole = siblings.open(name);
      require_range(name, whole.bytes.size(), start + offset, count);
      return read_now({whole.bytes.subspan(start + offset, count), whole.owner});
    };
    return pending_content(PendingBytes::make(size, PendingBytes::Access::Parts, fetch));
  }

 private:
  struct File {
    std::uint64_t size = 0;
    FileContent content{};
  };

  static void require_range(std::string_view name, std::uint64_t file_size, std::uint64_t offset,
                            std::uint64_t size) {
    if (offset <= file_size && size <= file_size - offset) return;
    refuse(concat("needs ", size, " bytes at offset ", offset, " of ", quote(name), ", which has ",
                  file_size),
           "was that file cut short?");
  }

  /// A file counts once, in however many ways it is named.
  const File& find(std::string_view name) {
    constexpr std::size_t cost_of_looking = 4096;
    const File*& known = by_name_[name];
    if (known != nullptr) return *known;
    budget_.charge(cost_of_looking + cost::dotted_key_byte * name.size());
    const std::filesystem::path path = siblings_.locate(name);
    std::error_code error;
    const auto [place, is_new] = by_path_.try_emplace(std::filesystem::canonical(path, error));
    File& file = place->second;
    if (is_new && !error) {
      if (!is_lazy_) file.content = siblings_.open(name);
      file.size = is_lazy_ ? std::filesystem::file_size(path, error) : file.content.bytes.size();
      total_size_ = saturating_add(total_size_, file.size);
      if (!has_set_limit_) budget_.extend(saturating_multiply(file.size, Budget::default_factor));
    }
    if (error) throw_io_error(path.string(), "open", error.value());
    return *(known = &file);
  }

  Siblings siblings_;
  Budget& budget_;
  bool is_lazy_;
  bool has_set_limit_;
  std::map<std::string_view, const File*> by_name_;
  std::map<std::filesystem::path, File> by_path_;
  std::uint64_t total_size_ = 0;
};

}  // namespace statekit::formats::detail::onnx
