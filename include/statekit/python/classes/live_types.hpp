// live_types.hpp: which parts of a type can be reached where they lie, and making its fields so.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/attributes.hpp"
#include "statekit/python/classes/live_containers.hpp"

namespace statekit::python::detail {

/// A type that holds one of its parts, or nothing. What a `shared_ptr` holds is live as it is.
template <class T>
concept Wrapper = core::In<T, core::Category::Optional, core::Category::Variant> ||
                  (core::is_instance_of<T, std::unique_ptr> && core::is_owning_pointer<T> &&
                   !std::is_const_v<typename T::element_type>);

template <class T>
constexpr bool may_be_live() {
  if constexpr (Wrapper<T>) {
    return []<class... Parts>(core::TypeList<Parts...>) {
      return (may_be_live<Parts>() || ...);
    }(core::parts_of<T>());
  } else {
    return Bindable<T> || EditableSequence<T> || EditableTable<T>;
  }
}

/// Any other type: it is shown as a copy, unless it is a wrapper of something live.
template <class T>
class CopiedType final : public LiveType {
 public:
  constexpr CopiedType() : LiveType(Role::Copied, sizeof(T)) {}

  py::object show(const void* address) const override {
    return field_object(*static_cast<const T*>(address));
  }

  Located open([[maybe_unused]] void* address) const override {
    Located found;
    if constexpr (Wrapper<T> && may_be_live<T>()) {
      T& wrapper = *static_cast<T*>(address);
      const auto look_at = [&]<class Content>(Content& content) -> void {
        if constexpr (!std::is_const_v<Content> && may_be_live<Content>())
          found = live_type<Content>().open(std::addressof(content));
      };
      if constexpr (core::In<T, core::Category::Variant>) {
        if (!wrapper.valueless_by_exception()) std::visit(look_at, wrapper);
      } else if constexpr (core::In<T, core::Category::Pointer>) {
        if (wrapper) core::with_dynamic_type(*wrapper, look_at);
      } else if (wrapper) {
        look_at(*wrapper);
      }
    }
    return found;
  }
};

template <class T>
const LiveType& live_type() {
  if constexpr (EditableSequence<T>) {
    static constexpr SequenceOf<T> type;
    return type;
  } else if constexpr (EditableTable<T>) {
    static constexpr TableOf<T> type;
    return type;
  } else {
    if constexpr (Bindable<T>) {
      if (const LiveType* bound = live_class<T>()) return *bound;
    }
    static constexpr CopiedType<T> type;
    return type;
  }
}

/// What reading a live `T` gives, as an annotation.
template <class T>
std::string live_hint() {
  if constexpr (Bindable<T> || !may_be_live<T>()) {
    return hint_for<T>(false);
  } else if constexpr (EditableSequence<T>) {
    return core::concat("collections.abc.MutableSequence[", live_hint<core::element_t<T>>(), "]");
  } else if constexpr (core::In<T, core::Category::Set>) {
    return core::concat("collections.abc.MutableSet[", hint_for<typename T::key_type>(false), "]");
  } else if constexpr (core::In<T, core::Category::Map>) {
    return core::concat("collections.abc.MutableMapping[", hint_for<typename T::key_type>(false),
                        ", ", live_hint<typename T::mapped_type>(), "]");
  } else if constexpr (core::In<T, core::Category::Pointer>) {
    return live_hint<core::pointee_t<T>>() + " | None";
  } else {
    return []<class First, class... Rest>(core::TypeList<First, Rest...>) {
      std::string hint = live_hint<First>();
      (hint.append(" | ").append(live_hint<Rest>()), ...);
      return core::In<T, core::Category::Variant> ? hint : hint + " | None";
    }(core::parts_of<T>());
  }
}

template <class T>
void make_class_live(std::size_t first_class);

/// Makes live the classes in `T` that are the `first_class` that was bound, or a later one.
template <class T>
void make_parts_live(std::size_t first_class) {
  if constexpr (core::In<T, core::Category::Record>) {
    const BoundClass* bound = find_bound<T>();
    if (bound != nullptr && bound->number >= first_class) make_class_live<T>(first_class);
  } else if constexpr (core::In<T, core::Category::Pointer>) {
    make_parts_live<core::pointee_t<T>>(first_class);
  } else if constexpr (!core::In<T, core::Category::Adapted>) {
    [&]<class... Parts>(core::TypeList<Parts...>) {
      (make_parts_live<Parts>(first_class), ...);
    }(core::parts_of<T>());
  }
}

template <class T, std::size_t Index>
void make_field_live(std::size_t first_class) {
  using Content = core::field_t<T, Index>;
  if constexpr (core::Field<T, Index>::direct && !Bindable<Content> && may_be_live<Content>()) {
    Attribute& field = find_bound<T>()->attributes[Index];
    field.locate = &locate_field<T, Index>;
    field.live = [] { return &live_type<Content>(); };
    field.hint = [](bool input) { return input ? hint_for<Content>(true) : live_hint<Content>(); };
    package().define_field(field);
  }
  make_parts_live<Content>(first_class);
}

template <class T>
void make_class_live([[maybe_unused]] std::size_t first_class) {
  if constexpr (core::In<T, core::Category::Record>) {
    if (std::exchange(find_bound<T>()->has_live_containers, true)) return;
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (make_field_live<T, Index>(first_class), ...);
    }(core::FieldIndices<T>());
    [&]<class... Subtypes>(subtypes<Subtypes...>) {
      (make_parts_live<Subtypes>(first_class), ...);
    }(typename core::SubtypesOf<T>::type());
  }
}

/// What `live_containers` does. `Options` are those of `bind`.
template <class T, class... Options>
void make_live(std::size_t first_class) {
  make_class_live<T>(first_class);
  (make_parts_live<std::conditional_t<std::is_base_of_v<T, Options>, T, Options>>(first_class),
   ...);
}

}  // namespace statekit::python::detail
