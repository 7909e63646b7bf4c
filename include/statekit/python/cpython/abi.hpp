// abi.hpp: the tag that modules compare before they hand each other statekit's C++ objects.
#pragma once

#include <string>

#include <pybind11/pybind11.h>

#include "statekit/binary/read/tensor_table.hpp"
#include "statekit/binary/write/shared_references.hpp"
#include "statekit/binary/write/tensor_table.hpp"
#include "statekit/python/cpython/header_digest.hpp"
#include "statekit/statekit.hpp"

namespace statekit::python::detail {

template <class... Types>
std::string sizes_of() {
  return (statekit::detail::concat(".", sizeof(Types)) + ...);
}

/// Nobody keeps it by hand. The digest tells any two commits apart, and the sizes tell a copy of
/// the headers that was edited, or flags that change the standard library's layout.
[[gnu::cold, gnu::noinline]] inline std::string abi_tag() {
  using namespace statekit::detail;  // NOLINT(*-using-namespace)
  const std::string sizes =
      sizes_of<Writer, Reader, ValueBuilder, ValueSource, ReadContext, WalkContext, PathFrame,
               Losses, SharedReferences, LaidOutTensors, TensorInput, SharedObjects, LoadOptions,
               RecordInfo, ErrorDetails, RefNode, ListNode, RecordNode, Tensor, Storage, Shape,
               TensorProperties, ParamValue, Property, Variable, VariableContent, Untyped, HeldType,
               Scope, ScopeTable, pybind11::error_already_set>();
  return concat("headers-", header_digest, "-", crc32c(bytes_of(sizes)), "-",
                PYBIND11_PLATFORM_ABI_ID);
}

}  // namespace statekit::python::detail
