// tensor_table.hpp: reads a message's tensor table, verifies its storages and makes its tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "statekit/binary/wire/frame.hpp"
#include "statekit/core/os/parallel.hpp"
#include "statekit/reflect/walk/read_context.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

class TensorInput {
 public:
  /// Checks all checksums at once, if asked to; a damaged storage is reported by the first tensor
  /// that uses it, so that the error has a path. Those of a pending message wait for their
  /// storages.
  [[gnu::noinline]] TensorInput(const Input& input, const Frame& frame, TableCursor table,
                                ReadContext& context)
      : input_(input),
        frame_(frame),
        repeats_(context.options().limits),
        is_pending_(is_pending(FileContent{{}, input.owner})),
        verifies_(context.options().verify_tensors) {
    const std::uint64_t storage_count = table.count();
    context.charge(storage_count, sizeof(Stored) + sizeof(Storage));
    storages_.resize(storage_count);
    for (Stored& stored : storages_) stored.size = table.number();
    const std::uint64_t view_count = table.count();
    context.charge(view_count, sizeof(const char*));
    views_.reserve(view_count);
    while (views_.size() < view_count) {
      views_.push_back(table.at());
      const View view = read_view(table);
      std::size_t& alignment = storages_[view.storage].alignment;
      alignment = std::max(alignment, item_alignment(view.dtype));
    }
    if (!table.done()) table.refuse("expected its end");
    frame.detached ? check_attachments(table) : locate_storages(table);
    if (!frame.detached && verifies_ && !is_pending_) verify();
  }

  /// Checks a tensor that nobody wants.
  [[gnu::noinline]] void pass(const ReadContext& context, std::uint64_t index) const {
    checked_view(context, index);
  }

  [[gnu::noinline]] Tensor tensor(ReadContext& context, std::uint64_t index) {
    View view = checked_view(context, index);
    Stored& stored = storages_[view.storage];
    if (!stored.storage) stored.storage = materialise(view.storage);
    context.charge(1, sizeof(Tensor) + 2 * sizeof(std::int64_t) * view.shape.rank());
    Tensor made;
    try {
      const auto offset = static_cast<std::int64_t>(view.offset);
      made = view.strides.empty()
                 ? make_tensor(stored.storage, view.dtype, std::move(view.shape), offset)
                 : make_tensor(stored.storage, view.dtype, std::move(view.shape),
                               std::move(view.strides), offset);
      if (view.torch_strides != nullptr)
        made = with_stored_strides(std::move(made), view.torch_strides);
    } catch (const ConversionError& error) {
      context.fail(error.details());
    }
    context.charge(repeats_.excess(made.nbytes(), stored.size), 1);
    return made;
  }

  /// Reports damage that no tensor has.
  void finish(const ReadContext& context) const {
    for (const Stored& stored : storages_) {
      if (stored.damaged) refuse_damaged(context, stored);
    }
  }

 private:
  /// What one thread sums at a time.
  static constexpr std::uint64_t piece_size = std::uint64_t{8} << 20U;

  struct Stored {
    std::uint64_t size = 0;
    std::uint64_t start = 0;
    std::uint64_t padding = 0;  ///< Before its start.
    std::size_t alignment = 1;  ///< What its views need.
    bool damaged = false;
    std::shared_ptr<Storage> storage;
  };

  struct View {
    DType dtype{};
    Shape shape;
    Shape strides;
    std::uint64_t storage = 0;
    std::uint64_t offset = 0;
    const char* torch_strides = nullptr;  ///< Where they are in the table.
  };

  [[gnu::noinline]] Tensor with_stored_strides(Tensor tensor, const char* at) const {
    TableCursor table(frame_, at);
    Shape strides = tensor.shape();
    for (std::int64_t& stride : strides) stride = static_cast<std::int64_t>(table.number());
    tensor = with_torch_strides(std::move(tensor), strides);
    if (const Shape* kept = torch_strides_of(tensor); kept == nullptr || *kept != strides) {
      throw_bad_strides("torch strides that have no gaps and are not the C ones", tensor.shape(),
                        strides);
    }
    return tensor;
  }

