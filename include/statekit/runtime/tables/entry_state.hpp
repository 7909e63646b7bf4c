// entry_state.hpp: a Property's entries as stored: a dict whose keys are names, or else positions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/runtime/tables/entry_table.hpp"
#include "statekit/tensor/reflection.hpp"

namespace statekit::detail {

/// How messages name each `PropertyKind`; for a list, also how an empty one is labelled.
inline constexpr std::array<std::string_view, 8> entry_labels{
    "float32", "list[float32]", "int64",  "list[int64]",
    "str",     "list[str]",     "Tensor", "list[Tensor]"};

constexpr std::string_view entry_label(PropertyKind kind) {
  return entry_labels[static_cast<std::size_t>(kind)];
}

constexpr bool is_list(PropertyKind kind) { return static_cast<unsigned>(kind) % 2 == 1; }

/// Walks an entry's content into a sink. An empty list, which cannot show its kind, is labelled as
/// a variant's would be, unless it is one of floats.
template <class Out>
void emit_entry(Out& sink, const EntryTable& table, const EntryTable::Entry& entry) {
  if (Out::is_lossless && entry.count == 0 && entry.kind != PropertyKind::Floats) [[unlikely]] {
    return emit_as_record<Alternative<int>>(sink, entry_label(entry.kind), std::array<int, 0>());
  }
  std::string_view content = table.content(entry);
  switch (entry.kind) {
    case PropertyKind::Float:
      return sink.number(table.numbers<float>(entry)[0]);
    case PropertyKind::Floats:
      return sink.numbers(Kind::List, table.numbers<float>(entry));
    case PropertyKind::Int64:
      return sink.number(table.numbers<std::int64_t>(entry)[0]);
    case PropertyKind::Int64s:
      return sink.numbers(Kind::List, table.numbers<std::int64_t>(entry));
    case PropertyKind::String:
      return sink.string(EntryTable::take_string(content));
    case PropertyKind::Strings: {
      sink.context().require_room(1);
      const std::size_t mark = sink.open(Kind::List, entry.count);
      for (std::size_t index = 0; index < entry.count && !sink.elides(index); ++index) {
        sink.string(EntryTable::take_string(content));
      }
      return sink.close(Kind::List, entry.count, mark);
    }
    case PropertyKind::Tensor:
      return sink.tensor(entry.tensors[0]);
    case PropertyKind::Tensors:
      return emit(sink, entry.tensors);
  }
}

/// Reads the value that a source stands at into a draft, whose kind the value decides.
template <class Source>
class EntryReader {
 public:
  EntryReader(Source& source, EntryTable& table, EntryTable::Entry& draft)
      : source_(source), table_(table), draft_(draft) {}

  void read() {
    if (source_.at_marker()) [[unlikely]] {
      return source_.through_marker([&] { read(); });
    }
    switch (source_.kind()) {
      case Kind::Float:
        draft_.kind = PropertyKind::Float;
        return fit_bare(source_, *table_.add_numbers<float>(draft_, 1));
      case Kind::Int:
        draft_.kind = PropertyKind::Int64;
        return fit_bare(source_, *table_.add_numbers<std::int64_t>(draft_, 1));
      case Kind::Str:
      case Kind::Bytes:
        draft_.kind = PropertyKind::String;
        return table_.add_string(draft_, source_.text());
      case Kind::Tensor:
        draft_.kind = PropertyKind::Tensor;
        return read_tensor();
      case Kind::List:
      case Kind::Tuple:
        return read_list();
      default:
        return read_labelled();
    }
  }

 private:
  /// Ints among floats count as floats.
  void read_list() {
    const auto start = source_.bookmark();
    if (read_list_as(std::nullopt)) return;
    source_.rewind(start);
    read_list_as(PropertyKind::Floats);
  }

  /// With no `kind`, the first element decides. False if a float then follows an int.
  bool read_list_as(std::optional<PropertyKind> kind) {
    typename Source::Elements elements(source_);
    const std::size_t count = elements.size();
    source_.context().charge(count, sizeof(std::int64_t));
    draft_.kind = kind.value_or(PropertyKind::Floats);
    if (count == 0 || (!kind && copy_packed(elements))) return true;
    PathFrame frame(source_.context());
    for (std::size_t index = 0; index < count; ++index) {
      frame.at(index);
      elements.next();
      if (index == 0 && !kind) draft_.kind = list_kind();
      if (draft_.kind == PropertyKind::Strings) {
        read_string();
      } else if (draft_.kind == PropertyKind::Tensors) {
        read_tensor();
      } else if (draft_.kind == PropertyKind::Floats) {
        fit(source_, table_.add_numbers<float>(draft_, count)[index]);
      } else if (!kind && source_.kind() == Kind::Float) {
        return false;
      } else {
        fit(source_, table_.add_numbers<std::int64_t>(draft_, count)[index]);
      }
    }
    return true;
  }

