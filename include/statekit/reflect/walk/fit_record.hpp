// fit_record.hpp: what fits a record: a record of its name, or a dict.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/walk/source.hpp"
#include "statekit/reflect/walk/supported.hpp"

namespace statekit::detail {

template <std::size_t Index, class Source, class T>
STATEKIT_INLINE void fit_field(Source& source, T& out) {
  if constexpr (Field<T, Index>::direct) {
    constexpr bool writable =
        !std::is_const_v<std::remove_reference_t<decltype(Field<T, Index>::get(out))>>;
    static_assert(writable,
                  "statekit: a const field cannot be read into; drop the const, skip() the field "
                  "or specialise statekit::adapt<T>");
    if constexpr (writable && HasShortcutFor<Source, T>) {
      detail::fit_by_call(source, Field<T, Index>::get(out));
    } else if constexpr (writable) {
      detail::fit(source, Field<T, Index>::get(out));
    }
  } else if constexpr (Field<T, Index>::copied) {
    auto content = Field<T, Index>::get(out);
    detail::fit(source, content);
    source.context().run_hook([&] { Field<T, Index>::set(out, content); });
  } else {
    auto content = make<field_t<T, Index>>(source);
    source.context().run_hook([&] { Field<T, Index>::set(out, std::move(content)); });
  }
}

/// Reads a dict, or a record whose name and version need no more attention.
template <class Source, class T, std::size_t... Index>
STATEKIT_INLINE void fit_fields(Source& source, T& out, std::index_sequence<Index...> /*unused*/) {
  PathFrame frame(source.context(), field_names<T>.data());
  typename Source::Fields fields(source, record_info<T>, frame);
  // Data that has exactly the type's fields needs no asking, and passes through in one sweep.
  bool in_order = false;
  if constexpr (KnowsFieldOrder<Source>) in_order = fields.in_order();
  const auto next = [&](std::size_t following) {
    return !in_order ? fields.next() : (following != sizeof...(Index) ? following : nowhere);
  };
  for (std::size_t field = next(0); field != nowhere;) {
    ((field == Index
          ? void((frame.at(Index), detail::fit_field<Index>(source, out), field = next(Index + 1)))
          : void()),
     ...);
  }
}

/// `out` may be a base's part of another object.
template <class Source, class T>
void fit_record(Source& source, T& out) {
  constexpr const RecordInfo& info = record_info<T>;
  [[maybe_unused]] int stored_version = info.version;
  if (!source.has_layout(info)) {
    const Kind kind = source.kind();
    if (kind == Kind::Record) {
      stored_version = check_stored_type(source, info);
    } else if (kind != Kind::Dict) {
      refuse(source, info.name);
    }
  }
  if constexpr (HasUpgrade<T>) {
    static_assert(version_of<T> > 0,
                  "statekit: an upgrade hook needs a describe<T>::version above 0");
    if (stored_version < info.version) return detail::fit_upgraded(source, out, stored_version);
  }
  detail::fit_fields(source, out, FieldIndices<T>());
  detail::run_load_hooks(source.context(), out);
}

/// Whether the source stands at the wrapper record of this name.
template <class Source>
bool at_wrapper(Source& source, std::string_view name) {
  return source.kind() == Kind::Record && source.stored_type().name == name;
}

/// Calls `read` with each field's index, standing at that field of a wrapper laid out as `Layout`.
template <class Layout, class Source, class Read>
void unwrap(Source& source, Read read) {
  source.through_markers([&] {
    PathFrame frame(source.context());
    typename Source::Fields fields(source, record_info<Layout>, frame);
    for (std::size_t field = 0; field <= field_count<Layout>; ++field) {
      if (fields.next() != (field < field_count<Layout> ? field : nowhere)) {
        source.context().misfit(concat("the fields of ", type_name<Layout>, " in order"), "others");
      }
      if (field < field_count<Layout>) read(field);
    }
  });
}

}  // namespace statekit::detail
