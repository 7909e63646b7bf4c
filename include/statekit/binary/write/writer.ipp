// writer.ipp: the compiled part of writer.hpp.
#pragma once

#include "statekit/binary/write/shared_references.hpp"
#include "statekit/binary/write/tagged_rows.hpp"
#include "statekit/binary/write/tensor_table.hpp"
#include "statekit/binary/write/writer.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

STATEKIT_STRUCTOR Writer::Writer(WalkContext& context, Bytes& buffer)
    : Sink(context), Draft(context, buffer) {}

STATEKIT_STRUCTOR Writer::~Writer() = default;

[[gnu::noinline]] STATEKIT_FUNC void Writer::tensor(const Tensor& value) {
  if (!value.defined()) return put(wire::UndefinedTensor);
  if (value.device() != Device::CPU && to_host_ == nullptr) {
    context().fail(concat("expected a tensor on the CPU, found one on GPU ", value.device_id()),
                   "copy it to the host first");
  }
  lose_torch_attributes(context(), value);
  if (!tensors_) tensors_.reset(new LaidOutTensors());
  put_counted(wire::Tensor, tensors_->add(value, context()));
}

[[gnu::noinline]] STATEKIT_FUNC std::size_t Writer::open_shared(Identity identity) {
  if (attachments_ != nullptr && attachments_->stand_in != nullptr && identity.type != nullptr &&
      attach(identity, [&] { return attachments_->stand_in(identity); })) {
    return met_before;
  }
  if (!shared_) shared_.reset(new SharedReferences());
  put_markers_ = &Writer::put_markers;
  ++place_count_;
  return shared_->enter(context(), std::move(identity), position());
}

[[gnu::noinline]] STATEKIT_FUNC std::uint64_t Writer::finish() {
  if (shared_) (this->*put_markers_)();
  const std::uint64_t tables_offset = position() + 1;
  const std::size_t count = symbols_.size();
  char* to = write_counted(room(symbols_.byte_count() + count * max_varint_size), wire::End, count);
  for (std::size_t id = 0; id < count; ++id) to = write_symbol_bytes(to, symbols_[id]);
  at_ = to;
  if (tensors_) put_tensor_table();
  char* const end = room(0);
  char* const header = begin();
  const auto checked = static_cast<std::uint64_t>(end - header);
  const std::uint64_t structure = checked + wire::checksum_size;
  const std::uint64_t total = tensors_ ? tensors_->total_length(structure) : structure;
  if (total > wire::max_length) fail_too_long(total);
  if (loaded_size_ > Budget({}, total).left() - total) [[unlikely]]
    lose_to_budget();
  if (Losses* losses = context().losses()) losses->report();
  const std::uint64_t features = attachments_ != nullptr ? wire::detached_feature : 0;
  buffer_.resize_for_overwrite(structure);
  write_header(header, version_, features, total, structure, tables_offset);
  store_raw(end, checksum(checked));
  return total;
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::put_counted(std::size_t tag, std::size_t count) {
  at_ = write_counted(room(0), tag, count);
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::put_sized(std::size_t tag, std::string_view content) {
  at_ = write_sized(room(content.size()), tag, content);
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::repack(Kind kind, std::size_t count,
                                                    std::size_t mark) {
  if (place_count_ == places_at_open_) return pack_numbers(kind, count, mark);
  const unsigned type = common_type(elements_at(mark, count));
  if (type == wire::NumberTypeCount) return;
  shared_->note({mark, position(), count, wire::packed_tag(kind, type), places_at_open_});
}

[[gnu::noinline]] STATEKIT_FUNC bool Writer::pack_rows(std::size_t count, std::size_t mark) {
  const std::string_view elements = elements_at(mark, count);
  if (elements.empty() || wire::kinds[static_cast<std::uint8_t>(elements[0])] != Kind::Record)
    return false;
  TaggedRows rows(*this);
  if (!rows.measure(elements, count)) return true;
  const std::size_t first_place = shared_ ? shared_->first_place_after(mark) : 0;
  if (first_place != place_count_) {
    shared_->note({mark, position(), count, wire::Rows, first_place});
  } else {
    char* const spare = room(rows.room());
    replace_elements(mark, count, wire::Rows, rows.write(spare, elements_at(mark, count)));
  }
  return true;
}

STATEKIT_FUNC bool Writer::attach_foreign(const Value& value) {
  return !value.is_ref() && attach({foreign_address(value)}, [&] { return value; });
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::put_markers() {
  if (!shared_->changes_body()) return;
  buffer_.resize_for_overwrite(position());
  shared_->apply(buffer_, *this);
  reopen();
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::put_tensor_table() {
  const auto [table, version] = tensors_->finish(to_host_, context());
  if (version > version_) version_ = version;
  table.copy(room(table.size()), table.size());
  at_ += table.size();
  if (attachments_ != nullptr) Owned(std::move(tensors_))->detach(attachments_->values);
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::lose_to_budget() {
  context().lose(past_default_budget);
}

[[gnu::noinline]] STATEKIT_FUNC void Writer::fail_too_long(std::uint64_t length) {
  context().fail(concat("expected a message below 256 TiB, found one of ", length, " bytes"));
}

STATEKIT_FUNC void Writer::close_shared(std::size_t id) { shared_->leave(context(), id); }

STATEKIT_FUNC void Writer::stream_tensors(ChunkWriter write) const {
  tensors_->stream(buffer_.size(), write);
}

}  // namespace statekit::detail
