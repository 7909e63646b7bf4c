// torch.ipp: reads and writes torch's archives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/pt/writer.hpp"
#include "statekit/formats/torch.hpp"
#include "statekit/formats/torch_legacy.hpp"  // IWYU pragma: export
#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats::detail {

/// One folder, with `data.pkl` and a member `data/KEY` for each storage.
class TorchArchive final : public torch::StorageSource {
 public:
  TorchArchive(const FileContent& file, ParseContext& context, const LoadOptions& options)
      : archive_(file, context, options.limits), verify_tensors_(options.verify_tensors) {
    const std::vector<zip::Member>& members = archive_.members();
    const ZipKind kind = zip::kind_of(members);
    if (kind == ZipKind::TorchScript) {
      refuse("expected a checkpoint, found a TorchScript archive, which is a program",
             "save its weights with torch.save(torch.jit.load(path).state_dict(), ...)");
    }
    if (kind != ZipKind::Torch) {
      refuse(concat("expected a torch archive, found ", zip::describe(members)));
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
      refuse(concat("expected the byteorder little or big, found ", quote(order, 40)));
    }
  }

  [[nodiscard]] FileContent object() { return parsed("data.pkl"); }

  FileContent content(const torch::StorageId& id) override {
    const zip::Member& stored = member(concat("data/", id.key));
    id.require_size(stored.size);
    return archive_.content(stored, big_endian_ ? zip::Use::Swapped : zip::Use::Viewed,
                            verify_tensors_ && has_checksums_);
  }
  [[nodiscard]] bool big_endian() const override { return big_endian_; }

 private:
  [[nodiscard]] const zip::Member& member(std::string_view name) const {
    const zip::Member* found = archive_.find(concat(folder_, name));
    if (found == nullptr) refuse(concat("the archive lacks its member ", quote(name)));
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

STATEKIT_FUNC Document read_torch(const FileContent& file, const LoadOptions& options) {
  if (!zip::has_signature(file.bytes)) return read_torch_legacy(file, options);
  ParseContext context(options.limits, file.bytes.size());
  TorchArchive archive(file, context, options);
  const pickle::Graph graph =
      pickle::Parser(archive.object(), 0, context.budget).make_room().parse();
  return dialects::read_graph(graph, context, {.storages = &archive});
}

STATEKIT_FUNC void write_torch(Output& file, const Value& state) {
  pt::TorchWriter(state).write_archive(file);
}

STATEKIT_FUNC void audit_torch(const Value& state, Losses& losses) {
  dialects::audit(state, true, &pt::TorchPlan::changes, losses);
}

}  // namespace statekit::formats::detail
