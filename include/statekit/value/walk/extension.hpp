// extension.hpp: Values as fields of C++ objects.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_EXTENSION_HPP
#define STATEKIT_DETAIL_VALUE_WALK_EXTENSION_HPP

#include <type_traits>

#include "statekit/reflect/options.hpp"
#include "statekit/reflect/walk/emit.hpp"
#include "statekit/reflect/walk/fit.hpp"
#include "statekit/value/walk/builder.hpp"
#include "statekit/value/walk/equality.hpp"
#include "statekit/value/walk/source.hpp"

namespace statekit::detail {

template <>
struct extension<Value> {
  static constexpr KindSet kinds = all_kinds;
  static constexpr unsigned holds = 0;
  static constexpr bool keeps_markers = true;

  template <class Out>
  static void emit(Out& sink, const Value& value) {
    emit_value(sink, value);
  }

  template <class Source>
  static void fit(Source& source, Value& out) {
    if constexpr (std::is_same_v<Source, ValueSource>) {
      out = source.value();
    } else {
      out = read_value(source);
    }
  }

  static bool equal(Comparison& /*comparison*/, const Value& left, const Value& right) {
    return ValueComparison().equal(left, right);
  }

  static bool reads_as_empty(const Value& value) {
    return value.is_none() ||
           (value.kind() == Kind::Record &&
            ValueAccess::text(
                ValueAccess::node<RecordNode>(ValueAccess::target(value)).type_name) ==
                present_name);
  }

  static std::string name_as_key(const Value& key, std::size_t index) {
    return name_value_key(&key, index);
  }
};

template <>
inline constexpr bool is_streamed<Value> = true;

/// The record that the source stands at, once the upgrade hook of `T` has seen it.
template <class T, class Source>
Value upgraded_state(Source& source, int stored_version) {
  Value stored = make<Value>(source);
  source.context().run_hook([&] { describe<T>::upgrade(stored, stored_version); });
  if (ValueSource upgraded(source.context(), stored); !includes(keyed_kinds, stored.kind()))
    refuse(upgraded, concat("a record or a dict from the upgrade of ", type_name<T>));
  return stored;
}

template <class Source, class T>
void fit_upgraded(Source& source, T& out, int stored_version) {
  ReadContext& context = source.context();
  const Value stored = upgraded_state<T>(source, stored_version);
  ValueSource upgraded(context, ValueAccess::target(stored));
  detail::fit_fields(upgraded, out, FieldIndices<T>());
  detail::run_load_hooks(context, out);
}

template <class T>
T make_from_integer(ReadContext& context, const Integer& number) {
  const Value value =
      number.negative ? Value(static_cast<std::int64_t>(number.bits)) : Value(number.bits);
  ValueSource source(context, value);
  return make<T>(source);
}

}  // namespace statekit::detail

#endif
