// printer.hpp: any state as short text, spelled as Python would.
#pragma once

#include <string>

#include "statekit/reflect/walk/print.hpp"

namespace statekit {

/// `value` as text for people. Long strings and containers, and deep nesting, are cut short.
template <class T>
std::string repr(const T& value) {
  detail::WalkContext context(detail::Activity::Converting, Limits().max_depth);
  detail::Printer printer(context);
  detail::emit(printer, detail::as_state(value));
  return printer.take();
}

}  // namespace statekit
