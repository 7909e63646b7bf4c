// torch.hpp: PyTorch's checkpoints, zip and legacy. Needs zlib.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/document.hpp"
#include "statekit/formats/pt/writer.hpp"
#include "statekit/formats/torch_legacy.hpp"  // IWYU pragma: export
#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats {
namespace detail {

/// One folder, with `data.pkl` and a member `data/KEY` for each storage.
class TorchArchive final : public pickle::StorageSource {
 public:
  TorchArchive(const FileContent& file, pickle::ParseContext& context, const LoadOptions& options)
      : archive_(file, context, options.limits), verify_tensors_(options.verify_tensors) {
    const std::vector<zip::Member>& members = archive_.members();
    const ZipKind kind = zip::kind_of(members);
    if (kind == ZipKind::TorchScript) {
      pickle::refuse("expected a checkpoint, found a TorchScript archive, which is a program",
                     "save its weights with torch.save(torch.jit.load(path).state_dict(), ...)");
    }
    if (kind != ZipKind::Torch) {
      pickle::refuse(concat("expected a torch archive, found ", zip::describe(members)));
    }
    folder_ = *zip::torch_folder(members);
    // torch can be told to compute no checksums, and then writes zeros.
    has_checksums_ = std::any_of(members.begin(), members.end(),
                                 [](const zip::Member& member) { return member.crc != 0; });
    if (archive_.find(folder_ + "byteorder") == nullptr) return;
    const FileContent content = parsed("byteorder");
    const std::string_view order = chars_of(content.bytes);
    big_endian_ = order == "big";
    if (!big_endian_ && order != "little") {
      pickle::refuse(concat("expected the byteorder little or big, found ", quote(order, 40)));
    }
  }

  [[nodiscard]] FileContent object() { return parsed("data.pkl"); }

  FileContent content(const pickle::StorageId& id) override {
    const zip::Member& stored = member(concat("data/", id.key));
    id.require_size(stored.size);
    return archive_.content(stored, big_endian_ ? zip::Use::Parsed : zip::Use::Viewed,
                            verify_tensors_ && has_checksums_);
  }
  [[nodiscard]] bool big_endian() const override { return big_endian_; }

 private:
  [[nodiscard]] const zip::Member& member(std::string_view name) const {
    const zip::Member* found = archive_.find(concat(folder_, name));
    if (found == nullptr) pickle::refuse(concat("the archive lacks its member ", quote(name)));
    return *found;
  }

  FileContent parsed(std::string_view name) {
    return archive_.content(member(name), zip::Use::Parsed, has_checksums_);
  }

  zip::Archive archive_;
  std::string folder_;
  bool verify_tensors_;
  bool has_checksums_ = true;
  bool big_endian_ = false;
};

inline Document read_torch(const FileContent& file, const LoadOptions& options) {
  if (!zip::has_signature(file.bytes)) return read_torch_legacy(file, options);
  pickle::ParseContext context(options.limits, file.bytes.size());
  TorchArchive archive(file, context, options);
  const pickle::Graph graph =
      pickle::Parser(archive.object(), 0, context.budget).make_room().parse();
  return pickle::read_graph(graph, context, {.storages = &archive});
}

inline void write_torch(Output& file, const Value& state) {
  pickle::TorchWriter(state).write_archive(file);
}

inline void audit_torch(const Value& state, Losses& losses) {
  pickle::audit(state, true, &pickle::TorchPlan::changes, losses);
}

}  // namespace detail

/// Runs nothing that the file names. It is read, not mapped, unless `options.mmap` says so.
template <class T = Value>
T load_torch(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_torch, path, options);
}

/// Writes an archive that `torch.load(weights_only=True)` opens, unless the state holds objects of
/// Python's or NumPy's well-known types. Tied tensors stay tied.
template <class T>
void save_torch(const std::filesystem::path& path, const T& state,
                const SaveOptions& options = {}) {
  detail::save_with(&detail::write_torch, path, state, options, &detail::audit_torch);
}

}  // namespace statekit::formats
