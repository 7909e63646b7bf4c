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

[[gnu::cold]] std::string cpp_name(const std::type_info& type);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/demangle.ipp"
#endif
