// fit_scalar.hpp: what fits a number, a string or an enum. Nothing narrows silently.
#pragma once

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/numbers.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/reflect/types/traits.hpp"
#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit::detail {

[[noreturn, gnu::cold]] void refuse_range(const ReadContext& context, const Integer& found,
                                          std::string_view label, std::int64_t least,
                                          std::uint64_t most);

[[noreturn, gnu::cold]] void refuse_member(const ReadContext& context, std::string_view found,
                                           std::string_view type,
                                           std::span<const std::string_view> names);

/// The integer of 64 bits that `text` is the digits of, with no plus, space or leading zero.
Integer parse_integer_key(ReadContext& context, std::string_view text);

/// Whether a str may be taken for what it spells. A variant first tries its alternatives without.
inline bool may_respell(ReadContext& context) {
  context.respelling().wanted = true;
  return context.respelling().allowed;
}

/// A later layer gives an enum more spellings, with `static std::optional<E> parse(text)`.
template <class E>
struct OtherSpellings {};

template <class Number, class Source>
STATEKIT_INLINE Number fit_integer(Source& source) {
  if (source.kind() != Kind::Int) refuse(source, label_of<Number>);
  const Integer found = source.integer();
  using Range = std::numeric_limits<Number>;
  if (!found.fits<Number>())
    refuse_range(source.context(), found, label_of<Number>, Range::min(), Range::max());
  return static_cast<Number>(found.bits);
}

template <class Real>
Real round_to(const ReadContext& context, double found) {
  if constexpr (std::is_same_v<Real, float>) {
    const float rounded = narrow(found);
    if (std::isinf(rounded) && !std::isinf(found)) {
      context.misfit("float32", concat(found, ", which overflows it"));
    }
    return rounded;
  } else {
    return found;
  }
}

template <class Real, class Source>
[[gnu::noinline]] Real fit_integer_as_real(Source& source, std::string_view label) {
  if (source.kind() != Kind::Int) refuse(source, label);
  const Integer found = source.integer();
  const std::optional<double> exact = exact_double(found);
  if (!exact || (std::is_same_v<Real, float> && !is_exact_float(*exact))) {
    source.context().misfit(label, concat(to_text(found), ", which it cannot hold exactly"));
  }
  return static_cast<Real>(*exact);
}

template <class Real, class Source>
inline Real fit_real(Source& source, std::string_view label) {
  if (source.kind() != Kind::Float) return fit_integer_as_real<Real>(source, label);
  return round_to<Real>(source.context(), source.real());
}

template <class Source, class Real>
void fit_complex(Source& source, std::complex<Real>& out) {
  if (source.kind() == Kind::Complex) {
    const std::complex<double> found = source.complex();
    out = {round_to<Real>(source.context(), found.real()),
           round_to<Real>(source.context(), found.imag())};
  } else {
    out = fit_real<Real>(source, label_of<std::complex<Real>>);
  }
}

/// The content of a str or of bytes, borrowed from the source.
template <class Source>
STATEKIT_INLINE std::string_view fit_text(Source& source) {
  const Kind kind = source.kind();
  if (kind != Kind::Str && kind != Kind::Bytes) refuse(source, "str");
  return source.text();
}

template <class T>
STATEKIT_INLINE void resize_to_fill(T& out, std::size_t size) {
  if constexpr (requires { out.resize_for_overwrite(size); }) {
    out.resize_for_overwrite(size);
  } else {
    out.resize(size);
  }
}

/// Whether a container can hold that many elements: another library's may have a fixed capacity.
template <class T>
STATEKIT_INLINE bool can_hold([[maybe_unused]] const T& out, [[maybe_unused]] std::size_t size) {
  if constexpr (ContainerShaped<T>) return size <= out.max_size();
  return true;
}

template <class T>
STATEKIT_INLINE void require_room(const ReadContext& context, const T& out, std::size_t size) {
  if constexpr (ContainerShaped<T>) {
    if (!detail::can_hold(out, size))
      context.misfit(concat("at most ", out.max_size(), " elements"), concat(size));
  }
}

/// Gives `out` room for `size` elements; an array must have that many already.
template <class T>
void fit_size(const ReadContext& context, T& out, std::size_t size) {
  if constexpr (is_fixed_array<T>) {
    if (size != std::size(out)) context.misfit(concat(std::size(out), " elements"), concat(size));
  } else {
    detail::require_room(context, out, size);
    detail::resize_to_fill(out, size);
  }
}

template <class Source, class T>
void fit_blob(Source& source, T& out) {
  const std::string_view content = source.text();
  detail::fit_size(source.context(), out, content.size());
  if (!content.empty()) std::memcpy(std::data(out), content.data(), content.size());
}

template <class E>
inline constexpr auto member_names = enum_names<E>();

/// An enum takes a member of its own type, or a member's name.
template <class E, class Source>
[[gnu::noinline]] E fit_member(Source& source) {
  std::string_view name;
  const Kind kind = source.kind();
  if (kind == Kind::Str) {
    name = source.text();
  } else if (kind == Kind::Enum && answers_to<E>(source.stored_type().name)) {
    name = source.member();
  } else {
    refuse(source, concat("a member of ", type_name<E>));
  }
  const std::optional<E> member = enum_cast<E>(name);
  if constexpr (requires { OtherSpellings<E>::parse(name); }) {
    if (!member && kind == Kind::Str && may_respell(source.context())) {
      if (const std::optional<E> spelt = OtherSpellings<E>::parse(name)) return *spelt;
    }
  }
  if (!member) refuse_member(source.context(), name, type_name<E>, member_names<E>);
  return *member;
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/reflect/walk/fit_scalar.ipp"
#endif
