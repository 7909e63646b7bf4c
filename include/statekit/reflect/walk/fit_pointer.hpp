// fit_pointer.hpp: what fits an optional or a smart pointer, with its subtype and its sharing.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "statekit/reflect/types/wrappers.hpp"
#include "statekit/reflect/walk/any_sink.hpp"
#include "statekit/reflect/walk/fit_container.hpp"
#include "statekit/reflect/walk/fit_record.hpp"
#include "statekit/reflect/walk/source.hpp"

namespace statekit::detail {

/// Reads the None that the source stands at.
template <class Source>
void fit_none(Source& source) {
  source.at_marker() ? source.pass() : source.none();
}

/// Calls `read` at the content of a full optional or pointer.
template <class Content, class Source, class Read>
void at_present(Source& source, Read read) {
  if constexpr (Nullable<Content>) {
    if (at_wrapper(source, present_name)) {
      return unwrap<Present<int>>(source, [&](std::size_t /*field*/) { read(); });
    }
  }
  read();
}

/// A record is read over the one that is there, and anything else over a new default.
template <class T>
T& content_to_fill(std::optional<T>& out) {
  if constexpr (In<T, Category::Record>) {
    return out ? *out : out.emplace(T());
  } else {
    return out.emplace();
  }
}

template <class Source, class T>
void fit_optional(Source& source, std::optional<T>& out) {
  if (source.kind() == Kind::None) {
    fit_none(source);
    return out.reset();
  }
  at_present<T>(source, [&] {
    if constexpr (Pinned<T>) {
      detail::fit(source, out ? *out : out.emplace());
    } else if constexpr (In<T, Category::Record> && is_default_constructible<T>) {
      detail::fit(source, detail::content_to_fill(out));
    } else {
      out.emplace(make<T>(source));
    }
  });
}

/// Reads a new object behind a `Pointer` to its exact type, which need not be movable. It is
/// read for a pointer to `Base`.
template <class Pointer, class Base = typename Pointer::element_type, class Source>
Pointer make_pointee(Source& source) {
  using T = typename Pointer::element_type;
  const auto allocate = [](auto&&... content) -> Pointer {
    if constexpr (is_instance_of<Pointer, std::shared_ptr>) {
      return std::make_shared<T>(std::forward<decltype(content)>(content)...);
    } else {
      return std::make_unique<T>(std::forward<decltype(content)>(content)...);
    }
  };
  source.context().charge(1, sizeof(T) + cost::node);
  Pointer made;
  at_present<T>(source, [&] {
    if constexpr (!In<T, Category::Adapted> && is_default_constructible<T>) {
      made = allocate();
      detail::fit(source, *made);
    } else if constexpr (!Movable<T>) {
      made = Pointer(new T(make<T>(source)));
    } else {
      made = allocate(make<T>(source));
    }
  });
  if constexpr (!std::is_same_v<T, Base>) detail::after_load<Base>(source.context(), *made);
  return made;
}

/// Gives the one object of type `T` that stands for the value wherever it recurs.
template <class T, class Base = T, class Source>
std::shared_ptr<T> make_shared_pointee(Source& source) {
  if (!source.at_marker()) return make_pointee<std::shared_ptr<T>, Base>(source);
  SharedObjects& objects = *source.context().shared_objects();
  auto& made = objects.made;
  const std::shared_ptr<const void> token = source.marker_token();
  const std::size_t id = made.meet({token.get(), &type_id<T>(), token}).first;
  std::shared_ptr<T> object = std::static_pointer_cast<T>(made[id].object.lock());
  if (object) {
    source.pass();
  } else {
    const std::size_t mismatches = source.context().mismatch_count();
    source.through_marker([&] { object = make_pointee<std::shared_ptr<T>, Base>(source); });
    if (source.context().mismatch_count() == mismatches) {
      made[id] = {object, holds<T, Holds::variable> ? nullptr : object, &emit_erased_pointer<T>};
      objects.history.push_back(id);
    }
  }
  return object;
}

template <class Source, class Pointer, class... Family>
void fit_pointer(Source& source, Pointer& out, TypeList<Family...> /*family*/) {
  using Base = pointee_t<Pointer>;
  constexpr bool shared = is_instance_of<Pointer, std::shared_ptr>;
  const Kind kind = source.kind();
  if (kind == Kind::None) {
    fit_none(source);
    return out.reset();
  }
  if constexpr (shared) {
    if (kind == Kind::Opaque) {
      if (const std::shared_ptr<void> object = source.foreign(type_id<Base>())) {
        out = std::static_pointer_cast<Base>(object);
        return;
      }
    }
  }
  [[maybe_unused]] const auto read_as = [&]<class T>(T* /*type*/) {
    if constexpr (shared) {
      out = make_shared_pointee<T, Base>(source);
    } else {
      out = make_pointee<std::unique_ptr<T>, Base>(source);
    }
    if constexpr (!std::is_same_v<T, Base>) detail::validate<Base>(source.context(), *out);
    return true;
  };
  if constexpr (HasSubtypes<Base>) {
    if (kind == Kind::Record) {
      const std::string_view name = source.stored_type().name;
      [[maybe_unused]] const auto read_if = [&](bool named, auto* type) {
        return named && read_as(type);
      };
      // A current name wins over another subtype's former one.
      if ((read_if(name == type_name<stored_as_t<Family>>, static_cast<Family*>(nullptr)) || ...) ||
          (read_if(answers_to<stored_as_t<Family>>(name), static_cast<Family*>(nullptr)) || ...)) {
        return;
      }
    }
  }
  if constexpr (Concrete<Base>) {
    if (!HasSubtypes<Base> || kind != Kind::Record)
      return void(read_as(static_cast<Base*>(nullptr)));
  }
  std::string names;
  (names.append(names.empty() ? "" : ", ").append(type_name<stored_as_t<Family>>), ...);
  source.context().misfit(concat("a subtype of ", type_name<Base>, " (", names, ")"),
                          found_at(source),
                          concat("is it listed in describe<", type_name<Base>, ">::subtypes?"));
}

}  // namespace statekit::detail
