// field_matching.hpp: matches the fields that data has to the fields that a record has, by name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/reflect/types/record.hpp"
#include "statekit/reflect/types/traits.hpp"
#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::detail {

inline constexpr std::size_t max_fields = 512;

/// What matching needs to know of a record type.
struct RecordInfo {
  std::string_view name;
  int version;
  std::string_view symbol;
  std::span<const std::string_view> field_names;
  std::span<const bool> holds_weights;  ///< For each field: whether it must not be missing.
  /// Former names with their fields, and names to ignore with `nowhere`.
  std::span<const std::pair<std::string_view, std::size_t>> other_names;
  std::span<const std::string_view> former_type_names;
  /// For each field, or empty: whether it is `added`. Data that has none of those may lack them.
  std::span<const bool> added{};
  const Remedies* remedies = &cpp_remedies;
  std::span<const bool> required{};  ///< For each field, or empty.

  [[nodiscard]] bool is_required(std::size_t field) const {
    return !required.empty() && required[field];
  }
};

inline void note_missing_field(ReadContext& context, const RecordInfo& info, std::size_t field) {
  if (info.is_required(field)) return context.note_required(info.field_names[field]);
  context.note_missing(info.field_names[field], info.holds_weights[field], *info.remedies);
}

template <class T, class Visit>
constexpr void for_each_other_name(Visit visit) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    [[maybe_unused]] const auto visit_field = [&](const Names& names, std::size_t index) {
      if (std::cmp_greater_equal(index, field_count<T>) && !names.current.empty())
        visit(names.current, nowhere);
      for (std::size_t at = 0; at < names.former_count; ++at) visit(names.former[at], index);
    };
    (visit_field(Field<T, Index>::names, Index), ...);
  }(std::make_index_sequence<field_counts<T>.with_skipped>());
  detail::for_each_dropped<T>([&](std::string_view name) { visit(name, nowhere); });
  [&]<class... Bases>(TypeList<Bases...>) {
    (detail::for_each_dropped<Bases>([&](std::string_view name) { visit(name, nowhere); }), ...);
  }(ancestors_t<T>());
}

template <class T>
inline constexpr auto other_field_names = [] {
  constexpr std::size_t count = [] {
    std::size_t total = 0;
    for_each_other_name<T>([&](std::string_view, std::size_t) { ++total; });
    return total;
  }();
  std::array<std::pair<std::string_view, std::size_t>, count> names{};
  std::size_t at = 0;
  for_each_other_name<T>(
      [&](std::string_view name, std::size_t field) { names[at++] = {name, field}; });
  return names;
}();

template <class T>
inline constexpr auto field_holds_weights =
    []<std::size_t... Index>(std::index_sequence<Index...>) {
      static_assert(sizeof...(Index) <= max_fields, "statekit: a record has at most 512 fields");
      return std::array<bool, sizeof...(Index)>{(holds<field_t<T, Index>, Holds::tensor> &&
                                                 !In<field_t<T, Index>, Category::Optional> &&
                                                 !Field<T, Index>::may_be_missing)...};
    }(FieldIndices<T>());

template <class T>
inline constexpr auto field_is_added = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<bool, sizeof...(Index)>{Field<T, Index>::added...};
}(std::make_index_sequence<Extended<T> ? field_count<T> : 0>());

template <class T>
inline constexpr auto field_is_required = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<bool, sizeof...(Index)>{is_required<Field<T, Index>>()...};
}(std::make_index_sequence<HasFields<T> || Extended<T> ? field_count<T> : 0>());

template <class T>
inline constexpr RecordInfo record_info{type_name<T>,
                                        version_of<T>,
                                        record_symbol<T>.bytes,
                                        field_names<T>,
                                        field_holds_weights<T>,
                                        other_field_names<T>,
                                        {type_names<T>.former.data(), type_names<T>.former_count},
                                        field_is_added<T>,
                                        &cpp_remedies,
                                        field_is_required<T>};

/// Takes the names of one record's data in any order.
class FieldMatcher {
 public:
  /// What `match` returns for a field that the type lacks, and for one that it says to ignore.
  static constexpr std::size_t unknown = max_fields;
  static constexpr std::size_t ignored = max_fields + 1;

  explicit FieldMatcher(const RecordInfo& info) : info_(info) {}

  std::size_t match(const ReadContext& context, std::string_view name) {
    const bool in_order =
        expected_ < info_.field_names.size() && info_.field_names[expected_] == name;
    const std::size_t field = in_order ? expected_ : search(name);
    if (field >= unknown) return field;
    if (has(field)) refuse_repeat(context, field);
    seen_[field / 64] |= std::uint64_t{1} << (field % 64);
    expected_ = field + 1;
    return field;
  }