  bool copy_packed([[maybe_unused]] typename Source::Elements& elements) {
    if constexpr (CopiesNumbers<Source>) {
      if (!elements.is_packed()) return false;
      if (elements.copy_numbers(table_.add_numbers<float>(draft_, elements.size()))) return true;
      draft_.kind = PropertyKind::Int64s;
      return elements.copy_numbers(table_.add_numbers<std::int64_t>(draft_, elements.size()));
    }
    return false;
  }

  PropertyKind list_kind() {
    const Kind kind = source_.kind();
    if (kind == Kind::Str || kind == Kind::Bytes) return PropertyKind::Strings;
    if (kind == Kind::Float) return PropertyKind::Floats;
    if (kind == Kind::Int) return PropertyKind::Int64s;
    if (kind != Kind::Tensor) refuse(source_, "a float, an int, a str or a tensor");
    return PropertyKind::Tensors;
  }

  void read_string() {
    const auto add = [&] { table_.add_string(draft_, fit_text(source_)); };
    source_.at_marker() ? source_.through_markers(add) : add();
  }

  [[gnu::noinline]] void read_tensor() {
    source_.context().charge(1, sizeof(Tensor));
    EntryTable::add_tensor(draft_, make<Tensor>(source_));
  }

  [[gnu::noinline]] void read_labelled() {
    if (!at_wrapper(source_, alternative_name)) {
      refuse(source_, "a float, an int, a str, a tensor or a list of one of these");
    }
    std::string label;
    unwrap<Alternative<int>>(source_, [&](std::size_t field) {
      if (field == 0) return fit(source_, label);
      for (std::size_t kind = 1; kind < entry_labels.size(); kind += 2) {
        if (label != entry_labels[kind]) continue;
        return source_.through_markers([&] {
          require_sequence(source_, entry_labels[kind]);
          read_list_as(static_cast<PropertyKind>(kind));
        });
      }
      source_.context().misfit("the label of a list of floats, ints, strs or tensors",
                               quote(label));
    });
  }

  Source& source_;
  EntryTable& table_;
  EntryTable::Entry& draft_;
};

template <>
struct extension<EntryTable> {
  static constexpr KindSet kinds = kind_set(Kind::Dict);
  static constexpr unsigned holds = Holds::tensor;

  template <class Out>
  static void emit(Out& sink, const EntryTable& table) {
    const std::span<const EntryTable::Entry> entries = table.entries();
    Place place{&table};
    PathFrame frame(sink.context());
    frame.name_by(&name_entry, &place);
    const std::size_t mark = sink.open(Kind::Dict, entries.size());
    for (std::size_t index = 0; index < entries.size() && !sink.elides(index); ++index) {
      place.entry = &entries[index];
      frame.at(index);
      entries[index].named ? sink.string(table.name(entries[index])) : sink.number(index);
      emit_entry(sink, table, entries[index]);
    }
    frame.at_no_child();
    sink.close(Kind::Dict, entries.size(), mark);
  }

  template <class Source>
  static void fit(Source& source, EntryTable& out) {
    if (source.kind() != Kind::Dict) refuse(source, "a dict of entries");
    ReadContext& context = source.context();
    typename Source::Items items(source);
    context.charge(items.size(), sizeof(EntryTable::Entry) + cost::node);
    out = {};
    out.reserve(items.size());
    Place place{&out};
    PathFrame frame(context);
    frame.name_by(&name_entry, &place);
    for (std::size_t index = 0; index < items.size(); ++index) {
      items.next_key();
      EntryTable::Entry draft = out.draft(read_key(source));
      place.entry = &draft;
      frame.at(index);
      items.next_value();
      EntryReader<Source>(source, out, draft).read();
      frame.at_no_child();
      if (!out.commit(std::move(draft))) context.misfit("distinct names", "one that repeats");
    }
  }

  static bool equal(Comparison& /*comparison*/, const EntryTable& left, const EntryTable& right) {
    return left == right;
  }

 private:
  struct Place {
    const EntryTable* table;
    const EntryTable::Entry* entry = nullptr;
  };

  [[gnu::cold]] static std::string name_entry(const void* subject, std::size_t index) {
    const auto& [table, entry] = *static_cast<const Place*>(subject);
    return entry->named ? name_in_path(table->name(*entry)) : concat("[", index, "]");
  }

  /// An int only says that the entry has no name: the dict's order gives the positions.
  template <class Source>
  static std::optional<std::string_view> read_key(Source& source) {
    const Kind kind = source.kind();
    if (kind == Kind::Int) return source.pass(), std::nullopt;
    if (kind != Kind::Str && kind != Kind::Bytes) refuse(source, "a name or a position");
    if (!source.at_marker()) return source.text();
    std::string_view name;
    source.through_markers([&] { name = source.text(); });
    return name;
  }
};

}  // namespace statekit::detail
