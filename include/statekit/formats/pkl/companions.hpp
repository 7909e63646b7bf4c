// companions.hpp: before version 0.10, joblib put each array in a file beside the pickle.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/npy/array_file.hpp"
#include "statekit/formats/pickle/joblib.hpp"

namespace statekit::formats::detail::pkl {

using namespace pickle;  // NOLINT(*-using-namespace)

class Companions {
 public:
  Companions(const FileContent& file, const std::filesystem::path& path, const LoadOptions& options)
      : file_(file), path_(path), options_(options) {}

  /// Empty unless `slot` stands for such an array.
  std::optional<Value> array(Resolver& resolver, Slot slot) {
    if (slot.known != Known::JoblibFile && slot.known != Known::Reconstructor) return std::nullopt;
    const Call call = without_copyreg(resolver.graph(), resolver.graph().call(slot));
    if (call.known() != Known::JoblibFile || !call.has_states(1)) return std::nullopt;
    return read(resolver, call);
  }

 private:
  [[gnu::noinline]] Value read(Resolver& resolver, const Call& call) {
    const Graph& graph = resolver.graph();
    const std::string_view name =
        graph.require_text(attribute_in(graph, call.states[0], "filename"), "the name of a file");
    if (graph.text(call.callee).ends_with(".ZNDArrayWrapper")) {
      refuse(concat("expected an array, found that a joblib older than 0.10 compressed it into ",
                    quote(name)),
             "load the file with joblib, and save it again");
    }
    if (!siblings_) siblings_.emplace(file_, path_, options_, false);
    if (!met_.insert(std::filesystem::canonical(siblings_->locate(name))).second) {
      refuse(concat("expected a file for each array, found ", quote(name), " twice"));
    }
    const FileContent content = siblings_->open(name);
    ParseContext& context = resolver.context();
    if (!options_.limits.max_bytes) {
      context.budget.extend(Budget::default_factor * content.bytes.size());
    }
    context.budget.charge(content.bytes.size());
    return read_npy_under(context, content).content;
  }

  const FileContent& file_;
  const std::filesystem::path& path_;
  const LoadOptions& options_;
  std::optional<Siblings> siblings_;
  std::set<std::filesystem::path> met_;
};

}  // namespace statekit::formats::detail::pkl