  /// Calls `visit` with each field that no name has matched, and that the data should have.
  template <class Visit>
  void for_each_missing(Visit visit) const {
    bool predates_added = !info_.added.empty();
    for (std::size_t field = 0; field < info_.added.size(); ++field) {
      if (info_.added[field] && has(field)) predates_added = false;
    }
    for (std::size_t field = 0; field < info_.field_names.size(); ++field) {
      const bool excused = predates_added && info_.added[field] && !info_.is_required(field);
      if (!has(field) && !excused) visit(field);
    }
  }

 private:
  [[nodiscard]] bool has(std::size_t field) const {
    return (seen_[field / 64] >> (field % 64) & 1U) != 0;
  }

  [[nodiscard, gnu::noinline]] std::size_t search(std::string_view name) const {
    for (std::size_t field = 0; field < info_.field_names.size(); ++field) {
      if (info_.field_names[field] == name) return field;
    }
    for (const auto& [other, field] : info_.other_names) {
      if (other == name) return field == nowhere ? ignored : field;
    }
    return unknown;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_repeat(const ReadContext& context,
                                                            std::size_t field) const {
    context.misfit(concat("one value for the field ", quote(info_.field_names[field])), "two",
                   "does the data have both its name and a former one?");
  }

  const RecordInfo& info_;
  std::size_t expected_ = 0;
  std::array<std::uint64_t, max_fields / 64> seen_{};
};

/// A record's or an enum member's type, as the data names it.
struct StoredType {
  std::string_view name;
  std::uint64_t version = 0;
};

/// A source may say better than its kind does what it stands at.
template <class Source>
concept DescribesFound = requires(Source& source) { source.found(); };

/// What the source stands at, for the "found" part of a message.
template <class Source>
[[gnu::cold, gnu::noinline]] std::string found_at(Source& source) {
  if constexpr (DescribesFound<Source>) {
    return source.found();
  } else if (const Kind kind = source.kind(); kind == Kind::Record || kind == Kind::Enum) {
    return concat(kind == Kind::Enum ? "a member of " : "a record of type ",
                  printable(source.stored_type().name));
  } else {
    return std::string(kind_name(kind));
  }
}

template <class Source>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(Source& source, std::string_view expected) {
  source.context().misfit(expected, found_at(source));
}

/// Refuses a record of another name or of a newer version. Gives the stored version.
template <class Source>
[[gnu::noinline]] int check_stored_type(Source& source, const RecordInfo& info) {
  const StoredType stored = source.stored_type();
  bool known = stored.name == info.name;
  for (const std::string_view former : info.former_type_names)
    known = known || stored.name == former;
  if (!known) {
    source.context().misfit(info.name, found_at(source), info.remedies->other_name);
  }
  if (stored.version > static_cast<std::uint64_t>(info.version)) {
    source.context().misfit(concat(info.name, " of version ", info.version, " or older"),
                            concat("version ", stored.version), info.remedies->newer_version);
  }
  return static_cast<int>(stored.version);
}

/// Walks a dict, or a record that the source can list as one, and stops at each field to read.
template <class Source>
class NamedFields {
 public:
  /// `frame` is the record's own.
  NamedFields(Source& source, const RecordInfo& info, PathFrame& frame)
      : source_(source),
        info_(info),
        path_frame_(frame),
        items_(source),
        left_(items_.size()),
        matcher_(info) {}

  /// The field whose data the source now stands at, or `nowhere` after the last.
  [[gnu::noinline]] std::size_t next() {
    ReadContext& context = source_.context();
    path_frame_.at_no_child();
    while (left_ != 0) {
      --left_;
      items_.next_key();
      if (source_.kind() != Kind::Str) refuse(source_, concat("a field name of ", info_.name));
      std::string_view name;
      const auto read_name = [&] { name = source_.text(); };
      source_.at_marker() ? source_.through_markers(read_name) : read_name();
      items_.next_value();
      const std::size_t field = matcher_.match(context, name);
      if (field < FieldMatcher::unknown) return field;
      const bool holds_tensors = source_.skip();
      if (field == FieldMatcher::unknown)
        context.note_unknown(name, holds_tensors, *info_.remedies);
    }
    matcher_.for_each_missing(
        [&](std::size_t field) { note_missing_field(context, info_, field); });
    return nowhere;
  }

 private:
  Source& source_;
  const RecordInfo& info_;
  PathFrame& path_frame_;
  typename Source::Items items_;
  std::size_t left_;
  FieldMatcher matcher_;
};

}  // namespace statekit::detail
