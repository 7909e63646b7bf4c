// demangle.hpp: a type's name as C++ source spells it, for messages.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <typeinfo>

// <cxxabi.h> would take the global name `abi` from users' programs.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming, *-redundant-declaration)
namespace __cxxabiv1 {
extern "C" char* __cxa_demangle(const char*, char*, std::size_t*, int*);
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming, *-redundant-declaration)

namespace statekit::detail {

[[gnu::cold, gnu::noinline]] inline std::string cpp_name(const std::type_info& type) {
  char* const demangled = __cxxabiv1::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
  std::string name = demangled != nullptr ? demangled : type.name();
  std::free(demangled);
  const auto replace = [&](std::string_view noise, std::string_view plain = {}) {
    for (std::size_t at = 0; (at = name.find(noise)) != std::string::npos;)
      name.replace(at, noise.size(), plain);
  };
  replace("(anonymous namespace)::");
  replace("__cxx11::");
  replace("__1::");
  replace(" >", ">");
  replace("basic_string<char, std::char_traits<char>, std::allocator<char>>", "string");
  return name;
}

}  // namespace statekit::detail