  View checked_view(const ReadContext& context, std::uint64_t index) const {
    if (index >= views_.size()) {
      context.fail(concat("expected one of ", views_.size(), " tensors, found number ", index));
    }
    TableCursor table(frame_, views_[index]);
    View view = read_view(table);
    if (storages_[view.storage].damaged) refuse_damaged(context, storages_[view.storage]);
    return view;
  }

  View read_view(TableCursor& table) const {
    View view;
    const unsigned flagged = table.byte();
    const unsigned dtype = frame_.version < 2 ? flagged : flagged & ~wire::has_torch_strides;
    if (dtype >= dtype_count)
      table.refuse(concat("the dtype number ", dtype, " is unknown to this version"));
    view.dtype = static_cast<DType>(dtype);
    const unsigned layout = table.byte();
    const unsigned rank = layout & ~wire::has_strides;
    if (rank > max_rank) table.refuse(concat("expected a rank up to ", max_rank, ", found ", rank));
    view.shape.resize_for_overwrite(rank);
    for (std::int64_t& dimension : view.shape)
      dimension = static_cast<std::int64_t>(table.number());
    view.strides.resize_for_overwrite(layout == rank ? 0 : rank);
    for (std::int64_t& stride : view.strides) stride = unzigzag(table.number());
    view.storage = table.number();
    view.offset = table.number();
    if (flagged != dtype) {
      if (rank == 0) table.refuse("expected no torch strides at rank 0");
      view.torch_strides = table.at();
      for (unsigned axis = 0; axis < rank; ++axis) table.number();
    }
    if (view.storage >= storages_.size() || view.offset > storages_[view.storage].size ||
        view.offset % item_alignment(view.dtype) != 0) {
      table.refuse("expected a tensor that starts, aligned, within a storage");
    }
    return view;
  }

  void locate_storages(const TableCursor& table) {
    const std::span<const std::byte> bytes = input_.bytes;
    std::uint64_t offset = frame_.structure_length;
    for (Stored& stored : storages_) {
      stored.start = wire::storage_start(offset, stored.size);
      if (saturating_add(stored.start, stored.size) > bytes.size()) {
        table.refuse(concat("a storage of ", stored.size, " bytes runs past the end"));
      }
      stored.padding = stored.start - offset;
      if (!is_pending_) require_zeros(bytes.subspan(offset, stored.padding), offset);
      offset = stored.start + stored.size;
    }
    if (offset + wire::checksum_size * storages_.size() != bytes.size()) {
      table.refuse("expected storages and checksums that fill the message");
    }
  }

  static void require_zeros(std::span<const std::byte> padding, std::uint64_t start) {
    for (std::size_t at = 0; at < padding.size(); ++at) {
      if (padding[at] != std::byte{0})
        refuse_at(start + at, "expected padding of zeros", damage_hint);
    }
  }

  void check_attachments(const TableCursor& table) const {
    if (input_.attachments.size() < storages_.size() ||
        input_.bytes.size() != frame_.structure_length) {
      refuse_at(wire::features_at, "expected a whole message, found one whose tensors travel apart",
                "was it taken out of a pickle?");
    }
    for (std::size_t index = 0; index < storages_.size(); ++index) {
      const Tensor* bytes = attached(index);
      if (bytes == nullptr || !bytes->defined() || bytes->device() != Device::CPU ||
          bytes->nbytes() != storages_[index].size) {
        table.refuse(concat("expected an attached buffer of ", storages_[index].size, " bytes"));
      }
    }
  }

  [[nodiscard]] const Tensor* attached(std::size_t index) const {
    const Value& value = ValueAccess::target(input_.attachments.last(storages_.size())[index]);
    return value.kind() == Kind::Tensor ? &ValueAccess::boxed<Tensor>(value) : nullptr;
  }

