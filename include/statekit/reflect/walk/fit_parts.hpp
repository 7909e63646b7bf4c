// fit_parts.hpp: reads the tuples, arrays, variants and aggregates that have no default value.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "statekit/reflect/walk/fit_container.hpp"
#include "statekit/reflect/walk/fit_record.hpp"
#include "statekit/reflect/walk/fit_variant.hpp"

namespace statekit::detail {

template <class T, class Source, std::size_t... Index>
T make_from_elements(Source& source, std::index_sequence<Index...> /*unused*/) {
  require_sequence(source, label_of<T>);
  typename Source::Elements elements(source);
  if (elements.size() != sizeof...(Index)) {
    source.context().misfit(concat(sizeof...(Index), " elements"), concat(elements.size()));
  }
  PathFrame frame(source.context());
  // Braces evaluate from left to right.
  return T{(frame.at(Index), elements.next(),
            make<std::remove_const_t<std::tuple_element_t<Index, T>>>(source))...};
}

/// How many leading members must be given to construct the aggregate.
template <class T, std::size_t N = 1>
constexpr std::size_t count_required_members() {
  if constexpr (takes_initializers<T>(std::make_index_sequence<N>())) {
    return N;
  } else {
    return count_required_members<T, N + 1>();
  }
}

/// Whether the fields of `T` are its members, one for one, and are read as stored.
template <class T>
constexpr bool is_made_of_fields() {
  if constexpr (is_plain_aggregate<T> && !HasUpgrade<T>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return sizeof...(Index) == member_count<T> &&
             ((Field<T, Index>::is_member && Field<T, Index>::origin.member == Index) && ...);
    }(FieldIndices<T>());
  } else {
    return false;
  }
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/// The `Required` members construct the aggregate; the others keep their defaults if missing.
template <class T, class Source, std::size_t... Index, std::size_t... Required>
T make_from_fields(Source& source, std::index_sequence<Index...> /*unused*/,
                   std::index_sequence<Required...> /*unused*/) {
  ReadContext& context = source.context();
  if (source.kind() == Kind::Record) {
    check_stored_type(source, record_info<T>);
  } else if (source.kind() != Kind::Dict) {
    refuse(source, type_name<T>);
  }
  std::tuple<std::optional<field_t<T, Index>>...> parts;
  {
    PathFrame frame(context);
    frame.name_by(field_names<T>.data());
    typename Source::Fields fields(source, record_info<T>, frame);
    for (std::size_t field = fields.next(); field != nowhere; field = fields.next()) {
      frame.at(field);
      ((field == Index ? void(std::get<Index>(parts).emplace(make<field_t<T, Index>>(source)))
                       : void()),
       ...);
    }
    for (const std::size_t field : {(std::get<Required>(parts) ? nowhere : Required)...}) {
      if (field == nowhere) continue;
      context.finish();
      frame.at(field);
      context.misfit("a value", "none",
                     concat(type_name<T>, " has no default value to take it from"));
    }
  }
  T made{std::move(*std::get<Required>(parts))...};
  const auto assign = [&]<std::size_t At>(Count<At> /*field*/) {
    if constexpr (At >= sizeof...(Required)) {
      if (auto& part = std::get<At>(parts)) Field<T, At>::set(made, std::move(*part));
    }
  };
  (assign(Count<Index>()), ...);
  detail::run_load_hooks(context, made);
  return made;
}

#pragma GCC diagnostic pop

template <class T, class Source>
T make_from_parts(Source& source) {
  std::optional<T> made;
  if constexpr (!Movable<T>) {
    static_assert(Movable<T>,
                  "statekit: a type that cannot be moved is read into its default value; give it "
                  "a default constructor, or use load_into");
    __builtin_unreachable();
  } else if constexpr (In<T, Category::Variant>) {
    detail::fit_alternative(source, made, parts_of<T>());
  } else if constexpr (In<T, Category::Tuple> || is_fixed_array<T>) {
    source.through_markers([&] {
      made.emplace(make_from_elements<T>(source, std::make_index_sequence<std::tuple_size_v<T>>()));
    });
  } else if constexpr (is_made_of_fields<T>()) {
    source.through_markers([&] {
      made.emplace(make_from_fields<T>(source, FieldIndices<T>(),
                                       std::make_index_sequence<count_required_members<T>()>()));
    });
  } else {
    static_assert(is_default_constructible<T>,
                  "statekit: reading starts from a default value; give this type a default "
                  "constructor (or its fields initializers), or specialise statekit::adapt<T>");
  }
  if constexpr (Movable<T>) return std::move(*made);
}

}  // namespace statekit::detail
