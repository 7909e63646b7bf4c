// call_stack.ipp: the compiled part of call_stack.hpp.
#pragma once

#include "statekit/core/inlining.hpp"
#include "statekit/core/os/call_stack.hpp"

namespace statekit::detail {

/// 0 if the system does not tell.
[[gnu::noinline]] inline std::uintptr_t lowest_stack_address() {
  void* lowest = nullptr;
#ifdef __linux__
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
    std::size_t size = 0;
    ::pthread_attr_getstack(&attributes, &lowest, &size);
    ::pthread_attr_destroy(&attributes);
  }
#endif
  return reinterpret_cast<std::uintptr_t>(lowest);
}

STATEKIT_FUNC bool stack_is_nearly_full() {
  constexpr std::uintptr_t reserve = 64 << 10;
  thread_local const std::uintptr_t lowest = lowest_stack_address();
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - lowest < reserve;
}

}  // namespace statekit::detail
