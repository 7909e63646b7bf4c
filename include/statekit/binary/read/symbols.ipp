// symbols.ipp: the compiled part of symbols.hpp.
#pragma once

#include "statekit/binary/read/symbols.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC bool StoredSymbol::learn_layout(const RecordInfo& info) {
  if (bytes() != info.symbol) return false;
  read_as = &info;
  plan = nullptr;
  return true;
}

STATEKIT_FUNC StoredSymbol& StoredSymbols::checked(const ReadContext& context, std::uint64_t id) {
  if (id >= size_ || !symbols_[id].checked) [[unlikely]]
    check(context, id);
  return symbols_[id];
}

[[gnu::noinline]] STATEKIT_FUNC void StoredSymbols::plan(ReadContext& context, StoredSymbol& symbol,
                                                         const RecordInfo& info) {
  Plan* found = symbol.plans;
  while (found != nullptr && found->info != &info) found = found->next;
  if (found == nullptr) {
    context.charge(symbol.name_count + info.field_names.size(), 32);
    Owned<Plan> made(new Plan{
        .info = &info, .stored_names = SymbolParts(symbol.bytes()).rest(), .next = symbol.plans});
    FieldMatcher matcher(info);
    for (const std::string_view name : made->stored_names) {
      made->targets.push_back(static_cast<std::uint16_t>(matcher.match(context, name)));
    }
    made->targets.push_back(Plan::end);
    matcher.for_each_missing([&](std::size_t field) {
      if (context.options().strict || info.holds_weights[field] || info.is_required(field))
        made->missing.push_back(field);
    });
    made->is_silent = made->missing.empty() && !context.minds_unknown_fields();
    found = symbol.plans = plans_.emplace_back(std::move(made)).get();
  }
  symbol.read_as = &info;
  symbol.plan = found;
}

[[gnu::noinline]] STATEKIT_FUNC void StoredSymbols::make_room(ReadContext& context) {
  context.charge(size_, sizeof(StoredSymbol));
  many_.resize(size_);
  symbols_ = many_.data();
}

[[gnu::noinline]] STATEKIT_FUNC void StoredSymbols::check(const ReadContext& context,
                                                          std::uint64_t id) {
  if (id >= size_) context.fail(concat("expected one of ", size_, " symbols, found number ", id));
  StoredSymbol& symbol = symbols_[id];
  SymbolParts parts(symbol.bytes());
  const std::vector<std::string_view> names = parts.rest();
  bool valid = parts.well_formed() && is_utf8(parts.type()) &&
               parts.version() <= std::uint64_t{std::numeric_limits<int>::max()} &&
               // Symbols are compared as bytes, so only the shortest varints will do.
               symbol_size(parts.type(), parts.version(), names) == symbol.size;
  HashIndex seen;
  const std::uint64_t seed = hash_seed(names.data());
  for (std::size_t at = 0; valid && at < names.size(); ++at) {
    const std::uint64_t hash = hash_text(names[at], seed);
    const auto matches = [&](std::size_t other) { return names[other] == names[at]; };
    valid = is_utf8(names[at]) && seen.find(hash, matches) == HashIndex::absent;
    seen.insert(hash, at);
  }
  if (!valid) {
    context.fail(concat("expected a type's name, its version and distinct names, found ",
                        quote(symbol.bytes(), 60)));
  }
  symbol.name_count = names.size();
  symbol.hash = symbol_hash(symbol.bytes());
  symbol.checked = true;
}

}  // namespace statekit::detail