  void verify() {
    constexpr std::size_t most_threads = 8;
    struct Piece {
      std::span<const std::byte> bytes;
      std::uint32_t checksum;
    };
    std::vector<Piece> pieces;
    for (const Stored& stored : storages_) {
      for (std::uint64_t at = 0; at < stored.size; at += piece_size) {
        pieces.push_back(
            {input_.bytes.subspan(stored.start + at, std::min(piece_size, stored.size - at)), 0});
      }
    }
    // Each job takes neighbouring pieces, so that threads do not fault in the same pages.
    const std::size_t jobs = 1 + input_.bytes.size() / piece_size;
    const auto first_piece = [&](std::size_t job) { return pieces.size() * job / jobs; };
    const auto check = [&](std::size_t job) {
      for (std::size_t at = first_piece(job); at < first_piece(job + 1); ++at) {
        pieces[at].checksum = crc32c(pieces[at].bytes);
      }
    };
    run_jobs(jobs, std::min(jobs, most_threads), check, [&](std::size_t job) {
      if (input_.tracker != nullptr) input_.tracker->reach(job * piece_size);
    });
    const Piece* piece = pieces.data();
    const std::byte* expected = input_.bytes.last(wire::checksum_size * storages_.size()).data();
    for (Stored& stored : storages_) {
      std::uint32_t checksum = 0;
      for (std::uint64_t at = 0; at < stored.size; at += piece_size, ++piece) {
        checksum = at == 0 ? piece->checksum
                           : crc32c_combine(checksum, piece->checksum, piece->bytes.size());
      }
      stored.damaged = checksum != load_raw<std::uint32_t>(expected);
      expected += wire::checksum_size;
    }
  }

  [[nodiscard]] std::shared_ptr<Storage> materialise(std::size_t index) const {
    const Stored& stored = storages_[index];
    if (frame_.detached) {
      // One copy for all views, since a copy for each would untie them.
      Tensor bytes = attached(index)->contiguous();
      if (reinterpret_cast<std::uintptr_t>(first_element(bytes)) % stored.alignment != 0) {
        bytes = bytes.clone();
      }
      auto adopted = std::make_shared<Storage>(*storage_of(bytes));
      adopted->data = first_element(bytes);
      adopted->size = stored.size;
      return adopted;
    }
    if (is_pending_) return pending_storage(pending_bytes(index));
    if (input_.owner) return storage_from_file(part(stored.start, stored.size));
    const std::byte* data = input_.bytes.data() + stored.start;
    std::shared_ptr<Storage> copy = allocate_storage(stored.size, false);
    if (stored.size != 0) std::memcpy(copy->data, data, stored.size);
    return copy;
  }

  [[nodiscard]] FileContent part(std::uint64_t start, std::uint64_t size) const {
    // NOLINTNEXTLINE(*-const-cast): an input that has an owner is writable.
    return {{const_cast<std::byte*>(input_.bytes.data()) + start, size}, input_.owner};
  }

  [[nodiscard, gnu::noinline]] std::shared_ptr<PendingBytes> pending_bytes(
      std::size_t index) const {
    const Stored& stored = storages_[index];
    std::shared_ptr<PendingBytes> bytes = pending_bytes_of(part(stored.start, stored.size));
    if (const std::uint64_t start = stored.start - stored.padding; stored.padding != 0) {
      bytes = checked_by(bytes, [start, padding = pending_bytes_of(part(start, stored.padding))] {
        require_zeros(padding->read(0, padding->size()).bytes, start);
      });
    }
    if (!verifies_) return bytes;
    const auto extend = [](std::uint32_t so_far, std::span<const std::byte> more) {
      const auto on_one_thread = [](std::uint32_t crc, auto piece) { return crc32c(piece, crc); };
      return extend_crc(so_far, more, piece_size, on_one_thread, &crc32c_combine);
    };
    const std::byte* expected =
        input_.bytes.last(wire::checksum_size * (storages_.size() - index)).data();
    return with_checksum(std::move(bytes), extend, load_raw<std::uint32_t>(expected),
                         damage_of(stored));
  }

  static ErrorDetails damage_of(const Stored& stored) {
    return {.reason = concat("the tensor's ", stored.size, " bytes do not match their checksum"),
            .offset = stored.start,
            .hint = std::string(damage_hint)};
  }

  [[noreturn, gnu::cold]] static void refuse_damaged(const ReadContext& context,
                                                     const Stored& stored) {
    context.fail(damage_of(stored));
  }

  const Input& input_;
  Frame frame_;
  RepeatAllowance repeats_;
  bool is_pending_;
  bool verifies_;
  std::vector<Stored> storages_;
  std::vector<const char*> views_;
};

}  // namespace statekit::detail
