// abi.hpp: the tag that modules compare before they hand each other statekit's C++ objects.
#pragma once

#include <array>
#include <span>
#include <string>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/header_digest.hpp"
#include "statekit/statekit.hpp"

namespace statekit::python::detail {

template <class... Types>
inline constexpr std::array<std::size_t, sizeof...(Types)> sizes_of{sizeof(Types)...};

/// Nobody keeps it by hand. The digest tells any two commits apart, and the sizes tell a copy of
/// the headers that was edited, or flags that change the standard library's layout.
[[gnu::cold, gnu::noinline]] inline std::string abi_tag() {
  using namespace statekit::detail;  // NOLINT(*-using-namespace)
  constexpr auto sizes =
      sizes_of<Writer, Reader, ValueBuilder, ValueSource, ReadContext, WalkContext, PathFrame,
               Losses, SharedObjects, LoadOptions, RecordInfo, ErrorDetails, RefNode, ListNode,
               RecordNode, Tensor, Storage, Shape, TensorProperties, ParamValue, Property, Variable,
               VariableContent, Untyped, HeldType, Scope, ScopeTable, pybind11::error_already_set>;
  return concat("headers-", header_digest, "-", crc32c(std::as_bytes(std::span(sizes))), "-",
                PYBIND11_PLATFORM_ABI_ID);
}

}  // namespace statekit::python::detail
