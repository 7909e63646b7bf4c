// type_id.hpp: `typeid`, which also works with `-fno-rtti` where the type is known statically.
#pragma once

#include <type_traits>
#include <typeinfo>

#ifndef __GXX_RTTI
#include <cxxabi.h>

#include <cstring>
#endif

namespace statekit::detail {

#ifdef __GXX_RTTI

inline constexpr bool has_rtti = true;

template <class T>
const std::type_info& type_id() {
  return typeid(T);
}

template <class T>
const std::type_info& type_id_of(const T& object) {
  return typeid(object);
}

#else

inline constexpr bool has_rtti = false;

/// What is thrown has a `type_info` even now, and that of a pointer leads to its pointee's. So this
/// equals what a file with RTTI gets, and the two can be linked together.
template <class T>
const std::type_info& type_id() {
  struct PointerInfo {  // As the Itanium ABI lays it out.
    const void* table;
    const char* name;
    unsigned flags;
    const std::type_info* pointee;
  };
  static const std::type_info* const type = [] {
    PointerInfo info{};
    try {
      throw static_cast<std::remove_cv_t<T>*>(nullptr);
    } catch (...) {
      std::memcpy(&info, static_cast<const void*>(abi::__cxa_current_exception_type()),
                  sizeof info);
    }
    return info.pointee;
  }();
  return *type;
}

template <class T>
const std::type_info& type_id_of(const T& /*object*/) {
  static_assert(
      !std::is_polymorphic_v<T> || std::is_final_v<T>,
      "statekit: an object of a class with virtual functions is told by its dynamic "
      "type, which -fno-rtti hides; compile this file with RTTI, or make the class final");
  return type_id<T>();
}

#endif

}  // namespace statekit::detail
