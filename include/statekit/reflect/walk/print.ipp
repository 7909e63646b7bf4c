// print.ipp: the compiled part of print.hpp.
#pragma once

#include "statekit/reflect/walk/print.hpp"

namespace statekit::detail {

STATEKIT_FUNC void Printer::member(const Symbol& symbol) {
  SymbolParts parts(symbol.bytes);
  const std::string name = printable(parts.next());
  show(concat(printable(parts.type()), name.empty() ? "(0)" : ".", name));
}

STATEKIT_FUNC std::size_t Printer::open(Kind kind, std::size_t count) {
  show(brackets(kind, count).first);
  levels_.push_back({kind, count});
  return 0;
}

STATEKIT_FUNC std::size_t Printer::open_record(const Symbol& symbol) {
  const SymbolParts parts(symbol.bytes);
  show(concat(printable(parts.type()), "("));
  levels_.push_back({Kind::Record, 0, parts});
  return 0;
}

STATEKIT_FUNC std::size_t Printer::open_shared(const Identity& /*identity*/) {
  if (!is_full()) return 0;
  show("...");
  return met_before;
}

// NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
STATEKIT_FUNC bool Printer::elides(std::size_t index) {
  const Level& level = levels_.back();
  if (!is_full() && (index < max_elements || level.kind == Kind::Record)) return false;
  text_ += index == 0 ? "..." : ", ...";
  if (level.kind != Kind::Record) text_ += concat(" ", level.count - index, " more");
  return true;
}

STATEKIT_FUNC std::pair<std::string_view, std::string_view> Printer::brackets(Kind kind,
                                                                              std::size_t count) {
  switch (kind) {
    case Kind::List:
      return {"[", "]"};
    case Kind::Tuple:
      return {"(", count == 1 ? ",)" : ")"};
    case Kind::Set:
      return {count == 0 ? "set(" : "{", count == 0 ? ")" : "}"};
    case Kind::Dict:
      return {"{", "}"};
    case Kind::Slice:
      return {"slice(", ")"};
    default:
      return {"", ")"};
  }
}

STATEKIT_FUNC void Printer::show(std::string_view piece) {
  if (!levels_.empty()) {
    Level& level = levels_.back();
    if (level.shown != 0) text_ += level.kind == Kind::Dict && level.shown % 2 == 1 ? ": " : ", ";
    if (level.kind == Kind::Record) text_.append(printable(level.names.next())).append("=");
    ++level.shown;
  }
  text_ += piece;
}

}  // namespace statekit::detail
