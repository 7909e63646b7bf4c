// audit.hpp: dry runs of the writer, which find what a pickle or a torch archive would change.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/write/tensor_layout.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/dialects/writer.hpp"

namespace statekit::formats::detail::dialects {

using namespace pickle;  // NOLINT(*-using-namespace)

/// The tensors of a state, in the order in which every writer meets them.
struct TensorList {
  std::vector<Tensor> tensors;
  std::vector<const StorageClass*> quantized;  ///< Null for the others.
  std::vector<bool> is_part;                   ///< Of a special torch tensor.
};

/// What happens to tensors, by their place in a `TensorList`.
using TensorChanges = std::vector<std::pair<std::size_t, std::string_view>>;

inline constexpr std::string_view layout_lost = "a tensor loses its layout";

/// Writes an empty list for each tensor, and keeps the pickle only if it is asked to.
class DryRun final : public Writer {
 public:
  struct Options {
    bool for_torch = false;
    Losses* losses = nullptr;
    /// If set, these sorted changes are reported, and no others.
    const TensorChanges* changes = nullptr;
    std::string* pickle = nullptr;
  };

  DryRun(const Value& root, const Options& options)
      : Writer(options.for_torch, options.changes != nullptr ? nullptr : options.losses),
        options_(options) {
    write(root);
  }

  [[nodiscard]] const TensorList& list() const { return list_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  void raw(std::string_view bytes) override {
    size_ += bytes.size();
    if (options_.pickle != nullptr) *options_.pickle += bytes;
  }

  void tensor(const Tensor& tensor) override {
    meet(tensor, nullptr, false);
    op(Op::EmptyList);
  }

  Placement place(const Tensor& tensor, const StorageClass* quantized) override {
    meet(tensor, quantized, true);
    return {};
  }

  void storage(const Tensor& /*tensor*/, const Placement& /*placement*/) override { op(Op::None); }

  void meet(const Tensor& tensor, const StorageClass* quantized, bool is_part) {
    const TensorChanges* const changes = options_.changes;
    while (changes != nullptr && reported_ < changes->size() &&
           (*changes)[reported_].first == list_.tensors.size()) {
      options_.losses->add(context().path(), std::string((*changes)[reported_++].second));
    }
    list_.tensors.push_back(tensor);
    list_.quantized.push_back(quantized);
    list_.is_part.push_back(is_part);
  }

  Options options_;
  TensorList list_;
  std::uint64_t size_ = 0;
  std::size_t reported_ = 0;
};

/// Adds the tensors that overlap in memory, unless they all `stay_tied(first, other)`.
template <class StayTied>
void find_cut_ties(std::span<const Tensor> tensors, const StayTied& stay_tied,
                   TensorChanges& changes) {
  std::vector<std::array<std::uintptr_t, 3>> extents;  // First byte, end and index.
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const std::span<const std::byte> extent = extent_of(tensors[index]);
    const auto begin = reinterpret_cast<std::uintptr_t>(extent.data());
    if (!extent.empty()) extents.push_back({begin, begin + extent.size(), index});
  }
  std::sort(extents.begin(), extents.end());
  for (std::size_t first = 0, next = 1; first < extents.size(); first = next++) {
    bool is_cut = false;
    for (std::uintptr_t end = extents[first][1]; next < extents.size() && extents[next][0] < end;
         ++next) {
      end = std::max(end, extents[next][1]);
      is_cut = is_cut || !stay_tied(extents[first][2], extents[next][2]);
    }
    for (std::size_t at = first; is_cut && at < next; ++at) {
      changes.emplace_back(extents[at][2], "tensors that share memory become separate");
    }
  }
}

/// Only a pickle that is very dense can fail this, so only such a one is put to the reader.
[[gnu::noinline]] inline void audit_limits(const Value& state, const DryRun& run, Losses& losses) {
  if (run.reading_cost() <= Budget({}, run.size()).left()) return;
  std::uint64_t size = run.size();
  const TensorLayout layout(run.list().tensors);
  for (const TensorLayout::StoredStorage& storage : layout.storages()) size += storage.size;
  if (saturating_add(run.reading_cost(), size) <= Budget({}, size).left()) return;
  std::string pickle;
  const DryRun kept(state, {.for_torch = run.for_torch(), .pickle = &pickle});
  ParseContext context({.max_depth = max_uint64 / 2}, size);
  try {
    const FileContent file{std::as_writable_bytes(std::span(pickle)), nullptr};
    read_graph(Parser(file, 0, context.budget).parse(), context);
  } catch (const DecodeError& error) {
    // Any other refusal is of what stands in for a tensor.
    if (error.details().hint.find("max_bytes") == std::string::npos) return;
    losses.add("", past_default_budget);
  }
}

inline void audit(const Value& state, bool for_torch,
                  TensorChanges (*tensor_changes)(const TensorList&), Losses& losses) {
  const DryRun run(state, {.for_torch = for_torch, .losses = &losses});
  TensorChanges changes = tensor_changes(run.list());
  if (!changes.empty()) {
    std::sort(changes.begin(), changes.end());
    const DryRun again(state, {.for_torch = for_torch, .losses = &losses, .changes = &changes});
  }
  audit_limits(state, run, losses);
}

}  // namespace statekit::formats::detail::dialects
