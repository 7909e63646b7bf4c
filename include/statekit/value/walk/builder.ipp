// builder.ipp: the compiled part of builder.hpp.
#pragma once

#include "statekit/value/walk/builder.hpp"

namespace statekit::detail {

[[gnu::noinline, gnu::flatten]] STATEKIT_FUNC void ValueBuilder::close(Kind kind,
                                                                       std::size_t /*count*/,
                                                                       std::size_t mark) {
  const std::span<Value> children = stack_.above(mark);
  if (kind != Kind::Dict && kind != Kind::Set)
    return stack_.replace_moved(mark,
                                Access::adopt(kind, ListNode::moved_from(children, &blocks_)));
  if (context_ != nullptr) charge_keys(children, kind == Kind::Dict ? 2 : 1);
  if (kind == Kind::Set) return close_set(mark);
  auto* dict = DictNode::make<DictNode>(children.size() / 2, &blocks_, [&](std::size_t at) {
    return Value::Item(std::move(children[2 * at]), std::move(children[2 * at + 1]));
  });
  stack_.replace_moved(mark, Access::adopt(Kind::Dict, dict));
  if (!dict->table.index_if_distinct()) refuse_repeat();
}

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::close_set(std::size_t mark) {
  const std::span<Value> children = stack_.above(mark);
  std::vector<Value> elements = sorted_distinct(
      {std::make_move_iterator(children.begin()), std::make_move_iterator(children.end())});
  if (elements.size() != children.size()) refuse_repeat();
  stack_.replace_moved(mark, Access::adopt(Kind::Set, new ListNode(std::move(elements))));
}

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::refuse_repeat() const {
  context().fail("expected distinct keys, found one that repeats");
}

[[gnu::noinline]] STATEKIT_FUNC void ValueBuilder::close_record(const Symbol& symbol,
                                                                std::size_t count,
                                                                std::size_t mark) {
  const Layout& layout = layout_of(symbol, Kind::Bytes);
  const std::span<Value> fields = stack_.above(mark);
  auto* record = DictNode::make<RecordNode>(count, &blocks_, [&](std::size_t at) {
    return Value::Item(layout.names[at], std::move(fields[at]));
  });
  Value made = Access::adopt(Kind::Record, record);
  record->type_name = layout.type_name;
  record->version = layout.version;
  record->symbol = layout.symbol;
  record->symbol_hash = symbol.hash;
  record->table.index();
  stack_.replace_moved(mark, std::move(made));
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
