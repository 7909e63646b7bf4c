// reader.ipp: the compiled part of reader.hpp.
#pragma once

#include "statekit/binary/read/reader.hpp"
#include "statekit/binary/read/tensor_table.hpp"

namespace statekit::detail {

STATEKIT_STRUCTOR Reader::Reader(const Input& input, const LoadOptions& options,
                                 bool defers_checksum) try
    : Cursor(input.bytes, options, defers_checksum), input_(input), symbols_(frame_, &context_) {
  context_.charge(input.bytes.size(), 1);
  if (symbols_.table_end() != frame_.tables_end || frame_.structure_length != input.bytes.size()) {
    open_tensors();
  }
} catch (DecodeError& error) {
  error.amend(located(error, 0));
}

[[gnu::noinline]] STATEKIT_FUNC StoredType Reader::stored_type() {
  const SymbolParts parts(symbols_.checked(context_, symbol_at(peek()).first).bytes());
  return {parts.type(), parts.version()};
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::through_marker(Action action) {
  if (!at_note()) return through_shared(action);
  at_ = noted_value(at_);
  action();
  require_note();
  skip();
}

[[gnu::noinline]] STATEKIT_FUNC Tensor Reader::tensor() {
  const std::optional<std::uint64_t> index = take_tensor();
  Tensor made = index ? tensors_->tensor(context_, *index) : Tensor();
  count_expansion(saturating_multiply(made.nbytes(), cost::walked_data_byte));
  return context_.options().dtype ? context_.caster().cast(made, context_) : made;
}

[[gnu::noinline]] STATEKIT_FUNC std::shared_ptr<void> Reader::foreign(const std::type_info& type) {
  const Bookmark start = bookmark();
  std::shared_ptr<void> object;
  through_markers([&] {
    const Value& value = take_attachment();
    if (value.kind() == Kind::Opaque)
      object = value.as<std::shared_ptr<const Opaque>>()->cast(type);
  });
  if (!object) rewind(start);
  return object;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::open_tensors() {
  finish_checksum();
  const TableCursor table(frame_, symbols_.table_end());
  if (table.done()) table.refuse("expected tensors for the bytes after the structure");
  tensors_.reset(new TensorInput(input_, frame_, table, context_));
}

[[gnu::noinline]] STATEKIT_FUNC std::string_view Reader::take_sized() {
  const std::uint64_t size = take_number();
  return {take(size), size};
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::fail_utf8(std::string_view content) const {
  context_.fail(concat("expected a str in UTF-8, found ", quote(content, 40)));
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::fail_trailing() const {
  context_.fail(concat("expected the end of the body, found ", remaining(), " more bytes"));
}

[[gnu::noinline]] STATEKIT_FUNC ErrorDetails Reader::located(const Error& error,
                                                             std::uint64_t offset) {
  ErrorDetails details = error.details();
  if (!details.offset) details.offset = offset;
  return details;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::rethrow_with_offset() const {
  try {
    throw;
  } catch (DecodeError& error) {
    error.amend(located(error, offset()));
    throw;
  } catch (const ConversionError& error) {
    std::throw_with_nested(MisfitError(located(error, offset())));
  }
}

[[gnu::noinline]] STATEKIT_FUNC std::size_t Reader::Fields::next() {
  if (named_) return named_->next();
  if (plan_ == nullptr) return stored_ < info_.field_names.size() ? stored_++ : nowhere;
  for (; plan_->targets[stored_] != Plan::end; ++stored_) {
    if (plan_->targets[stored_] < FieldMatcher::unknown) return plan_->targets[stored_++];
    skip_field();
  }
  if (!plan_->missing.empty()) note_missing();
  return nowhere;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Fields::open_other() {
  if (reader_.tag() == wire::Dict) {
    named_.reset(new NamedFields<Reader>(reader_, info_, path_frame_));
    return;
  }
  StoredSymbol& symbol = reader_.take_symbol();
  if (!symbol.is_layout_of(info_)) reader_.symbols_.plan(reader_.context_, symbol, info_);
  plan_ = symbol.plan;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Fields::skip_field() {
  path_frame_.name_by(plan_->stored_names.data());
  path_frame_.at(stored_);
  const bool holds_tensors = reader_.skip();
  path_frame_.name_by(info_.field_names.data());
  path_frame_.at_no_child();
  if (plan_->targets[stored_] == FieldMatcher::unknown) {
    reader_.context_.note_unknown(plan_->stored_names[stored_], holds_tensors, *info_.remedies);
  }
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Fields::note_missing() {
  path_frame_.at_no_child();
  for (const std::size_t field : plan_->missing) note_missing_field(reader_.context_, info_, field);
}

STATEKIT_STRUCTOR Reader::~Reader() = default;

STATEKIT_FUNC std::string_view Reader::member() {
  const std::string_view name = SymbolParts(take_member().bytes()).next();
  context_.charge(name.size(), 1);  // One byte can stand for a long list of flags.
  return name;
}

STATEKIT_FUNC void Reader::pass_tensor() {
  if (const auto index = take_tensor()) tensors_->pass(context_, *index);
}

STATEKIT_FUNC void Reader::finish_tensors() { tensors_->finish(context_); }

STATEKIT_FUNC bool Reader::has_type(bool (*is_wanted)(std::string_view)) {
  for (std::size_t id = 0; id < symbols_.size(); ++id) {
    if (is_wanted(SymbolParts(symbols_.checked(context_, id).bytes()).type())) return true;
  }
  return false;
}

STATEKIT_FUNC std::vector<std::string_view> Reader::stored_fields() {
  return SymbolParts(symbols_.checked(context_, symbol_at(peek()).first).bytes()).rest();
}

STATEKIT_FUNC StoredSymbol& Reader::take_symbol() {
  const auto [id, after] = symbol_at(at_);
  StoredSymbol& symbol = symbols_.checked(context_, id);
  at_ = after;
  return symbol;
}

STATEKIT_FUNC StoredSymbol& Reader::take_member() {
  StoredSymbol& symbol = take_symbol();
  if (symbol.name_count != 1 || SymbolParts(symbol.bytes()).version() != 0) {
    context_.fail("expected the symbol of an enum member, found that of a record");
  }
  return symbol;
}

STATEKIT_FUNC std::optional<std::uint64_t> Reader::take_tensor() {
  if (tag() == wire::UndefinedTensor) {
    ++at_;
    return std::nullopt;
  }
  if (!tensors_) context_.fail("expected a value, found a tensor in a message that has none");
  ++tensor_count_;
  return take_number();
}

STATEKIT_FUNC const Value& Reader::take_attachment() {
  const std::uint64_t index = take_number();
  if (!frame_.detached || index >= input_.attachments.size()) {
    context_.fail("expected a value, found a reference to an object that travels apart",
                  "was the message taken out of a pickle?");
  }
  return input_.attachments[index];
}

}  // namespace statekit::detail
