// noted_classes.hpp: lists of classes that grow while a file compiles.
//
// C++20 cannot name a class's bases, but it can ask whether a given class is one. These lists
// supply the classes to ask about. An entry is the deduced result of a friend that is never called,
// so the lists leave nothing in the binary.
#pragma once

#include <cstddef>
#include <type_traits>

namespace statekit::detail {

template <class... Types>
struct TypeList {};

#pragma GCC diagnostic push
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301  // The friend is meant to be no template.
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#pragma GCC diagnostic ignored "-Wunused-function"
#if __GNUC__ >= 16
#pragma GCC diagnostic ignored "-Wsfinae-incomplete"
#endif
#endif

template <class List, std::size_t Index>
struct ListPlace {
  friend auto statekit_class_at(ListPlace /*place*/);
};

template <class List, std::size_t Index, class Class>
struct FilledPlace {
  friend auto statekit_class_at(ListPlace<List, Index> /*place*/) {
    return std::type_identity<Class>();
  }
};

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
#pragma GCC diagnostic pop

/// The length of the list when `Asker` first asks.
template <class List, class Asker, std::size_t Known = 0, std::size_t Stride = 8192>
constexpr auto noted_count() {
  if constexpr (Stride == 0) {
    return Known;
  } else if constexpr (requires(Asker* asker) {
                         asker;
                         statekit_class_at(ListPlace<List, Known + Stride - 1>());
                       }) {
    return noted_count<List, Asker, Known + Stride, Stride / 2>();
  } else {
    return noted_count<List, Asker, Known, Stride / 2>();
  }
}

/// Completing this type appends `Class` to the list, once.
template <class List, class Class>
struct Noting : FilledPlace<List, noted_count<List, Noting<List, Class>>(), Class> {};

template <class List, std::size_t Index>
struct Noted {
  using type = typename decltype(statekit_class_at(ListPlace<List, Index>()))::type;
};

/// The list of the classes that an entry of some `describe<T>::fields` reaches into.
struct Mentioned;

template <class Class, class Result, class... Rest>
std::remove_cvref_t<Class>* first_parameter(Result (*function)(Class, Rest...));
template <class Class, class Result, class Closure, class... Rest>
std::remove_cvref_t<Class>* first_parameter(Result (Closure::*call)(Class, Rest...) const);
template <class Member, class Class>
Class* class_of_member(Member Class::* member);

/// A pointer to the class that a member or a getter is of; to `void` if it takes any.
template <class Getter>
constexpr auto reached_by() {
  if constexpr (std::is_member_pointer_v<Getter>) {
    return decltype(detail::class_of_member(Getter()))();
  } else if constexpr (requires(Getter getter) { detail::first_parameter(getter); }) {
    return decltype(detail::first_parameter(Getter()))();
  } else if constexpr (requires { detail::first_parameter(&Getter::operator()); }) {
    return decltype(detail::first_parameter(&Getter::operator()))();
  } else {
    return static_cast<void*>(nullptr);
  }
}

template <class Getter>
using reached_t = std::remove_pointer_t<decltype(reached_by<Getter>())>;

template <class Getter>
inline constexpr bool notes_its_class = sizeof(Noting<Mentioned, reached_t<Getter>>) != 0;

}  // namespace statekit::detail
