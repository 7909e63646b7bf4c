// conversion.hpp: between C++ objects and Values.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_CONVERSION_HPP
#define STATEKIT_DETAIL_VALUE_CONVERSION_HPP

#include <memory>

#include "statekit/reflect/options.hpp"
#include "statekit/value/walk/extension.hpp"
#include "statekit/value/walk/float_caster.hpp"

namespace statekit {

/// The state of `object`. Tensors are shared, not copied, and each `shared_ptr` becomes a ref.
template <class T>
Value to_value(const T& object, const Limits& limits = {}) {
  detail::WalkContext context(detail::Activity::Converting, limits.max_depth);
  detail::ValueBuilder builder(context);
  detail::emit(builder, detail::as_state(object));
  return builder.take();
}

/// Reads a `T` as `decode` would. Throws `ConversionError`.
template <class T>
T from_value(const Value& value, const LoadOptions& options = {}) {
  detail::ReadContext context(detail::Activity::Converting, options, 0);
  const Value cast = options.dtype ? context.caster().cast_all(value, context) : Value();
  detail::ValueSource source(context, options.dtype ? cast : value);
  return detail::make_whole<T>(source);
}

}  // namespace statekit

#endif
