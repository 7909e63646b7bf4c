// demangle.ipp: the compiled part of demangle.hpp.
#pragma once

#include "statekit/core/base/demangle.hpp"
#include "statekit/core/inlining.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC std::string cpp_name(const std::type_info& type) {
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
