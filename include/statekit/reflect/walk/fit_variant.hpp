// fit_variant.hpp: which alternative of a variant data fits.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "statekit/reflect/types/wrappers.hpp"
#include "statekit/reflect/walk/fit_record.hpp"
#include "statekit/reflect/walk/source.hpp"

namespace statekit::detail {

/// One alternative, with its type erased.
template <class Source>
struct Choice {
  std::string_view label;
  bool (*is_written_as)(Kind, std::string_view);
  void (*read)(Source&, void* variant);
};

template <class Source, class Out, class T>
void read_alternative(Source& source, void* variant) {
  Out& out = *static_cast<Out*>(variant);
  if constexpr (is_instance_of<Out, std::optional>) {
    out.emplace(std::in_place_type<T>, make<T>(source));
  } else if constexpr (Pinned<T>) {
    detail::fit(source, out.template emplace<T>());
  } else {
    out.template emplace<T>(make<T>(source));
  }
}

/// Reads the choice if it fits; if not, leaves the source where it was and gives the error.
template <class Source>
std::exception_ptr attempt(Source& source, const Choice<Source>& choice, void* variant) {
  ReadContext& context = source.context();
  const auto bookmark = source.bookmark();
  const std::size_t mismatches = context.mismatch_count();
  try {
    choice.read(source, variant);
    if (context.mismatch_count() != mismatches) context.finish();
    return nullptr;
  } catch (const ConversionError&) {
    if (context.exhausted()) throw;
    source.rewind(bookmark);
    context.forget_mismatches(mismatches);
    context.charge(1 + context.depth(), cost::failed_attempt);
    return std::current_exception();
  }
}

/// The alternatives that are written as the data is come first; then any that it converts to.
template <class Source>
[[gnu::noinline]] void fit_bare_choice(Source& source, std::span<const Choice<Source>> choices,
                                       std::string_view label, void* variant) {
  const Kind kind = source.kind();
  const std::string_view name =
      kind == Kind::Record || kind == Kind::Enum ? source.stored_type().name : "";
  if (!name.empty()) {
    // A name that one alternative answers to settles it, and its mismatches join the others.
    const Choice<Source>* named = nullptr;
    std::size_t count = 0;
    for (const Choice<Source>& choice : choices) {
      if (!choice.is_written_as(kind, name)) continue;
      named = &choice;
      ++count;
    }
    if (count == 1) return named->read(source, variant);
  }
  std::exception_ptr first_error;
  const auto fits_any = [&] {
    first_error = nullptr;
    for (const bool alike : {true, false}) {
      for (const Choice<Source>& choice : choices) {
        if (choice.is_written_as(kind, name) != alike) continue;
        const std::exception_ptr error = attempt(source, choice, variant);
        if (!error) return true;
        if (alike && !first_error) first_error = error;
      }
    }
    return false;
  };
  // An alternative that takes each str as it is wins over one that takes it for what it spells.
  // What else is thrown here ends the whole reading.
  ReadContext::Respelling& respelling = source.context().respelling();
  const ReadContext::Respelling outer = std::exchange(respelling, {.allowed = false});
  const bool fits = fits_any();
  const bool is_worth_another_round = respelling.wanted && outer.allowed;
  respelling = {outer.allowed, outer.wanted || respelling.wanted};
  if (fits || (is_worth_another_round && fits_any())) return;
  if (first_error) std::rethrow_exception(first_error);
  refuse(source, label);
}

template <class Source>
[[gnu::noinline]] void fit_choice(Source& source, std::span<const Choice<Source>> choices,
                                  std::string_view label, void* variant) {
  if (!at_wrapper(source, alternative_name))
    return fit_bare_choice(source, choices, label, variant);
  std::string stored_label;
  unwrap<Alternative<int>>(source, [&](std::size_t field) {
    if (field == 0) return detail::fit(source, stored_label);
    for (const Choice<Source>& choice : choices) {
      if (choice.label == stored_label) return choice.read(source, variant);
    }
    fit_bare_choice(source, choices, label, variant);
  });
}

/// `out` is a variant of `Types`, or an empty optional of one.
template <class Source, class Out, class... Types>
void fit_alternative(Source& source, Out& out, TypeList<Types...> /*alternatives*/) {
  using Variant = std::variant<Types...>;
  static_assert(Alternatives<Variant>::labels.size() == sizeof...(Types));
  static constexpr std::array<Choice<Source>, sizeof...(Types)> choices{Choice<Source>{
      label_of<Types>, &is_written_as<Types>, &read_alternative<Source, Out, Types>}...};
  fit_choice<Source>(source, choices, label_of<Variant>, &out);
}

}  // namespace statekit::detail
