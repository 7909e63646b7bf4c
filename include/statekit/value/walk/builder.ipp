// builder.ipp: the compiled part of builder.hpp.
#pragma once

#include "statekit/value/walk/builder.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::close(Kind kind, std::size_t count,
                                                         std::size_t mark) {
  const std::span<Value> children = stack_.above(mark);
  if (context_ != nullptr && (kind == Kind::Dict || kind == Kind::Set)) {
    charge_keys(children, kind == Kind::Dict ? 2 : 1);
  }
  Value made = kind == Kind::Dict ? make_dict(children) : make_list(kind, children);
  const std::size_t kept = kind == Kind::Dict ? Access::node<DictNode>(made).table.items().size()
                                              : Access::node<ListNode>(made).elements.size();
  if (kept != count) context().fail("expected distinct keys, found one that repeats");
  finish(mark, std::move(made));
}

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::close_record(const Symbol& symbol,
                                                                std::size_t count,
                                                                std::size_t mark) {
  const Layout& layout = layout_of(symbol, Kind::Bytes);
  auto* record = new RecordNode;
  Value made = Access::adopt(Kind::Record, record);
  record->type_name = layout.type_name;
  record->version = layout.version;
  record->symbol = layout.symbol;
  record->symbol_hash = symbol.hash;
  record->table.reserve(count);
  for (std::size_t field = 0; field < count; ++field) {
    record->table.append(layout.names[field], std::move(stack_.above(mark)[field]));
  }
  finish(mark, std::move(made));
}

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::close_note() {
  Value note = take();
  push(Access::noted(take(), std::move(note)));
}

[[gnu::noinline]] STATEKIT_FUNC const ValueBuilder::Layout& ValueBuilder::layout_of(
    const Symbol& symbol, Kind kind) {
  const std::size_t id = symbols_.intern(symbol);
  if (id == layouts_.size()) {
    SymbolParts parts(symbol.bytes);
    Layout layout{{}, Access::text(Kind::Str, parts.type()), static_cast<int>(parts.version()), {}};
    while (!parts.done()) layout.names.push_back(Access::text(Kind::Str, parts.next()));
    layouts_.push_back(std::move(layout));
  }
  Layout& layout = layouts_[id];
  if (layout.symbol.kind() != kind) layout.symbol = Access::text(kind, symbol.bytes);
  return layout;
}

}  // namespace statekit::detail
